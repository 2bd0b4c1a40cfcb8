#pragma once

#include "command.h"

namespace jitkeep::cachectl {

/// Tries what a program with these settings would need. It leaves the cache as it was.
Report check_installation(const Settings& settings);

}  // namespace jitkeep::cachectl
