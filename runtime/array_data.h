#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include <jitkeep/array.h>

#include "support/shape.h"

namespace jitkeep {

/// An array's dtype, shape and strides as the very words that go into a signature:
///
///   layout = (dtype | rank << 8 | strided << 16) length* stride*     no strides if contiguous
class Layout {
 public:
  explicit Layout(const TensorType& type);
  Layout(const TensorType& type, const Strides& strides);

  std::span<const std::uint64_t> words() const { return {words_.data(), size_}; }
  ByteCount bytes() const { return bytes_; }

 private:
  ByteCount bytes_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, 1 + 2 * kMaxRank> words_{};
};

namespace detail {

/// What an Array points to. One heap block holds this, the layout and any owned elements, so that
/// a result costs one allocation.
class ArrayData {
 public:
  static const ArrayData& of(const Array& array) {
    return array.data_ != nullptr ? *array.data_ : empty();
  }

  /// Makes `array`, which must be default-made, own unwritten elements. Returns them.
  static void* allocate(const Layout& layout, Array& array) {
    // Whole cache lines make vector loads faster, but would bloat a tiny array.
    const std::size_t alignment = layout.bytes() < ByteCount{256} ? sizeof(double) : 64;
    std::size_t room = layout.bytes().value + alignment - sizeof(double);
    ArrayData& data = create(layout, room, array);
    data.elements_ = data.words() + data.layout_size_;
    std::align(alignment, layout.bytes().value, data.elements_, room);
    data.owns_elements_ = true;
    return data.elements_;
  }

  static Array borrow(const Layout& layout, const void* elements);

  std::span<const std::uint64_t> layout() const {
    return {reinterpret_cast<const std::uint64_t*>(this + 1), layout_size_};
  }
  DType dtype() const { return static_cast<DType>(layout()[0] & 0xFFU); }
  std::size_t rank() const { return (layout()[0] >> 8U) & 0xFFU; }
  Shape shape() const { return layout().subspan(1, rank()); }
  TensorType type() const { return {dtype(), shape()}; }
  bool is_contiguous() const { return layout_size_ == 1 + rank(); }
  Strides strides() const;

  /// Element (0, 0, ...). Not const, only because kernels take all their buffers alike.
  void* elements() const { return elements_; }
  bool owns_elements() const { return owns_elements_; }
  bool is_shared() const { return references_.load(std::memory_order_acquire) > 1; }

  /// Of a contiguous array.
  ByteView content() const { return {static_cast<const char*>(elements_), type().bytes().value}; }

  /// Tells the cache's references from the program's.
  void count_capture(int change) const { captures_ += change; }
  bool is_only_captured() const { return references_ == captures_; }

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    // A sole owner needs no atomic write: nobody is left who could make a copy.
    if (!is_shared() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) std::free(this);
  }

 private:
  static const ArrayData& empty();
  [[noreturn]] static void throw_out_of_memory(ByteCount size);

  static ArrayData& create(const Layout& layout, std::size_t extra_bytes, Array& array) {
    const std::span<const std::uint64_t> words = layout.words();
    array.data_ =
        static_cast<ArrayData*>(std::malloc(sizeof(ArrayData) + words.size_bytes() + extra_bytes));
    if (array.data_ == nullptr) throw_out_of_memory(layout.bytes());
    ArrayData& data = *std::construct_at(array.data_);
    for (const std::uint64_t word : words) data.words()[data.layout_size_++] = word;
    return data;
  }

  std::uint64_t* words() { return reinterpret_cast<std::uint64_t*>(this + 1); }

  std::atomic<std::uint32_t> references_ = 1;
  mutable std::atomic<std::uint32_t> captures_ = 0;
  std::uint16_t layout_size_ = 0;
  bool owns_elements_ = false;
  void* elements_ = nullptr;
};

}  // namespace detail

/// Both must be contiguous.
bool same_content(const Array& a, const Array& b);

}  // namespace jitkeep
