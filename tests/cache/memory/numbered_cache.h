#pragma once

#include <functional>
#include <thread>

#include "cache/memory/memory_tier.h"
#include "helpers/keys.h"

namespace jitkeep::test {

inline SignatureKey signature_key(const std::uint64_t& word) { return SignatureKey({&word, 1}); }

struct Kernel final : CachedObject {
  Kernel(Charge charge, std::uint64_t id) : CachedObject(std::move(charge)), number(id) {}
  ~Kernel() override {
    if (on_unload) on_unload();
  }

  std::uint64_t number;
  std::function<void()> on_unload;
};

struct NumberedSignature final : Signature {
  NumberedSignature(std::uint64_t word, std::shared_ptr<const Kernel> target)
      : Signature(signature_key(word), key(target->number)), kernel(std::move(target)) {}

  std::shared_ptr<const Kernel> kernel;
};

/// A tier whose entries and signatures are named by numbers.
struct Cache {
  explicit Cache(MemoryTier::Limits limits = {}, const Policy& policy = "lru")
      : tier({.limits = limits, .policy = policy}) {}

  std::shared_ptr<Kernel> load(std::uint64_t number, ByteCount size = 30_KiB) {
    return std::make_shared<Kernel>(tier.charge_entry(size), number);
  }
  std::shared_ptr<Kernel> add(std::uint64_t number, ByteCount size = 30_KiB, Duration cost = {}) {
    auto kernel = load(number, size);
    tier.insert(key(number), kernel, cost);
    return kernel;
  }
  void link(std::uint64_t word, std::shared_ptr<const Kernel> kernel, OwnerIndex& to) {
    tier.link(std::make_unique<NumberedSignature>(word, std::move(kernel)), to,
              heap_cost(sizeof(Signature)));
  }
  void link(std::uint64_t word, std::shared_ptr<const Kernel> kernel) {
    link(word, std::move(kernel), owner);
  }
  bool holds(std::uint64_t number) { return tier.find(key(number)) != nullptr; }
  bool hits(std::uint64_t word) { return static_cast<bool>(tier.read(signature_key(word))); }
  ByteCount used() { return tier.totals().used; }

  OwnerIndex owner;
  MemoryTier tier;
};

/// Room for three entries of the usual size.
inline constexpr MemoryTier::Limits kThreeEntries{.bytes = 100_KiB};

inline void in_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::jthread> threads(count);
  for (unsigned i = 0; i < count; ++i) threads[i] = std::jthread(body, i);
}

}  // namespace jitkeep::test
