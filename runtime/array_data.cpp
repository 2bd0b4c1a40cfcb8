#include "runtime/array_data.h"

#include <algorithm>

#include "support/fail.h"
#include "support/units.h"

namespace jitkeep {

Layout::Layout(const TensorType& type) : bytes_(type.bytes()) {
  words_[size_++] = static_cast<std::uint64_t>(type.dtype) | type.shape.size() << 8U;
  for (const std::int64_t extent : type.shape) words_[size_++] = extent;
}

Layout::Layout(const TensorType& type, const Strides& strides) : Layout(type) {
  const Strides plain = normalized(type.shape, strides);
  if (plain == contiguous_strides(type.shape)) return;
  words_[0] |= 1U << 16U;
  for (const std::int64_t stride : plain) words_[size_++] = stride;
}

namespace detail {

Array ArrayData::borrow(const Layout& layout, const void* elements) {
  Array array;
  create(layout, 0, array).elements_ = const_cast<void*>(elements);
  return array;
}

Strides ArrayData::strides() const {
  return is_contiguous() ? contiguous_strides(shape()) : Strides(layout().subspan(1 + rank()));
}

const ArrayData& ArrayData::empty() {
  // Never freed, so that it outlasts every static destructor.
  static const Array* const array = new Array(borrow(Layout({DType::f32, {0}}), nullptr));
  return *array->data_;
}

void ArrayData::throw_out_of_memory(ByteCount size) {
  fail(ErrorCode::system, "there is no memory for an array of {}", format_size(size));
}

}  // namespace detail

bool same_content(const Array& a, const Array& b) {
  const auto& x = detail::ArrayData::of(a);
  const auto& y = detail::ArrayData::of(b);
  return &x == &y || (std::ranges::equal(x.layout(), y.layout()) && x.content() == y.content());
}

}  // namespace jitkeep
