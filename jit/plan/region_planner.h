#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "jit/plan/fusion.h"
#include "jit/plan/plan_writer.h"

namespace jitkeep {

/// Adds the instructions of one region, once. plan.cpp has those of plain nodes, and
/// plan_control.cpp those of loops and branches.
class RegionPlanner {
 public:
  struct Environment {
    /// By position. For the function's own region: its arguments, then its captures.
    std::vector<Place> parameters;
    std::size_t argument_count = 0;
    /// So many of the first parameters are carries, and get the first results in the end.
    std::size_t carries = 0;
    /// Where each later result goes: flat memory that no parameter shares. Nothing if it is unused.
    std::vector<std::optional<Place>> destinations;
  };

  RegionPlanner(PlanWriter& writer, const Region& region, Environment environment);

  void run();

 private:
  /// A stage under construction, with the step that gives each node's value in it.
  struct Draft {
    Stage stage;
    std::unordered_map<NodeId, std::uint32_t> steps;
  };

  std::vector<NodeId> needed_results() const;
  const NodeType& type_of(NodeId id) const { return region_.nodes[id].type; }

  /// Adds whatever stages it takes to have the node in memory.
  Place place(NodeId id);
  Place place_source(const Node& node);
  Place place_view(const Node& node);
  Place place_scatter(NodeId id);
  Place memory_for(NodeId id);
  Place in_memory(NodeId id);
  Place in_flat_memory(NodeId id);
  Place copy_of(NodeId id);
  bool may_overwrite(NodeId id, NodeId writer) const;

  void store(NodeId id, const Place& output);
  void reduce(const Node& node, const Place& output);
  void multiply_matrices(const Node& node, const Place& output);
  void concatenate(const Node& node, const Place& output);
  void pad(const Node& node, const Place& output);
  std::uint32_t evaluate(NodeId id, Draft& draft);

  void plan_control(NodeId id);
  std::vector<Place> place_inputs(NodeId control, std::span<const std::optional<NodeId>> results);
  void plan_scan(const Node& node, const Environment& whole);
  void pass_on_carries();

  PlanWriter& writer_;
  const Region& region_;
  const Environment environment_;
  const Fusion fusion_;
  std::vector<std::optional<Place>> places_;
  std::unordered_map<NodeId, Place> destination_of_;            ///< The first of each node's.
  std::unordered_map<NodeId, std::vector<NodeId>> results_of_;  ///< Of each loop or branch.
};

}  // namespace jitkeep
