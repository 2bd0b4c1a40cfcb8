// What a framework's adapter needs of the default runtime. Not for direct use.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <jitkeep/detail/object_recipe.h>
#include <jitkeep/digest.h>
#include <jitkeep/export.h>

namespace jitkeep::detail {

/// The entries of a framework that runs its compiled code by itself. The release of an entry's
/// object tells the adapter of its eviction. Thread-safe.
class JITKEEP_API Adapter {
 public:
  struct Obtained {
    std::shared_ptr<const void> object;
    Digest key;
  };

  explicit Adapter(std::string name);
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  ~Adapter();

  /// From any tier, or else by a compile. `callback` names one that keeps a loaded copy of an equal
  /// function from serving. A reload is of code that the framework would have kept without jitkeep.
  Obtained obtain(const ObjectRecipe& recipe, std::string_view callback, bool is_reload) const;

  /// Keeps in memory what the framework has loaded or compiled by itself. `is_reload` if an equal
  /// one was evicted, which raises a default limit.
  Digest insert(const ObjectKey& key, const ObjectRecipe::Value& value, bool is_reload) const;

  /// Counts a hit, if it is in memory.
  void touch(const Digest& key) const;
  void erase(const Digest& key) const;
  void clear() const;

  /// Charges what the framework keeps beside the entries, in place of the last such charge. Entries
  /// are evicted to make room for it.
  void reserve(std::size_t bytes) const;

  /// Raises a default limit that is too low for one thing of this size.
  void expect(std::size_t bytes) const;

  /// Evicts a quarter of the memory tier, for a process that is short of something other than
  /// bytes.
  void shrink() const;

  std::size_t limit() const;
  /// Nothing unless the user has set one.
  std::optional<std::size_t> explicit_limit() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Through the runtime's log.
JITKEEP_API void warn(std::string_view message);

/// A few lines on the run so far.
JITKEEP_API std::string summary();

}  // namespace jitkeep::detail
