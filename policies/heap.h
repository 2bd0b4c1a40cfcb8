#pragma once

#include <cstdint>
#include <utility>

#include "support/bytes.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// A priority queue whose nodes can be moved and removed. It does not own them. Among equal
/// priorities, the one that was set first is lowest.
class Heap {
 public:
  struct Node {
    double priority = 0;
    std::uint32_t sequence = 0;  ///< It wraps, which can only upset a tie.
    std::uint32_t position = 0;
  };
  static constexpr ByteCount kBytesPerNode{2 * sizeof(void*)};

  bool empty() const { return nodes_.empty(); }
  std::size_t size() const { return nodes_.size(); }
  Node& lowest() const { return *nodes_.front(); }

  void push(Node& node, double priority) {
    if (size() == nodes_.capacity()) reallocate();
    node.position = static_cast<std::uint32_t>(size());
    nodes_.push_back(&node);
    update(node, priority);
  }

  void update(Node& node, double priority) {
    node.priority = priority;
    node.sequence = ++sequence_;
    sift(node);
  }

  void erase(Node& node) {
    Node& last = *nodes_.back();
    swap_nodes(node, last);
    nodes_.pop_back();
    if (&last != &node) sift(last);
    if (nodes_.capacity() > 2 * size() + kSpare) reallocate();
  }

 private:
  static constexpr std::size_t kSpare = 8;

  static bool below(const Node& a, const Node& b) {
    return std::pair(a.priority, a.sequence) < std::pair(b.priority, b.sequence);
  }

  void swap_nodes(Node& a, Node& b) {
    std::swap(nodes_[a.position], nodes_[b.position]);
    std::swap(a.position, b.position);
  }

  void sift(Node& node) {
    while (node.position > 0 && below(node, *nodes_[(node.position - 1) / 2])) {
      swap_nodes(node, *nodes_[(node.position - 1) / 2]);
    }
    for (;;) {
      std::size_t child = 2 * std::size_t{node.position} + 1;
      if (child + 1 < size() && below(*nodes_[child + 1], *nodes_[child])) ++child;
      if (child >= size() || !below(*nodes_[child], node)) return;
      swap_nodes(node, *nodes_[child]);
    }
  }

  /// Keeps the array within kBytesPerNode, which `vector`'s own growth would not after erasures.
  void reallocate() {
    SlabVector<Node*> fitted;
    fitted.reserve(size() * 3 / 2 + kSpare);
    fitted.assign(nodes_.begin(), nodes_.end());
    nodes_ = std::move(fitted);
  }

  SlabVector<Node*> nodes_;
  std::uint32_t sequence_ = 0;
};

}  // namespace jitkeep
