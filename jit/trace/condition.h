#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "jit/graph/extent.h"

namespace jitkeep {

/// Something that tracing would have checked, had it known the dynamic lengths. Each call must.
struct Condition {
  enum class Kind : std::uint8_t { zero, not_negative };

  Kind kind;
  Extent subject;
  Extents unless_zero{};  ///< It need not hold in a call where one of these is 0.

  bool holds(std::span<const std::int64_t> symbols) const {
    const std::int64_t value = subject.evaluate(symbols);
    return (kind == Kind::zero ? value == 0 : value >= 0) ||
           std::ranges::any_of(unless_zero,
                               [&](const Extent& x) { return x.evaluate(symbols) == 0; });
  }

  auto operator<=>(const Condition&) const = default;
};

/// For a broken condition: the message of the first operation that needed it.
struct ConditionError {
  std::size_t order;
  std::string message;
};

using Conditions = std::map<Condition, ConditionError>;

}  // namespace jitkeep
