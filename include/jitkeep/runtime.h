#pragma once

#include <memory>
#include <string>
#include <utility>

#include <jitkeep/config.h>
#include <jitkeep/events.h>
#include <jitkeep/explain.h>
#include <jitkeep/export.h>
#include <jitkeep/jit.h>
#include <jitkeep/stats.h>

namespace jitkeep {

class Runtime;

namespace detail {
inline const std::shared_ptr<Engine>& engine_of(const Runtime& runtime);
}

/// A memory tier with its own budget, settings and compile workers. Thread-safe.
///
/// Most programs need only the default runtime, which the free functions use. A Runtime is a
/// handle: what it names lives until its last copy and its last function are gone.
class JITKEEP_API Runtime {
 public:
  /// Throws ErrorCode::bad_config. Starts no process and touches no cache before the first miss.
  explicit Runtime(const Config& config = {});

  template <class Body>
  Jitted<Body> jit(std::string name, Body body) const {
    return {std::move(name), std::move(body), engine_};
  }

  Stats stats() const;

  /// Why its functions have missed, as `cachectl explain` tells it. `clear` does not reset that.
  Explanation explain() const;

  /// Replaces the callback; an empty one removes it. A call that is under way runs to its end.
  void on_event(EventCallback callback) const;

  /// Empties the memory tier and returns its memory to the system. A kernel that is running is
  /// freed when it finishes, and one under a KernelPin stays. GPU code that is idle is unloaded.
  /// The disk tier is left alone.
  void clear() const;

  /// Changes the fields that are set, while calls go on: any limit, `policy` and `on_compile`.
  /// Entries stay, as far as they fit. For any other field it throws ErrorCode::bad_config, and
  /// changes nothing.
  void configure(const Config& changes) const;

 private:
  friend const std::shared_ptr<Engine>& detail::engine_of(const Runtime& runtime);

  std::shared_ptr<Engine> engine_;
};

const std::shared_ptr<Engine>& detail::engine_of(const Runtime& runtime) { return runtime.engine_; }

// The default runtime reads the environment when it is first used.
JITKEEP_API Stats stats();
JITKEEP_API Explanation explain();
JITKEEP_API void on_event(EventCallback callback);
JITKEEP_API void clear();
JITKEEP_API void configure(const Config& changes);

}  // namespace jitkeep
