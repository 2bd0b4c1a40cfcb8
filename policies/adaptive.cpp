// No one policy is good everywhere. LRU is best when the working set moves, GreedyDual-Size when
// costs differ, and TinyLFU when a loop does not fit; each can cost several times the best.
//
// So all three run as *shadows*: caches of keys alone, as large as the real one, that see every
// use. Each keeps a decaying sum of what its misses would have cost, and the cheapest leads. The
// real cache evicts what the leader does not hold, and so turns into a copy of it. A change of
// leader drops nothing by itself.
//
// Turning into another copy costs misses, though, and shadows that take turns in the lead would
// make the real cache worse than any of them. So while it has cost more than the LRU shadow, any
// other challenger must lead by that much.
//
// The policy is never told a limit. Its shadows take the bytes that the real cache holds now, which
// is right whatever bounds that: bytes, entries, a soft limit or pins.
#include "policies/adaptive.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "policies/gdsf.h"
#include "policies/lru.h"
#include "policies/tinylfu.h"

namespace jitkeep {
namespace {

class Adaptive final : public EvictionPolicy {
 public:
  void insert(const Entry& entry) override {
    auto& [key, record] = *records_.try_emplace(entry.key).first;
    const ByteCount size{entry.bytes};
    for_each_holder(record, [&](auto& shadow) {
      shadow.bytes = shadow.bytes - record.size + size;
      --shadow.ghosts;
    });
    record.key = &key;
    record.size = size;
    record.miss_cost = static_cast<float>(entry.miss_cost.count());
    record.resident = true;
    loss_to_lru_ += record.miss_cost;
    ++residents_;
    resident_bytes_ += size;
    use(record);
  }

  void touch(const Digest& key) override { use(records_.at(key)); }

  Digest victim() override {
    for (;;) {
      for (const unsigned holders : kFewestHoldersFirst) {
        const Residents& residents = by_holders_.at(holders);
        if ((holders & leader_) == 0 && !residents.empty()) return *residents.front().key;
      }
      for_each_shadow([&](auto& shadow) {
        if (shadow.bit == leader_) evict_from(shadow);
      });
    }
  }

  void erase(const Digest& key) override {
    Record& record = records_.at(key);
    record.resident = false;
    --residents_;
    resident_bytes_ -= record.size;
    for_each_holder(record, [](auto& shadow) { ++shadow.ghosts; });
    relink(record);
    while (records_.size() > kRecordsPerEntry * residents_ + kSpareRecords)
      shrink_shadow_with_most_ghosts();
    shrink_buckets(records_);
  }

  std::size_t bytes_per_entry() const override {
    const ByteCount each = hash_node_cost<decltype(records_)>() + GreedyDualSize::kBytesBesideNode +
                           TinyLfu::kBytesBesideNode;
    return each.value * kRecordsPerEntry;
  }

 private:
  static constexpr std::size_t kRecordsPerEntry = 2;
  /// Lest a shadow that shares no key with the real cache lose one at each eviction.
  static constexpr std::size_t kSpareRecords = 4;
  // Half-lives, in uses for each entry.
  static constexpr double kMissHalfLife = 2;
  static constexpr double kLossHalfLife = 64;
  static constexpr std::uint8_t kGreedyDual = 1;
  static constexpr std::uint8_t kLru = 2;
  static constexpr std::uint8_t kTinyLfu = 4;
  static constexpr std::array kFewestHoldersFirst{0U, 1U, 2U, 4U, 3U, 5U, 6U};

  /// A key that the real cache or a shadow holds. It is a *ghost* if only shadows do.
  struct Record : ListHook<Adaptive>, GreedyDualSize::Node, Lru::Node, TinyLfu::Node {
    const Digest* key = nullptr;
    ByteCount size;
    float miss_cost = 0;
    std::uint8_t holders = 0;  ///< A bit for each shadow.
    bool resident = false;
  };
  using Residents = IntrusiveList<Record, Adaptive>;

