#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include <jitkeep/device.h>

#include "text.h"

namespace jitkeep::python {
namespace {

using Code = nb::dlpack::dtype_code;

/// In the order of DType.
constexpr auto kCodes = std::to_array(
    {Code::Bool, Code::Int, Code::Int, Code::Float, Code::Float, Code::Float, Code::Bfloat});

nb::dlpack::dtype in_dlpack(DType dtype) {
  return {static_cast<std::uint8_t>(kCodes.at(static_cast<std::size_t>(dtype))),
          static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType from_dlpack(nb::dlpack::dtype given) {
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    if (in_dlpack(static_cast<DType>(i)) == given) return static_cast<DType>(i);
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

nb::object capsule_of(nb::handle object) {
  const nb::object method = object.attr("__dlpack__");
  try {
    return method(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method();  // It is older than DLPack 1.0.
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

}  // namespace

// The capsule is kept and not consumed, so its own destructor gives the memory back. With no stream
// named, a producer makes CUDA's default stream wait for the array, and that is the one we use.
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
      return {detail::owned_by(view, hold(capsule)), capsule};  // Work on it outlasts the call.
    }
    default:
      raise(PyExc_TypeError, "the array is on DLPack's device type %d, not on the host or CUDA",
            tensor.device.device_type);
  }
}

nb::object offer_by_dlpack(const Array& array, nb::handle owner) {
  std::array<std::size_t, kMaxRank> shape{};
  const Shape lengths = array.shape();
  std::ranges::copy(lengths, shape.begin());
  return nb::cast(nb::ndarray<nb::array_api>(detail::address_of(array), array.rank(), shape.data(),
                                             owner, nullptr, in_dlpack(array.dtype()),
                                             nb::device::cuda::value, array.device().value()),
                  nb::rv_policy::reference);
}

}  // namespace jitkeep::python
