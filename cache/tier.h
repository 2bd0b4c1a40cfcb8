#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/provenance.h>

#include "cache/records.h"

namespace jitkeep {

/// A place beyond memory in which to look for entries. Thread-safe.
///
/// A broken cache never breaks the program: nothing here throws an Error. A fault is counted, the
/// first of each kind gives a warning, and the caller sees a miss.
class Tier {
 public:
  Tier() = default;
  Tier(const Tier&) = delete;
  Tier& operator=(const Tier&) = delete;
  virtual ~Tier() = default;

  virtual Origin origin() const = 0;

  /// It waits for nobody's compile. A damaged entry counts as absent.
  virtual std::optional<Artifact> get(const EntryId& id) = 0;

  /// For an entry from `get` that could not be used.
  virtual void note_damage(const EntryId& id, std::string_view reason) = 0;

  /// The keys of a request's entries, or of enough of them.
  virtual std::vector<ReadableKey> variants(const Digest& request) = 0;

  /// The distinct values that one field has among them.
  virtual std::vector<std::string> values_of_field(const Digest& request, std::string_view field) {
    std::vector<std::string> values;
    for (const ReadableKey& key : variants(request)) {
      const auto value = find_field(key.variant, field);
      if (value && std::ranges::count(values, *value) == 0) values.emplace_back(*value);
    }
    return values;
  }
};

}  // namespace jitkeep
