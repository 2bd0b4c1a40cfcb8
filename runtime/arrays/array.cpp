#include <algorithm>
#include <optional>
#include <utility>

#include <jitkeep/array.h>
#include <jitkeep/detail/foreign.h>

#include "runtime/arrays/array_data.h"
#include "runtime/cuda/device_array.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

using detail::ArrayData;

void check_count(std::string_view operation, const Shape& shape, std::size_t count) {
  if (std::cmp_not_equal(element_count(shape), count)) {
    fail(ErrorCode::shape_mismatch, "Array::{}: shape {} takes {} values, but {} were given",
         operation, to_string(shape), element_count(shape), count);
  }
}

[[noreturn]] void fail_for_null() {
  fail(ErrorCode::invalid_argument, "Array::view: the pointer is null");
}

/// Copies the axes from `axis` on in row-major order. Returns where the next element goes.
char* gather(char* to, const char* from, const TensorType& type, const Strides& strides,
             std::size_t axis) {
  const auto size = static_cast<std::int64_t>(size_of(type.dtype));
  if (axis == type.shape.size()) return std::copy_n(from, size, to);
  for (std::int64_t index = 0; index < type.shape[axis]; ++index) {
    to = gather(to, from + index * strides[axis] * size, type, strides, axis + 1);
  }
  return to;
}

}  // namespace

Array::Array(const Array& other) noexcept : data_(other.data_) {
  if (data_ != nullptr) data_->retain();
}

void Array::release() noexcept { data_->release(); }

Array Array::allocate(DType dtype, const Shape& shape, std::size_t count, void*& elements) {
  check_shape("Array::copy_of", shape);
  check_count("copy_of", shape, count);
  Array array;
  elements = ArrayData::allocate(Layout({dtype, shape}), array);
  return array;
}

Array Array::borrow(DType dtype, const void* values, std::size_t count, const Shape& shape) {
  check_shape("Array::view", shape);
  if (count != kUnknownSize) check_count("view", shape, count);
  if (values == nullptr && element_count(shape) > 0) fail_for_null();
  return ArrayData::borrow(Layout({dtype, shape}), values);
}

Array Array::borrow(DType dtype, const void* values, std::size_t count, const Shape& shape,
                    const Strides& strides, std::int64_t offset) {
  check_shape("Array::view", shape);
  if (strides.size() != shape.size()) {
    fail(ErrorCode::shape_mismatch, "Array::view: shape {} needs {} strides, not {}",
         to_string(shape), shape.size(), to_string(strides));
  }
  if (element_count(shape) == 0) return ArrayData::borrow(Layout({dtype, shape}), values);

  const auto ends = reach(shape, strides);
  const bool inside =
      ends && (count == kUnknownSize || (offset >= -ends->first &&
                                         offset < static_cast<std::int64_t>(count) - ends->second));
  if (!inside) {
    fail(ErrorCode::invalid_argument,
         "Array::view: shape {} with strides {} and offset {} reaches outside the values",
         to_string(shape), to_string(strides), offset);
  }
  if (values == nullptr) fail_for_null();
  return ArrayData::borrow(Layout({dtype, shape}, strides),
                           static_cast<const char*>(values) + offset * size_of(dtype));
}

Array detail::view_on_host(DType dtype, const void* first, std::span<const std::int64_t> shape,
                           std::span<const std::int64_t> strides) {
  const TensorType type{dtype, shape};
  check_shape("an array", type.shape);
  const bool is_empty = element_count(type.shape) == 0;
  if (first == nullptr && !is_empty) fail_for_null();
  if (strides.empty() || is_empty) return ArrayData::borrow(Layout(type), first);
  if (!reach(type.shape, strides)) {
    fail(ErrorCode::invalid_argument, "shape {} cannot have strides {}", to_string(type.shape),
         to_string(Strides(strides)));
  }
  return ArrayData::borrow(Layout(type, strides), first);
}

Array detail::owned_by(const Array& view, std::shared_ptr<const void> owner) {
  const ArrayData& data = ArrayData::of(view);
  return ArrayData::adopt(Layout(data.type(), data.strides()).on(data.device()), data.elements(),
                          std::move(owner));
}

void* detail::address_of(const Array& array) { return ArrayData::of(array).elements(); }

DType Array::dtype() const { return ArrayData::of(*this).dtype(); }
Shape Array::shape() const { return ArrayData::of(*this).shape(); }
Strides Array::strides() const { return ArrayData::of(*this).strides(); }
std::size_t Array::rank() const { return ArrayData::of(*this).rank(); }
std::size_t Array::size() const { return element_count(shape()); }
bool Array::is_contiguous() const { return ArrayData::of(*this).is_contiguous(); }
std::optional<int> Array::device() const { return ArrayData::of(*this).device(); }

const void* Array::contiguous_elements(DType wanted) const {
  const ArrayData& data = ArrayData::of(*this);
  check_dtype("Array::values", data, wanted);
  if (data.device()) {
    fail(ErrorCode::invalid_argument,
         "Array::values: the {} is on GPU {}; use to_vector or to_host", to_string(data.type()),
         *data.device());
  }
  if (!data.is_contiguous()) {
    fail(ErrorCode::invalid_argument, "Array::values: the {} has strides {}; use to_vector or copy",
         to_string(data.type()), to_string(data.strides()));
  }
  return data.elements();
}

const void* Array::only_element(DType wanted) const {
  const ArrayData& data = ArrayData::of(*this);
  check_dtype("Array::item", data, wanted);
  if (size() != 1) {
    fail(ErrorCode::shape_mismatch, "Array::item: the {} has {} elements, not one",
         to_string(data.type()), size());
  }
  return data.elements();
}

Array Array::to_host() const { return device() ? gpu::download(*this) : *this; }

Array Array::copy() const {
  const ArrayData& data = ArrayData::of(*this);
  if (data.device()) return gpu::duplicate(*this);
  const TensorType type = data.type();
  Array result;
  auto* const to = static_cast<char*>(ArrayData::allocate(Layout(type), result));
  const auto* const from = static_cast<const char*>(data.elements());
  if (data.is_contiguous()) {
    std::copy_n(from, type.bytes().value, to);
  } else {
    gather(to, from, type, data.strides(), 0);
  }
  return result;
}

}  // namespace jitkeep
