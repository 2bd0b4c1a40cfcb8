#include "jit/graph/canonicalize.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "support/encoding/codec.h"
#include "support/encoding/digest.h"

namespace jitkeep {
namespace {

constexpr NodeId kNone = std::numeric_limits<NodeId>::max();

using Hashes = std::vector<std::uint64_t>;

/// What lengths, offsets and constants do for the order of operands.
enum class Numbers : std::uint8_t { count, break_ties };

std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 32U);
}

std::uint64_t mixed(std::uint64_t hash, const Extents& extents) {
  for (const Extent& extent : extents) {
    hash = mixed(hash, extent.fixed() ? *extent.fixed() : hash_of(encode(extent)));
  }
  return hash;
}

/// Depends on what a node computes, not on where it or its operands stand. It only orders nodes
/// and finds candidates: a collision can cost a shared kernel, never a right answer.
std::uint64_t structure_hash(const Node& node, const Hashes& hashes, const Hashes& parameters,
                             Numbers numbers) {
  const bool counts = numbers == Numbers::count;
  std::uint64_t hash =
      mixed(static_cast<std::uint64_t>(node.op) << 8U, counts ? hash_of(node.data) : 0);
  hash = mixed(hash, static_cast<std::uint64_t>(node.type.dtype));
  if (counts) hash = mixed(mixed(hash, node.type.shape), node.extents);
  for (const NodeId operand : node.operands) hash = mixed(hash, hashes[operand]);
  // The positions of these two are accidents of tracing.
  if (node.op == Op::capture) return hash;
  if (node.op == Op::parameter) return mixed(hash, parameters[node.attributes[0]]);
  for (const std::int64_t attribute : node.attributes) hash = mixed(hash, attribute);
  return hash;
}

/// For nodes that are alike but for their numbers. Unlike a hash's verdict, this one seldom changes
/// with the lengths.
bool has_smaller_numbers(const std::vector<Node>& nodes, NodeId a, NodeId b) {
  constexpr std::size_t kMostCompared = 256;  // Keeps the time linear.
  std::vector<std::pair<NodeId, NodeId>> pairs{{a, b}};
  for (std::size_t next = 0; next < std::min(pairs.size(), kMostCompared); ++next) {
    const Node& x = nodes[pairs[next].first];
    const Node& y = nodes[pairs[next].second];
    if (x.data != y.data) return read_raw<std::uint64_t>(x.data) < read_raw<std::uint64_t>(y.data);
    if (x.extents != y.extents) return x.extents < y.extents;
    if (x.type.shape != y.type.shape) return x.type.shape < y.type.shape;
    for (std::size_t i = 0; i < std::min(x.operands.size(), y.operands.size()); ++i) {
      if (x.operands[i] != y.operands[i]) pairs.emplace_back(x.operands[i], y.operands[i]);
    }
  }
  return a < b;
}

std::uint64_t canonicalize(Region& region, const Hashes& parameters, Numbers numbers);

void for_each_parameter(Node& control, const auto& action) {
  for (Region& region : control.regions) {
    for (Node& node : region.nodes) {
      if (node.op == Op::parameter) action(node.attributes[0]);
    }
  }
}

/// Drops the operands that no region reads, and orders the free ones by their first use.
void renumber_operands(Node& control) {
  const Roles roles(control);
  std::vector<std::int64_t> scanned;
  std::vector<std::int64_t> free;
  for_each_parameter(control, [&](std::int64_t position) {
    if (std::cmp_greater_equal(position, roles.leading)) {
      (std::cmp_less(position, roles.first_free()) ? scanned : free).push_back(position);
    }
  });

  std::vector<NodeId> operands = control.operands;
  operands.resize(roles.leading);
  std::unordered_map<std::int64_t, std::int64_t> moved;
  for (const auto* const group : {&scanned, &free}) {
    for (const std::int64_t position : *group) {
      if (moved.try_emplace(position, std::ssize(operands)).second) {
        operands.push_back(control.operands[position]);
      }
    }
  }
  for_each_parameter(control, [&](std::int64_t& position) {
    if (moved.contains(position)) position = moved[position];
  });
  control.operands = std::move(operands);
  control.attributes = Roles(roles.leading, scanned.size(), roles.backwards).attributes();
}

