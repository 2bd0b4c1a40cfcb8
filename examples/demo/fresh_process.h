// Each run gets a process of its own, so that its memory is its own.
#pragma once

#include "lengths.h"
#include "serve.h"

namespace jitkeep::demo {

inline constexpr const char* kChildFlag = "--serve-for-parent";

/// Starts this program again with kChildFlag and the present environment.
Outcome serve_in_fresh_process(const Lengths& lengths);

/// The child's side.
void serve_for_parent();

}  // namespace jitkeep::demo
