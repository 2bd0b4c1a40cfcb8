#include "jit/plan/fusion.h"

#include <limits>

namespace jitkeep {
namespace {

/// LLVM's time grows faster than a block's length, so long chains are cut into stages.
constexpr std::size_t kMostFused = 64;

constexpr NodeId kUnused = std::numeric_limits<NodeId>::max();
constexpr NodeId kNeededInMemory = kUnused - 1;

}  // namespace

std::vector<bool> choose_fused_nodes(const Region& region) {
  const std::size_t count = region.nodes.size();
  std::vector<bool> fused(count);
  std::vector<std::size_t> stage_size(count);
  // The stored node whose stage alone uses each node. Nothing is computed twice to save a store.
  std::vector<NodeId> user(count, kUnused);
  for (const NodeId result : region.results) user[result] = kNeededInMemory;

  for (auto id = static_cast<NodeId>(count); id-- > 0;) {
    const Node& node = region.nodes[id];
    const OpKind kind = info(node.op).kind;
    fused[id] = node.op == Op::splat || (kind == OpKind::elementwise && user[id] < count &&
                                         stage_size[user[id]]++ < kMostFused);

    const bool reads_memory = kind == OpKind::view || kind == OpKind::matmul;
    NodeId stage = fused[id] ? user[id] : id;
    if (reads_memory) stage = kNeededInMemory;
    for (const NodeId operand : node.operands) {
      user[operand] = user[operand] == kUnused || user[operand] == stage ? stage : kNeededInMemory;
    }
  }
  return fused;
}

}  // namespace jitkeep
