#include "jit/trace/gradients/activity.h"

#include <algorithm>
#include <utility>

namespace jitkeep {
namespace {

using Vertex = std::size_t;
using Edge = std::pair<Vertex, Vertex>;

/// One flat graph of what depends on what. A plain node is one vertex. A loop or branch has one for
/// each input and then for each output, and a carry's input is its output too.
class Dependences {
 public:
  /// Stands for whatever is outside the graph, which nothing leads to.
  static constexpr Vertex kOutside = 0;

  /// Gives the node's first vertex. `look_up` gives that of an earlier node, with the node.
  using LookUp = std::function<std::pair<Vertex, const Node*>(NodeId)>;
  Vertex add(const Node& node, const LookUp& look_up) {
    if (info(node.op).kind == OpKind::control) return add_control(node, look_up);
    const Vertex own = count_++;
    const bool is_flat = node.op == Op::stop_gradient || node.op == Op::floor_divide;
    if (is_flat || !is_floating(node.type.dtype)) return own;
    for (const NodeId operand : node.operands) {
      const auto [vertex, source] = look_up(operand);
      const bool is_output = node.op == Op::result && vertex != kOutside;
      edges_.emplace_back(is_output ? output(*source, vertex, node.attributes[0]) : vertex, own);
    }
    return own;
  }

  std::vector<bool> between(std::vector<Vertex> sources, std::vector<Vertex> sinks) && {
    std::vector<bool> active = reachable(std::move(sources));
    for (auto& [from, to] : edges_) std::swap(from, to);
    const std::vector<bool> matters = reachable(std::move(sinks));
    for (Vertex vertex = 0; vertex < count_; ++vertex) {
      if (!matters[vertex]) active[vertex] = false;
    }
    return active;
  }

 private:
  static Vertex output(const Node& control, Vertex inputs, std::size_t index) {
    const bool is_carry = index < carries_of(control);
    return inputs + (is_carry ? 0 : control.operands.size()) + index;
  }

  Vertex add_control(const Node& control, const LookUp& look_up) {
    const Vertex inputs = count_;
    count_ += control.operands.size() + control.regions[0].results.size();
    for (std::size_t position = 0; position < control.operands.size(); ++position) {
      edges_.emplace_back(look_up(control.operands[position]).first, inputs + position);
    }
    for (const Region& region : control.regions) {
      std::vector<Vertex> inner;
      const LookUp look_inside = [&](NodeId id) { return std::pair(inner[id], &region.nodes[id]); };
      for (const Node& node : region.nodes) {
        inner.push_back(node.op == Op::parameter ? inputs + node.attributes[0]
                                                 : add(node, look_inside));
      }
      for (std::size_t index = 0; index < region.results.size(); ++index) {
        edges_.emplace_back(inner[region.results[index]], output(control, inputs, index));
      }
    }
    return inputs;
  }

  std::vector<bool> reachable(std::vector<Vertex> open) {
    std::ranges::sort(edges_);
    std::vector<bool> reached(count_);
    while (!open.empty()) {
      const Vertex vertex = open.back();
      open.pop_back();
      if (reached[vertex]) continue;
      reached[vertex] = true;
      for (const auto& [from, to] : std::ranges::equal_range(edges_, vertex, {}, &Edge::first)) {
        open.push_back(to);
      }
    }
    return reached;
  }

  std::vector<Edge> edges_;
  Vertex count_ = kOutside + 1;
};

}  // namespace

Activity::Activity(Trace& trace, NodeId first, std::span<const NodeId> variables,
                   std::span<const NodeId> seeded)
    : first_(first) {
  const auto vertex_of = [&](NodeId id) {
    return id < first ? Dependences::kOutside : vertices_[id - first];
  };
  const Dependences::LookUp look_up = [&](NodeId id) {
    return std::pair(vertex_of(id), &trace.node_at(id));
  };
  Dependences dependences;
  for (NodeId id = first; id < trace.next_id(); ++id) {
    vertices_.push_back(dependences.add(trace.node_at(id), look_up));
  }

  const auto vertices_of = [&](std::span<const NodeId> ids) {
    std::vector<Vertex> vertices(ids.size());
    std::ranges::transform(ids, vertices.begin(), vertex_of);
    return vertices;
  };
  active_ = std::move(dependences).between(vertices_of(variables), vertices_of(seeded));
}

}  // namespace jitkeep
