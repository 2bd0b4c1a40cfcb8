// The public entry points of runtimes and jitted functions, each a step to an Engine.
#include <utility>

#include <jitkeep/runtime.h>

#include "runtime/engine.h"
#include "runtime/observe/advice.h"

namespace jitkeep {

Runtime::Runtime(const Config& config) : engine_(Engine::make(config)) {}

Stats Runtime::stats() const { return engine_->stats(); }
Explanation Runtime::explain() const {
  return jitkeep::explain(engine_->reporter().journal().journal());
}
void Runtime::on_event(EventCallback callback) const {
  engine_->reporter().observers().set_callback(std::move(callback));
}
void Runtime::clear() const { engine_->clear(); }
void Runtime::configure(const Config& changes) const { engine_->configure(changes); }

Stats stats() { return Engine::default_engine().stats(); }
Explanation explain() { return explain(Engine::default_engine().reporter().journal().journal()); }
void on_event(EventCallback callback) {
  Engine::default_engine().reporter().observers().set_callback(std::move(callback));
}
void clear() { Engine::default_engine().clear(); }
void configure(const Config& changes) { Engine::default_engine().configure(changes); }

namespace detail {

Function::Function(std::string name, std::shared_ptr<Engine> engine)
    : state_(std::make_shared<FunctionState>(std::move(name), std::move(engine))) {}

Function::~Function() = default;

const std::string& Function::name() const { return state_->name(); }

void Function::call(const Call& call) const {
  engine_or_default(state_->engine()).call(*state_, call);
}

bool Function::try_call(const Call& call) const {
  return engine_or_default(state_->engine()).try_call(*state_, call);
}

WarmUp Function::warm_up(const Call& call) const {
  return engine_or_default(state_->engine()).warm_up(*state_, call);
}

bool Function::is_ready(const Call& call) const {
  return engine_or_default(state_->engine()).is_ready(*state_, call);
}

KernelPin Function::pin(const Call& call) const {
  return engine_or_default(state_->engine()).pin(*state_, call);
}

void Function::clear() const {
  state_->forget_traces();
  state_->clear();
}

}  // namespace detail
}  // namespace jitkeep
