#pragma once

#include <memory>

#include <jitkeep/cuda.h>

#include "runtime/cuda/device_array.h"
#include "runtime/cuda/driver/context.h"
#include "support/non_copyable.h"

namespace jitkeep::gpu {

/// Some launches on one stream of an entered context. What they hold is kept until they have
/// finished; or if the stream is being captured, until its graph and all copies of that are gone.
class Submission : NonCopyable {
 public:
  /// Make it before loading anything, so that a capture on the stream is known by then.
  Submission(Context& context, Stream stream);
  ~Submission();

  bool is_captured() const { return graph_ != nullptr; }

  void hold(std::shared_ptr<const void> held) { holds_.push_back(std::move(held)); }

  /// Holds the elements of an array on the GPU, and gives their address.
  DeviceAddress use(const Array& array);

  /// Holds new memory.
  std::shared_ptr<const DeviceMemory> allocate(ByteCount size);

  /// The module must be held. The stream of `how` is ignored.
  void launch(CUfunc_st* function, const cuda::Launch& how, void** parameters);

  /// For one that somebody else has just made on the stream.
  void note_launch() { launched_ = true; }

  void copy(DeviceAddress to, DeviceAddress from, ByteCount size);

  /// Waits for the work so far, and reads a bool. The stream must not be captured.
  bool read_flag(DeviceAddress flag);

 private:
  Context& context_;
  Stream stream_;
  CUgraph_st* graph_;
  Holds holds_;
  ByteCount fresh_;
  bool launched_ = false;
};

}  // namespace jitkeep::gpu
