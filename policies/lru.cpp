#include "policies/policy.h"
#include "support/intrusive_list.h"
#include "support/slab.h"

namespace jitkeep {
namespace {

class Lru final : public EvictionPolicy {
 public:
  void insert(const Item& item) override {
    const auto position = nodes_.try_emplace(item.key).first;
    position->second.key = &position->first;
    oldest_first_.push_back(position->second);
  }

  void touch(const Digest& key) override {
    const auto found = nodes_.find(key);
    if (found != nodes_.end()) oldest_first_.push_back(found->second);
  }

  void erase(const Digest& key) override {
    const auto found = nodes_.find(key);
    if (found == nodes_.end()) return;
    Order::remove(found->second);
    nodes_.erase(found);
  }

  std::optional<Digest> evict() override {
    if (oldest_first_.empty()) return std::nullopt;
    const Digest victim = *oldest_first_.front().key;
    erase(victim);
    return victim;
  }

  ByteCount bytes_per_entry() const override { return hash_node_cost<decltype(nodes_)>(); }

 private:
  struct Node : ListHook<Lru> {
    const Digest* key = nullptr;
  };
  using Order = IntrusiveList<Node, Lru>;

  SlabMap<Digest, Node> nodes_;
  Order oldest_first_;
};

}  // namespace

std::unique_ptr<EvictionPolicy> make_lru_policy() { return std::make_unique<Lru>(); }

}  // namespace jitkeep
