// How the cache is told of an object that another's code makes. Not for direct use.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jitkeep::detail {

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

struct ObjectKey {
  NamedTexts content{};  ///< What to compute.
  NamedTexts variant{};  ///< With what and for what, such as "compiler" and "target".

  // For people. These are not hashed.
  std::string function{};
  std::string signature{};
  NamedTexts request{};
  NamedTexts hints{};  ///< Named as a cause only where nothing in `request` differs.
};

struct ObjectRecipe {
  struct Value {
    std::shared_ptr<const void> object{};
    std::size_t bytes = 0;
    /// If it was built before the cache was asked.
    std::optional<std::chrono::nanoseconds> build_time{};
  };

  /// It may be large, so it is handed over and not copied.
  struct Serialized {
    std::string_view view;
    std::shared_ptr<const void> owner{};
  };

  ObjectKey key;
  std::function<Value()> build{};
  // Both or neither. The first may give nothing.
  std::function<std::optional<Serialized>(const void* object)> serialize{};
  std::function<Value(Serialized)> deserialize{};
  std::function<std::string()> print_ir{};
  /// Keeps loaded copies of one stored entry apart, such as those of two clients.
  std::string instance{};
};

}  // namespace jitkeep::detail
