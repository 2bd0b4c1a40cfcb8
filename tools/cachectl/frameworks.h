// The frameworks that have an adapter, from the table that the Python package reads too.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jitkeep::cachectl {

struct Framework {
  std::string name;   ///< As JITKEEP_ADAPTERS has it.
  std::string title;  ///< As people write it.
};

/// The first whose library is among a process's mappings.
std::optional<Framework> framework_in(std::string_view mappings);

}  // namespace jitkeep::cachectl
