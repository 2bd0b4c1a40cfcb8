// Which entry is evicted next. docs/eviction.md says how to choose a policy, and how to write one.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <jitkeep/digest.h>
#include <jitkeep/export.h>

namespace jitkeep {

/// Ranks the entries of one tier. The tier decides when one must go, and does the freeing.
///
/// A plain data structure. Its calls come one at a time, from any thread, under the tier's lock:
/// they should be quick, and must not use jitkeep. It is never shown a pinned entry. If it throws
/// or names a key that it does not hold, there is a warning and `lru` takes over.
class JITKEEP_API EvictionPolicy {
 public:
  struct Entry {
    Digest key;
    std::uint64_t bytes = 0;
    std::chrono::nanoseconds miss_cost{};  ///< A reload if it is on disk, else its compile time.
  };

  EvictionPolicy() = default;
  EvictionPolicy(const EvictionPolicy&) = delete;
  EvictionPolicy& operator=(const EvictionPolicy&) = delete;
  virtual ~EvictionPolicy() = default;

  /// The key is not held. Room has already been made for it.
  virtual void insert(const Entry& entry) = 0;

  /// A held key was used. Hits are reported when the policy is next needed, in the order of each
  /// key's latest, and several on one key come as one.
  virtual void touch(const Digest& key) = 0;

  /// The held key that should go next; there is at least one. `erase` usually follows.
  virtual Digest victim() = 0;

  /// A held key was evicted, cleared or pinned.
  virtual void erase(const Digest& key) = 0;

  /// A bound on all the policy's memory, history included, for each key that it holds. It is
  /// charged to the tier's limit.
  virtual std::size_t bytes_per_entry() const = 0;
};

/// A built-in policy or your own, for `Config::policy`.
class JITKEEP_API Policy {
 public:
  /// May be called often: for each tier, and again after `clear`.
  using Factory = std::function<std::unique_ptr<EvictionPolicy>()>;

  /// lru, sieve, s3fifo, gdsf, tinylfu or adaptive. Throws ErrorCode::bad_config for any other.
  Policy(std::string_view name);
  Policy(const char* name) : Policy(std::string_view(name != nullptr ? name : "")) {}
  Policy(const std::string& name) : Policy(std::string_view(name)) {}

  /// The name is for messages.
  Policy(std::string name, Factory factory)
      : name_(std::move(name)), factory_(std::move(factory)) {}

  const std::string& name() const { return name_; }

  /// Throws ErrorCode::bad_config if the factory gives nothing.
  std::unique_ptr<EvictionPolicy> make() const;

 private:
  std::string name_;
  Factory factory_;
};

}  // namespace jitkeep
