// An open-addressed table with one writer at a time and readers that take no lock.
//
// A reader that races with the writer may miss a signature that is present. That is harmless, as
// a miss looks again under the lock, and it buys a simple writer that moves slots freely. A reader
// can never be given a freed signature, because:
//   - it announces a candidate in its hazard pointer, then checks that the slot still holds it;
//   - a signature is in no slot of any array by the time `erase` returns;
//   - arrays are never unmapped. One that is outgrown is emptied and its pages are returned.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cache/memory/signature.h"
#include "support/memory/mapping.h"

namespace jitkeep {

class SignatureTable {
  struct Slot {
    std::atomic<std::uint64_t> hash;
    std::atomic<Signature*> signature;
  };

 public:
  /// The table shrinks below one eighth full, so this covers all but its smallest array.
  static constexpr ByteCount kBytesPerSignature{8 * sizeof(Slot)};

  SignatureTable();

  /// Any thread. Leaves the result in `hazard`, which the caller must clear even on a miss.
  Signature* find(const SignatureKey& key, std::atomic<Signature*>& hazard) const {
    const std::span<Slot> slots = current();
    const std::size_t mask = slots.size() - 1;
    for (std::size_t step = 0; step <= mask; ++step) {
      const Slot& slot = slots[(key.hash() + step) & mask];
      Signature* const candidate = slot.signature.load(std::memory_order_relaxed);
      if (candidate == nullptr) break;
      if (slot.hash.load(std::memory_order_relaxed) != key.hash()) continue;
      // Sequentially consistent, as is the writer: it sees our hazard, or we see its removal.
      hazard.store(candidate);
      if (slot.signature.load() == candidate && candidate->matches(key)) return candidate;
    }
    return nullptr;
  }

  // For the writer:
  Signature* at(const SignatureKey& key) const;  ///< Null if there is none.
  void insert(Signature& signature);
  void erase(const Signature& signature);
  std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t kSmallestArray = 256;
  static constexpr std::size_t kLevels = 32;

  std::span<Slot> array(std::size_t level) const {
    return {reinterpret_cast<Slot*>(arrays_[level].data()), kSmallestArray << level};
  }
  std::span<Slot> current() const { return array(level_.load(std::memory_order_acquire)); }
  static void place(std::span<Slot> slots, Signature& signature);
  void move_to(std::size_t level);

  std::atomic<std::size_t> level_ = 0;
  std::array<Mapping, kLevels> arrays_;  ///< Each twice the last; mapped on first use.
  std::size_t size_ = 0;
};

}  // namespace jitkeep
