#pragma once

#include <algorithm>
#include <memory>

#include <jitkeep/interrupt.h>

#include "runtime/supply/recipe.h"
#include "support/fail.h"

namespace jitkeep {

/// An entry whose value the user's code built.
struct UsersObject final : Resident {
  static constexpr Format kFormat{.magic = "JKOB", .version = 1};

  UsersObject(Charge charge, std::shared_ptr<const void> built)
      : Resident(std::move(charge)), value(std::move(built)) {}

  static std::shared_ptr<const UsersObject> make(MemoryTier& memory,
                                                 std::shared_ptr<const void> value,
                                                 std::size_t stated_size) {
    // Far above any real size, and far from overflow.
    constexpr std::size_t kLargest = std::size_t{1} << 56U;
    constexpr ByteCount kOverhead =
        heap_cost(sizeof(UsersObject)) + heap_cost(4 * sizeof(void*)) * 2;
    return std::allocate_shared<UsersObject>(
        SlabAllocator<UsersObject>(),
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
