#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "cache/memory/memory_entry.h"

namespace jitkeep {

class Engine;

/// What the runtime keeps for each thing of the user's that has shortcuts: a jitted function, a
/// source or a Cache. They go when it does.
class ShortcutOwner {
 public:
  /// A null engine means the default runtime's, which is not started until it is needed.
  ShortcutOwner(std::string name, std::shared_ptr<Engine> engine);
  ShortcutOwner(const ShortcutOwner&) = delete;
  ShortcutOwner& operator=(const ShortcutOwner&) = delete;
  ~ShortcutOwner();

  /// The first word of its shortcuts. Never reused, so a new owner cannot hit a dead one's.
  std::uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  Belongings& belongings() {
    may_have_belongings_ = true;
    return belongings_;
  }

  /// Removes from memory what only it uses.
  void clear();

 protected:
  bool may_have_belongings() const { return may_have_belongings_; }

 private:
  std::uint64_t id_;
  std::shared_ptr<Engine> engine_;
  std::string name_;
  std::atomic<bool> may_have_belongings_ = false;
  Belongings belongings_;
};

}  // namespace jitkeep
