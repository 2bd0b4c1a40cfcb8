#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "policies/ghost_table.h"
#include "policies/heap.h"
#include "policies/keyed.h"

namespace jitkeep {

/// After W-TinyLFU (Einziger, Friedman and Manes, 2017), weighted by cost and size.
///
/// An entry's value is its worth times its count of uses, which outlives its eviction. A new entry
/// waits in a short window, where further uses are the same burst and do not count. It then stays
/// only if it was clearly more valuable than the lowest entry *before* that burst. So in a loop
/// that does not fit, the entries that are in stay in.
///
/// Counts halve as time passes. Nothing is scanned for that: a priority is log2(value) plus the
/// time in half-lives, so later uses weigh more instead.
class TinyLfu {
 public:
  struct Node : Heap::Node {
    float log_worth = 0;
    bool in_window = false;
  };
  static constexpr ByteCount kBytesBesideNode = Heap::kBytesPerNode + GhostTable::kBytesPerKey * 2;

  void insert(Node& node, const EvictionPolicy::Entry& entry) {
    const auto stamp = ghosts_.take(entry.key);
    node.log_worth = std::log2(worth_of(entry));
    node.priority = priority(node, 1 + (stamp ? uses_at(*stamp) : 0));
    node.in_window = true;
    window_.push_back(&node);
    while (window_.size() > std::clamp<std::size_t>(count() / 32, 1, 32)) {
      Node& admitted = *window_.front();
      window_.erase(window_.begin());
      admitted.in_window = false;
      main_.push(admitted, admitted.priority);
    }
    advance_clock();
  }

  void touch(Node& node) {
    if (node.in_window) return;
    main_.update(node, priority(node, uses(node) + 1));
    advance_clock();
  }

  Node& victim() {
    if (main_.empty()) return *window_.front();
    auto& lowest = static_cast<Node&>(main_.lowest());
    if (window_.empty()) return lowest;
    Node& candidate = *window_.front();
    // A first use counts half, so that a costly newcomer can still displace a cheap entry.
    const double earlier_uses = std::max(uses(candidate) - 1, uses(candidate) / 2);
    return priority(candidate, earlier_uses) > lowest.priority + kMargin ? lowest : candidate;
  }

  void erase(Node& node, const Digest& key) {
    if (node.in_window) {
      std::erase(window_, &node);
    } else {
      main_.erase(node);
    }
    ghosts_.make_room_for(2 * count());
    ghosts_.put(key, to_stamp(node.priority - node.log_worth));
  }

 private:
  static constexpr double kHalfLifeInUsesPerEntry = 16;
  /// In log2. Compile times are noisy, and each needless swap costs a compile.
  static constexpr double kMargin = 0.5;
  static constexpr double kStampsPerHalfLife = 4096;

  std::size_t count() const { return window_.size() + main_.size(); }
  void advance_clock() { now_ += 1 / (kHalfLifeInUsesPerEntry * static_cast<double>(count() + 8)); }

  double priority(const Node& node, double uses) const {
    return node.log_worth + std::log2(uses) + now_;
  }
  double uses(const Node& node) const { return std::exp2(node.priority - node.log_worth - now_); }

  // A ghost's stamp is the time at which its count will have decayed to one.
  static GhostTable::Stamp to_stamp(double time) {
    return static_cast<GhostTable::Stamp>(static_cast<std::int64_t>(time * kStampsPerHalfLife));
  }
  double uses_at(GhostTable::Stamp stamp) const {
    const double log_uses = static_cast<std::int32_t>(stamp - to_stamp(now_)) / kStampsPerHalfLife;
    return log_uses < 64 ? std::exp2(log_uses) : 0;  // Or else it is so old that it has wrapped.
  }

  SlabVector<Node*> window_;  ///< Oldest first.
  Heap main_;
  GhostTable ghosts_;
  double now_ = 0;
};

}  // namespace jitkeep
