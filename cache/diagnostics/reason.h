// What differs between keys, as text for people.
#pragma once

#include <span>
#include <string>
#include <vector>

#include <jitkeep/explain.h>

#include "cache/key.h"

namespace jitkeep {

struct Reason {
  Cause cause = Cause::first_call;
  std::string text{};
  /// What advice would name, such as "axis 0 of argument 1".
  std::vector<std::string> subjects{};
};

/// Whether a higher limit would have kept it.
constexpr bool was_pushed_out(Cause cause) {
  return cause == Cause::evicted || cause == Cause::too_large;
}

/// Why `missed` is in no tier, from the nearest of the `earlier` keys (newest first).
Reason explain_miss(const ReadableKey& missed, std::span<const ReadableKey> earlier);

/// What differs among the keys: "argument 0 varies (f32[31], f32[32], ...)". Empty if nothing does.
std::string describe_variation(std::span<const ReadableKey> keys);

}  // namespace jitkeep
