#include "runtime/engine.h"

#include "support/process/exit_guard.h"
#include "support/threads/thread.h"

namespace jitkeep {

Engine::Engine(const Config& config)
    : settings(config), backends(settings), cache(settings), dispatcher(cache, backends) {
  cache.add_listener(backends.compilers);
  cache.add_listener(backends.devices);
}

std::shared_ptr<Engine> Engine::make(const Config& config) {
  // A cached value may hold the last handle, and a thread that evicts it cannot wait for its own
  // end.
  return {new Engine(config), [](Engine* engine) {
            if (ExitGuard::is_held_by_this_thread()) {
              start_background_thread("jitkeep-end", [engine] { delete engine; }).detach();
            } else {
              delete engine;
            }
          }};
}

void Engine::clear() {
  dispatcher.history().clear();
  cache.trim();
}

}  // namespace jitkeep
