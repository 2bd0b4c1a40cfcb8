#pragma once

#include <memory>

#include <jitkeep/policy.h>

namespace jitkeep {

/// Follows whichever of three policies would lately have cost least.
std::unique_ptr<EvictionPolicy> make_adaptive_policy();

}  // namespace jitkeep
