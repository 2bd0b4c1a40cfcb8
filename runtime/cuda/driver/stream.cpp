#include <utility>

#include <jitkeep/device.h>

#include "runtime/cuda/driver/context.h"

namespace jitkeep::cuda {
namespace {

constinit thread_local Stream stream_of_thread = nullptr;

}  // namespace

StreamScope::StreamScope(Stream stream) : outer_(std::exchange(stream_of_thread, stream)) {}

StreamScope::~StreamScope() { stream_of_thread = outer_; }

Stream current_stream() { return stream_of_thread; }

void synchronize(Stream stream, std::optional<int> device) {
  const gpu::EnteredContext context(device);
  gpu::driver().synchronize_stream(stream);
  context->pending.collect();
  context->catch_up();
}

}  // namespace jitkeep::cuda
