#include "cachectl/command.h"
#include "cachectl/output/prometheus.h"
#include "cachectl/output/table.h"
#include "cachectl/store_access.h"
#include "support/system/machine.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

Json process_as_json(const store::LiveProcess& process) {
  Json json{{"pid", process.identity.pid},
            {"program", process.identity.program},
            {"answered", process.status.has_value()}};
  if (!process.status) return json;
  json["policy"] = process.status->policy;
  for (const auto& [name, value] : process.status->counters) json[name] = value;
  return json;
}

std::string count_in(const Json& process, const char* name) {
  return process.contains(name) ? format_count(process[name].get<std::uint64_t>()) : "?";
}

std::string size_in(const Json& process, const char* name) {
  return process.contains(name) ? format_size({process[name].get<std::uint64_t>()}) : "?";
}

/// Empty unless a program has used a GPU.
std::string device_table(const Json& processes) {
  Table table("rrrrrrrr",
              {"PID", "GPU KERNELS", "GPU CODE", "LIMIT", "LOADED", "LOADS", "UNLOADS", "ARRAYS"});
  bool any = false;
  for (const Json& process : processes) {
    if (process.value("module_loads", 0ULL) + process.value("device_array_bytes", 0ULL) == 0)
      continue;
    any = true;
    table.add({process["pid"].dump(), count_in(process, "device_entries"),
               size_in(process, "device_bytes"), size_in(process, "device_limit"),
               size_in(process, "module_bytes"), count_in(process, "module_loads"),
               count_in(process, "module_unloads"), size_in(process, "device_array_bytes")});
  }
  return any ? "\n" + table.text() : "";
}

/// Empty unless a program has met a bundle or a remote tier.
std::string sharing_table(const Json& processes) {
  Table table("rrrrrr", {"PID", "BUNDLE HITS", "FAULTS", "REMOTE HITS", "WRITES", "FAULTS"});
  bool any = false;
  for (const Json& process : processes) {
    std::vector<std::string> cells{process["pid"].dump()};
    std::uint64_t events = 0;
    for (const char* const name :
         {"bundle_hits", "bundle_faults", "remote_hits", "remote_writes", "remote_faults"}) {
      cells.push_back(count_in(process, name));
      events += process.value(name, 0ULL);
    }
    if (events > 0) table.add(std::move(cells));
    any = any || events > 0;
  }
  return any ? "\n" + table.text() : "";
}

std::string process_table(const Json& processes) {
  if (processes.empty()) return "No program is using this cache now.\n";
  Table table("rlrrrrrrrrr", {"PID", "PROGRAM", "ENTRIES", "MEMORY", "LIMIT", "COMPILES",
                              "MEMORY HITS", "DISK HITS", "EVICTIONS", "RESIDENT", "WORKERS"});
  for (const Json& process : processes) {
    const auto count = [&](const char* name) { return count_in(process, name); };
    const auto size = [&](const char* name) { return size_in(process, name); };
    table.add({process["pid"].dump(), process["program"].get<std::string>(), count("entries"),
               size("memory_bytes"), size("memory_limit"), count("compiles"), count("memory_hits"),
               count("disk_hits"), count("evictions"), size("resident_bytes"),
               size("worker_bytes")});
  }
  return table.text();
}

Report stats(const Settings& settings, bool for_prometheus) {
  store::DiskTotals disk{.entry_bytes = {}, .disk_bytes = {}, .limit = settings.disk_limit()};
  ByteCount store_memory;
  Json processes = Json::array();
  auto store = open_store(settings);
  if (store) {
    disk = store->ask(store::GetTotals());
    store_memory = resident_bytes(store->store_pid());
  }
  if (for_prometheus)
    return {.json = {}, .text = as_prometheus(disk, store_memory, live_runs(store))};
  for (const auto& process : store ? store->ask(store::SendCommand()) : store::SendCommand::Reply())
    processes.push_back(process_as_json(process));
  const bool is_unused = disk.entries == 0 && processes.empty();

  Table summary("ll");
  summary.add({"directory", settings.directory().string() + (store ? "" : " (no cache here yet)")});
  summary.add({"entries", format_count(disk.entries)});
  summary.add({"on disk", format_size(disk.disk_bytes) + " of " + format_size(disk.limit)});
  summary.add({"store's memory", format_size(store_memory)});
  return {.json = {{"directory", settings.directory().string()},
                   {"disk",
                    {{"entries", disk.entries},
                     {"bytes", disk.disk_bytes.value},
                     {"entry_bytes", disk.entry_bytes.value},
                     {"limit", disk.limit.value}}},
                   {"store", {{"resident_bytes", store_memory.value}}},
                   {"processes", processes}},
          .text = summary.text() + "\n" +
                  (is_unused ? getting_started(settings) : process_table(processes)) +
                  sharing_table(processes) + device_table(processes)};
}

}  // namespace

Action define_stats(CLI::App& command) {
  const CLI::Option* const prometheus =
      command.add_flag("--prometheus")->description("Print metrics in Prometheus's text format");
  return [&command, prometheus](const Settings& settings) {
    if (*prometheus && wants_json(command))
      throw CLI::ValidationError("give --json or --prometheus, not both");
    return stats(settings, !prometheus->empty());
  };
}

}  // namespace jitkeep::cachectl
