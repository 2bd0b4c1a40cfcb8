// The Python side of an installation.
#pragma once

#include <string>

#include "command.h"

namespace jitkeep::cachectl {

/// Such a Python would run unbounded, and could not say so.
bool lacks_jitkeep(const std::string& python);

/// Each adapter, with the version of its framework in the wheel's Python, or else in python3.
Report list_adapters();

}  // namespace jitkeep::cachectl
