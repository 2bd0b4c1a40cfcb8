#pragma once

#include <string>

#include "cache/remote/address.h"

namespace jitkeep::cachectl {

/// Tries the servers of the URL, and those that they name, as a program would use them. Gives a
/// line for the report, or throws with every problem.
std::string check_every_node(const remote::ConnectionOptions& options, bool read_only);

}  // namespace jitkeep::cachectl
