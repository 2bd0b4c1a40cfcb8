#pragma once

#include "policies/keyed.h"
#include "support/intrusive_list.h"

namespace jitkeep {

/// Evicts the entry that was used longest ago.
class Lru {
 public:
  struct Node : ListHook<Lru> {};
  static constexpr ByteCount kBytesBesideNode{};

  void insert(Node& node, const EvictionPolicy::Entry& /*entry*/) { touch(node); }
  void touch(Node& node) { oldest_first_.push_back(node); }
  Node& victim() { return oldest_first_.front(); }
  static void erase(Node& node, const Digest& /*key*/) { Queue::remove(node); }

 private:
  using Queue = IntrusiveList<Node, Lru>;

  Queue oldest_first_;
};

}  // namespace jitkeep
