// MLIR from source.
#include <deque>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "arrays.h"
#include "definitions.h"
#include "gil_scope.h"
#include "provenance.h"
#include "text.h"

namespace jitkeep::python {
namespace {

/// Each of `given` is a value, and whether it may be written to.
nb::list call_mlir(const MlirModule& module, nb::handle name, const nb::list& given) {
  std::deque<Borrowed> arrays;
  std::vector<detail::MlirArgument> arguments;
  for (const nb::handle pair : given) {
    const nb::object value = pair[0];
    const bool is_writable = nb::cast<bool>(pair[1]);
    if (PyBool_Check(value.ptr()) && !is_writable) {
      arguments.push_back({detail::to_argument(value.ptr() == Py_True), false});
    } else if (PyLong_Check(value.ptr()) && !is_writable) {
      arguments.push_back({detail::to_argument(to_length(value).value()), false});
    } else if (PyFloat_CheckExact(value.ptr()) && !is_writable) {
      arguments.push_back({detail::to_argument(PyFloat_AsDouble(value.ptr())), false});
    } else {
      arrays.push_back(is_writable ? borrow_buffer(value) : borrow(value));
      arguments.push_back({detail::to_argument(arrays.back().array), is_writable});
    }
  }
  const MlirFunction function = module.function(to_text(name));
  nb::list results;
  for (Array& result : without_gil([&] { return function.call(arguments); }))
    results.append(to_python(std::move(result)));
  return results;
}

}  // namespace

void define_mlir(nb::module_& module) {
  nb::class_<MlirModule>(module, "MlirModule")
      .def("__init__",
           [](MlirModule* self, nb::handle name, nb::handle code) {
             new (self) MlirModule({.name = to_text(name), .code = to_text(code)});
           })
      .def("call", call_mlir)
      .def("compile",
           [](const MlirModule& source, nb::handle target) {
             return to_tuple(
                 without_gil([&, level = to_text(target)] { return source.compile(level); }));
           })
      .def("clear", &MlirModule::clear, kWithoutGil);
}

}  // namespace jitkeep::python
