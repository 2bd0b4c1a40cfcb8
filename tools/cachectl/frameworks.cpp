#include "frameworks.h"

#include "command.h"

namespace jitkeep::cachectl {

std::optional<Framework> framework_in(std::string_view mappings) {
  static const Json table = Json::parse(
#include "frameworks.inc"
  );
  for (const auto& [name, row] : table.items()) {
    const std::string library = row.value("library", "");
    if (!library.empty() && mappings.find(library) != std::string_view::npos)
      return Framework{name, row.at("title")};
  }
  return std::nullopt;
}

}  // namespace jitkeep::cachectl
