#include "cache/tiered_cache.h"

#include "cache/control/counters.h"
#include "cache/diagnostics/advice.h"
#include "support/fail.h"
#include "support/system/machine.h"
#include "support/system/stack.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

/// Beside a quicker compile, a report to the store would cost too much.
constexpr Duration kWorthAReport = std::chrono::milliseconds(5);

struct ObjectSignature final : Signature {
  ObjectSignature(const SignatureKey& key, const Obtained& entry)
      : Signature(key, entry.key), object(entry.object) {}

  const Recipe::Object object;
};

}  // namespace

TieredCache::TieredCache(const Settings& settings, std::vector<TierFactory> tiers)
    : settings_(settings),
      log_(settings.log()),
      is_recording_(!settings.record().empty()),
      access_log_([this] { return std::make_unique<AccessLog>(settings_.record(), log_); }),
      memory_({.policy = settings.policy(), .log = log_}),
      reporter_(settings, memory_),
      store_({.directory = settings.directory(),
              .helpers = settings.helper_directory(),
              .limit = settings.explicit_limit("JITKEEP_DISK_LIMIT"),
              .trust = settings.trust()},
             log_),
      tiers_(std::move(tiers), {settings, store_}),
      limits_(settings, memory_, listeners_),
      loader_(memory_, tiers_, limits_, reporter_, log_),
      control_(
          store_, [this](const store::Command& command) { return handle_command(command); }, log_) {
  warn_once_of_unknown_variables([&](std::string_view warning) { log_.warn(warning); });
}

void TieredCache::stop_threads() {
  control_.close();
  limits_.stop();
}

[[gnu::flatten]] Recipe::Object TieredCache::find(const SignatureKey& signature) {
  Recipe::Object object;
  use_signature<ObjectSignature>(signature,
                                 [&](const ObjectSignature& known) { object = known.object; });
  return object;
}

Obtained TieredCache::obtain(Recipe& recipe) {
  check_stack(recipe.function());
  if (!recipe.options.is_storable) control_.open();
  Obtained obtained = loader_.obtain(recipe);
  if (recipe.options.is_storable && obtained.origin == Origin::compiled &&
      obtained.time >= kWorthAReport)
    control_.report_now();
  limits_.start_if_needed();
  return obtained;
}

Obtained TieredCache::obtain_stored(Recipe& recipe, const Tier& tier) {
  Obtained obtained = loader_.obtain_stored(recipe, tier);
  limits_.start_if_needed();
  return obtained;
}

Obtained TieredCache::obtain(Recipe& recipe, OwnerIndex& owner) {
  Obtained obtained = obtain(recipe);
  memory_.assign(obtained.key, owner);
  record(obtained.key);
  return obtained;
}

Obtained TieredCache::obtain(Recipe& recipe, OwnerIndex& owner, const SignatureKey& signature,
                             ByteCount size) {
  Obtained obtained = obtain(recipe);
  link(std::make_unique<ObjectSignature>(signature, obtained), owner,
       heap_cost(sizeof(ObjectSignature)) + size);
  return obtained;
}

void TieredCache::link(std::unique_ptr<Signature> signature, OwnerIndex& owner, ByteCount size,
                       ByteCount shared, const MemoryTier::Replaces& replaces) {
  const Digest key = signature->entry();
  memory_.link(std::move(signature), owner, size, shared, replaces);
  record(key);
}

void TieredCache::insert(Recipe& recipe, OwnerIndex& owner) {
  const Recipe::Built built =
      recipe.build([this](ByteCount size) { return memory_.charge_entry(size); });
  memory_.insert(recipe.key_in_memory, built.object, built.compile_time);
  memory_.assign(recipe.key_in_memory, owner);
  record(recipe.key_in_memory);
  limits_.start_if_needed();
}

void TieredCache::touch(const Digest& key) {
  if (memory_.find(key)) record(key);
}

Stats TieredCache::stats() {
  const MemoryTier::Totals memory = memory_.totals();
  Stats stats{.memory_hits = memory.hits,
              .evictions = memory.evictions,
              .entries = memory.entries,
              .signatures = memory.signatures,
              .memory_bytes = memory.used.value,
              .memory_limit = memory_.limit().value,
              .overshoot_bytes = (memory.used - memory_.limit()).value,
              .history_bytes = memory.history.value,
              .pinned_entries = memory.pinned,
              .peak_memory_bytes = memory.peak.value};
  limits_.add_totals(stats);
  loader_.add_totals(stats);
  reporter_.add_totals(stats);
  store_.add_totals(stats);
  tiers_.add_totals(stats);
  for (CacheListener* const listener : listeners_) listener->add_totals(stats);
  return stats;
}

Explanation TieredCache::explain() { return jitkeep::explain(reporter_.journal().journal()); }

void TieredCache::configure(const Config& changes) {
  check_changeable(changes);
  if (changes.policy) changes.policy->make();  // If it cannot be made, nothing has changed yet.
  // Limits first, as a higher one may be meant for the new policy's history.
  limits_.configure(changes);
  if (changes.policy) memory_.set_policy(*changes.policy);
  if (changes.disk_limit) store_.set_limit({*changes.disk_limit});
  if (changes.on_compile) reporter_.set_on_compile(*changes.on_compile);
  for (CacheListener* const listener : listeners_) listener->configure(changes);
}

void TieredCache::trim() {
  memory_.clear();
  reporter_.clear();
  for (CacheListener* const listener : listeners_) listener->trim();
  return_free_memory();
}

void TieredCache::clear(OwnerIndex& owner, std::string_view name) {
  memory_.clear(owner);
  reporter_.clear(name);
  return_free_memory();
}

void TieredCache::write_access(const Digest& key) {
  if (const auto access = memory_.access_of(key)) access_log_.get().write(*access);
}

store::Status TieredCache::handle_command(const store::Command& command) {
  std::string problem;
  try {
    if (std::holds_alternative<store::Trim>(command)) trim();
    if (const auto* const order = std::get_if<store::Configure>(&command))
      configure(settings_.parse_changes(order->settings, /*from_outside=*/true));
  } catch (...) {
    problem = what_was_thrown();
  }
  store::Status status{.counters = to_counters(stats()),
                       .policy = memory_.totals().policy,
                       .journal = reporter_.journal().sealed_journal(),
                       .problem = problem};
  if (std::holds_alternative<store::Examine>(command))
    status.counters.push_back({kHeapFreeCounter, heap_usage().free});
  return status;
}

void check_stack(const std::string& function) {
  if (is_stack_nearly_full(128_KiB))
    fail(ErrorCode::system, "{}: calls nest too deep for this thread's stack", printable(function));
}

}  // namespace jitkeep
