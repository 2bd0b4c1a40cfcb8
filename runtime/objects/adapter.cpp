#include <fmt/format.h>

#include <utility>

#include <jitkeep/detail/adapter.h>

#include "runtime/objects/bound_recipe.h"
#include "support/text/units.h"

namespace jitkeep::detail {
namespace {

struct Compiled {
  std::shared_ptr<const void> object;
  Duration compile_time;
};

bool is_large(ByteCount size, Engine& engine) { return size > engine.memory().limit() / 4; }

/// What a framework keeps beside an entry needs room too.
void make_room_by_default(ByteCount size, Engine& engine) {
  engine.limit_monitor().raise_default(size * 2);
}

class FrameworkRecipe final : public BoundRecipe {
 public:
  FrameworkRecipe(Engine& engine, const AdapterRecipe& given)
      : BoundRecipe(engine, given.foreign), given_(given) {}

  Digest key_in_memory() const override {
    return combined(memory_key(id()), digest_of(given_.instance));
  }
  DiskTier::Maker maker() const override { return DiskTier::Maker::compiler; }
  FrontEnd front_end() const override { return FrontEnd::adapter; }
  bool replaces_a_compile() const override { return !given_.is_reload; }

  std::optional<Reason> known_reason() const override {
    if (given_.callback.empty()) return std::nullopt;
    return {{Cause::callback,
             fmt::format("it has the callback {}, so it cannot share the loaded code of an equal "
                         "function",
                         given_.callback)}};
  }

 protected:
  std::string ir() const override { return given_.print_ir(); }

  std::shared_ptr<const void> to_keep(const ForeignRecipe::Value& value,
                                      Duration build_time) override {
    const ByteCount size{value.bytes};
    const std::optional<Reason> gone = engine().reporter().journal().why_gone(key_in_memory());
    if ((gone && was_pushed_out(gone->cause)) || is_large(size, engine()))
      make_room_by_default(size, engine());
    return std::make_shared<Compiled>(Compiled{value.object, build_time});
  }

 private:
  const AdapterRecipe& given_;
};

}  // namespace

struct Adapter::State {
  explicit State(std::string name) : owner(std::move(name), nullptr) {}

  Engine& engine = Engine::default_engine();
  SignatureOwner owner;
  Mutex mutex;
  Charge reserved;
};

Adapter::Adapter(std::string name) : state_(std::make_unique<State>(std::move(name))) {
  state_->engine.limit_monitor().use_default_for_adapters();
}

Adapter::~Adapter() = default;

Adapter::Obtained Adapter::obtain(const AdapterRecipe& recipe) const {
  FrameworkRecipe bound(state_->engine, recipe);
  const Loader::Obtained obtained = state_->engine.supply(state_->owner, bound);
  const auto& compiled = *static_cast<const Compiled*>(value_of(*obtained.object).get());
  if (obtained.origin == Origin::memory && bound.replaces_a_compile())
    state_->engine.loader().count_saving(compiled.compile_time);
  return {compiled.object, obtained.key};
}

void Adapter::touch(const Digest& key) const {
  if (state_->engine.memory().find(key)) state_->engine.record(key);
}

void Adapter::erase(const Digest& key) const { state_->engine.memory().erase(key); }

void Adapter::clear() const { state_->owner.clear(); }

void Adapter::reserve(std::size_t bytes) const {
  const auto replace = [&](Charge charge) {
    const std::scoped_lock lock(state_->mutex);
    state_->reserved = std::move(charge);
  };
  replace({});
  replace(state_->engine.memory().charge({bytes}));
}

void Adapter::expect(std::size_t bytes) const {
  if (is_large({bytes}, state_->engine)) make_room_by_default({bytes}, state_->engine);
}

void Adapter::shrink() const {
  MemoryTier& memory = state_->engine.memory();
  memory.evict_down_to(memory.kept() / 4 * 3);
}

std::size_t Adapter::limit() const { return state_->engine.memory().limit().value; }

void warn(std::string_view message) {
  Log(Engine::default_engine().settings().log_level()).warn(message);
}

std::string summary() {
  const Stats now = Engine::default_engine().stats();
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
