#include "runtime/captures.h"

#include <algorithm>
#include <utility>

#include <jitkeep/ops.h>

#include "jit/trace/operation.h"
#include "runtime/array_data.h"

namespace jitkeep {
namespace {

using detail::ArrayData;

constexpr ByteCount kLargestBaked{64};

constinit thread_local CaptureList* current_list = nullptr;

/// The array must be contiguous.
ByteView bytes_of(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  return {static_cast<const char*>(data.elements()), data.type().bytes().value};
}

bool same_content(const Array& a, const Array& b) {
  return std::ranges::equal(ArrayData::of(a).layout(), ArrayData::of(b).layout()) &&
         (bytes_of(a).data() == bytes_of(b).data() || bytes_of(a) == bytes_of(b));
}

}  // namespace

Tensor constant(const Array& array) {
  const Operation operation("constant", {});
  const TensorType type = ArrayData::of(array).type();
  if (type.bytes() > kLargestBaked) {
    return operation.add(Op::capture, type, {},
                         {static_cast<std::int64_t>(current_list->add(array))});
  }
  return operation.add({.op = array.size() == 1 ? Op::splat : Op::constant,
                        .type = type,
                        .data = Bytes(bytes_of(array.copy()))});
}

CaptureList::CaptureList() : outer_(std::exchange(current_list, this)) {}

CaptureList::~CaptureList() { current_list = outer_; }

std::size_t CaptureList::add(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  Array kept = data.owns_elements() ? array : array.copy();
  const auto [known, fresh] = by_address_.try_emplace(data.elements());
  if (fresh || !same_content(arrays_[known->second], kept)) {
    known->second = arrays_.size();
    arrays_.push_back(std::move(kept));
  }
  return known->second;
}

Captures CaptureSharing::keep(std::vector<Array> arrays, MemoryTier& memory) {
  Captures captures;
  if (arrays.empty()) return captures;
  const std::scoped_lock lock(mutex_);
  latest_.resize(arrays.size());
  for (Array& array : arrays) {
    std::weak_ptr<const Capture>& latest = latest_[captures.size()];
    std::shared_ptr<const Capture> capture = latest.lock();
    if (!capture || !same_content(capture->array, array)) {
      const bool ours_alone = !ArrayData::of(array).is_shared();
      Charge charge = ours_alone ? memory.charge(heap_cost(bytes_of(array).size())) : Charge();
      latest = capture = std::allocate_shared<Capture>(SlabAllocator<Capture>(), std::move(charge),
                                                       std::move(array));
    }
    captures.push_back(std::move(capture));
  }
  return captures;
}

}  // namespace jitkeep
