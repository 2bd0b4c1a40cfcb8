// The driver cannot be asked whether any stream is being captured, and a stream that we have seen
// capturing cannot be asked again later: the program may have destroyed it. So a stream of our own,
// a probe, joins each capture that we see. It adds no node, and it captures until that one ends.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/cuda/driver/driver.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// Knows of the graph captures under way in one context. Thread-safe.
class CaptureWatch {
 public:
  /// The graph that the stream is being captured into, or null. That capture is watched from now
  /// on.
  CUgraph_st* graph_of(Stream stream);

  /// As far as it can know.
  bool is_any_under_way();

  /// Repeats `step` while it gives true, no capture is known to be under way, and the program has
  /// not asked us to wait.
  void repeat_unless_capturing(const std::function<bool()>& step);

 private:
  struct Probe {
    Stream stream = nullptr;
    Event event = nullptr;
    std::uint64_t capture = 0;
  };

  bool sees_a_capture() REQUIRES(mutex_);
  void attach_probe(Stream stream, std::uint64_t capture);

  Mutex mutex_;
  std::vector<Probe> probes_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
