#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "cache/memory/memory_entry.h"

namespace jitkeep {

class Engine;

/// What the runtime keeps for each thing of the user's that has signatures: a jitted function, a
/// source or a Cache. They go when it does.
class SignatureOwner {
 public:
  /// A null engine means the default runtime's, which is not started until it is needed.
  SignatureOwner(std::string name, std::shared_ptr<Engine> engine);
  SignatureOwner(const SignatureOwner&) = delete;
  SignatureOwner& operator=(const SignatureOwner&) = delete;
  ~SignatureOwner();

  /// The first word of its signatures. Never reused, so a new owner cannot hit a dead one's.
  std::uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  OwnerIndex& index() {
    is_in_cache_ = true;
    return index_;
  }

  /// Removes from memory what only it uses.
  void clear();

 protected:
  bool is_in_cache() const { return is_in_cache_; }

 private:
  std::uint64_t id_;
  std::shared_ptr<Engine> engine_;
  std::string name_;
  std::atomic<bool> is_in_cache_ = false;
  OwnerIndex index_;
};

}  // namespace jitkeep
