// What the templates of cache.h hand to the library. Not for direct use.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <ranges>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <jitkeep/detail/function.h>
#include <jitkeep/export.h>
#include <jitkeep/pin.h>

namespace jitkeep::detail {

/// Without RTTI, which programs that use LLVM often turn off.
template <class T>
std::string_view type_name() {
  const std::string_view function = __PRETTY_FUNCTION__;
  const std::string_view rest = function.substr(function.find("T = ") + 4);
  return rest.substr(0, std::min(rest.find(';'), rest.size() - 1));
}

/// A key, flattened so that no two keys give the same words.
class JITKEEP_API FlatKey {
 public:
  FlatKey();

  template <class T>
  void add(const T& part) {
    if constexpr (requires { part.fields(); }) {
      add(part.fields());
    } else if constexpr (Static<T> && !std::is_array_v<T>) {  // A char[N] may hold zeros, or none.
      add_value(to_argument(part));
    } else if constexpr (requires { part.native(); }) {
      add(part.native());  // A path is a range of paths.
    } else {
      open();
      add_parts(part);
      close();
    }
  }

 private:
  friend class ObjectCache;

  template <class T>
  void add_parts(const T& whole) {
    if constexpr (std::ranges::input_range<const T>) {
      for (const auto& part : whole) add(part);
    } else if constexpr (requires { sizeof(std::tuple_size<T>); }) {
      std::apply([this](const auto&... parts) { (this->add(parts), ...); }, whole);
    } else if constexpr (requires { whole.has_value(); }) {
      if (whole.has_value()) add(*whole);
    } else {
      static_assert(
          sizeof(T) == 0,
          "a key must be a number, bool, enum, string or Shape; a range, tuple or optional "
          "of keys; or a class with `auto fields() const { return std::tie(...); }`");
    }
  }

  void add_value(const Argument& value);
  void open();
  void close();

  std::vector<std::uint64_t> words_;
};

/// A place in the user's code.
struct Site {
  const void* address = nullptr;  ///< Of a function, or of the name of a source file.
  int line = 0;
};

/// A function that knows where the user gave it.
template <class Prototype>
struct Located : std::function<Prototype> {
  Located() = default;

  template <class Callable>
    requires std::constructible_from<std::function<Prototype>, Callable>
  Located(Callable callable, Site given_at = {__builtin_FILE(), __builtin_LINE()})
      : std::function<Prototype>(std::move(callable)), site(given_at) {}

  Site site;
};

struct ObjectType {
  std::string_view key_name;
  std::string_view name;
  std::size_t own_size;
  std::string version;
  std::string scope;
  Site serialiser_site;
  std::function<std::size_t(const void*)> size;
  std::function<std::string(const void*)> serialize;
  std::function<std::shared_ptr<const void>(std::string_view)> deserialize;
};

/// The part of a Cache that does not depend on its types.
class JITKEEP_API ObjectCache {
 public:
  using Builder = std::function<std::shared_ptr<const void>()>;

  ObjectCache(std::string name, ObjectType type, std::shared_ptr<Engine> engine);

  Pinned get_or_build(FlatKey key, const Builder& build, Site builder_site) const;
  void clear() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace jitkeep::detail