/// Gives a hash of the regions. Its recursion follows only their nesting, which tracing bounds.
std::uint64_t canonicalize_regions(Node& control, const Hashes& hashes, Numbers numbers) {
  const Roles roles(control);
  Hashes parameters;
  std::vector<std::int64_t> first_equal;
  std::unordered_map<NodeId, std::int64_t> free;
  for (const NodeId operand : control.operands) {
    const std::int64_t position = std::ssize(parameters);
    const bool is_free = parameters.size() >= roles.first_free();
    first_equal.push_back(is_free ? free.try_emplace(operand, position).first->second : position);
    parameters.push_back(is_free ? hashes[operand] : position);
  }
  for_each_parameter(control, [&](std::int64_t& position) { position = first_equal[position]; });

  std::uint64_t hash = 0;
  for (Region& region : control.regions)
    hash = mixed(hash, canonicalize(region, parameters, numbers));
  renumber_operands(control);
  return hash;
}

void order_operands(Node& node, const std::vector<Node>& nodes,
                    const std::vector<std::int64_t>& depths, const Hashes& hashes,
                    Numbers numbers) {
  // Hashes come late, so that the rounds of an unrolled loop look alike and can share code.
  const auto rank = [&](NodeId n) { return std::tuple(-depths[n], nodes[n].op, hashes[n]); };
  std::ranges::sort(node.operands, [&](NodeId a, NodeId b) {
    if (rank(a) != rank(b)) return rank(a) < rank(b);
    return numbers == Numbers::break_ties ? has_smaller_numbers(nodes, a, b) : a < b;
  });
}

/// Points every use at the first of equal nodes, and orders commutative operands. Gives a hash of
/// the results.
std::uint64_t merge_equal_nodes(Region& region, const Hashes& parameters, Numbers numbers) {
  std::vector<Node>& nodes = region.nodes;
  Hashes hashes(nodes.size());
  std::vector<std::int64_t> depths(nodes.size());
  std::vector<NodeId> first_equal(nodes.size());
  std::vector<NodeId> table(std::bit_ceil(2 * nodes.size()), kNone);
  const std::size_t mask = table.size() - 1;

  for (NodeId id = 0; id < nodes.size(); ++id) {
    Node& node = nodes[id];
    for (NodeId& operand : node.operands) operand = first_equal[operand];
    if (info(node.op).kind == OpKind::marker) {
      first_equal[id] = node.operands[0];
      continue;
    }
    const std::uint64_t of_regions =
        node.regions.empty() ? 0 : canonicalize_regions(node, hashes, numbers);
    for (const NodeId operand : node.operands) {
      depths[id] = std::max(depths[id], depths[operand] + 1);
    }
    if (info(node.op).commutative) order_operands(node, nodes, depths, hashes, numbers);
    hashes[id] = structure_hash(node, hashes, parameters, numbers) + of_regions;

    // Captures of one type hash alike, so they and their users are spread by number.
    std::uint64_t slot = numbers == Numbers::count
                             ? hashes[id]
                             : structure_hash(node, hashes, parameters, Numbers::count);
    for (const NodeId operand : node.operands) slot = mixed(slot, operand);
    if (!node.attributes.empty()) slot = mixed(slot, node.attributes[0]);
    slot &= mask;
    while (table[slot] != kNone && nodes[table[slot]] != node) slot = (slot + 1) & mask;
    if (table[slot] == kNone) table[slot] = id;
    first_equal[id] = table[slot];
  }

  std::uint64_t hash = 0;
  for (NodeId& result : region.results) hash = mixed(hash, hashes[result = first_equal[result]]);
  return hash;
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

std::uint64_t canonicalize(Region& region, const Hashes& parameters, Numbers numbers) {
  const std::uint64_t hash = merge_equal_nodes(region, parameters, numbers);
  order_from_results(region);
  return hash;
}

}  // namespace

std::vector<std::size_t> canonicalize(Graph& graph) {
  canonicalize(graph.main, {}, Numbers::count);
  return renumber_captures(graph);
}

void order_by_structure(Graph& graph) { canonicalize(graph.main, {}, Numbers::break_ties); }

std::vector<std::size_t> renumber_captures(Graph& graph) {
  std::vector<std::size_t> old_positions;
  for (Node& node : graph.main.nodes) {
    if (node.op != Op::capture) continue;
    old_positions.push_back(std::exchange(node.attributes[0], std::ssize(old_positions)));
  }
  return old_positions;
}

}  // namespace jitkeep
