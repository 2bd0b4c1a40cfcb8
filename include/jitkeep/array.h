#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include <jitkeep/dtype.h>
#include <jitkeep/export.h>
#include <jitkeep/shape.h>

namespace jitkeep {
namespace detail {

class ArrayData;

template <class T>
class OwningSpan;

template <class Range>
concept ElementRange =
    std::ranges::sized_range<Range> && Element<std::ranges::range_value_t<Range>>;

/// A range whose elements lie side by side, and outlive the expression that names it.
template <class Range>
concept Viewable = ElementRange<Range> && std::ranges::contiguous_range<Range> &&
                   std::ranges::borrowed_range<Range>;

}  // namespace detail

/// Data that goes into a jitted function or comes out of one. jitkeep never writes to an array
/// that it was not given as a Writable, so copies share their elements and any number of threads
/// may read them.
///
/// It lies on the host, or on a GPU; see device.h. A default-made or moved-from array is an empty
/// f32[0].
class JITKEEP_API Array {
 public:
  Array() = default;
  Array(const Array& other) noexcept;
  Array(Array&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  Array& operator=(Array other) noexcept {
    std::swap(data_, other.data_);
    return *this;
  }
  ~Array() {
    if (data_ != nullptr) release();
  }

  /// Copies a vector, span or other range in row-major order. Its size must match the shape.
  template <detail::ElementRange Range>
  static Array copy_of(const Range& values, const Shape& shape) {
    using T = std::ranges::range_value_t<Range>;
    void* elements = nullptr;
    Array array = allocate(dtype_of<T>, shape, std::ranges::size(values), elements);
    std::ranges::copy(values, static_cast<T*>(elements));
    return array;
  }
  template <Element T>
  static Array copy_of(std::initializer_list<T> values, const Shape& shape) {
    return copy_of(std::span(values), shape);
  }

  template <Element T>
  static Array copy_of(const T* const& first, const Shape& shape) {
    return view(first, shape).copy();
  }

  /// An array of rank 0. Unlike a plain number, it is not a static argument.
  template <Element T>
  static Array scalar(T value) {
    return copy_of({value}, {});
  }

  /// Borrows the elements, which must outlive every use of the array.
  template <detail::Viewable Range>
  static Array view(Range&& values, const Shape& shape) {
    return borrow(dtype_of<std::ranges::range_value_t<Range>>, std::ranges::data(values),
                  std::ranges::size(values), shape);
  }

  /// Element (i, j, ...) is `values[offset + i * strides[0] + j * strides[1] + ...]`. A view that
  /// would reach outside `values` is an Error.
  template <detail::Viewable Range>
  static Array view(Range&& values, const Shape& shape, const Strides& strides,
                    std::int64_t offset = 0) {
    return borrow(dtype_of<std::ranges::range_value_t<Range>>, std::ranges::data(values),
                  std::ranges::size(values), shape, strides, offset);
  }

  /// As above, from the address of element (0, 0, ...), so bounds cannot be checked.
  template <Element T>
  static Array view(const T* const& first, const Shape& shape) {
    return borrow(dtype_of<T>, first, kUnknownSize, shape);
  }
  template <Element T>
  static Array view(const T* const& first, const Shape& shape, const Strides& strides) {
    return borrow(dtype_of<T>, first, kUnknownSize, shape, strides, 0);
  }

  DType dtype() const;
  Shape shape() const;
  Strides strides() const;  ///< Zero on an axis of length 1.
  std::size_t rank() const;
  std::size_t size() const;  ///< The number of elements.
  bool is_contiguous() const;
  std::optional<int> device() const;  ///< The GPU that it is on.

  /// The elements in row-major order, valid while the array or a copy of it lives. An Error if T
  /// is not the dtype or the array is a strided view or on a GPU. Results are never strided.
  template <Element T>
  std::span<const T> values() const& {
    return {static_cast<const T*>(contiguous_elements(dtype_of<T>)), size()};
  }

  /// Of a temporary: a span that keeps it alive, so `for (float v : f(x).values<float>())` is safe.
  template <Element T>
  detail::OwningSpan<T> values() const&& {
    return {values<T>(), *this};
  }

  /// A row-major copy of any array.
  template <Element T>
  std::vector<T> to_vector() const {
    const Array plain = is_contiguous() || device() ? to_host() : copy();
    const std::span<const T> elements = plain.values<T>();
    return {elements.begin(), elements.end()};
  }

  /// The only element. An Error if there are more, or none.
  template <Element T>
  T item() const {
    return *static_cast<const T*>(to_host().only_element(dtype_of<T>));
  }

  /// A contiguous array that owns its elements, in the same place.
  Array copy() const;

  /// Itself, or else a contiguous copy from its GPU, once the work that writes it has finished.
  Array to_host() const;

 private:
  friend class detail::ArrayData;

  static constexpr std::size_t kUnknownSize = SIZE_MAX;

  static Array allocate(DType dtype, const Shape& shape, std::size_t count, void*& elements);
  static Array borrow(DType dtype, const void* values, std::size_t count, const Shape& shape);
  static Array borrow(DType dtype, const void* values, std::size_t count, const Shape& shape,
                      const Strides& strides, std::int64_t offset);
  const void* contiguous_elements(DType wanted) const;
  const void* only_element(DType wanted) const;
  void release() noexcept;

  detail::ArrayData* data_ = nullptr;
};

template <class T>
class detail::OwningSpan : public std::span<const T> {
 public:
  OwningSpan(std::span<const T> elements, Array owner)
      : std::span<const T>(elements), owner_(std::move(owner)) {}

 private:
  Array owner_;
};

}  // namespace jitkeep
