#include "cache/disk/server/run_log.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "cache/disk/directory.h"
#include "support/encoding/seal.h"
#include "support/files/file.h"

namespace jitkeep::store {
namespace {

constexpr Format kRunsFormat{.magic = "JKRN", .version = 1};
constexpr ByteCount kLargestRunsFile = 1_MiB;

Snapshot snapshot_of(const Counters& counters, Duration now) {
  const auto value = [&](std::string_view name) { return value_in(counters, name); };
  return {.at = now,
          .cache = {value("memory_bytes")},
          .limit = {value("memory_limit")},
          .resident = {value("resident_bytes")}};
}

/// When there are too many, the one goes whose neighbours are closest in time.
void add_snapshot(std::vector<Snapshot>& snapshots, const Snapshot& snapshot) {
  snapshots.push_back(snapshot);
  if (snapshots.size() <= RunLog::kMostSnapshots) return;
  const auto gap_without = [&](std::size_t i) { return snapshots[i + 1].at - snapshots[i - 1].at; };
  const std::size_t least =
      std::ranges::min(std::views::iota(std::size_t{1}, snapshots.size() - 1), {}, gap_without);
  snapshots.erase(snapshots.begin() + static_cast<std::ptrdiff_t>(least));
}

}  // namespace

void RunLog::update(const RunId& id, const Status& status, Duration now) {
  const MutexLock lock(mutex_);
  std::vector<Run>& all = loaded();
  const auto found = std::ranges::find(all, id, &Run::id);
  Run& run = found != all.end() ? *found : all.emplace_back(Run{id});
  run.is_live = true;
  run.counters = status.counters;
  run.policy = status.policy;
  add_snapshot(run.snapshots, snapshot_of(status.counters, now));
  if (status.journal.empty()) return;
  run.journal = status.journal;
  is_dirty_ = true;
}

void RunLog::end(const RunId& id) {
  const MutexLock lock(mutex_);
  std::vector<Run>& all = loaded();
  const auto run = std::ranges::find(all, id, &Run::id);
  if (run == all.end()) return;
  run->is_live = false;
  is_dirty_ = is_dirty_ || !run->journal.empty();
  std::ranges::rotate(run, run + 1, all.end());
  while (std::cmp_greater(std::ranges::count(all, false, &Run::is_live), kMostEnded))
    all.erase(std::ranges::find(all, false, &Run::is_live));
}

std::vector<Run> RunLog::runs() {
  const MutexLock lock(mutex_);
  std::vector<Run> all = loaded();
  std::ranges::sort(all, {}, [](const Run& run) { return run.id.started; });
  return all;
}

void RunLog::forget_ended() {
  const MutexLock lock(mutex_);
  std::erase_if(loaded(), [](const Run& run) { return !run.is_live; });
  unlink((path_ / kRunsFile).c_str());
}

void RunLog::save() {
  const MutexLock lock(mutex_);
  if (!std::exchange(is_dirty_, false)) return;
  // In whole blocks, and with room for its draft beside it.
  const ByteCount room = std::min(kLargestRunsFile, directory_limit(path_) / 32) - 4_KiB;
  std::vector<Run> kept;
  ByteCount size;
  for (const Run& run : std::views::reverse(loaded())) {
    const ByteCount more{encode(run).size()};
    if (size + more > room) continue;
    size += more;
    kept.push_back(run);
  }
  std::ranges::reverse(kept);
  next_save_ = Clock::now() + std::chrono::seconds(2 + size.value / (16_KiB).value);
  if (kept.empty()) return;
  is_dirty_ = !succeeds([&] { replace_file(path_ / kRunsFile, seal(kRunsFormat, encode(kept))); });
}

void RunLog::save_if_due() {
  if (const MutexLock lock(mutex_); Clock::now() < next_save_) return;
  save();
}

std::vector<Run>& RunLog::loaded() {
  if (runs_) return *runs_;
  std::vector<Run>& all = runs_.emplace();
  if (std::error_code unreadable; !is_regular_file(path_ / kRunsFile, unreadable)) return all;
  const Bytes sealed = read_file(path_ / kRunsFile, kLargestRunsFile).value_or("");
  succeeds([&] { all = decode<std::vector<Run>>(unseal(kRunsFormat, sealed)); });
  for (Run& run : all) run.is_live = false;
  return all;
}

}  // namespace jitkeep::store
