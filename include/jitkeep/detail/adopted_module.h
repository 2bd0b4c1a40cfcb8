// For a framework that loads and launches GPU code by itself. Not for direct use.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <jitkeep/cuda.h>
#include <jitkeep/export.h>

namespace jitkeep::detail {

/// A module of the current context that is jitkeep's to unload. That happens after this object has
/// gone, its launches have finished, and the graphs that captured them are destroyed. Thread-safe.
class JITKEEP_API AdoptedModule {
 public:
  AdoptedModule(CUmod_st* module, std::size_t bytes);
  AdoptedModule(const AdoptedModule&) = delete;
  AdoptedModule& operator=(const AdoptedModule&) = delete;
  ~AdoptedModule();

  /// After each launch. The first also unloads the modules that have become idle.
  void note_launch(cuda::Stream stream);

  /// For a module that may have launches of which we are not told.
  void never_unload();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// If not, nothing may be evicted that a capture might need.
JITKEEP_API bool can_load_during_capture();

/// For loading a module again: a program loads its kernels before it captures a graph, but an
/// evicted one may come back during the capture.
JITKEEP_API void run_in_relaxed_capture_mode(const std::function<void()>& action);

}  // namespace jitkeep::detail
