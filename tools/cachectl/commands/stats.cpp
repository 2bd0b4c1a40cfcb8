#include "cachectl/command.h"
#include "cachectl/output/prometheus.h"
#include "cachectl/output/table.h"
#include "cachectl/store_access.h"
#include "support/system/machine.h"
#include "support/text/text.h"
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

/// A process that has not answered has no counters.
std::vector<std::string> cells_of(const Json& process, std::string_view counters) {
  std::vector<std::string> cells{process["pid"].dump()};
  for (const std::string_view name : split(counters, ' ')) {
    const Json value = process.value(std::string(name), Json("?"));
    const bool is_size = name.ends_with("_bytes") || name.ends_with("_limit");
    cells.push_back(value.is_string() ? value.get<std::string>()
                    : is_size         ? format_size({value.get<std::uint64_t>()})
                                      : format_count(value.get<std::uint64_t>()));
  }
  return cells;
}

/// The second and third list only the programs that have used another tier, or a GPU.
std::string process_tables(const Json& processes) {
  if (processes.empty()) return "No program is using this cache now.\n";
  Table all("rlrrrrrrrrr", {"PID", "PROGRAM", "ENTRIES", "MEMORY", "LIMIT", "COMPILES",
                            "MEMORY HITS", "DISK HITS", "EVICTIONS", "RESIDENT", "WORKERS"});
  Table sharing("rrrrrr", {"PID", "BUNDLE HITS", "FAULTS", "REMOTE HITS", "WRITES", "FAULTS"});
  Table devices("rrrrrrrr", {"PID", "GPU KERNELS", "GPU CODE", "LIMIT", "LOADED", "LOADS",
                             "UNLOADS", "ARRAYS"});
  for (const Json& process : processes) {
    const auto has_any = [&](std::string_view counters) {
      return std::ranges::any_of(split(counters, ' '), [&](std::string_view name) {
        return process.value(std::string(name), 0ULL) > 0;
      });
    };
    all.add(cells_of(process,
                     "program entries memory_bytes memory_limit compiles memory_hits disk_hits "
                     "evictions resident_bytes worker_bytes"));
    const char* const shared = "bundle_hits bundle_faults remote_hits remote_writes remote_faults";
    if (has_any(shared)) sharing.add(cells_of(process, shared));
    if (has_any("module_loads device_array_bytes"))
      devices.add(cells_of(process,
                           "device_entries device_bytes device_limit module_bytes module_loads "
                           "module_unloads device_array_bytes"));
  }
  const auto unless_empty = [](const Table& table) {
    return table.rows() > 1 ? "\n" + table.text() : "";
  };
  return all.text() + unless_empty(sharing) + unless_empty(devices);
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
  for (const auto& process : ask(store, store::SendCommand()))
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
                  (is_unused ? getting_started(settings) : process_tables(processes))};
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
