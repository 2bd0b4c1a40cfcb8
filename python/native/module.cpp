// jitkeep._core, and its functions of the default runtime.
#include <jitkeep/jitkeep.h>
#include <jitkeep/jitkeep_c.h>

#include "arrays.h"
#include "definitions.h"
#include "gil_scope.h"
#include "text.h"

namespace jitkeep::python {
namespace {

double in_seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

/// One of the classes of jitkeep._report.
nb::object make_report(const char* type, const auto&... fields) {
  return call_python(nb::module_::import_("jitkeep._report").attr(type), fields...);
}

nb::object to_history(const Explanation::Function& function) {
  nb::list causes;
  for (const auto& [cause, misses, time, latest_reason, advice] : function.causes) {
    causes.append(make_report("Tally", to_str(name_of(cause)), misses, in_seconds(time),
                              to_str(latest_reason), to_str(advice)));
  }
  nb::list misses;
  for (const Explanation::Miss& miss : function.misses) {
    misses.append(make_report("Miss", to_str(miss.signature), to_str(name_of(miss.cause)),
                              to_str(miss.reason), to_str(name_of(miss.origin)), miss.failed,
                              in_seconds(miss.time)));
  }
  return make_report("FunctionHistory", to_str(function.name), function.variants, function.compiles,
                     function.loads, in_seconds(function.compile_time), causes, misses);
}

nb::bytes digest_of_buffer(nb::handle contiguous) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(contiguous.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const Digest digest =
      detail::digest({static_cast<const char*>(buffer.buf), static_cast<std::size_t>(buffer.len)});
  PyBuffer_Release(&buffer);
  return to_bytes(digest.view());
}

void define_runtime(nb::module_& module) {
  module.attr("version") = jitkeep_version();
  module.def("stats", [] {
    nb::dict all;
    for (const auto& [name, value] : without_gil(detail::stats_by_name)) all[to_str(name)] = value;
    return all;
  });
  module.def("explain", [] {
    const Explanation explanation = without_gil([] { return explain(); });
    nb::list functions;
    for (const auto& function : explanation.functions) functions.append(to_history(function));
    return make_report("Explanation", functions, to_str(explanation.text()));
  });
  module.def("clear", [] { clear(); }, kWithoutGil);
  module.def("configure", [](nb::handle settings) {
    without_gil([texts = to_named_texts(settings)] { detail::configure_by_name(texts); });
  });
  module.def("set_program_name", [](nb::handle name) { detail::set_program_name(to_text(name)); });
  module.def("check_stack", check_stack);
  module.def("digest", digest_of_buffer);
  module.def("bucket", [](std::int64_t length, int steps) { return bucket(length, steps); });
}

}  // namespace
}  // namespace jitkeep::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace jitkeep::python;
  nb::set_leak_warnings(false);  // The cache keeps what it has until the process ends.
  translate_errors();
  define_releasing(module);
  define_arrays(module);
  define_tracing(module);
  define_function(module);
  define_entries(module);
  define_mlir(module);
  define_cuda(module);
  define_runtime(module);
}
