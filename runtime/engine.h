#pragma once

#include <memory>

#include "cache/tiered_cache.h"
#include "runtime/compilers/backends.h"
#include "runtime/traced/dispatcher.h"

namespace jitkeep {

/// What a Runtime is a handle to: a cache, and our compilers on top of it. Thread-safe.
class Engine {
 public:
  explicit Engine(const Config& config);
  ~Engine() { cache.stop_threads(); }

  static std::shared_ptr<Engine> make(const Config& config);
  static Engine& default_engine() {
    static constinit NoDestructor<Engine> engine;
    return engine.get([] { return new Engine(Config()); });
  }

  void clear();

  // Each member outlives the later ones, which use it.
  const Settings settings;
  Backends backends;
  TieredCache cache;
  Dispatcher dispatcher;
};

inline Engine& engine_or_default(const std::shared_ptr<Engine>& engine) {
  return engine ? *engine : Engine::default_engine();
}

inline TieredCache& default_cache() { return Engine::default_engine().cache; }

}  // namespace jitkeep
