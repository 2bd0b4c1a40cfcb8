// The public entry points of runtimes and jitted functions, each a step to an Engine.
#include <utility>

#include <jitkeep/runtime.h>

#include "runtime/engine.h"

namespace jitkeep {
namespace {

Dispatcher& dispatcher_of(const FunctionState& function) {
  return engine_or_default(function.engine()).dispatcher;
}

}  // namespace

Runtime::Runtime(const Config& config) : engine_(Engine::make(config)) {}

Stats Runtime::stats() const { return engine_->cache.stats(); }
Explanation Runtime::explain() const { return engine_->cache.explain(); }
void Runtime::on_event(EventCallback callback) const {
  engine_->cache.reporter().observers().set_callback(std::move(callback));
}
void Runtime::clear() const { engine_->clear(); }
void Runtime::configure(const Config& changes) const { engine_->cache.configure(changes); }

Stats stats() { return default_cache().stats(); }
Explanation explain() { return default_cache().explain(); }
void on_event(EventCallback callback) {
  default_cache().reporter().observers().set_callback(std::move(callback));
}
void clear() { Engine::default_engine().clear(); }
void configure(const Config& changes) { default_cache().configure(changes); }

void FunctionState::forget_traces() {
  if (is_in_cache()) dispatcher_of(*this).history().clear(traces);
}

namespace detail {

Function::Function(std::string name, std::shared_ptr<Engine> engine)
    : state_(std::make_shared<FunctionState>(std::move(name), std::move(engine))) {}

Function::~Function() = default;

const std::string& Function::name() const { return state_->name(); }

void Function::call(const Call& call) const { dispatcher_of(*state_).call(*state_, call); }

bool Function::try_call(const Call& call) const {
  return dispatcher_of(*state_).try_call(*state_, call);
}

WarmUp Function::warm_up(const Call& call) const {
  return dispatcher_of(*state_).warm_up(*state_, call);
}

bool Function::is_ready(const Call& call) const {
  return dispatcher_of(*state_).is_ready(*state_, call);
}

KernelPin Function::pin(const Call& call) const {
  return dispatcher_of(*state_).pin(*state_, call);
}

void Function::clear() const {
  dispatcher_of(*state_).selector().clear(name());
  state_->forget_traces();
  state_->clear();
}

}  // namespace detail
}  // namespace jitkeep
