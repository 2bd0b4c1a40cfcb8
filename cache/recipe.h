// The one way into the cache. Whatever a compiler makes, a Recipe tells the cache its key, and how
// to build, serialise and load it. It states the object's size to a Reserve, and learns of its
// eviction when the object is destroyed.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cache/diagnostics/journal.h"
#include "cache/memory/memory_entry.h"
#include "cache/tier.h"
#include "support/non_copyable.h"

namespace jitkeep {

/// Makes room for an object of this size, which then owns the charge. It comes before the object
/// takes its memory.
using Reserve = std::function<Charge(ByteCount size)>;

/// It serves one request, on one thread.
class Recipe : NonCopyable {
 public:
  using Object = std::shared_ptr<const CachedObject>;

  struct Options {
    FrontEnd front_end = FrontEnd::cpp;
    bool is_storable = true;
    /// Whether building takes one of the host's compile slots. A user's builder must not, as it may
    /// itself wait for a compile.
    bool needs_slot = true;
    bool saves_compile = true;       ///< Without jitkeep, the program would have compiled this.
    bool is_warm_up = false;         ///< Then it is no sign of a storm, however many there are.
    std::optional<Reason> reason{};  ///< Why memory lacks it, if comparing keys would not tell.
    std::string remark_on_shape{};   ///< Follows the reason, if that is a new shape.
  };

  struct Built {
    Object object;
    Duration compile_time{};
    Duration load_time{};
    Clock::time_point compiled_at = Clock::now() - load_time;
  };

  struct Serialized {
    Rope payload;
    std::string ir{};
  };

  /// The name and the salt must outlive it.
  Recipe(const std::string& function, KeyEncoder request, const std::string& salt,
         const Digest& variant);
  virtual ~Recipe() = default;

  virtual Built build(const Reserve& reserve) = 0;
  /// What `build` made, once. Nothing if that should not be stored. It may throw anything.
  virtual std::optional<Serialized> serialize() = 0;
  /// Throws ErrorCode::corrupt_data if the artifact is of no use.
  virtual Object load(Artifact artifact, const Reserve& reserve) = 0;

  // The key for people. These take time, so a hit in memory never asks for them.
  virtual std::string signature() const = 0;  ///< "(f32[32, 16], 3)"
  std::string title() const;                  ///< "layer(f32[32, 16], 3)", safe for a terminal
  ReadableKey key() const;

  // Entries that would serve as well as the one with `id()`, if only building tells all of the key.
  virtual std::vector<EntryId> other_ids_in_memory() { return {}; }
  virtual std::vector<EntryId> other_ids_in(Tier& /*tier*/) { return {}; }

  const std::string& function() const { return function_; }
  /// As far as it is known before the entry is built. Leases go by it.
  const EntryId& id() const { return id_; }

  Options options;
  Digest key_in_memory;  ///< Loading or building may correct it.
  Digest flight;         ///< Requests with the same one wait for one build, and share its object.

 protected:
  /// Adds the fields, but for the salt.
  virtual void describe(ReadableKey& key) const = 0;

 private:
  const std::string& function_;
  const std::string& salt_;
  EntryId id_;
};

}  // namespace jitkeep
