#include "runtime/traced/captures.h"

#include <utility>

#include <jitkeep/ops.h>

#include "jit/trace/operation.h"
#include "runtime/arrays/array_data.h"

namespace jitkeep {
namespace {

using detail::ArrayData;

constexpr ByteCount kLargestBaked{64};

constinit thread_local CaptureList* current_list = nullptr;

}  // namespace

Tensor constant(const Array& array) {
  const Operation operation("constant", {});
  const TensorType type = ArrayData::of(array).type();
  if (type.bytes() > kLargestBaked || array.device()) {
    return operation.trace().capture(type, current_list->add(array));
  }
  return operation.add({.op = array.size() == 1 ? Op::splat : Op::constant,
                        .type = {type.dtype, operation.shape(type.shape)},
                        .data = Bytes(ArrayData::of(array.copy()).content())});
}

CaptureList::CaptureList() : outer_(std::exchange(current_list, this)) {}

CaptureList::~CaptureList() { current_list = outer_; }

std::size_t CaptureList::add(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  device_ = common_device("constant", device_, data.device());
  Array kept = data.owns_elements() ? array : data.device() ? array.to_host() : array.copy();
  const auto [known, fresh] = by_address_.try_emplace(data.elements());
  if (fresh || !same_content(arrays_[known->second], kept)) {
    known->second = arrays_.size();
    arrays_.push_back(std::move(kept));
  }
  return known->second;
}

}  // namespace jitkeep
