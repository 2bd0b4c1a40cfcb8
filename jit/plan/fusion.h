#pragma once

#include <limits>
#include <span>
#include <vector>

#include "jit/graph/graph.h"

namespace jitkeep {

/// Which nodes of a region are computed inside their users' stage, and so never stored.
class Fusion {
 public:
  /// `needed` are those of its results that anything reads.
  Fusion(const Region& region, std::span<const NodeId> needed);

  bool is_needed(NodeId id) const { return stage_[id] != kNone; }
  bool is_stored(NodeId id) const { return stage_[id] == id; }

  /// Whether nothing reads the node's memory, or a view of it, after that stored node has.
  bool is_last_read_by(NodeId id, NodeId reader) const { return last_read_[id] == reader; }

 private:
  static constexpr NodeId kNone = std::numeric_limits<NodeId>::max();
  static constexpr NodeId kMany = kNone - 1;

  std::vector<NodeId> stage_;  ///< The stored node that each is computed for.
  std::vector<NodeId> last_read_;
};

}  // namespace jitkeep
