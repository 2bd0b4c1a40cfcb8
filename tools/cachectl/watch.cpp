#include "watch.h"

#include <algorithm>
#include <future>
#include <thread>

#include "cache/control/counters.h"
#include "cachectl/output/progress_bar.h"
#include "process_memory.h"
#include "store_access.h"
#include "support/fail.h"
#include "support/system/machine.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

constexpr Duration kShortestInterval = std::chrono::milliseconds(25);
constexpr int kMostReadings = 4000;
/// A program that ends frees its memory first.
constexpr double kSecondsOfExit = 0.5;

/// Of a mapping's line: executable, and no file's.
bool is_generated_code(std::string_view line) {
  return trimmed(line).ends_with(" r-xp 00000000 00:00 0");
}

/// Nothing once it has ended.
std::optional<ByteCount> own_memory_in(std::string_view status) {
  const std::optional<ByteCount> anonymous = size_after(status, "\nRssAnon:");
  if (!anonymous) return std::nullopt;
  return *anonymous + size_after(status, "\nRssShmem:").value_or(ByteCount{}) +
         size_after(status, "\nVmSwap:").value_or(ByteCount{});
}

bool has_onednn(const ProcessMemory& memory) {
  return memory.has_mapped("/libtorch_cpu.so") || memory.has_mapped("/libdnnl.so");
}

void note_libraries(const ProcessMemory& memory, Frameworks& frameworks) {
  frameworks.jax |= memory.has_mapped("/jaxlib/");
  frameworks.onednn |= has_onednn(memory);
  frameworks.catalyst |= memory.has_mapped("/catalyst/");
}

/// On a thread of its own, so that the readings stay evenly spaced.
Frameworks inspect_process(pid_t pid, Duration time) {
  constexpr Duration kShortestRest = std::chrono::milliseconds(250);
  constexpr int kMostInspections = 40;
  constexpr ByteCount kLargestForJax = 4_GiB;  // Searching more would outlast the watch.
  Frameworks frameworks;
  const Stopwatch watching;
  for (bool is_last = false; !is_last;) {
    const Stopwatch inspecting;
    is_last = watching.elapsed() >= time;
    const ProcessMemory memory(pid);
    const std::optional<ByteCount> own = own_memory_in(proc_file(pid, "status"));
    if (!own) break;
    note_libraries(memory, frameworks);
    const auto heap_free = frameworks.onednn ? memory.free_heap() : std::nullopt;
    // The name of the pointer type that a call makes for each array.
    const auto classes = frameworks.catalyst ? memory.count("LP_MemRefDescriptor") : std::nullopt;
    // JAX names each module so. Under jitkeep the cache's size is known, and needs no search.
    const bool seeks_modules = frameworks.jax && !frameworks.catalyst && *own < kLargestForJax &&
                               !memory.has_mapped("/libjitkeep.so");
    const auto modules = seeks_modules ? memory.count("jit_") : std::nullopt;
    if ((heap_free || classes || modules) && own_memory_in(proc_file(pid, "status")) >= *own / 2) {
      frameworks.inspections.push_back({in_seconds(watching.elapsed()), *own,
                                        memory.generated_code().size, heap_free,
                                        classes.value_or(0), modules.value_or(0)});
    }
    const Duration rest = std::max({kShortestRest, time / kMostInspections, inspecting.elapsed()});
    std::this_thread::sleep_for(std::min(rest, time - watching.elapsed()));
  }
  return frameworks;
}

class Watcher {
 public:
  Watcher(const Settings& settings, pid_t pid)
      : settings_(settings_for(settings, pid)), pid_(pid) {}

  bool links_jitkeep() const { return links_jitkeep_; }

  /// Nothing once it has ended.
  std::optional<Reading> read(const store::Command& command) {
    ask(command);
    Reading reading = reported_;
    const Bytes status = proc_file(pid_, "status");
    const std::optional<ByteCount> own = own_memory_in(status);
    if (!own) return std::nullopt;
    reading.own = *own;
    reading.files = size_after(status, "\nRssFile:").value_or(ByteCount{});
    if (!reading.limit || !links_jitkeep_ || has_onednn_) read_mappings(reading);
    return reading;
  }

 private:
  /// Unless we were given a directory, the one in the process's environment counts.
  static Settings settings_for(const Settings& ours, pid_t pid) {
    constexpr std::string_view kAssignment = "JITKEEP_DIR=/";
    const Setting& directory = *std::ranges::find(settings_table(), "JITKEEP_DIR", &Setting::name);
    if (ours.source_of(directory) != Setting::Source::built_in) return ours;
    const Bytes environment = proc_file(pid, "environ");
    for (const std::string_view variable : split(environment, '\0')) {
      if (variable.starts_with(kAssignment))
        return Settings({.directory = variable.substr(kAssignment.size() - 1)});
    }
    return ours;
  }

