#include "runtime/cuda/driver/device_heap.h"

namespace jitkeep::gpu {
namespace {

/// Eight sizes to each doubling, so that arrays of nearby shapes share blocks.
ByteCount size_class(ByteCount size) { return {round_up_in_steps(round_up(size.value, 512), 8)}; }

}  // namespace

DeviceHeap::Block DeviceHeap::allocate(ByteCount size) {
  Block block{.size = size > kMostIdle ? size : size_class(size)};
  driver().allocate(&block.address, block.size.value);
  total_ += block.size.value;
  return block;
}

bool DeviceHeap::free_one_idle(ByteCount keep) {
  MutexLock lock(mutex_);
  if (idle_bytes_ <= keep) return false;
  const Block block = take(std::prev(idle_.end()));
  lock.unlock();
  if (is_about_capture(driver().free.attempt(block.address))) {
    give_back(block);
    return false;
  }
  total_ -= block.size.value;
  return true;
}

std::optional<DeviceHeap::Block> DeviceHeap::reuse(ByteCount size) {
  const MutexLock lock(mutex_);
  const auto idle = idle_.lower_bound(size);
  if (idle == idle_.end() || idle->first > size_class(size)) return std::nullopt;
  return take(idle);
}

bool DeviceHeap::give_back(const Block& block) {
  const MutexLock lock(mutex_);
  idle_.emplace(block.size, block.address);
  return (idle_bytes_ += block.size) > kMostIdle;
}

DeviceHeap::Block DeviceHeap::take(Idle::iterator idle) {
  const Block block{.address = idle->second, .size = idle->first};
  idle_.erase(idle);
  idle_bytes_ -= block.size;
  return block;
}

}  // namespace jitkeep::gpu
