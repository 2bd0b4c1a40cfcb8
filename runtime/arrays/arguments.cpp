// What may stand for an array in a call, or receive one.
#include <utility>

#include <jitkeep/arguments.h>
#include <jitkeep/results.h>

#include "runtime/arrays/array_data.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

std::uint8_t marks_of(const Array& array, const Axes& axes) {
  const auto rank = static_cast<std::int64_t>(array.rank());
  unsigned marks = 0;
  for (const std::int64_t axis : axes) {
    if (axis < -rank || axis >= rank) {
      fail(ErrorCode::invalid_argument, "dynamic: {} has no axis {}",
           to_string(detail::ArrayData::of(array).type()), axis);
    }
    marks |= 1U << static_cast<unsigned>(axis < 0 ? axis + rank : axis);
  }
  return static_cast<std::uint8_t>(marks);
}

Array without_elements(const TensorType& type, std::optional<int> device) {
  check_shape("Placeholder", type.shape);
  if (type.dtype > DType::bf16) fail(ErrorCode::wrong_dtype, "Placeholder: the dtype is unknown");
  if (device < 0 && device) fail(ErrorCode::no_gpu, "Placeholder: there is no GPU {}", *device);
  return detail::ArrayData::borrow(Layout(type).on(device), nullptr);
}

}  // namespace

DynamicArray::DynamicArray(const Array& array, const Axes& axes)
    : array_(axes.empty() || array.is_contiguous() ? array : array.copy()),
      marks_(marks_of(array, axes)) {}

Placeholder::Placeholder(DType dtype, const Shape& shape)
    : marked_(without_elements({dtype, shape}, std::nullopt), {}) {}

Placeholder Placeholder::on_gpu(int device) const {
  const TensorType type = detail::ArrayData::of(marked_.array()).type();
  Axes axes;
  for (unsigned axis = 0; axis < type.shape.size(); ++axis) {
    if ((marked_.marks() >> axis & 1U) != 0) axes.push_back(axis);
  }
  return Placeholder(DynamicArray(without_elements(type, device), axes));
}

Writable::Writable(Array on_gpu) : view_(std::move(on_gpu)) {
  if (!view_.device() || !view_.is_contiguous()) {
    fail(ErrorCode::invalid_argument,
         "Writable: an Array must be contiguous and on a GPU; on the host, pass a vector or span "
         "and a shape");
  }
}

}  // namespace jitkeep
