#include "prometheus.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "cache/control/counters.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : printable_lines(value)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

class Metrics {
 public:
  void add(std::string_view name, std::string_view help, const std::string& labels, double value) {
    Family& family = families_[fmt::format("jitkeep_{}", name)];
    family.help = help;
    family.values[labels.empty() ? "" : "{" + labels + "}"] += value;
  }

  void add(std::string_view name, std::string_view help, const std::string& labels,
           std::uint64_t value) {
    add(name, help, labels,
        value == kUnlimited ? std::numeric_limits<double>::infinity() : static_cast<double>(value));
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += fmt::format("# HELP {0} {1}.\n# TYPE {0} {2}\n", name, family.help,
                          name.ends_with("_total") ? "counter" : "gauge");
      for (const auto& [labels, value] : family.values)
        text += fmt::format("{}{} {}\n", name, labels,
                            std::isinf(value) ? "+Inf" : fmt::to_string(value));
    }
    return text;
  }

 private:
  struct Family {
    std::string_view help;
    std::map<std::string, double> values;
  };

  std::map<std::string, Family> families_;
};

void add_counters(Metrics& metrics, const KnownRun& run, const std::string& labels,
                  bool is_first_of_process) {
  for (const auto& [name, kind, meaning, read] : counters_table()) {
    const std::uint64_t value = run.value(name);
    const bool is_of_process =
        name.starts_with("module_") || name.ends_with("array_bytes") || name == "resident_bytes";
    if (is_of_process && !is_first_of_process) continue;
    switch (kind) {
      case CounterInfo::Kind::events:
        metrics.add(fmt::format("{}_total", name), meaning, labels, value);
        break;
      case CounterInfo::Kind::nanoseconds:
        metrics.add(fmt::format("{}_seconds_total", name.substr(0, name.find('_'))), meaning,
                    labels, static_cast<double>(value) / 1e9);
        break;
      case CounterInfo::Kind::level:
        metrics.add(fmt::format("{}{}", name, name.ends_with("_limit") ? "_bytes" : ""), meaning,
                    labels, value);
    }
  }
}

}  // namespace

std::string as_prometheus(const store::DiskTotals& disk, ByteCount store_memory,
                          std::span<const KnownRun> live) {
  Metrics metrics;
  metrics.add("disk_entries", "Entries on disk", "", disk.entries);
  metrics.add("disk_bytes", "Bytes really used on disk", "", disk.disk_bytes.value);
  metrics.add("disk_limit_bytes", "The disk limit", "", disk.limit.value);
  metrics.add("store_resident_bytes", "Resident bytes of the store", "", store_memory.value);
  std::set<pid_t> seen;
  for (const KnownRun& run : live) {
    const std::string process =
        label("pid", std::to_string(run.id.pid)) + "," + label("program", run.id.program);
    add_counters(metrics, run, process, seen.insert(run.id.pid).second);
    for (const Explanation::Function& function : run.explanation.functions) {
      const std::string labels = process + "," + label("function", function.name);
      metrics.add("function_variants", "Distinct kernels of a function", labels, function.variants);
      metrics.add("function_compile_seconds_total", "Time spent compiling a function", labels,
                  in_milliseconds(function.compile_time) / 1000);
      for (const Explanation::Tally& tally : function.causes) {
        metrics.add("function_misses_total", "Misses of a function, by cause",
                    labels + "," + label("cause", name_of(tally.cause)), tally.misses);
      }
    }
  }
  return metrics.text();
}

}  // namespace jitkeep::cachectl
