#pragma once

#include "policies/heap.h"
#include "policies/keyed.h"

namespace jitkeep {

/// GreedyDual-Size (Cao and Irani, 1997). Each use puts an entry its worth above a floor, and the
/// floor rises to each victim. So costly entries last longer, but none lasts for ever; among equals
/// it is LRU. GDSF (Cherkasova, 1998) multiplies the worth by the entry's uses.
template <bool kCountsUses>
class GreedyDual {
 public:
  struct Node : Heap::Node {
    float worth = 0;
    float uses = 0;
  };
  static constexpr ByteCount kBytesBesideNode = Heap::kBytesPerNode;

  void insert(Node& node, const EvictionPolicy::Entry& entry) {
    node.worth = worth_of(entry);
    node.uses = 1;
    heap_.push(node, floor_ + node.worth);
  }

  void touch(Node& node) {
    if constexpr (kCountsUses) ++node.uses;
    heap_.update(node, floor_ + node.worth * node.uses);
  }

  Node& victim() {
    floor_ = heap_.lowest().priority;
    return static_cast<Node&>(heap_.lowest());
  }

  void erase(Node& node, const Digest& /*key*/) { heap_.erase(node); }

 private:
  Heap heap_;
  double floor_ = 0;
};

using GreedyDualSize = GreedyDual<false>;
using Gdsf = GreedyDual<true>;

}  // namespace jitkeep
