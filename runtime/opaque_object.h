#pragma once

#include <algorithm>
#include <memory>

#include <jitkeep/interrupt.h>

#include "runtime/supply/recipe.h"
#include "support/fail.h"

namespace jitkeep {

/// An entry whose value the user's code built.
struct OpaqueObject final : CachedObject {
  static constexpr Format kFormat{.magic = "JKOB", .version = 1};

  OpaqueObject(Charge charge, std::shared_ptr<const void> built)
      : CachedObject(std::move(charge)), value(std::move(built)) {}

  static std::shared_ptr<const OpaqueObject> make(MemoryTier& memory,
                                                  std::shared_ptr<const void> value,
                                                  std::size_t stated_size) {
    // Far above any real size, and far from overflow.
    constexpr std::size_t kLargest = std::size_t{1} << 56U;
    constexpr ByteCount kOverhead =
        heap_cost(sizeof(OpaqueObject)) + heap_cost(4 * sizeof(void*)) * 2;
    return std::allocate_shared<OpaqueObject>(
        SlabAllocator<OpaqueObject>(),
        memory.charge_entry(ByteCount{std::min(stated_size, kLargest)} + kOverhead),
        std::move(value));
  }

  /// If `read` fails, the artifact counts as damaged.
  static auto deserialize(const Recipe& recipe, const Artifact& artifact, const auto& read) {
    try {
      return read(unseal(kFormat, artifact.payload));
    } catch (const Interrupted&) {
      throw;
    } catch (...) {
      fail(ErrorCode::corrupt_data, "the deserialiser of {} failed: {}", recipe.title(),
           what_was_thrown());
    }
  }

  std::shared_ptr<const void> value;
};

}  // namespace jitkeep
