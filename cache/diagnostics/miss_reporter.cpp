#include "cache/diagnostics/miss_reporter.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cache/diagnostics/advice.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

std::string_view verb_for(const Recipe& recipe) {
  return recipe.options.needs_slot ? "compiling" : "building";
}

}  // namespace

MissReporter::MissReporter(const Settings& settings, MemoryTier& memory)
    : log_(settings.log()),
      verifying_(settings.verify()),
      memory_(memory),
      history_(memory),
      journal_(memory),
      observers_(settings),
      on_compile_(settings.on_compile()) {}

void MissReporter::after_trace(const Recipe& recipe, Duration time) {
  const Clock::time_point end = Clock::now();
  journal_.note_trace(recipe.function());
  if (!observers_.want_traces()) return;
  observers_.notify({.kind = Event::Kind::trace,
                     .function = recipe.function(),
                     .signature = recipe.signature(),
                     .start = end - time,
                     .duration = time});
}

MissReporter::Build MissReporter::before_build(const Recipe& recipe, Tiers& tiers) {
  Reason reason = reason_for(recipe, tiers);
  const OnCompile on_compile = on_compile_;
  if (on_compile == OnCompile::error) {
    ++forbidden_;
    fail(ErrorCode::compile_forbidden, "{} needs {}, but JITKEEP_ON_COMPILE is error: {}",
         recipe.title(), verb_for(recipe), printable(reason.text));
  }
  if (log_.enabled(LogLevel::info) && on_compile == OnCompile::allow) {
    log_.info(fmt::format("{} {}: {}", verb_for(recipe), recipe.title(), reason.text));
  } else if (log_.enabled(LogLevel::warn) && on_compile == OnCompile::warn) {
    warn_of_build(recipe, reason);
  }
  journal_.note_compile_start(recipe.function());
  return {std::move(reason)};
}

void MissReporter::after_failure(const Recipe& recipe, const Build& build) {
  record_miss(recipe, build.reason,
              {.kind = Event::Kind::failed_compile,
               .origin = Origin::compiled,
               .start = build.start,
               .duration = Clock::now() - build.start},
              nullptr);
}

void MissReporter::after_build(const Recipe& recipe, const Build& build,
                               const Recipe::Built& built) {
  record_miss(recipe, build.reason,
              {.kind = Event::Kind::compile,
               .origin = Origin::compiled,
               .start = built.compiled_at - built.compile_time,
               .duration = built.compile_time},
              built.object.get());
  history_.record(recipe.key());
  detect_storm(recipe, memory_.why_absent(recipe.key_in_memory), built.compile_time);
}

void MissReporter::after_load(const Recipe& recipe, const CachedObject& object, Origin origin,
                              Duration time, Duration miss_cost) {
  const Clock::time_point end = Clock::now();
  const Reason reason = journal_.why_absent(recipe.key_in_memory)
                            .value_or(recipe.options.reason.value_or(
                                Reason{Cause::stored, "first use in this process"}));
  if (log_.enabled(LogLevel::info)) {
    log_.info(fmt::format("{} was not in memory; loaded from {}: {}", recipe.title(),
                          origin == Origin::disk     ? "disk"
                          : origin == Origin::bundle ? "a bundle"
                                                     : "the remote cache",
                          reason.text));
  }
  record_miss(recipe, reason,
              {.kind = Event::Kind::load, .origin = origin, .start = end - time, .duration = time},
              &object);
  // Only the disk can be asked for a function's keys.
  if (origin != Origin::disk || verifying_) history_.record(recipe.key());
  if (const EvictionCause why = memory_.why_absent(recipe.key_in_memory);
      why != EvictionCause::unknown)
    detect_storm(recipe, why, miss_cost);
}

void MissReporter::record_miss(const Recipe& recipe, const Reason& reason, Event event,
                               const CachedObject* object) {
  const std::string signature = recipe.signature();
  std::optional<JournalWriter::NewEntry> entry;
  if (object != nullptr) entry = {recipe.key_in_memory, object->charged()};
  const std::string advice = journal_.add({.function = recipe.function(),
                                           .signature = signature,
                                           .cause = reason.cause,
                                           .reason = reason.text,
                                           .origin = event.origin,
                                           .failed = object == nullptr,
                                           .at = unix_time(),
                                           .time = event.duration},
                                          recipe.options.front_end, reason.subjects, entry);
  if (!advice.empty()) log_.info(fmt::format("advice for {}: {}", recipe.function(), advice));
  if (recipe.options.front_end == FrontEnd::adapter) warn_once_of_thrashing(reason);

  event.function = recipe.function();
  event.signature = signature;
  event.reason = reason.text;
  observers_.notify(event, object);
}

