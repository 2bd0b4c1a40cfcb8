// Arrays on a GPU.
#pragma once

#include <atomic>
#include <memory>

#include <jitkeep/device.h>

#include "runtime/cuda/driver/device_heap.h"

namespace jitkeep {
class Layout;
}

namespace jitkeep::gpu {

class Context;

/// Owns a block of a context's heap. Our work on the block holds this, so unless it was exported,
/// it is idle once this dies.
class DeviceMemory : public std::enable_shared_from_this<DeviceMemory> {
 public:
  /// The context must be entered. Throws ErrorCode::gpu_out_of_memory.
  DeviceMemory(Context& context, ByteCount size);
  ~DeviceMemory();

  DeviceAddress address() const { return block_.address; }
  const Context& context() const { return *context_; }

  /// An array over it, with element (0, 0, ...) at `offset`.
  Array as_array(const Layout& layout, std::size_t offset = 0) const;

  /// An Error unless it can be used in that context.
  void check_is_in(const Context& context) const;

  void mark_as_exported() const { was_exported_ = true; }

 private:
  std::shared_ptr<Context> context_;
  DeviceHeap::Block block_;
  mutable std::atomic<bool> was_exported_ = false;
};

/// Copies a host array with its strides as they are. The context must be entered.
Array upload(const Array& array, Context& context);

/// A contiguous copy on the host.
Array download(const Array& array);

/// A contiguous copy on the same GPU, in the order of the thread's stream.
Array duplicate(const Array& array);

}  // namespace jitkeep::gpu
