#include <fmt/format.h>

#include <utility>

#include <jitkeep/detail/adapter.h>

#include "cache/opaque_recipe.h"
#include "runtime/engine.h"
#include "support/text/units.h"

namespace jitkeep::detail {

struct Adapter::State {
  explicit State(std::string name) : owner(std::move(name), nullptr) {}

  SignatureOwner owner;
  TieredCache& cache = owner.cache();
  Mutex mutex;
  Charge reserved GUARDED_BY(mutex);
};

Adapter::Adapter(std::string name) : state_(std::make_unique<State>(std::move(name))) {
  state_->cache.limits().use_default_for_adapters();
}

Adapter::~Adapter() = default;

Adapter::Obtained Adapter::obtain(const ObjectRecipe& recipe, std::string_view callback,
                                  bool is_reload) const {
  TieredCache& cache = state_->cache;
  OpaqueRecipe opaque(recipe, cache.settings().salt(),
                      {.front_end = FrontEnd::adapter, .saves_compile = !is_reload});
  if (!callback.empty()) {
    opaque.options.reason = {
        Cause::callback,
        fmt::format(
            "it has the callback {}, so it cannot share the loaded code of an equal function",
            callback)};
  }
  const jitkeep::Obtained obtained = cache.obtain(opaque, state_->owner.index());
  const OpaqueObject& object = OpaqueObject::of(obtained.object);
  if (obtained.origin == Origin::memory && !is_reload)
    cache.loader().count_saving(object.build_time);
  return {object.value, obtained.key};
}

Digest Adapter::insert(const ObjectKey& key, const ObjectRecipe::Value& value,
                       bool is_reload) const {
  TieredCache& cache = state_->cache;
  const ObjectRecipe given{.key = key, .build = [&] { return value; }};
  OpaqueRecipe recipe(given, cache.settings().salt(), {});
  cache.limits().raise_default_for({value.bytes}, is_reload);
  cache.insert(recipe, state_->owner.index());
  return recipe.key_in_memory;
}

void Adapter::touch(const Digest& key) const { state_->cache.touch(key); }

void Adapter::erase(const Digest& key) const { state_->cache.memory().erase(key); }

void Adapter::clear() const { state_->owner.clear(); }

void Adapter::reserve(std::size_t bytes) const {
  const auto replace = [&](Charge charge) {
    const MutexLock lock(state_->mutex);
    state_->reserved = std::move(charge);
  };
  replace({});
  replace(state_->cache.memory().charge({bytes}));
  state_->cache.control().open();
}

void Adapter::expect(std::size_t bytes) const {
  state_->cache.limits().raise_default_for({bytes}, /*was_pushed_out=*/false);
}

void Adapter::shrink() const {
  MemoryTier& memory = state_->cache.memory();
  memory.evict_down_to(memory.kept() / 4 * 3);
}

std::size_t Adapter::limit() const { return state_->cache.memory().limit().value; }

std::optional<std::size_t> Adapter::explicit_limit() const {
  const std::optional<ByteCount> limit = state_->cache.limits().explicit_limit();
  return limit ? std::optional(limit->value) : std::nullopt;
}

void warn(std::string_view message) { default_cache().settings().log().warn(message); }

std::string summary() {
  const Stats now = default_cache().stats();
  std::string hits = fmt::format("{} in memory, {} on disk", format_count(now.memory_hits),
                                 format_count(now.disk_hits));
  if (now.bundle_hits > 0) hits += fmt::format(", {} in bundles", format_count(now.bundle_hits));
  if (now.remote_hits > 0) hits += fmt::format(", {} remote", format_count(now.remote_hits));
  return fmt::format(
      "{} in {}; hits: {}; {} saved\nthe cache's peak was {}, with {} and {}",
      counted(now.compiles, "compile"), format_duration(now.compile_time), hits,
      format_duration(now.saved_time), format_size({now.peak_memory_bytes}),
      now.memory_limit == kUnlimited ? "no limit" : "a limit of " + format_size({now.memory_limit}),
      counted(now.evictions, "eviction"));
}

}  // namespace jitkeep::detail
