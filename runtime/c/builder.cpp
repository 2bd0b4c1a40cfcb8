// jitkeep::Cache in the C API.
#include <cstddef>
#include <utility>

#include <jitkeep/cache.h>

#include "runtime/c/boundary.h"

namespace jitkeep::c {

/// Its name is part of the keys of stored values.
struct Object {  // NOLINT(misc-use-internal-linkage)
  std::shared_ptr<void> object;
  std::size_t bytes;
};

}  // namespace jitkeep::c

// NOLINTBEGIN(readability-identifier-naming)
struct jitkeep_cache {
  jitkeep::Cache<std::string_view, jitkeep::c::Object> values;
  jitkeep_cache_options options;  ///< Only its callbacks and their context are still valid.
};

struct jitkeep_sink {
  std::string bytes;
  bool is_whole = true;
};
// NOLINTEND(readability-identifier-naming)

namespace jitkeep::c {
namespace {

void check_callback(int status, const char* callback) {
  if (status != 0) throw CallbackFailed(fmt::format("{} returned {}", callback, status));
}

Object adopt_value(const jitkeep_cache_options& options, const char* callback, const auto& make) {
  jitkeep_value value{};
  check_callback(make(&value), callback);
  return {{value.object,
           [destroy = options.destroy, context = options.context](void* object) {
             if (destroy != nullptr) destroy(context, object);
           }},
          value.bytes};
}

CacheOptions<Object> in_cpp(const jitkeep_cache_options& options) {
  CacheOptions<Object> made{.size = [](const Object& value) { return value.bytes; },
                            .version = text_or(options.version),
                            .scope = text_or(options.scope)};
  if (options.serialize != nullptr) {
    made.serialize = [options](const Object& value) {
      jitkeep_sink sink;
      check_callback(options.serialize(options.context, value.object.get(), &sink), "`serialize`");
      if (!sink.is_whole) throw CallbackFailed("a write to its sink failed");
      return std::move(sink.bytes);
    };
  }
  if (options.deserialize != nullptr) {
    made.deserialize = [options](std::string_view bytes) {
      return adopt_value(options, "`deserialize`", [&](jitkeep_value* value) {
        return options.deserialize(options.context, bytes.data(), bytes.size(), value);
      });
    };
    made.deserialize.site = {reinterpret_cast<const void*>(options.deserialize)};
  }
  return made;
}

std::string_view given_bytes(const void* first, std::size_t size, const char* name) {
  return size == 0 ? "" : std::string_view(static_cast<const char*>(required(first, name)), size);
}

}  // namespace

extern "C" {

JITKEEP_API jitkeep_status jitkeep_cache_create(const jitkeep_cache_options* options,
                                                jitkeep_cache** cache) {
  return create(cache, [&] {
    const jitkeep_cache_options given =
        sized(options, "options", offsetof(jitkeep_cache_options, scope));
    return jitkeep_cache{{required(given.name, "name"), in_cpp(given)}, given};
  });
}

JITKEEP_API jitkeep_status jitkeep_cache_get_or_build(const jitkeep_cache* cache, const void* key,
                                                      size_t key_size, jitkeep_builder build,
                                                      void* context, jitkeep_pin** pin) {
  return create(pin, [&] {
    const detail::Site site{reinterpret_cast<const void*>(required(build, "build"))};
    const auto make = [&] {
      return adopt_value(cache->options, "the builder",
                         [&](jitkeep_value* value) { return build(context, value); });
    };
    const auto held = std::make_shared<Pin<Object>>(
        required(cache, "cache")
            ->values.get_or_build(given_bytes(key, key_size, "key"), make, site));
    return jitkeep_pin{held, (*held)->object.get()};
  });
}

JITKEEP_API jitkeep_status jitkeep_cache_clear(const jitkeep_cache* cache) {
  return guarded([&] { required(cache, "cache")->values.clear(); });
}

JITKEEP_API void jitkeep_cache_release(jitkeep_cache* cache) { delete cache; }

JITKEEP_API jitkeep_status jitkeep_sink_write(jitkeep_sink* sink, const void* bytes, size_t size) {
  return guarded([&] {
    const bool was_whole = std::exchange(required(sink, "sink")->is_whole, false);
    sink->bytes += given_bytes(bytes, size, "bytes");
    sink->is_whole = was_whole;
  });
}

JITKEEP_API void* jitkeep_pin_object(const jitkeep_pin* pin) {
  return pin != nullptr ? pin->object : nullptr;
}

JITKEEP_API void jitkeep_pin_release(jitkeep_pin* pin) { delete pin; }

}  // extern "C"
}  // namespace jitkeep::c
