#include "runtime/cuda/driver/capture_watch.h"

#include <algorithm>

#include <jitkeep/device.h>

namespace jitkeep {
namespace {

// Held while unloading, so that no unload is still running once a DeferUnloads has been made.
constinit Mutex deferrals_mutex;
constinit unsigned deferrals = 0;

}  // namespace

cuda::DeferUnloads::DeferUnloads() {
  const std::scoped_lock lock(deferrals_mutex);
  ++deferrals;
}

cuda::DeferUnloads::~DeferUnloads() {
  const std::scoped_lock lock(deferrals_mutex);
  --deferrals;
}

namespace gpu {
namespace {

/// In doubt, yes. So the legacy stream counts as capturing while any blocking stream is.
bool is_capturing(Stream stream) {
  int status = kNotCapturing;
  return driver().capture_status.attempt(stream, &status) != Status::success ||
         status != kNotCapturing;
}

}  // namespace

CUgraph_st* CaptureWatch::graph_of(Stream stream) {
  int status = kNotCapturing;
  std::uint64_t capture = 0;
  CUgraph_st* graph = nullptr;
  driver().capture_info(stream, &status, &capture, &graph, nullptr, nullptr);
  if (status != kCapturing) return nullptr;
  send_witness(stream, capture);
  return graph;
}

void CaptureWatch::repeat_unless_capturing(const std::function<bool()>& step) {
  while (take_step(step)) continue;
}

bool CaptureWatch::take_step(const std::function<bool()>& step) {
  const std::scoped_lock lock(deferrals_mutex, mutex_);
  return deferrals == 0 && !is_capturing(nullptr) && !is_capturing(cuda::current_stream()) &&
         std::ranges::none_of(witnesses_, is_capturing, &Witness::stream) && step();
}

void CaptureWatch::send_witness(Stream stream, std::uint64_t capture) {
  const std::scoped_lock lock(mutex_);
  const auto is_there = [&](const Witness& one) {
    return one.capture == capture && is_capturing(one.stream);
  };
  if (std::ranges::any_of(witnesses_, is_there)) return;

  auto witness = std::ranges::find_if_not(witnesses_, is_capturing, &Witness::stream);
  if (witness == witnesses_.end()) {
    Witness fresh;
    driver().create_stream(&fresh.stream, kNonBlockingStream);
    driver().create_event(&fresh.link, kEventWithoutTiming);
    witness = witnesses_.insert(witnesses_.end(), fresh);
  }
  witness->capture = capture;
  // It forks off, and joins again at once.
  driver().record_event(witness->link, stream);
  driver().wait_for_event(witness->stream, witness->link, 0);
  driver().record_event(witness->link, witness->stream);
  driver().wait_for_event(stream, witness->link, 0);
}

}  // namespace gpu
}  // namespace jitkeep
