#include "runtime/traced/capture_pool.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/arrays/array_data.h"

namespace jitkeep {
namespace {

using detail::ArrayData;

ByteCount bytes_of(const Array& array) { return ArrayData::of(array).type().bytes(); }

}  // namespace

Capture::Capture(Array array, Charge charge)
    : charge_(std::move(charge)),
      array_(std::move(array)),
      checksum_(array_.device() ? 0 : hash_of(ArrayData::of(array_).content())) {
  ArrayData::of(array_).count_capture(+1);
}

Capture::~Capture() { ArrayData::of(array_).count_capture(-1); }

std::optional<std::string> describe_change(const Captures& before, std::span<const Array> now) {
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (same_content(now[i], before[i]->array())) continue;
    const detail::ArrayData& data = detail::ArrayData::of(now[i]);
    return fmt::format("capture {}, of {}, {}", i, to_string(data.type()),
                       data.device() ? "is another array on the GPU" : "has other elements");
  }
  return std::nullopt;
}

Captures CapturePool::keep(std::vector<Array> arrays, MemoryTier& memory, OwnerIndex& signatures) {
  Captures captures;
  if (arrays.empty()) return captures;
  ByteCount ours_alone;
  for (const Array& array : arrays) {
    if (!ArrayData::of(array).is_shared() && !array.device()) ours_alone += bytes_of(array);
  }

  const MutexLock lock(mutex_);
  latest_.resize(arrays.size());
  for (Array& array : arrays) {
    std::weak_ptr<const Capture>& latest = latest_[captures.size()];
    std::shared_ptr<const Capture> capture = latest.lock();
    if (!capture || !same_content(capture->array(), array)) {
      latest = capture = adopt(std::move(array), ours_alone <= memory.limit() / 4, memory);
    }
    captures.push_back(std::move(capture));
  }
  arrays.clear();
  if (holds_abandoned_array(captures)) memory.unlink_all(signatures);
  return captures;
}

std::shared_ptr<const Capture> CapturePool::adopt(Array array, bool affordable,
                                                  MemoryTier& memory) {
  const ByteCount size = bytes_of(array);
  const bool charged = affordable && !ArrayData::of(array).is_shared() && !array.device();
  auto capture =
      std::allocate_shared<Capture>(SlabAllocator<Capture>(), std::move(array),
                                    charged ? memory.charge(heap_cost(size.value)) : Charge());
  if (!charged) {
    uncharged_.push_back(capture);
    until_next_check_ -= size;
  }
  return capture;
}

bool CapturePool::holds_abandoned_array(const Captures& in_use) {
  if (until_next_check_ > ByteCount{}) return false;
  std::erase_if(uncharged_, [](const auto& capture) { return capture.expired(); });
  ByteCount kept;
  for (const auto& watched : uncharged_) {
    const std::shared_ptr<const Capture> capture = watched.lock();
    if (!capture) continue;
    if (ArrayData::of(capture->array()).is_only_captured() &&
        std::ranges::count(in_use, capture) == 0)
      return true;
    kept += bytes_of(capture->array());
  }
  until_next_check_ = kept / 8;
  return false;
}

}  // namespace jitkeep
