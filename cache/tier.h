#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/provenance.h>
#include <jitkeep/stats.h>

#include "cache/records.h"
#include "support/non_copyable.h"

namespace jitkeep {

class Settings;
namespace store {
class Client;
}

/// What a tier is made from. Both outlive it.
struct TierContext {
  const Settings& settings;
  store::Client& store;
};

/// A place beyond memory that holds entries. Thread-safe. Each process makes its own.
///
/// A broken cache never breaks the program: nothing here throws an Error. A fault is counted, the
/// first of each kind gives a warning, and the caller sees a miss.
class Tier : NonCopyable {
 public:
  struct Found {
    Artifact artifact;
    /// With a label, the entry is copied to the nearer tiers.
    std::optional<Label> label{};
    std::string ir{};
  };

  /// The right to build one entry. Dropping it lets a waiter go on.
  struct Lease {
    virtual ~Lease() = default;
  };

  struct Claim {
    std::optional<Found> found{};  ///< If another process has stored it meanwhile.
    std::unique_ptr<Lease> lease{};
  };

  /// Its hits count under `origin`.
  Tier(Origin origin, bool is_writable) : origin_(origin), is_writable_(is_writable) {}
  virtual ~Tier() = default;

  Origin origin() const { return origin_; }
  bool is_writable() const { return is_writable_; }

  /// It waits for nobody's build. A damaged entry counts as absent.
  virtual std::optional<Found> get(const EntryId& id) = 0;
  /// Says whether the tier has it now. The lease is this tier's own, or null.
  virtual bool put(const Label& label, const Rope& payload, const std::string& ir,
                   std::unique_ptr<Lease> lease) = 0;
  /// For an entry that it gave, but that could not be loaded.
  virtual void discard(const EntryId& id, std::string_view reason) = 0;

  // The rest is optional.

  /// Waits while another process builds the entry, or while `needs_slot` and too many compile.
  virtual Claim claim(const EntryId& /*id*/, bool /*needs_slot*/) { return {}; }
  /// The keys of a request's entries, or of enough of them. CUDA sources with headers need it.
  virtual std::vector<ReadableKey> variants(const Digest& /*request*/) { return {}; }
  /// The distinct values that one field has among them.
  virtual std::vector<std::string> values_of_field(const Digest& request, std::string_view field) {
    std::vector<std::string> values;
    for (const ReadableKey& key : variants(request)) {
      const auto value = find_field(key.variant, field);
      if (value && std::ranges::count(values, *value) == 0) values.emplace_back(*value);
    }
    return values;
  }
  /// Stored keys that may explain why this one is missing.
  virtual std::vector<ReadableKey> related(const ReadableKey& /*missed*/) { return {}; }
  virtual void note_miss(const Digest& /*request*/, const std::function<ReadableKey()>& /*key*/) {}
  virtual bool is_enabled() const { return true; }
  virtual void add_totals(Stats& /*stats*/) const {}

 private:
  Origin origin_;
  bool is_writable_;
};

/// Gives null if the settings leave the tier out.
using TierFactory = std::unique_ptr<Tier> (*)(const TierContext& context);

}  // namespace jitkeep
