#include "runtime/cuda/driver/capture_watch.h"

#include <algorithm>

#include <jitkeep/device.h>

namespace jitkeep {
namespace {

// Held while unloading, so that no unload is still running once a DeferUnloads has been made.
constinit Mutex deferrals_mutex;
constinit unsigned deferrals GUARDED_BY(deferrals_mutex) = 0;

}  // namespace

cuda::DeferUnloads::DeferUnloads() {
  const MutexLock lock(deferrals_mutex);
  ++deferrals;
}

cuda::DeferUnloads::~DeferUnloads() {
  const MutexLock lock(deferrals_mutex);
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
  attach_probe(stream, capture);
  return graph;
}

void CaptureWatch::repeat_unless_capturing(const std::function<bool()>& step) {
  for (bool goes_on = true; goes_on;) {
    const MutexLock no_deferrals(deferrals_mutex);
    const MutexLock lock(mutex_);
    goes_on = deferrals == 0 && !sees_a_capture() && step();
  }
}

bool CaptureWatch::is_any_under_way() {
  const MutexLock lock(mutex_);
  return sees_a_capture();
}

bool CaptureWatch::sees_a_capture() {
  return is_capturing(nullptr) || is_capturing(cuda::current_stream()) ||
         std::ranges::any_of(probes_, is_capturing, &Probe::stream);
}

void CaptureWatch::attach_probe(Stream stream, std::uint64_t capture) {
  const MutexLock lock(mutex_);
  const auto is_there = [&](const Probe& one) {
    return one.capture == capture && is_capturing(one.stream);
  };
  if (std::ranges::any_of(probes_, is_there)) return;

  auto probe = std::ranges::find_if_not(probes_, is_capturing, &Probe::stream);
  if (probe == probes_.end()) {
    Probe fresh;
    driver().create_stream(&fresh.stream, kNonBlockingStream);
    driver().create_event(&fresh.event, kEventWithoutTiming);
    probe = probes_.insert(probes_.end(), fresh);
  }
  probe->capture = capture;
  // It forks off, and joins again at once.
  driver().record_event(probe->event, stream);
  driver().wait_for_event(probe->stream, probe->event, 0);
  driver().record_event(probe->event, probe->stream);
  driver().wait_for_event(stream, probe->event, 0);
}

}  // namespace gpu
}  // namespace jitkeep
