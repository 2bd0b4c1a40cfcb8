#include "runtime/arrays/array_data.h"

#include <algorithm>

#include "support/fail.h"
#include "support/process/fork_safety.h"
#include "support/text/text.h"
#include "support/text/units.h"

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

Layout Layout::on(std::optional<int> device) const {
  Layout placed = *this;
  if (device) placed.words_[0] |= static_cast<std::uint64_t>(*device + 1) << 32U;
  return placed;
}

namespace detail {

Array ArrayData::borrow(const Layout& layout, const void* elements) {
  Array array;
  create(layout, 0, array).elements_ = const_cast<void*>(elements);
  return array;
}

Array ArrayData::adopt(const Layout& layout, void* elements, std::shared_ptr<const void> owner) {
  Array array = borrow(layout, elements);
  array.data_->owns_elements_ = true;
  array.data_->owner_ = std::move(owner);
  return array;
}

Array ArrayData::adopt(const Layout& layout, void* elements,
                       std::shared_ptr<const gpu::DeviceMemory> memory) {
  Array array = adopt(layout, elements, std::shared_ptr<const void>(std::move(memory)));
  array.data_->in_device_memory_ = true;
  return array;
}

Strides ArrayData::strides() const {
  return is_contiguous() ? contiguous_strides(shape()) : Strides(layout().subspan(1 + rank()));
}

const ArrayData& ArrayData::empty() {
  static constinit NoDestructor<Array> array;
  return *array.get([] { return new Array(borrow(Layout({DType::f32, {0}}), nullptr)); }).data_;
}

void ArrayData::throw_out_of_memory(ByteCount size) {
  fail(ErrorCode::system, "there is no memory for an array of {}", format_size(size));
}

}  // namespace detail

bool same_content(const Array& a, const Array& b) {
  const auto& x = detail::ArrayData::of(a);
  const auto& y = detail::ArrayData::of(b);
  return &x == &y ||
         (!x.device() && std::ranges::equal(x.layout(), y.layout()) && x.content() == y.content());
}

std::optional<int> common_device(std::string_view function, std::optional<int> a,
                                 std::optional<int> b) {
  if (a && b && a != b) {
    fail(ErrorCode::invalid_argument,
         "{}: its arrays are on GPU {} and GPU {}; move them to one with cuda::to_device",
         printable(function), *a, *b);
  }
  return a ? a : b;
}

void check_shape(std::string_view operation, const Shape& shape) {
  if (const auto problem = shape_problem(shape)) {
    fail(ErrorCode::invalid_argument, "{}: {}", operation, *problem);
  }
}

void check_dtype(std::string_view operation, const detail::ArrayData& data, DType wanted) {
  if (data.dtype() != wanted) {
    fail(ErrorCode::wrong_dtype, "{}: the array is {}, but was read as {}", operation,
         to_string(data.type()), name_of(wanted));
  }
}

std::optional<std::pair<std::int64_t, std::int64_t>> reach(const Shape& shape,
                                                           const Strides& strides) {
  std::pair<std::int64_t, std::int64_t> ends;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::int64_t distance = 0;
    if (__builtin_mul_overflow(strides[axis], shape[axis] - 1, &distance) ||
        distance < -kMaxElements || distance > kMaxElements) {
      return std::nullopt;
    }
    (distance < 0 ? ends.first : ends.second) += distance;
  }
  return ends;
}

}  // namespace jitkeep
