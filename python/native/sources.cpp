// MLIR and CUDA C++ from source, and arrays on GPUs.
#include <deque>
#include <vector>

#include <jitkeep/jitkeep.h>

#include "arrays.h"
#include "definitions.h"
#include "text.h"
#include "waiting.h"

namespace jitkeep::python {
namespace {

nb::tuple in_python(const Provenance& provenance) {
  return nb::make_tuple(to_str(provenance.digest), to_str(provenance.target),
                        to_str(name_of(provenance.origin)));
}

/// Each of `given` is a value, and whether it may be written to.
nb::list call_mlir(const MlirModule& module, nb::handle name, const nb::list& given) {
  std::deque<Borrowed> arrays;
  std::vector<detail::MlirArgument> arguments;
  for (const nb::handle pair : given) {
    const nb::object value = pair[0];
    const bool is_writable = nb::cast<bool>(pair[1]);
    if (PyBool_Check(value.ptr()) && !is_writable) {
      arguments.push_back({detail::describe(value.ptr() == Py_True), false});
    } else if (PyLong_Check(value.ptr()) && !is_writable) {
      arguments.push_back({detail::describe(to_length(value).value()), false});
    } else if (PyFloat_CheckExact(value.ptr()) && !is_writable) {
      arguments.push_back({detail::describe(PyFloat_AS_DOUBLE(value.ptr())), false});
    } else {
      arrays.push_back(is_writable ? borrow_buffer(value) : borrow(value));
      arguments.push_back({detail::describe(arrays.back().array), is_writable});
    }
  }
  const MlirFunction function = module.function(to_text(name));
  nb::list results;
  for (Array& result : without_gil([&] { return function.call(arguments); }))
    results.append(to_python(std::move(result)));
  return results;
}

/// Of a jitkeep.cuda.Program's fields.
cuda::Source to_source(nb::handle given) {
  cuda::Source source{.name = to_text(given["name"]),
                      .code = to_text(given["code"]),
                      .options = to_texts(given["options"]),
                      .name_expressions = to_texts(given["name_expressions"]),
                      .folder = to_text(given["folder"])};
  for (const auto& define : to_named_texts(given["defines"])) source.defines.insert(define);
  for (const auto& header : to_named_texts(given["headers"])) source.headers.insert(header);
  for (const std::string& path : to_texts(given["include_paths"]))
    source.include_paths.emplace_back(path);
  return source;
}

nb::tuple compile_cuda(const cuda::Program& program, nb::handle architecture) {
  const cuda::Binary binary =
      without_gil([&, name = to_text(architecture)] { return program.compile(name); });
  nb::dict lowered_names;
  for (const auto& [expression, symbol] : binary.lowered_names)
    lowered_names[to_str(expression)] = to_str(symbol);
  nb::list kernels;
  for (const std::string& kernel : binary.kernels) kernels.append(to_str(kernel));
  return nb::make_tuple(in_python(binary.provenance), to_bytes(binary.code), lowered_names, kernels,
                        to_str(binary.log));
}

cuda::Dim3 to_dim3(nb::handle lengths) {
  Dims dims = to_dims(lengths);
  if (dims.empty() || dims.size() > 3) raise(PyExc_ValueError, "a grid or a block has 1 to 3 axes");
  while (dims.size() < 3) dims.push_back(std::int64_t{1});
  return {dims[0], dims[1], dims[2]};
}

/// Each of `given` is the bytes of a value, or an array on a GPU.
void launch_cuda(const cuda::Program& program, nb::handle name, nb::handle grid, nb::handle block,
                 std::size_t shared_bytes, const nb::list& given) {
  std::deque<Borrowed> arrays;
  std::vector<detail::KernelArgument> arguments;
  for (const nb::handle value : given) {
    if (PyBytes_Check(value.ptr())) {
      const auto bytes = nb::borrow<nb::bytes>(value);
      arguments.push_back({bytes.data(), bytes.size(), false});
    } else {
      arguments.push_back({&arrays.emplace_back(borrow(value)).array, sizeof(Array), true});
    }
  }
  const cuda::Launch how{
      .grid = to_dim3(grid), .block = to_dim3(block), .shared_bytes = shared_bytes};
  const cuda::Kernel kernel = program.kernel(to_text(name));
  without_gil([&] { kernel.launch_with(how, arguments); });
}

std::optional<int> to_device_number(nb::handle device) {
  return device.is_none() ? std::nullopt : std::optional(nb::cast<int>(device));
}

void define_devices(nb::module_& module) {
  const auto device = nb::arg("device").none();
  module.def("device_count", [] { return without_gil(cuda::device_count); });
  module.def(
      "synchronize",
      [](nb::handle number) {
        without_gil([place = to_device_number(number)] { cuda::synchronize(nullptr, place); });
      },
      device);
  module.def(
      "to_device",
      [](nb::handle array, nb::handle number) {
        const Borrowed given = borrow(array);
        return without_gil(
            [&, place = to_device_number(number)] { return cuda::to_device(given.array, place); });
      },
      nb::arg(), device);
  module.def(
      "empty",
      [](nb::handle shape, nb::handle dtype, nb::handle number) {
        return without_gil(
            [type = dtype_named(dtype), lengths = to_dims(shape),
             place = to_device_number(number)] { return cuda::empty(type, lengths, place); });
      },
      nb::arg(), nb::arg(), device);
}

}  // namespace

void define_sources(nb::module_& module) {
  define_devices(module);
  nb::class_<MlirModule>(module, "MlirModule")
      .def("__init__",
           [](MlirModule* self, nb::handle name, nb::handle code) {
             new (self) MlirModule({.name = to_text(name), .code = to_text(code)});
           })
      .def("call", call_mlir)
      .def("compile",
           [](const MlirModule& source, nb::handle target) {
             return in_python(
                 without_gil([&, level = to_text(target)] { return source.compile(level); }));
           })
      .def("clear", [](const MlirModule& source) { without_gil([&] { source.clear(); }); });
  nb::class_<cuda::Program>(module, "Program")
      .def("__init__", [](cuda::Program* self,
                          nb::handle source) { new (self) cuda::Program(to_source(source)); })
      .def("compile", compile_cuda)
      .def("launch", launch_cuda)
      .def("clear", [](const cuda::Program& program) { without_gil([&] { program.clear(); }); });
}

}  // namespace jitkeep::python
