#pragma once

#include <algorithm>

#include "policies/ghost_table.h"
#include "policies/keyed.h"
#include "support/intrusive_list.h"

namespace jitkeep {

/// S3-FIFO (Yang et al., SOSP 2023). A new entry waits in a small queue, which has a tenth of the
/// bytes. It reaches the main queue by being used there, or by coming back soon after its eviction.
/// In the main queue each use, up to three, buys another round.
class S3Fifo {
 public:
  struct Node : ListHook<S3Fifo> {
    ByteCount size;
    int uses = 0;
    bool in_main = false;
  };
  static constexpr ByteCount kBytesBesideNode = GhostTable::kBytesPerKey * 2;

  void insert(Node& node, const EvictionPolicy::Entry& entry) {
    const auto left_at = ghosts_.take(entry.key);
    node.size = {entry.bytes};
    node.in_main = left_at && departures_ - *left_at <= count_;
    (node.in_main ? main_ : small_).push_back(node);
    (node.in_main ? main_bytes_ : small_bytes_) += node.size;
    ++count_;
  }

  static void touch(Node& node) { node.uses = std::min(node.uses + 1, 3); }

  Node& victim() {
    for (int passed = 0;; ++passed) {
      const bool from_small = main_.empty() || small_bytes_ * 9 > main_bytes_;
      Node& oldest = (from_small ? small_ : main_).front();
      if (oldest.uses == 0 || passed == kLongestSearch) return oldest;
      if (from_small) {
        small_bytes_ -= oldest.size;
        main_bytes_ += oldest.size;
        oldest.in_main = true;
      }
      oldest.uses = from_small ? 0 : oldest.uses - 1;
      main_.push_back(oldest);
    }
  }

  void erase(Node& node, const Digest& key) {
    Queue::remove(node);
    (node.in_main ? main_bytes_ : small_bytes_) -= node.size;
    ghosts_.make_room_for(2 * --count_);
    if (!node.in_main) ghosts_.put(key, departures_++);
  }

 private:
  using Queue = IntrusiveList<Node, S3Fifo>;

  Queue small_;
  Queue main_;
  ByteCount small_bytes_;
  ByteCount main_bytes_;
  std::size_t count_ = 0;
  GhostTable ghosts_;
  GhostTable::Stamp departures_ = 0;
};

}  // namespace jitkeep
