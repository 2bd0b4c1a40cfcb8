#pragma once

#include <utility>

#include "policies/keyed.h"
#include "support/intrusive_list.h"

namespace jitkeep {

/// SIEVE (Zhang et al., NSDI 2024). Entries keep their order of arrival. A hand goes from the
/// oldest to the newest, and stops at the first that has not been used since it last came by.
class Sieve {
 public:
  struct Node : ListHook<Sieve> {
    bool visited = false;
  };
  static constexpr ByteCount kBytesBesideNode{};

  void insert(Node& node, const EvictionPolicy::Entry& /*entry*/) { oldest_first_.push_back(node); }
  static void touch(Node& node) { node.visited = true; }

  Node& victim() {
    for (int passed = 0;; ++passed) {
      if (hand_ == nullptr) hand_ = &oldest_first_.front();
      if (!std::exchange(hand_->visited, false) || passed == kLongestSearch) return *hand_;
      hand_ = oldest_first_.after(*hand_);
    }
  }

  void erase(Node& node, const Digest& /*key*/) {
    if (hand_ == &node) hand_ = oldest_first_.after(node);
    Queue::remove(node);
  }

 private:
  using Queue = IntrusiveList<Node, Sieve>;

  Queue oldest_first_;
  Node* hand_ = nullptr;
};

}  // namespace jitkeep
