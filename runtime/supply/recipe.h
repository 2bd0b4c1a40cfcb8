#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/diagnostics/journal.h"
#include "cache/disk/client/disk_tier.h"
#include "cache/memory/memory_tier.h"

namespace jitkeep {

/// The key of an entry in the memory tier.
Digest memory_key(const EntryId& id);

/// All that the Loader must know of one thing that memory may lack: how to name it, to load it
/// and to make it. Each way into the cache has its kind. It serves one request, on one thread.
class Recipe {
 public:
  struct Loaded {
    std::shared_ptr<const CachedObject> object;
    Digest key;  ///< In the memory tier.
  };

  struct Built {
    Loaded loaded;
    Duration compile_time{};
    Duration load_time{};
    Clock::time_point compiled_at = Clock::now() - load_time;
  };

  struct Stored {
    Rope payload;
    std::string ir;
  };

  Recipe(const std::string& function, const EntryId& id) : function_(function), id_(id) {}
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;
  virtual ~Recipe() = default;

  const std::string& function() const { return function_; }

  /// Its entry's ID as far as that is known before it is made. Leases go by it.
  const EntryId& id() const { return id_; }

  /// Of a warm-up, which is no sign of a storm however many there are.
  bool is_planned() const { return is_planned_; }
  void mark_as_planned() { is_planned_ = true; }

  /// Of the entry with `id()`.
  virtual Digest key_in_memory() const { return memory_key(id_); }

  /// Requests with the same flight get the same object.
  virtual Digest flight() const { return key_in_memory(); }

  /// The keys that memory may hold it under.
  virtual std::vector<Digest> memory_keys() { return {key_in_memory()}; }

  /// Whether any tier beyond memory can hold it.
  virtual bool is_storable() const { return true; }
  virtual DiskTier::Maker maker() const = 0;

  virtual FrontEnd front_end() const { return FrontEnd::cpp; }

  /// Whether the program would have compiled this without jitkeep.
  virtual bool replaces_a_compile() const { return true; }

  /// Why memory lacks it, if no comparison of keys would tell.
  virtual std::optional<Reason> known_reason() const { return std::nullopt; }

  /// Entries that would serve as well as the one with `id()`.
  virtual std::vector<EntryId> other_entries(Tier& /*tier*/) { return {}; }

  /// Throws ErrorCode::corrupt_data if the artifact is of no use.
  virtual Loaded load(const Artifact& artifact) = 0;

  /// The same, for a recipe that can free a large artifact before it is done.
  virtual Loaded consume(Artifact&& artifact) { return load(artifact); }

  virtual Built build() = 0;

  /// Of what `build` made, once. Nothing if that should not be stored. A user's serialiser may
  /// throw anything.
  virtual std::optional<Stored> take_stored_form() = 0;

  // In words. These take time, so a hit in memory never asks for them.
  std::string title() const;                  ///< "layer(f32[32, 16], 3)", safe for a terminal
  virtual std::string signature() const = 0;  ///< "(f32[32, 16], 3)"
  virtual ReadableKey key() const;

 protected:
  virtual std::vector<Field> request_fields() const = 0;
  virtual std::vector<Field> variant_fields() const = 0;

 private:
  const std::string& function_;
  EntryId id_;
  bool is_planned_ = false;
};

}  // namespace jitkeep
