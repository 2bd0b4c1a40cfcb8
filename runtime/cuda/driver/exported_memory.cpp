#include "runtime/cuda/driver/exported_memory.h"

#include <utility>

namespace jitkeep::gpu {
namespace {

constexpr std::size_t kMostExportsKept = 32;
constexpr ByteCount kMostExportedBytesKept = 64_MiB;

}  // namespace

bool ExportedMemory::add(std::shared_ptr<const void> owner, ByteCount size) {
  const MutexLock lock(mutex_);
  owners_.push_back(std::move(owner));
  bytes_ += size;
  return owners_.size() >= kMostExportsKept || bytes_ >= kMostExportedBytesKept;
}

// What is added meanwhile waits for the next time: its work may have come after the wait began.
Holds ExportedMemory::take_after_synchronizing() {
  Holds owners;
  ByteCount bytes;
  {
    const MutexLock lock(mutex_);
    owners.swap(owners_);
    bytes = std::exchange(bytes_, {});
  }
  // Any other failure means that the context is broken, and then nothing runs in it any more.
  if (owners.empty() || !is_about_capture(driver().synchronize_context.attempt())) return owners;
  const MutexLock lock(mutex_);
  owners_.insert(owners_.end(), owners.begin(), owners.end());
  bytes_ += bytes;
  return {};
}

void ExportedMemory::forget_all() {
  Holds released;
  const MutexLock lock(mutex_);
  released.swap(owners_);
}

}  // namespace jitkeep::gpu
