#include "runtime/traced_call.h"

#include "jit/graph/canonicalize.h"
#include "jit/trace/trace.h"
#include "runtime/array_data.h"
#include "runtime/captures.h"

namespace jitkeep {

TracedCall trace_call(const std::string& function, const detail::Call& call) {
  Trace trace(function);
  CaptureList captured;

  std::vector<Tensor> inputs(call.arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const detail::Argument& argument = call.arguments[i];
    if (argument.kind != detail::Argument::Kind::array) continue;
    const auto& data = detail::ArrayData::of(*static_cast<const Array*>(argument.pointer));
    inputs[i] = trace.argument(data.type(), data.strides());
  }
  std::vector<Tensor> outputs(call.results.size());
  call.tracer(call.closure, inputs, outputs);

  TracedCall traced{.graph = trace.finish(outputs), .captures = {}};
  for (const std::size_t position : canonicalize(traced.graph)) {
    traced.captures.push_back(captured.take(position));
  }
  return traced;
}

}  // namespace jitkeep
