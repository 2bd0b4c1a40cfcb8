#include <jitkeep/detail/adopted_module.h>

#include "runtime/cuda/driver/submission.h"

namespace jitkeep::detail {

struct AdoptedModule::State {
  std::shared_ptr<gpu::Context> context;
  std::shared_ptr<const gpu::Module> module;
  std::atomic<bool> was_launched = false;
};

AdoptedModule::AdoptedModule(CUmod_st* module, std::size_t bytes)
    : state_(std::make_unique<State>()) {
  const gpu::EnteredContext context(std::nullopt);
  state_->context = context->shared_from_this();
  state_->module = context->modules.adopt(module, {bytes}, *context);
}

AdoptedModule::~AdoptedModule() = default;

void AdoptedModule::note_launch(cuda::Stream stream) {
  const gpu::EnteredContext context(state_->context->identity.device);
  {
    gpu::Submission submission(*context, stream);
    submission.hold(state_->module);
    submission.note_launch();
  }
  // Not at the load, as only the stream tells whether a capture is under way.
  if (state_->was_launched.exchange(true)) return;
  context->collect();
  context->unload_idle_modules();
}

void AdoptedModule::never_unload() { state_->module->is_permanent = true; }

bool can_load_during_capture() { return gpu::can_load_during_capture(); }

void run_in_relaxed_capture_mode(const std::function<void()>& action) {
  const gpu::RelaxedCaptureMode relaxed;
  action();
}

}  // namespace jitkeep::detail
