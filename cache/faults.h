#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "support/log.h"

namespace jitkeep {

enum class Fault : std::uint8_t {
  unusable,
  refused,
  damaged,
  lease_timeout,
  unstorable,
  for_another_target,
  for_another_build,
};

/// Counts a tier's faults, and warns of the first of each kind. Thread-safe.
class Faults {
 public:
  explicit Faults(Log log) : log_(log) {}

  void note(Fault kind, std::string_view message) {
    ++count_;
    const unsigned bit = 1U << static_cast<unsigned>(kind);
    if ((warned_.fetch_or(bit) & bit) == 0) log_.warn(message);
  }

  std::uint64_t count() const { return count_; }

 private:
  const Log log_;
  std::atomic<std::uint64_t> count_ = 0;
  std::atomic<unsigned> warned_ = 0;
};

}  // namespace jitkeep
