// Any object of your own under jitkeep's budget: a plan, a descriptor, another compiler's output.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <jitkeep/detail/object_cache.h>
#include <jitkeep/runtime.h>

namespace jitkeep {

/// Keeps one cached value alive, and in the cache's accounts. It may outlive its Cache.
template <class Value>
class Pin {
 public:
  Pin() = default;

  const Value& operator*() const { return *get(); }
  const Value* operator->() const { return get(); }
  const Value* get() const { return static_cast<const Value*>(pinned_.get()); }
  explicit operator bool() const { return get() != nullptr; }

 private:
  template <class, class>
  friend class Cache;
  explicit Pin(detail::Pinned pinned) : pinned_(std::move(pinned)) {}

  detail::Pinned pinned_;
};

template <class Value>
struct CacheOptions {
  /// Required: all the memory that a value keeps, in bytes. The limit is only as true as this is.
  std::function<std::size_t(const Value&)> size = nullptr;

  /// Give both to store values on disk. If `deserialize` throws, the value is built again.
  std::function<std::string(const Value&)> serialize = nullptr;
  detail::Located<Value(std::string_view)> deserialize = nullptr;

  /// Whatever else values depend on, such as a file that the builder reads.
  std::string version = {};

  /// Caches with one scope, name and version and the same types share their values, in any program.
  /// Choose a text that nobody else would, such as "example.org/solver", and change `version` with
  /// the builder. With no scope, stored values serve only this cache of this build of the program.
  std::string scope = {};
};

/// Values by key, in a runtime's memory tier. Any number of threads may use it at once.
///
/// A Key is a number, bool, enum, string or Shape; a range, tuple or optional of keys; or a class
/// whose `fields()` gives one, such as `std::tie(a, b)`. Keys are compared by content, and floats
/// by their bits. A copy of a cache is the same cache. The name is for people: two caches share
/// values only by `CacheOptions::scope`, or by having the same serialiser and builder.
///
/// A value is destroyed by whichever thread drops it last, which may be one of jitkeep's. Its
/// destructor may release jitkeep's objects, but must not call them. `fork` and `exit` may wait for
/// it, so it should not wait for them.
template <class Key, class Value>
class Cache {
 public:
  /// In the default runtime.
  Cache(std::string name, CacheOptions<Value> options)
      : cache_(std::move(name), erase_type(std::move(options)), nullptr) {}
  Cache(const Runtime& runtime, std::string name, CacheOptions<Value> options)
      : cache_(std::move(name), erase_type(std::move(options)), detail::engine_of(runtime)) {}

  /// Calls `build()`, or `build(key)`, unless a tier has the value. Threads that want the same key
  /// wait for one builder, and so do processes if there is a serialiser. Whatever the builder
  /// throws reaches all those threads, and nothing is kept. It may use jitkeep itself.
  template <class Builder>
  Pin<Value> get_or_build(const Key& key, Builder&& build,
                          detail::Site site = {__builtin_FILE()}) const {
    const auto make = [&]() -> Object {
      if constexpr (std::invocable<Builder>) {
        return adopt(std::forward<Builder>(build));
      } else {
        return adopt([&] { return std::invoke(std::forward<Builder>(build), key); });
      }
    };
    detail::FlatKey words;
    words.add(key);
    return Pin<Value>(cache_.get_or_build(std::move(words), std::cref(make), site));
  }

  /// Removes its values from memory, but for those that another cache uses. One under a Pin goes
  /// when that does. The disk tier is left alone.
  void clear() const { cache_.clear(); }

 private:
  using Object = std::shared_ptr<const void>;

  /// The value is made in place, so it need not be movable.
  template <class Make>
  static Object adopt(Make&& make) {
    static_assert(std::same_as<std::remove_cv_t<std::invoke_result_t<Make>>, Value> ||
                      std::convertible_to<std::invoke_result_t<Make>, Value>,
                  "the builder must return the cache's Value");
    return std::shared_ptr<const Value>(new Value(std::invoke(std::forward<Make>(make))));
  }

  template <class Result>
  static std::function<Result(const void*)> on_object(std::function<Result(const Value&)> typed) {
    if (!typed) return nullptr;
    return [typed = std::move(typed)](const void* object) {
      return typed(*static_cast<const Value*>(object));
    };
  }

  static detail::ObjectType erase_type(CacheOptions<Value> options) {
    detail::ObjectType type{.key_name = detail::type_name<Key>(),
                            .name = detail::type_name<Value>(),
                            .own_size = sizeof(Value),
                            .version = std::move(options.version),
                            .scope = std::move(options.scope),
                            .serialiser_site = options.deserialize.site,
                            .size = on_object(std::move(options.size)),
                            .serialize = on_object(std::move(options.serialize)),
                            .deserialize = nullptr};
    if (options.deserialize) {
      type.deserialize = [read = std::move(options.deserialize)](std::string_view bytes) {
        return adopt([&] { return read(bytes); });
      };
    }
    return type;
  }

  detail::ObjectCache cache_;
};

}  // namespace jitkeep
