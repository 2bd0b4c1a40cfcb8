#include "cache/memory/limit_monitor.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/process/exit_guard.h"
#include "support/system/machine.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

constexpr Duration kTick = std::chrono::seconds(1);

/// What the cache could hold with each group nine tenths full. A group that is less than eight
/// tenths full sets no bound.
ByteCount room_in(std::span<const Cgroup> groups, ByteCount cached) {
  ByteCount room = ByteCount::unlimited();
  for (const auto& [limit, used] : groups) {
    if (used >= limit / 10 * 8) room = std::min(room, cached + limit / 10 * 9 - used);
  }
  return room;
}

}  // namespace

LimitMonitor::LimitMonitor(const Settings& settings, MemoryTier& memory,
                           const std::vector<CacheListener*>& listeners, std::filesystem::path root)
    : log_(settings.log()),
      root_(std::move(root)),
      memory_(memory),
      listeners_(listeners),
      hard_limit_(settings.explicit_limit("JITKEEP_MEMORY_LIMIT")),
      soft_limit_(settings.explicit_limit("JITKEEP_MEMORY_SOFT_LIMIT")),
      max_entries_(settings.max_entries()),
      runner_([this] {
        ExitGuard::install();
        auto runner = std::make_unique<BackgroundRunner>("jitkeep-limits");
        runner->repeat(kTick, [this] {
          if (const ExitGuard guard; guard) tick();
          return kTick;
        });
        return runner;
      }) {
  if (soft_limit_ > settings.memory_limit() && soft_limit_ != ByteCount::unlimited()) {
    log_.warn(fmt::format(
        "JITKEEP_MEMORY_SOFT_LIMIT ({}) has no effect, as it is above JITKEEP_MEMORY_LIMIT ({})",
        format_size(*soft_limit_), format_size(settings.memory_limit())));
  }
  apply_limits();
}

void LimitMonitor::configure(const Config& changes) {
  const MutexLock lock(mutex_);
  if (changes.memory_limit) hard_limit_ = {*changes.memory_limit};
  if (changes.memory_soft_limit) soft_limit_ = {*changes.memory_soft_limit};
  if (changes.max_entries) max_entries_ = *changes.max_entries;
  apply_limits();
  start_if_needed();
}

void LimitMonitor::use_default_for_adapters() {
  const MutexLock lock(mutex_);
  default_for_adapters_ = std::max(default_for_adapters_, std::min(2_GiB, usable_memory() / 4));
  apply_limits();
}

void LimitMonitor::raise_default_for(ByteCount size, bool was_pushed_out) {
  const MutexLock lock(mutex_);
  if (hard_limit_ || (!was_pushed_out && size <= memory_.limit() / 4)) return;
  // What a framework keeps beside an entry needs room too.
  default_for_adapters_ = std::min(default_for_adapters_ + size * 2, usable_memory() / 2);
  apply_limits();
}

std::optional<ByteCount> LimitMonitor::explicit_limit() {
  const MutexLock lock(mutex_);
  return hard_limit_;
}

void LimitMonitor::start_if_needed() {
  try {
    if (has_work_) runner_.get();
  } catch (const Error& error) {
    if (has_work_.exchange(false)) {
      log_.warn(fmt::format("only the hard limit will be kept: {}", error.what()));
    }
  }
}

void LimitMonitor::tick() {
  memory_.tick();
  MutexLock lock(mutex_);
  apply_limits();
  lock.unlock();
  const ByteCount soft_limit = soft_limit_in_force_;
  const std::uint64_t evicted = memory_.evict_down_to(soft_limit, EvictionCause::idle);
  if (soft_limit < memory_.limit() && memory_.used() > soft_limit) {
    for (CacheListener* const listener : listeners_) listener->release_idle();
  }
  if (evicted > 0) return_free_memory();
  idle_evictions_ += evicted;
}

void LimitMonitor::add_totals(Stats& stats) const {
  stats.memory_soft_limit = soft_limit_in_force_.load().value;
  stats.idle_evictions = idle_evictions_;
}

void LimitMonitor::apply_limits() {
  const std::vector<Cgroup> groups = limited_cgroups(root_);
  const ByteCount usual = default_memory_limit(tightest_limit(groups));
  const ByteCount wanted = hard_limit_.value_or(std::max(usual, default_for_adapters_));
  const ByteCount cached = memory_.kept();
  const ByteCount room = room_in(groups, cached);
  // Entries that are being used keep some room: without it, compilers would take more.
  const ByteCount hard = std::min(wanted, std::max(room, usual / 8));

  if (room < cached && !std::exchange(warned_of_cgroup_, true)) {
    log_.warn(fmt::format("the cgroup is near its memory limit, so the cache shrinks from {}",
                          format_size(cached)));
  }
  soft_limit_in_force_ = std::min({soft_limit_.value_or(hard), hard, room});
  has_work_ = !groups.empty() || soft_limit_in_force_.load() < hard;
  for (CacheListener* const listener : listeners_) listener->follow_limit(hard);
  if (memory_.set_limits({.bytes = hard, .entries = max_entries_}) > 0) return_free_memory();
}

}  // namespace jitkeep
