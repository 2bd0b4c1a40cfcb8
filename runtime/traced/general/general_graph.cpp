#include "runtime/traced/general/general_graph.h"

#include <algorithm>
#include <utility>

#include "jit/plan/cpu_sums.h"
#include "jit/plan/gpu_schedule.h"

namespace jitkeep {
namespace {

/// Every other operation gives the same bits in whatever order a kernel does it. Bands are left
/// out: they cut only loops that stay as long as a vector, and so change no order.
std::vector<Nest> float_sums_of(const Graph& graph) {
  std::vector<Nest> sums;
  for (Instruction& instruction : make_plan(graph).program) {
    auto* const stage = std::get_if<Stage>(&instruction);
    if (stage != nullptr && stage->nest.is_float_sum()) sums.push_back(std::move(stage->nest));
  }
  return sums;
}

}  // namespace

GeneralGraph::GeneralGraph(Pattern pattern, const Outline& outline, MemoryTier& memory)
    : pattern_(std::move(pattern)), outline_digest_(outline.digest) {
  if (pattern_.symbol_count() > 0) {
    const Graph graph = pattern_.applied_to(outline);
    pattern_digest_ = digest_of(encode(pattern_));
    encoded_ = encode(graph);
    encoded_sums_ = encode(float_sums_of(graph));
  }
  constexpr ByteCount kRecord{160};  // In GeneralGraphs.
  charge_ = memory.charge(kRecord + heap_cost(sizeof *this) + pattern_.heap_bytes() +
                          heap_cost(encoded_.capacity()) + heap_cost(encoded_sums_.capacity()));
}

std::optional<std::vector<std::int64_t>> GeneralGraph::lengths_for(
    const Outline& outline, const Toolchain& toolchain) const {
  std::optional<std::vector<std::int64_t>> lengths = pattern_.match(outline);
  if (!lengths || lengths->empty()) return std::nullopt;
  const auto order_of = [&](const Nest& sum) {
    return toolchain.is_for_gpu()
               ? nvrtc::order_on_gpu(sum, *lengths)
               : order_on_cpu(sum, *lengths, cpu_target_named(toolchain.target()));
  };
  const bool adds_alike = std::ranges::equal(decode<std::vector<Nest>>(encoded_sums_),
                                             float_sums_of(outline.graph), {}, order_of, order_of);
  return adds_alike ? lengths : std::nullopt;
}

}  // namespace jitkeep
