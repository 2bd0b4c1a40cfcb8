#include "runtime/traced_call.h"

#include "jit/graph/canonicalize.h"
#include "jit/trace/trace.h"
#include "runtime/array_data.h"
#include "runtime/captures.h"
#include "support/codec.h"

namespace jitkeep {

TracedCall trace_call(const std::string& function, const detail::Call& call) {
  Trace trace(function);
  CaptureList captured;
  std::optional<int> device;

  std::vector<Tensor> inputs(call.arguments.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const detail::Argument& argument = call.arguments[i];
    if (argument.kind != detail::Argument::Kind::array) continue;
    const detail::ArrayData& data = array_in(argument);
    device = common_device(function, device, data.device());
    inputs[i] = trace.argument(data.type(), data.strides());
  }
  std::vector<Tensor> outputs(call.results.size());
  call.tracer(call.closure, inputs, outputs);

  TracedCall traced{.graph = trace.finish(outputs),
                    .encoded_graph = {},
                    .captures = {},
                    .device = common_device(function, device, captured.device())};
  for (const std::size_t position : canonicalize(traced.graph)) {
    traced.captures.push_back(captured.take(position));
  }
  traced.encoded_graph = encode(traced.graph);
  return traced;
}

}  // namespace jitkeep
