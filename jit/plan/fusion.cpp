#include "jit/plan/fusion.h"

#include <algorithm>

namespace jitkeep {
namespace {

/// LLVM's time grows faster than a block's length, so long chains are cut into stages.
constexpr std::size_t kMostFused = 64;

/// In ordinary operations.
std::size_t size_in_stage(Op op) { return op == Op::threefry ? 16 : 1; }

bool reads_from_memory(OpKind user, std::size_t operand) {
  if (user == OpKind::gather) return operand == 0;
  return user != OpKind::elementwise && user != OpKind::reduction && user != OpKind::concatenate &&
         user != OpKind::pad;
}

}  // namespace

Fusion::Fusion(const Region& region, std::span<const NodeId> needed)
    : stage_(region.nodes.size(), kNone), last_read_(region.nodes.size()) {
  const std::size_t count = region.nodes.size();
  std::vector<std::size_t> stage_size(count);
  // The stored node whose stage alone uses each node. Nothing is computed twice to save a store.
  std::vector<NodeId> user(count, kNone);
  for (const NodeId result : needed) user[result] = last_read_[result] = kMany;

  for (auto id = static_cast<NodeId>(count); id-- > 0;) {
    if (user[id] == kNone) continue;
    const Node& node = region.nodes[id];
    const OpKind kind = info(node.op).kind;
    const bool fused =
        node.op == Op::splat ||
        ((kind == OpKind::elementwise || kind == OpKind::gather) && user[id] != kMany &&
         (stage_size[user[id]] += size_in_stage(node.op)) <= kMostFused);
    stage_[id] = fused ? user[id] : id;

    for (std::size_t position = 0; position < node.operands.size(); ++position) {
      const NodeId operand = node.operands[position];
      const NodeId wanted_by = reads_from_memory(kind, position) ? kMany : stage_[id];
      user[operand] = user[operand] == kNone || user[operand] == wanted_by ? wanted_by : kMany;
      last_read_[operand] =
          std::max(last_read_[operand], kind == OpKind::view ? last_read_[id] : stage_[id]);
    }
  }
}

}  // namespace jitkeep
