// What live processes and the store tell each other, and what the store remembers of that.
#pragma once

#include <algorithm>
#include <string>
#include <variant>
#include <vector>

#include "cache/key.h"
#include "support/time.h"

namespace jitkeep::store {

/// One runtime in one process.
struct RunId {
  std::int32_t pid = 0;
  std::string program;
  Duration started{};  ///< Unix time.

  static auto fields(auto& self) { return std::tie(self.pid, self.program, self.started); }
  friend bool operator==(const RunId&, const RunId&) = default;
};

struct Counter {
  std::string name;
  std::uint64_t value = 0;
  static auto fields(auto& self) { return std::tie(self.name, self.value); }
};
using Counters = std::vector<Counter>;

/// Zero if it is absent.
inline std::uint64_t value_in(const Counters& counters, std::string_view name) {
  const auto found = std::ranges::find(counters, name, &Counter::name);
  return found != counters.end() ? found->value : 0;
}

struct Report {};
struct Examine {};  ///< Also counts malloc's free memory, for which the program's threads may wait.
struct Trim {};
struct Configure {
  std::vector<Field> settings;  ///< Variables, with values as the environment would have them.
  static auto fields(auto& self) { return std::tie(self.settings); }
};
using Command = std::variant<Report, Examine, Trim, Configure>;

/// A process's answer to any Command, and its final report.
struct Status {
  Counters counters;
  std::string policy{};
  Bytes journal{};        ///< A sealed Journal. Empty if it has not changed.
  std::string problem{};  ///< Why the command failed.
  bool is_last = false;

  static auto fields(auto& self) {
    return std::tie(self.counters, self.policy, self.journal, self.problem, self.is_last);
  }
};

/// A run at one moment.
struct Snapshot {
  Duration at{};  ///< Unix time.
  ByteCount cache;
  ByteCount limit;
  ByteCount resident;

  static auto fields(auto& self) {
    return std::tie(self.at, self.cache, self.limit, self.resident);
  }
};

struct Run {
  RunId id;
  bool is_live = false;
  Counters counters{};
  std::string policy{};
  Bytes journal{};
  std::vector<Snapshot> snapshots{};  ///< Spread over its whole life. The last is the latest.

  static auto fields(auto& self) {
    return std::tie(self.id, self.is_live, self.counters, self.policy, self.journal,
                    self.snapshots);
  }
};

}  // namespace jitkeep::store
