#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

#include "support/bytes.h"

namespace jitkeep {

/// The bytes of the process's arrays, but for tiny ones. malloc gives each thread a heap of its
/// own, and each heap has a counter of its own, so threads that make results write nothing shared.
class ArrayCounter {
 public:
  using Units = std::uint32_t;

  static Units add(const void* block, ByteCount size) {
    const auto units = static_cast<Units>(
        std::min<std::uint64_t>(size.value / kUnit, std::numeric_limits<Units>::max()));
    shard_of(block).fetch_add(units, std::memory_order_relaxed);
    return units;
  }

  static void remove(const void* block, Units units) {
    shard_of(block).fetch_sub(units, std::memory_order_relaxed);
  }

  static ByteCount total() {
    std::uint64_t units = 0;
    for (const Shard& shard : shards) units += shard.units.load(std::memory_order_relaxed);
    return {units * kUnit};
  }

 private:
  static constexpr std::uint64_t kUnit = 64;
  static constexpr std::uint64_t kHeapSize = (64_MiB).value;

  struct alignas(64) Shard {
    std::atomic<std::uint64_t> units;
  };

  static std::atomic<std::uint64_t>& shard_of(const void* block) {
    return shards[reinterpret_cast<std::uintptr_t>(block) / kHeapSize % shards.size()].units;
  }

  static inline constinit std::array<Shard, 61> shards{};
};

}  // namespace jitkeep
