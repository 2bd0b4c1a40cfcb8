// The public entry points of runtimes and jitted functions, each a step to an Engine.
#include <utility>

#include <jitkeep/runtime.h>

#include "runtime/engine.h"

namespace jitkeep {

Runtime::Runtime(const Config& config) : engine_(Engine::make(config)) {}

Stats Runtime::stats() const { return engine_->cache.stats(); }
Explanation Runtime::explain() const { return engine_->cache.explain(); }
void Runtime::on_event(EventCallback callback) const {
  engine_->cache.reporter().observers().set_callback(std::move(callback));
}
void Runtime::clear() const { engine_->clear(); }
void Runtime::configure(const Config& changes) const { engine_->cache.configure(changes); }

Stats stats() { return Engine::default_engine().cache.stats(); }
Explanation explain() { return Engine::default_engine().cache.explain(); }
void on_event(EventCallback callback) {
  Engine::default_engine().cache.reporter().observers().set_callback(std::move(callback));
}
void clear() { Engine::default_engine().clear(); }
void configure(const Config& changes) { Engine::default_engine().cache.configure(changes); }

namespace detail {

Function::Function(std::string name, std::shared_ptr<Engine> engine)
    : state_(std::make_shared<FunctionState>(std::move(name), std::move(engine))) {}

Function::~Function() = default;

const std::string& Function::name() const { return state_->name(); }

void Function::call(const Call& call) const {
  engine_or_default(state_->engine()).dispatcher.call(*state_, call);
}

bool Function::try_call(const Call& call) const {
  return engine_or_default(state_->engine()).dispatcher.try_call(*state_, call);
}

WarmUp Function::warm_up(const Call& call) const {
  return engine_or_default(state_->engine()).dispatcher.warm_up(*state_, call);
}

bool Function::is_ready(const Call& call) const {
  return engine_or_default(state_->engine()).dispatcher.is_ready(*state_, call);
}

KernelPin Function::pin(const Call& call) const {
  return engine_or_default(state_->engine()).dispatcher.pin(*state_, call);
}

void Function::clear() const {
  state_->forget_traces();
  state_->clear();
}

}  // namespace detail
}  // namespace jitkeep
