#include "runtime/supply/miss_reporter.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/fail.h"
#include "support/text.h"
#include "support/units.h"

namespace jitkeep {
namespace {

std::string_view verb_for(const Recipe& recipe) {
  return recipe.maker() == DiskTier::Maker::builder ? "building" : "compiling";
}

}  // namespace

MissReporter::MissReporter(const Settings& settings, MemoryTier& memory)
    : log_(settings.log_level()),
      verifying_(settings.verify()),
      memory_(memory),
      history_(memory),
      on_compile_(settings.on_compile()) {}

void MissReporter::before_build(const Recipe& recipe, DiskTier* disk) {
  const OnCompile on_compile = on_compile_;
  if (on_compile == OnCompile::error) {
    ++forbidden_;
    fail(ErrorCode::compile_forbidden, "{} needs {}, but JITKEEP_ON_COMPILE is error{}",
         recipe.title(), verb_for(recipe), printable(reason_for(recipe, disk)));
  }
  if (log_.enabled(LogLevel::info) && on_compile == OnCompile::allow) {
    log_.info(fmt::format("{} {}{}", verb_for(recipe), recipe.title(), reason_for(recipe, disk)));
  } else if (log_.enabled(LogLevel::warn) && on_compile == OnCompile::warn) {
    warn_of_build(recipe, disk);
  }
}

void MissReporter::after_build(const Recipe& recipe, const Digest& key, Duration cost) {
  if (explains()) history_.record(recipe.key());
  watch(recipe, memory_.why_absent(key), cost);
}

void MissReporter::after_load(const Recipe& recipe, const Digest& key, Origin origin,
                              Duration cost) {
  if (log_.enabled(LogLevel::info) || verifying_) history_.record(recipe.key());
  if (log_.enabled(LogLevel::info)) {
    log_.info(fmt::format("{} was not in memory; loaded from {}", recipe.title(),
                          origin == Origin::disk     ? "disk"
                          : origin == Origin::bundle ? "a bundle"
                                                     : "the remote cache"));
  }
  if (const Absence why = memory_.why_absent(key); why != Absence::unknown)
    watch(recipe, why, cost);
}

void MissReporter::note_stale_kernel(const Recipe& recipe, const Digest& kernel_that_ran) {
  const ReadableKey key = recipe.key();
  std::vector<ReadableKey> ran = history_.related(key);
  std::erase_if(
      ran, [&](const ReadableKey& earlier) { return memory_key(earlier.id) != kernel_that_ran; });
  note_stale_call(recipe, ran.empty() ? "it now traces to another graph" : explain_miss(key, ran));
}

void MissReporter::note_stale_call(const Recipe& recipe, std::string_view change) {
  ++stale_calls_;
  if (const std::scoped_lock lock(mutex_); !stale_warnings_.allow(Clock::now())) return;
  log_.warn(fmt::format(
      "JITKEEP_VERIFY: {} ran with what it captured when it was traced, but {}. Pass what changes "
      "as an argument.",
      recipe.title(), change));
}

void MissReporter::add_totals(Stats& stats) const {
  stats.forbidden_compiles = forbidden_;
  stats.stale_calls = stale_calls_;
}

std::string MissReporter::reason_for(const Recipe& recipe, DiskTier* disk) {
  const ReadableKey key = recipe.key();
  std::vector<ReadableKey> earlier = history_.related(key);
  if (memory_.why_absent(memory_key(key.id)) != Absence::unknown) earlier.push_back(key);
  if (disk != nullptr) {
    std::ranges::move(disk->related(key.id.request, key.function), std::back_inserter(earlier));
  }
  if (earlier.empty() && !log_.enabled(LogLevel::info)) return {};
  return ": " + explain_miss(key, earlier);
}

void MissReporter::warn_of_build(const Recipe& recipe, DiskTier* disk) {
  std::unique_lock lock(mutex_);
  if (!build_warnings_.allow(Clock::now()) && !log_.enabled(LogLevel::info)) {
    ++unreported_builds_;
    return;
  }
  const std::uint64_t others = std::exchange(unreported_builds_, 0);
  lock.unlock();
  log_.warn(fmt::format(
      "{} {}, and JITKEEP_ON_COMPILE is warn{}{}", verb_for(recipe), recipe.title(),
      reason_for(recipe, disk),
      others > 0 ? fmt::format(" ({} more since the last warning)", format_count(others)) : ""));
}

void MissReporter::watch(const Recipe& recipe, Absence kind, Duration cost) {
  if (!log_.enabled(LogLevel::warn) || (recipe.is_planned() && kind == Absence::unknown)) return;
  const StormWatch::Miss miss{
      .function = recipe.function(), .kind = kind, .cost = cost, .at = Clock::now()};
  if (const auto warning = storms_.note(miss, [&] { return recipe.key(); })) log_.warn(*warning);
}

}  // namespace jitkeep
