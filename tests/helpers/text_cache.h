#pragma once

#include <string>

#include <jitkeep/cache.h>

namespace jitkeep::test {

/// Its values are stored as they are.
inline Cache<int, std::string> text_cache(const Runtime& runtime, const std::string& name) {
  return {runtime,
          name,
          {.size = [](const std::string& text) { return text.size(); },
           .serialize = [](const std::string& text) { return text; },
           .deserialize = [](std::string_view text) { return std::string(text); },
           .version = "1"}};
}

}  // namespace jitkeep::test
