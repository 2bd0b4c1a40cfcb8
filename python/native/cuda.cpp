// CUDA C++ from source, and arrays on GPUs.
#include <nanobind/stl/optional.h>

#include <bit>
#include <deque>
#include <vector>

#include <jitkeep/detail/adopted_module.h>
#include <jitkeep/jitkeep.h>

#include "arrays.h"
#include "definitions.h"
#include "gil_scope.h"
#include "provenance.h"
#include "text.h"

namespace jitkeep::python {
namespace {

/// Of a jitkeep.cuda.Program's fields.
cuda::Source to_source(nb::handle given) {
  cuda::Source source{.name = to_text(given["name"]),
                      .code = to_text(given["code"]),
                      .options = to_texts(given["options"]),
                      .name_expressions = to_texts(given["name_expressions"]),
                      .folder = to_text(given["folder"]),
                      // A Program that release 0.1.0 pickled has none.
                      .file = to_text(given.attr("get")("file", ""))};
  for (const auto& define : to_named_texts(given["defines"])) source.defines.insert(define);
  for (const auto& header : to_named_texts(given["headers"])) source.headers.insert(header);
  for (const std::string& path : to_texts(given["include_paths"]))
    source.include_paths.emplace_back(path);
  return source;
}

cuda::Program to_program(nb::handle given) {
  if (PyMapping_HasKeyString(given.ptr(), "sources") == 0) return cuda::Program(to_source(given));
  cuda::Link link{.options = to_texts(given["options"])};
  for (const nb::handle source : given["sources"]) link.sources.push_back(to_source(source));
  for (const std::string& path : to_texts(given["libraries"])) link.libraries.emplace_back(path);
  return cuda::Program::link(link);
}

nb::tuple compile_cuda(const cuda::Program& program, nb::handle architecture) {
  const cuda::Binary binary =
      without_gil([&, name = to_text(architecture)] { return program.compile(name); });
  nb::dict lowered_names;
  for (const auto& [expression, symbol] : binary.lowered_names)
    lowered_names[to_str(expression)] = to_str(symbol);
  nb::list kernels;
  for (const std::string& kernel : binary.kernels) kernels.append(to_str(kernel));
  return nb::make_tuple(to_tuple(binary.provenance), to_bytes(binary.code), lowered_names, kernels,
                        to_str(binary.log));
}

cuda::Dim3 to_dim3(nb::handle lengths) {
  Dims dims = to_dims(lengths);
  if (dims.empty() || dims.size() > 3) raise(PyExc_ValueError, "a grid or a block has 1 to 3 axes");
  while (dims.size() < 3) dims.push_back(std::int64_t{1});
  return {dims[0], dims[1], dims[2]};
}

/// Of a NumPy scalar. One whose kind NumPy does not tell is just bytes.
detail::KernelType type_of_scalar(nb::handle dtype, std::size_t size) {
  using enum detail::KernelType::Scalar;
  const auto real = [](std::size_t bytes) {
    return bytes == 2 ? f16 : bytes == 4 ? f32 : bytes == 8 ? f64 : unknown;
  };
  switch (to_text(dtype.attr("kind")).at(0)) {
    case 'b': return {boolean};
    case 'i':
    case 'u':
    case 'm':
    case 'M': return {detail::integer_of_size(size)};
    case 'f': return {real(size)};
    case 'c': return {real(size / 2), detail::KernelType::Form::vector};
    default: return {to_text(dtype.attr("type").attr("__name__")) == "bfloat16" ? bf16 : unknown};
  }
}

/// Each of `given` is an array on a GPU, bytes, or the bytes and the dtype of a NumPy scalar.
void launch_cuda(const cuda::Program& program, nb::handle name, nb::handle grid, nb::handle block,
                 std::size_t shared_bytes, const nb::list& given) {
  std::deque<Borrowed> arrays;
  std::vector<detail::KernelArgument> arguments;
  for (const nb::handle value : given) {
    if (PyBytes_Check(value.ptr())) {
      const auto bytes = nb::borrow<nb::bytes>(value);
      arguments.push_back({bytes.data(), bytes.size(), false});
    } else if (PyTuple_Check(value.ptr())) {
      const auto bytes = nb::cast<nb::bytes>(value[0]);
      arguments.push_back(
          {bytes.data(), bytes.size(), false, type_of_scalar(value[1], bytes.size())});
    } else {
      arguments.push_back({&arrays.emplace_back(borrow(value)).array, sizeof(Array), true});
    }
  }
  const cuda::Launch how{
      .grid = to_dim3(grid), .block = to_dim3(block), .shared_bytes = shared_bytes};
  const cuda::Kernel kernel = program.kernel(to_text(name));
  without_gil([&] { kernel.launch_with(how, arguments); });
}

Array copy_to_device(nb::handle array, std::optional<int> device) {
  const Borrowed given = borrow(array);
  return without_gil([&] { return cuda::to_device(given.array, device); });
}

Array empty_on_device(nb::handle shape, nb::handle dtype, std::optional<int> device) {
  return without_gil([&, type = dtype_named(dtype), lengths = to_dims(shape)] {
    return cuda::empty(type, lengths, device);
  });
}

void synchronize(std::optional<int> device) { cuda::synchronize(nullptr, device); }

}  // namespace

void define_cuda(nb::module_& module) {
  const auto device = nb::arg("device") = nb::none();
  module.def("device_count", cuda::device_count, kWithoutGil);
  module.def("synchronize", synchronize, device, kWithoutGil);
  module.def("to_device", copy_to_device, nb::arg("array"), device);
  module.def("empty", empty_on_device, nb::arg(), nb::arg(), device);
  nb::class_<cuda::Program>(module, "Program")
      .def("__init__", [](cuda::Program* self,
                          nb::handle source) { new (self) cuda::Program(to_program(source)); })
      .def("compile", compile_cuda)
      .def("launch", launch_cuda)
      .def("clear", &cuda::Program::clear, kWithoutGil);
  module.def("can_load_during_capture", detail::can_load_during_capture, kWithoutGil);
  module.def("run_in_relaxed_capture_mode", [](nb::handle action) {
    detail::run_in_relaxed_capture_mode([&] { call_python(action); });
  });
  nb::class_<detail::AdoptedModule>(module, "AdoptedModule")
      .def("__init__",
           [](detail::AdoptedModule* self, std::uintptr_t handle, std::size_t bytes) {
             new (self) detail::AdoptedModule(std::bit_cast<CUmod_st*>(handle), bytes);
           })
      .def("note_launch",
           [](detail::AdoptedModule& self, std::uintptr_t stream) {
             without_gil([&] { self.note_launch(std::bit_cast<cuda::Stream>(stream)); });
           })
      .def("never_unload", &detail::AdoptedModule::never_unload);
}

}  // namespace jitkeep::python
