#include "arrays.h"

#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <memory>

#include <jitkeep/device.h>

#include "dlpack.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

constexpr int kCudaInDlpack = 2;

struct NumpyType {
  const char* name;
  int number;
};

/// In the order of DType. bfloat16 is ml_dtypes', and has no fixed number.
constexpr auto kNumpyTypes = std::to_array<NumpyType>({{"bool", NPY_BOOL},
                                                       {"int32", NPY_INT32},
                                                       {"int64", NPY_INT64},
                                                       {"float32", NPY_FLOAT32},
                                                       {"float64", NPY_FLOAT64},
                                                       {"float16", NPY_FLOAT16},
                                                       {"bfloat16", NPY_NOTYPE}});

DType dtype_of_numpy(PyArrayObject* array) {
  const auto* const known = std::ranges::find(kNumpyTypes, PyArray_TYPE(array), &NumpyType::number);
  if (known != kNumpyTypes.end()) return static_cast<DType>(known - kNumpyTypes.begin());
  return dtype_named(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array))).attr("name"));
}

/// A new reference.
PyArray_Descr* descriptor_of(DType dtype) {
  if (dtype != DType::bf16)
    return PyArray_DescrFromType(kNumpyTypes.at(static_cast<std::size_t>(dtype)).number);
  nb::object found = nb::module_::import_("jitkeep._dtypes").attr("named")("bfloat16");
  return reinterpret_cast<PyArray_Descr*>(found.release().ptr());
}

Borrowed borrow_numpy(nb::handle object, Access access) {
  auto* const array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const DType dtype = dtype_of_numpy(array);
  const bool is_usable = PyArray_ISALIGNED(array) && PyArray_ISNOTSWAPPED(array);
  if (access == Access::write && (!is_usable || !PyArray_ISWRITEABLE(array)))
    raise(PyExc_ValueError, "the buffer is read-only, unaligned or byte-swapped");
  if (!is_usable) {
    return borrow_numpy(checked(PyArray_FromArray(array, descriptor_of(dtype),
                                                  NPY_ARRAY_CARRAY | NPY_ARRAY_ENSUREARRAY)),
                        access);
  }

  const std::span<const std::int64_t> shape(PyArray_DIMS(array), PyArray_NDIM(array));
  if (PyArray_IS_C_CONTIGUOUS(array))
    return {detail::view_on_host(dtype, PyArray_DATA(array), shape), nb::borrow(object)};
  Strides strides;
  for (const std::int64_t bytes : std::span(PyArray_STRIDES(array), shape.size()))
    strides.push_back(bytes / PyArray_ITEMSIZE(array));
  return {detail::view_on_host(dtype, PyArray_DATA(array), shape, strides), nb::borrow(object)};
}

nb::tuple shape_of(const Array& array) {
  nb::list lengths;
  for (const std::int64_t length : array.shape()) lengths.append(length);
  return nb::tuple(lengths);
}

}  // namespace

std::optional<Borrowed> try_borrow(nb::handle object, Access access) {
  if (PyArray_CheckExact(object.ptr())) return borrow_numpy(object, access);
  if (PyArray_Check(object.ptr())) {
    if (nb::hasattr(object, "_mask")) raise(PyExc_TypeError, "jitkeep takes no masked array");
    return borrow_numpy(object, access);
  }
  if (PyArray_IsScalar(object.ptr(), Generic) && access == Access::read)
    return borrow_numpy(checked(PyArray_FromScalar(object.ptr(), nullptr)), access);
  if (nb::isinstance<Array>(object)) return {{nb::cast<const Array&>(object), nb::borrow(object)}};
  if (nb::hasattr(object.type(), "__dlpack__")) return borrow_by_dlpack(object, access);
  return std::nullopt;
}

bool is_numpy_scalar(nb::handle object) {
  return !PyArray_CheckExact(object.ptr()) && PyArray_IsScalar(object.ptr(), Generic);
}

bool is_numpy_subclass(nb::handle object) {
  return !PyArray_CheckExact(object.ptr()) && PyArray_Check(object.ptr());
}

Borrowed borrow(nb::handle object, Access access) {
  std::optional<Borrowed> found = try_borrow(object, access);
  if (!found) {
    raise(PyExc_TypeError, "expected a NumPy array or one with DLPack, not %s",
          nb::inst_name(object).c_str());
  }
  return std::move(*found);
}

Borrowed borrow_buffer(nb::handle object) {
  Borrowed buffer = borrow(object, Access::write);
  if (!buffer.array.is_contiguous()) raise(PyExc_ValueError, "a buffer must be C-contiguous");
  return buffer;
}

nb::object to_python(Array array) {
  if (array.device()) return nb::cast(std::move(array));
  const Shape shape = array.shape();
  nb::object result = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor_of(array.dtype()), static_cast<int>(shape.size()), shape.begin(),
      nullptr, detail::address_of(array), NPY_ARRAY_CARRAY, nullptr));
  auto kept = std::make_unique<Array>(std::move(array));
  nb::object owner = checked(PyCapsule_New(kept.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<Array*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  std::ignore = kept.release();
  PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(result.ptr()), owner.release().ptr());
  return result;
}

DType dtype_named(nb::handle name) {
  const auto* const known = std::ranges::find(kNumpyTypes, to_text(name), &NumpyType::name);
  if (known == kNumpyTypes.end())
    raise(PyExc_TypeError, "jitkeep has no dtype %S; %s", name.ptr(), kKnownDtypes);
  return static_cast<DType>(known - kNumpyTypes.begin());
}

const char* numpy_name_of(DType dtype) {
  return kNumpyTypes.at(static_cast<std::size_t>(dtype)).name;
}

Length to_length(nb::handle object) {
  if (nb::isinstance<Length>(object)) return nb::cast<Length>(object);
  const Py_ssize_t value = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

Dims to_dims(nb::handle lengths) {
  if (PySequence_Check(lengths.ptr()) == 0) return to_length(lengths);
  Dims dims;
  for (const nb::handle length : lengths) dims.push_back(to_length(length));
  return dims;
}

void define_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  nb::class_<Array>(module, "DeviceArray")
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("dtype",
                   [](const Array& array) {
                     return nb::steal(reinterpret_cast<PyObject*>(descriptor_of(array.dtype())));
                   })
      .def("to_host",
           [](const Array& array) {
             return to_python(without_gil([&] { return array.to_host(); }));
           })
      .def("__dlpack_device__",
           [](const Array& array) { return nb::make_tuple(kCudaInDlpack, array.device().value()); })
      .def("__dlpack__", export_by_dlpack);

  const nb::class_<DynamicArgument> marked(module, "Dynamic");
  module.def("dynamic", [](nb::handle object, nb::handle axes) {
    const Borrowed given = borrow(object);
    return DynamicArgument{dynamic(given.array, to_dims(axes)), given.owner};
  });
}

}  // namespace jitkeep::python
