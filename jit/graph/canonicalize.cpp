#include "jit/graph/canonicalize.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>

#include "support/digest.h"

namespace jitkeep {
namespace {

constexpr NodeId kNone = std::numeric_limits<NodeId>::max();

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 32U);
}

/// Depends on what a node computes, not on where it or its operands stand. It only orders nodes
/// and finds candidates: a collision can cost a shared kernel, never a right answer.
std::uint64_t structure_hash(const Node& node, const std::vector<std::uint64_t>& hashes) {
  std::uint64_t hash = mixed(static_cast<std::uint64_t>(node.op) << 8U, hash_of(node.data));
  hash = mixed(hash, static_cast<std::uint64_t>(node.type.dtype));
  for (const std::int64_t extent : node.type.shape) hash = mixed(hash, extent);
  for (const NodeId operand : node.operands) hash = mixed(hash, hashes[operand]);
  if (node.op == Op::capture) return hash;  // Its position is an accident of tracing.
  for (const std::int64_t attribute : node.attributes) hash = mixed(hash, attribute);
  return hash;
}

/// Points every use at the first of equal nodes, and orders commutative operands.
void merge_equal_nodes(Region& region) {
  std::vector<Node>& nodes = region.nodes;
  std::vector<std::uint64_t> hashes(nodes.size());
  std::vector<std::int64_t> depths(nodes.size());
  std::vector<NodeId> first_equal(nodes.size());
  std::vector<NodeId> table(std::bit_ceil(2 * nodes.size()), kNone);
  const std::size_t mask = table.size() - 1;

  for (NodeId id = 0; id < nodes.size(); ++id) {
    Node& node = nodes[id];
    for (NodeId& operand : node.operands) {
      operand = first_equal[operand];
      depths[id] = std::max(depths[id], depths[operand] + 1);
    }
    if (info(node.op).commutative) {
      // Hashes come late, so that the rounds of an unrolled loop look alike and can share code.
      std::ranges::sort(node.operands, {}, [&](NodeId n) {
        return std::tuple(-depths[n], nodes[n].op, hashes[n], n);
      });
    }
    hashes[id] = structure_hash(node, hashes);

    // Captures of one type hash alike, so they and their users are spread by number.
    std::uint64_t slot = hashes[id];
    for (const NodeId operand : node.operands) slot = mixed(slot, operand);
    if (node.op == Op::capture) slot = mixed(slot, node.attributes[0]);
    slot &= mask;
    while (table[slot] != kNone && nodes[table[slot]] != node) slot = (slot + 1) & mask;
    if (table[slot] == kNone) table[slot] = id;
    first_equal[id] = table[slot];
  }
  for (NodeId& result : region.results) result = first_equal[result];
}

/// Keeps what the results need, in depth-first order. No recursion: a graph can be very deep.
void order_from_results(Region& region) {
  std::vector<Node> ordered;
  ordered.reserve(region.nodes.size());
  std::vector<NodeId> new_id(region.nodes.size(), kNone);
  std::vector<std::pair<NodeId, std::size_t>> path;  // With the next operand to visit.
  path.reserve(region.nodes.size());

  for (NodeId& result : region.results) {
    if (new_id[result] == kNone) path.emplace_back(result, 0);
    while (!path.empty()) {
      auto& [id, next] = path.back();
      Node& node = region.nodes[id];
      if (next < node.operands.size()) {
        const NodeId operand = node.operands[next++];
        if (new_id[operand] == kNone) path.emplace_back(operand, 0);
        continue;
      }
      for (NodeId& operand : node.operands) operand = new_id[operand];
      new_id[id] = static_cast<NodeId>(ordered.size());
      ordered.push_back(std::move(node));
      path.pop_back();
    }
    result = new_id[result];
  }
  region.nodes = std::move(ordered);
}

std::vector<std::size_t> renumber_captures(Region& region) {
  std::vector<std::size_t> old_positions;
  for (Node& node : region.nodes) {
    if (node.op != Op::capture) continue;
    old_positions.push_back(std::exchange(node.attributes[0], std::ssize(old_positions)));
  }
  return old_positions;
}

}  // namespace

std::vector<std::size_t> canonicalize(Graph& graph) {
  merge_equal_nodes(graph.main);
  order_from_results(graph.main);
  return renumber_captures(graph.main);
}

}  // namespace jitkeep
