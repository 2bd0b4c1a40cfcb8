// The public entry points, each a step to an Engine.
#include <atomic>
#include <utility>

#include <jitkeep/runtime.h>

#include "runtime/engine.h"

namespace jitkeep {
namespace {

Engine& engine_of(const FunctionState& function) {
  return function.engine ? *function.engine : Engine::default_engine();
}

}  // namespace

Runtime::Runtime(const Config& config) : engine_(std::make_shared<Engine>(config)) {}

Stats Runtime::stats() const { return engine_->stats(); }
void Runtime::clear() const { engine_->clear(); }

Stats stats() { return Engine::default_engine().stats(); }
void clear() { Engine::default_engine().clear(); }

namespace detail {

Function::Function(std::string name, std::shared_ptr<Engine> engine)
    : state_(std::make_unique<FunctionState>()) {
  static std::atomic<std::uint64_t> last_id = 0;
  state_->id = ++last_id;
  state_->engine = std::move(engine);
  state_->name = std::move(name);
}

Function::~Function() {
  if (state_->traced) engine_of(*state_).forget(*state_);
}

const std::string& Function::name() const { return state_->name; }

void Function::call(const Call& call) const { engine_of(*state_).call(*state_, call); }

}  // namespace detail
}  // namespace jitkeep
