#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <jitkeep/policy.h>

namespace jitkeep {

inline constexpr const char* kDefaultPolicy = "adaptive";

/// The first is `lru`, and the last is the default.
std::vector<Policy> built_in_policies();

/// Letter case, spaces and hyphens do not matter.
std::optional<Policy> find_policy(std::string_view name);

}  // namespace jitkeep