  template <class Order>
  struct Shadow {
    explicit Shadow(std::uint8_t own_bit) : bit(own_bit) {}

    const std::uint8_t bit;
    Order order;
    ByteCount bytes;
    std::size_t ghosts = 0;
    double cost = 0;
  };

  void for_each_shadow(const auto& visit) {
    std::apply([&](auto&... shadow) { (visit(shadow), ...); }, shadows_);
  }

  void for_each_holder(const Record& record, const auto& visit) {
    for_each_shadow([&](auto& shadow) {
      if (record.holders & shadow.bit) visit(shadow);
    });
  }

  void use(Record& record) {
    const double elapsed = 1 / static_cast<double>(residents_ + 8);
    const double decay = std::exp2(-elapsed / kMissHalfLife);
    loss_to_lru_ *= std::exp2(-elapsed / kLossHalfLife);
    for_each_shadow([&](auto& shadow) {
      shadow.cost *= decay;
      if (record.holders & shadow.bit) {
        shadow.order.touch(record);
      } else {
        shadow.cost += record.miss_cost;
        if (shadow.bit == kLru) loss_to_lru_ -= record.miss_cost;
        admit(shadow, record);
      }
    });
    relink(record);
    elect_leader();
  }

  void elect_leader() {
    double to_beat = 0;
    for_each_shadow([&](const auto& shadow) {
      if (shadow.bit == leader_) to_beat = shadow.cost;
    });
    for_each_shadow([&](const auto& shadow) {
      const double cost = shadow.cost + (shadow.bit == kLru ? 0 : std::max(loss_to_lru_, 0.0));
      if (cost < to_beat) std::tie(leader_, to_beat) = std::tie(shadow.bit, cost);
    });
  }

  void admit(auto& shadow, Record& record) {
    while (shadow.bytes + record.size > resident_bytes_) evict_from(shadow);
    const std::chrono::nanoseconds miss_cost(std::llround(record.miss_cost));
    shadow.order.insert(record, {*record.key, record.size.value, miss_cost});
    shadow.bytes += record.size;
    record.holders |= shadow.bit;
  }

  void evict_from(auto& shadow) {
    auto& record = static_cast<Record&>(shadow.order.victim());
    shadow.order.erase(record, *record.key);
    shadow.bytes -= record.size;
    if (!record.resident) --shadow.ghosts;
    record.holders ^= shadow.bit;
    relink(record);
  }

  /// The shadow chooses what it loses. Dropping the oldest ghosts would hide long loops from it.
  void shrink_shadow_with_most_ghosts() {
    std::size_t most = 0;
    for_each_shadow([&](const auto& shadow) { most = std::max(most, shadow.ghosts); });
    for_each_shadow([&](auto& shadow) {
      if (shadow.ghosts == most) evict_from(shadow);
    });
  }

  /// After a change in who holds the record. It may be destroyed.
  void relink(Record& record) {
    Residents::remove(record);
    if (record.resident) {
      by_holders_.at(record.holders).push_back(record);
    } else if (record.holders == 0) {
      records_.erase(Digest(*record.key));
    }
  }

  SlabMap<Digest, Record> records_;
  std::array<Residents, 8> by_holders_;
  std::size_t residents_ = 0;
  ByteCount resident_bytes_;
  std::tuple<Shadow<GreedyDualSize>, Shadow<Lru>, Shadow<TinyLfu>> shadows_{kGreedyDual, kLru,
                                                                            kTinyLfu};
  /// Until they differ, the one that is LRU among equals but knows a costly entry on sight.
  std::uint8_t leader_ = kGreedyDual;
  double loss_to_lru_ = 0;  ///< Negative for a gain.
};

}  // namespace

std::unique_ptr<EvictionPolicy> make_adaptive_policy() { return std::make_unique<Adaptive>(); }

}  // namespace jitkeep