  /// If the process is silent, what it last reported stands.
  void ask(const store::Command& command) {
    try {
      if (!store_) store_ = open_store(settings_);
      if (!store_) return;
      const auto runtimes = store_->ask(store::SendCommand{command, pid_});
      if (!runtimes.empty() &&
          std::ranges::all_of(runtimes, [](const auto& one) { return one.status.has_value(); }))
        reported_ = sum_of(runtimes);
    } catch (const Error&) {
      store_.reset();
    }
  }

  Reading sum_of(const std::vector<store::LiveProcess>& runtimes) const {
    Reading sum{.helpers = resident_bytes(store_->store_pid()), .limit = ByteCount{}};
    for (const store::LiveProcess& runtime : runtimes) {
      const auto size = [&](std::string_view name) {
        return ByteCount{value_in(runtime.status->counters, name)};
      };
      sum.cache += size("memory_bytes");
      sum.helpers += size("worker_bytes");
      *sum.limit += std::min(size("memory_limit"), ByteCount::unlimited() - *sum.limit);
      // These are the whole process's.
      sum.arrays = size("array_bytes");
      sum.heap_free = size(kHeapFreeCounter);
      sum.device_code = size("module_bytes");
      sum.device_arrays = size("device_array_bytes");
    }
    return sum;
  }

  void read_mappings(Reading& reading) {
    const ProcessMemory memory(pid_);
    links_jitkeep_ = links_jitkeep_ || reading.limit || memory.has_mapped("/libjitkeep.so");
    has_onednn_ = has_onednn_ || has_onednn(memory);
    reading.code = memory.generated_code();
    // oneDNN's code is not ours.
    if (!reading.limit && links_jitkeep_ && !has_onednn_) reading.cache = resident_code();
  }

  /// Resident pages that are executable and no file's: most of a cache of kernels.
  ByteCount resident_code() const {
    const Bytes mappings = proc_file(pid_, "smaps");
    ByteCount total;
    bool is_code = false;
    for (const std::string_view line : split(mappings, '\n')) {
      if (is_generated_code(line)) is_code = true;
      if (line.starts_with("Rss:") && std::exchange(is_code, false))
        total += *size_after(line, "Rss:");
    }
    return total;
  }

  const Settings settings_;
  const pid_t pid_;
  std::optional<store::Connection> store_;
  Reading reported_;
  bool links_jitkeep_ = false;
  bool has_onednn_ = false;
};

}  // namespace

Observation watch_process(const Settings& settings, pid_t pid, Duration time) {
  Watcher watcher(settings, pid);
  Observation seen{.program = std::string(trimmed(proc_file(pid, "comm"))), .readings = {}};
  ProgressBar progress("Watching");
  std::future<Frameworks> inspected = std::async(std::launch::async, inspect_process, pid, time);
  const Stopwatch watching;
  for (bool is_last = false; !is_last;) {
    const Stopwatch reading_time;
    is_last = watching.elapsed() >= time;
    store::Command command = store::Report();
    if (is_last || seen.readings.empty()) command.emplace<store::Examine>();
    std::optional<Reading> reading = watcher.read(command);
    seen.has_ended = !reading;
    if (!reading) break;
    reading->seconds = in_seconds(watching.elapsed());
    seen.readings.push_back(*reading);
    progress.show(watching.elapsed().count(), time.count());
    // A reading can hold up a large process, so a slow one is followed by a longer pause.
    const Duration cost = reading->limit ? Duration() : reading_time.elapsed();
    const Duration rest = std::max({kShortestInterval, time / kMostReadings, 4 * cost});
    std::this_thread::sleep_for(std::min(rest, time - watching.elapsed()));
  }
  if (seen.readings.empty())
    fail(ErrorCode::invalid_argument, "there is no running process {}", pid);

  const double end = seen.readings.back().seconds;
  while (seen.has_ended && seen.readings.size() > 1 &&
         seen.readings.back().seconds > end - kSecondsOfExit)
    seen.readings.pop_back();
  if (seen.has_ended) seen.readings.back().heap_free = seen.readings.front().heap_free;
  seen.links_jitkeep = watcher.links_jitkeep();
  seen.frameworks = inspected.get();
  return seen;
}

}  // namespace jitkeep::cachectl
