#include "runtime/traced/traced_call.h"

#include "jit/graph/canonicalize.h"
#include "jit/trace/trace.h"
#include "runtime/arrays/array_data.h"
#include "runtime/traced/captures.h"
#include "support/encoding/codec.h"

namespace jitkeep {

TracedCall trace_call(const std::string& function, const detail::Call& call) {
  Trace trace(function);
  CaptureList captured;
  std::optional<int> device;

  std::vector<Tensor> inputs;
  for (const detail::Argument& argument : call.arguments) {
    if (argument.kind != detail::Argument::Kind::array) continue;
    const detail::ArrayData& data = array_in(argument);
    device = common_device(function, device, data.device());
    inputs.push_back(
        trace.argument(data.type(), data.strides(), static_cast<unsigned>(argument.bits)));
  }
  detail::Tensors outputs = call.tracer(call.closure, inputs.data());

  TracedCall traced{.graph = trace.finish(outputs.leaves),
                    .encoded_graph = {},
                    .captures = {},
                    .device = common_device(function, device, captured.device()),
                    .result_sizes = std::move(outputs.sizes),
                    .dynamic = nullptr,
                    .data = call.caller != nullptr ? call.caller->data : detail::SignatureData()};
  if (traced.graph.symbol_count > 0) {
    traced.dynamic =
        std::make_shared<DynamicForm>(traced.graph.main, std::move(trace.conditions()));
    traced.dynamic->check(call.arguments, DynamicLengths(call.arguments));
  }
  for (const std::size_t position : canonicalize(traced.graph)) {
    traced.captures.push_back(captured.take(position));
  }
  traced.encoded_graph = encode(traced.graph);
  return traced;
}

}  // namespace jitkeep
