#pragma once

#include <cstdint>
#include <span>

#include "cache/memory/budget.h"
#include "support/encoding/digest.h"
#include "support/intrusive_list.h"
#include "support/memory/slab.h"

namespace jitkeep {

/// A signature as 64-bit words, which it borrows.
class SignatureKey {
 public:
  explicit SignatureKey(std::span<const std::uint64_t> words) : words_(words) {
    // A few words that were only just stored: XXH3's wide loads would stall on them. Each pair is
    // mixed on its own, so that no multiply waits for another.
    std::uint64_t salt = kOdd;
    std::size_t next = words.size() % 2;
    if (next == 1) hash_ = mix(words[0] ^ salt, kOdd);
    for (; next < words.size(); next += 2) {
      salt += kOdd;
      hash_ += mix(words[next] ^ salt, words[next + 1] ^ kOdd);
    }
  }

  std::span<const std::uint64_t> words() const { return words_; }
  std::uint64_t hash() const { return hash_; }

 private:
  static constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15U;

  static std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
    const __uint128_t product = __uint128_t{a} * b;
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
  }

  std::span<const std::uint64_t> words_;
  std::uint64_t hash_ = 0;
};

inline ByteView as_bytes(std::span<const std::uint64_t> words) {
  return {reinterpret_cast<const char*>(words.data()), words.size_bytes()};
}

/// Pads the last word with zeros.
void append_as_words(ByteView bytes, auto& words) {
  for (std::size_t done = 0; done < bytes.size(); done += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word, done);
    words.push_back(word);
  }
}

struct ByAge;
struct ByEntry;
struct ByOwner;
struct MemoryEntry;

/// A way to reach an entry of the memory tier without computing its key and without a lock.
/// Derive from it to add what a hit needs. Immutable once the tier has it.
class Signature : public ListHook<ByAge>, public ListHook<ByEntry>, public ListHook<ByOwner> {
 public:
  Signature(const SignatureKey& key, const Digest& entry)
      : hash_(key.hash()), words_(key.words().begin(), key.words().end()), entry_(entry) {}
  virtual ~Signature() = default;

  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its partner.
  static void* operator new(std::size_t size) { return slab_allocate(size); }
  static void operator delete(void* block, std::size_t size) { slab_free(block, size); }

  std::uint64_t hash() const { return hash_; }
  const Digest& entry() const { return entry_; }

  bool matches(const SignatureKey& key) const {
    if (words_.size() != key.words().size()) return false;
    std::uint64_t difference = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < words_.size(); ++i) difference |= words_[i] ^ key.words()[i];
    return difference == 0;
  }

 private:
  friend class MemoryTier;

  std::uint64_t hash_;
  SlabVector<std::uint64_t> words_;
  Digest entry_;
  Charge charge_;
  MemoryEntry* linked_to_ = nullptr;  ///< Guarded by the tier's lock, as are the hooks.
};

}  // namespace jitkeep
