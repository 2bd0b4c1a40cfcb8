#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>

#include <jitkeep/device.h>

#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// In the order of DType.
constexpr auto kCodes = std::to_array(
    {Code::Bool, Code::Int, Code::Int, Code::Float, Code::Float, Code::Float, Code::Bfloat});

nb::dlpack::dtype to_dlpack(DType dtype) {
  return {static_cast<std::uint8_t>(kCodes.at(static_cast<std::size_t>(dtype))),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType from_dlpack(nb::dlpack::dtype given) {
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    if (to_dlpack(static_cast<DType>(i)) == given) return static_cast<DType>(i);
  }
  raise(PyExc_TypeError, "jitkeep has no dtype with DLPack's code %d and %d bits; %s",
        int{given.code}, int{given.bits}, kKnownDtypes);
}

/// DLPack's DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kCopied = 2;

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void* deleter;
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

/// DLPack's number for CUDA's legacy default stream, which is the one that we use.
constexpr int kLegacyStream = 1;

bool has_streams(int device_type) {
  return device_type == nb::device::cuda::value || device_type == nb::device::cuda_managed::value;
}

/// A producer makes the stream that it is given wait for the array. With none, it need not.
nb::object request_capsule(nb::handle object, bool names_stream) {
  const nb::object method = object.attr("__dlpack__");
  const nb::dict options;
  if (names_stream) options["stream"] = kLegacyStream;
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method(**options);  // It is older than DLPack 1.0.
}

const nb::dlpack::dltensor& tensor_in(nb::handle capsule, Access access) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return *static_cast<nb::dlpack::dltensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  const auto* const versioned =
      static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (versioned == nullptr) throw nb::python_error();
  if (versioned->major != 1) raise(PyExc_BufferError, "jitkeep reads only DLPack 1");
  if (access == Access::write &&
      (versioned->flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) != 0) {
    raise(PyExc_ValueError, "the buffer is read-only");
  }
  return versioned->tensor;
}

/// Only an array on a GPU may be asked with a stream.
nb::object capsule_of(nb::handle object) {
  if (nb::hasattr(object, "__dlpack_device__")) {
    const nb::object device_type = object.attr("__dlpack_device__")()[0];
    return request_capsule(object, has_streams(nb::cast<int>(nb::int_(device_type))));
  }
  const nb::object capsule = request_capsule(object, /*names_stream=*/false);
  const bool is_on_gpu = has_streams(tensor_in(capsule, Access::read).device.device_type);
  return is_on_gpu ? request_capsule(object, /*names_stream=*/true) : capsule;
}

}  // namespace

// The capsule is kept and not consumed, so its own destructor gives the memory back.
Borrowed borrow_by_dlpack(nb::handle object, Access access) {
  const nb::object capsule = capsule_of(object);
  const nb::dlpack::dltensor& tensor = tensor_in(capsule, access);
  const DType dtype = from_dlpack(tensor.dtype);
  const void* const first = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  const std::span<const std::int64_t> shape(tensor.shape, tensor.ndim);
  const std::span<const std::int64_t> strides(tensor.strides,
                                              tensor.strides != nullptr ? tensor.ndim : 0);
  if (reinterpret_cast<std::uintptr_t>(first) % size_of(dtype) != 0)
    raise(PyExc_ValueError, "the array's elements are not aligned; copy it");

  switch (tensor.device.device_type) {
    case nb::device::cpu::value:
    case nb::device::cuda_host::value:
      return {detail::view_on_host(dtype, first, shape, strides), capsule};
    case nb::device::cuda::value:
    case nb::device::cuda_managed::value: {
      const Array view = detail::view_on_gpu(
          dtype, first, shape, strides.empty() ? std::nullopt : std::optional<Strides>(strides));
      return {detail::owned_by(view, to_ref(capsule)), capsule};  // Work on it outlasts the call.
    }
    default:
      raise(PyExc_TypeError, "the array is on DLPack's device type %d, not on the host or CUDA",
            tensor.device.device_type);
  }
}

nb::object export_by_dlpack(const Array& array, const nb::kwargs& options) {
  auto exported = std::make_unique<PyRef>(without_gil([&] {
    // It is then ready for whichever stream the consumer names.
    cuda::synchronize(nullptr, array.device());
    return detail::export_from_gpu(array);
  }));
  if (options.contains("stream")) nb::del(options["stream"]);
  const nb::capsule owner(exported.get(),
                          [](void* ref) noexcept { delete static_cast<PyRef*>(ref); });
  std::ignore = exported.release();

  std::array<std::size_t, kMaxRank> shape{};
  const Shape lengths = array.shape();
  std::ranges::copy(lengths, shape.begin());
  return nb::cast(nb::ndarray<nb::array_api>(detail::address_of(array), array.rank(), shape.data(),
                                             owner, nullptr, to_dlpack(array.dtype()),
                                             nb::device::cuda::value, array.device().value()),
                  nb::rv_policy::reference)
      .attr("__dlpack__")(**options);
}

}  // namespace jitkeep::python
