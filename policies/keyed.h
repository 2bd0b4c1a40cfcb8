// Each simple policy is an *order*: it ranks nodes that live in somebody else's records, and has
// no table of its own. So `adaptive` can run three over one table. An order has
//
//   struct Node;
//   static constexpr ByteCount kBytesBesideNode;    its other memory, for each node at most
//   void insert(Node&, const EvictionPolicy::Entry&);
//   void touch(Node&);
//   Node& victim();
//   void erase(Node&, const Digest&);
#pragma once

#include <algorithm>

#include <jitkeep/policy.h>

#include "support/bytes.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// The time that an entry saves with each hit, for each byte that it takes. Above zero.
inline float worth_of(const EvictionPolicy::Entry& entry) {
  return std::max(static_cast<float>(entry.miss_cost.count()), 1.0F) /
         std::max(static_cast<float>(entry.bytes), 1.0F);
}

/// The most entries that an order may pass over in search of one victim.
inline constexpr int kLongestSearch = 1024;

/// An order as a policy.
template <class Order>
class Keyed final : public EvictionPolicy {
 public:
  void insert(const Entry& entry) override {
    auto& [key, record] = *records_.try_emplace(entry.key).first;
    record.key = &key;
    order_.insert(record, entry);
  }

  void touch(const Digest& key) override { order_.touch(records_.at(key)); }

  Digest victim() override { return *static_cast<Record&>(order_.victim()).key; }

  void erase(const Digest& key) override {
    const auto found = records_.find(key);
    order_.erase(found->second, key);
    records_.erase(found);
    shrink_buckets(records_);
  }

  std::size_t bytes_per_entry() const override {
    return (hash_node_cost<decltype(records_)>() + Order::kBytesBesideNode).value;
  }

 private:
  struct Record : Order::Node {
    const Digest* key = nullptr;
  };

  SlabMap<Digest, Record> records_;
  Order order_;
};

}  // namespace jitkeep