void MissReporter::note_stale_kernel(const Recipe& recipe, const Digest& kernel_that_ran) {
  const ReadableKey key = recipe.key();
  std::vector<ReadableKey> ran = history_.related(key);
  std::erase_if(
      ran, [&](const ReadableKey& earlier) { return memory_key(earlier.id) != kernel_that_ran; });
  note_stale_call(recipe,
                  ran.empty() ? "it now traces to another graph" : explain_miss(key, ran).text);
}

void MissReporter::note_stale_call(const Recipe& recipe, std::string_view change) {
  ++stale_calls_;
  if (const MutexLock lock(mutex_); !stale_warnings_.allow(Clock::now())) return;
  log_.warn(fmt::format(
      "JITKEEP_VERIFY: {} ran with what it captured when it was traced, but {}. Pass what changes "
      "as an argument.",
      recipe.title(), change));
}

void MissReporter::add_totals(Stats& stats) {
  stats.forbidden_compiles = forbidden_;
  stats.stale_calls = stale_calls_;
  stats.compiles_in_flight = journal_.compiles_in_flight();
}

void MissReporter::clear() {
  history_.clear();
  journal_.note_clear();
}

Reason MissReporter::reason_for(const Recipe& recipe, Tiers& tiers) {
  const auto stores = recipe.options.is_storable ? tiers.enabled() : std::vector<Tier*>();
  if (std::optional<Reason> gone = journal_.why_absent(recipe.key_in_memory)) {
    if (std::ranges::count(stores, Origin::disk, &Tier::origin) > 0)
      gone->text += ", and the disk tier has not kept it";
    return std::move(*gone);
  }
  if (recipe.options.reason) return *recipe.options.reason;
  const ReadableKey key = recipe.key();
  std::vector<ReadableKey> earlier = history_.related(key);
  // Asking takes nothing beside a compile, but may take longer than a builder.
  if (earlier.empty() || recipe.options.needs_slot) {
    for (Tier* const tier : stores)
      std::ranges::move(tier->related(key), std::back_inserter(earlier));
  }
  Reason reason = explain_miss(key, earlier);
  if (reason.cause == Cause::shape && !recipe.options.remark_on_shape.empty())
    reason.text += "; " + recipe.options.remark_on_shape;
  return reason;
}

void MissReporter::warn_of_build(const Recipe& recipe, const Reason& reason) {
  MutexLock lock(mutex_);
  if (!build_warnings_.allow(Clock::now()) && !log_.enabled(LogLevel::info)) {
    ++unreported_builds_;
    return;
  }
  const std::uint64_t others = std::exchange(unreported_builds_, 0);
  lock.unlock();
  log_.warn(fmt::format(
      "{} {}, and JITKEEP_ON_COMPILE is warn: {}{}", verb_for(recipe), recipe.title(), reason.text,
      others > 0 ? fmt::format(" ({} more since the last warning)", format_count(others)) : ""));
}

void MissReporter::warn_once_of_thrashing(const Reason& reason) {
  if (!was_pushed_out(reason.cause) || !journal_.is_thrashing() ||
      warned_of_thrashing_.exchange(true))
    return;
  log_.warn(
      fmt::format("the program keeps needing code again that did not fit in memory, and is "
                  "slower for it. {}",
                  advice_for({.cause = reason.cause, .subjects = reason.subjects},
                             FrontEnd::adapter, journal_.journal())));
}

void MissReporter::detect_storm(const Recipe& recipe, EvictionCause kind, Duration cost) {
  // Most of a framework's functions are not the user's to change, and they thrash all together.
  if (recipe.options.front_end == FrontEnd::adapter) return;
  const bool expects_new_keys =
      recipe.options.is_warm_up || recipe.options.front_end == FrontEnd::memoize;
  if (!log_.enabled(LogLevel::warn) || (expects_new_keys && kind == EvictionCause::unknown)) return;
  const StormDetector::Miss miss{
      .function = recipe.function(), .kind = kind, .cost = cost, .at = Clock::now()};
  if (const auto warning = storms_.note(miss, [&] { return recipe.key(); })) log_.warn(*warning);
}

}  // namespace jitkeep
