// The public entry points of runtimes and jitted functions, each a step to an Engine.
#include <utility>

#include <jitkeep/runtime.h>

#include "runtime/engine.h"

namespace jitkeep {

Runtime::Runtime(const Config& config) : engine_(std::make_shared<Engine>(config)) {}

Stats Runtime::stats() const { return engine_->stats(); }
void Runtime::clear() const { engine_->clear(); }

Stats stats() { return Engine::default_engine().stats(); }
void clear() { Engine::default_engine().clear(); }

namespace detail {

Function::Function(std::string name, std::shared_ptr<Engine> engine)
    : state_(std::make_unique<FunctionState>(std::move(name), std::move(engine))) {}

Function::~Function() = default;

const std::string& Function::name() const { return state_->name(); }

void Function::call(const Call& call) const {
  engine_or_default(state_->engine()).call(*state_, call);
}

}  // namespace detail
}  // namespace jitkeep
