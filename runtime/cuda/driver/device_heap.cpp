#include "runtime/cuda/driver/device_heap.h"

#include <algorithm>

namespace jitkeep::gpu {
namespace {

constexpr ByteCount kLeastIdleLimit = 256_MiB;
/// Lest a program whose sizes only recur by chance keep a block of each.
constexpr std::uint64_t kMostIdlePerUse = 4;

/// Eight sizes to each doubling, so that arrays of nearby shapes share blocks.
ByteCount size_class(ByteCount size) { return {round_up_in_steps(round_up(size.value, 512), 8)}; }

}  // namespace

DeviceHeap::Block DeviceHeap::allocate(ByteCount size) {
  Block block{.size = size > kLeastIdleLimit ? size : size_class(size)};
  driver().allocate(&block.address, block.size.value);
  const MutexLock lock(mutex_);
  total_ += block.size.value;
  most_in_use_ = std::max(most_in_use_, total() - idle_bytes_);
  if (std::size_t& freed = freed_[size_class(size)]; freed > 0) {
    --freed;
    needed_again_ += block.size;
  }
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
  lock.lock();
  total_ -= block.size.value;
  if (keep > ByteCount{}) ++freed_[size_class(block.size)];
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
  return (idle_bytes_ += block.size) > idle_limit();
}

ByteCount DeviceHeap::most_idle() {
  const MutexLock lock(mutex_);
  return idle_limit();
}

void DeviceHeap::forget_demand() {
  const MutexLock lock(mutex_);
  freed_.clear();
  needed_again_ = {};
  most_in_use_ = total() - idle_bytes_;
}

ByteCount DeviceHeap::idle_limit() const {
  return kLeastIdleLimit + std::min(needed_again_, most_in_use_ * kMostIdlePerUse);
}

DeviceHeap::Block DeviceHeap::take(Idle::iterator idle) {
  const Block block{.address = idle->second, .size = idle->first};
  idle_.erase(idle);
  idle_bytes_ -= block.size;
  return block;
}

}  // namespace jitkeep::gpu
