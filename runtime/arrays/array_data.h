#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <jitkeep/array.h>
#include <jitkeep/detail/function.h>

#include "runtime/arrays/array_counter.h"
#include "support/shape.h"

namespace jitkeep {

namespace gpu {
class DeviceMemory;
}

/// An array's dtype, shape, strides and device as the very words that go into a signature:
///
///   layout = (dtype | rank << 8 | strided << 16 | place << 32) length* stride*
///
/// A contiguous array has no strides. The place is 0 for the host, or 1 more than a GPU's number. A
/// signature uses bits 24 to 31 for the dynamic axes.
class Layout {
 public:
  explicit Layout(const TensorType& type);
  Layout(const TensorType& type, const Strides& strides);

  Layout on(std::optional<int> device) const;

  std::span<const std::uint64_t> words() const { return {words_.data(), size_}; }
  ByteCount bytes() const { return bytes_; }

 private:
  ByteCount bytes_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, 1 + 2 * kMaxRank> words_;  // Not zeroed: that shows in a warm call.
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
    const bool is_tiny = layout.bytes() < ByteCount{256};
    const std::size_t alignment = is_tiny ? sizeof(double) : 64;
    std::size_t room = layout.bytes().value + alignment - sizeof(double);
    ArrayData& data = create(layout, room, array);
    if (!is_tiny) data.counted_ = ArrayCounter::add(&data, {sizeof data + room});
    data.elements_ = data.words() + data.layout_size_;
    std::align(alignment, layout.bytes().value, data.elements_, room);
    data.owns_elements_ = true;
    return data.elements_;
  }

  static Array borrow(const Layout& layout, const void* elements);

  static bool is_default_made(const Array& array) { return array.data_ == nullptr; }

  /// Over memory that lives while `owner` does.
  static Array adopt(const Layout& layout, void* elements, std::shared_ptr<const void> owner);
  /// The layout must be on the memory's GPU.
  static Array adopt(const Layout& layout, void* elements,
                     std::shared_ptr<const gpu::DeviceMemory> memory);

  std::span<const std::uint64_t> layout() const {
    return {reinterpret_cast<const std::uint64_t*>(this + 1), layout_size_};
  }
  DType dtype() const { return static_cast<DType>(layout()[0] & 0xFFU); }
  std::size_t rank() const { return (layout()[0] >> 8U) & 0xFFU; }
  Shape shape() const { return layout().subspan(1, rank()); }
  TensorType type() const { return {dtype(), shape()}; }
  bool is_contiguous() const { return layout_size_ == 1 + rank(); }
  Strides strides() const;
  std::optional<int> device() const {
    const auto place = static_cast<int>(layout()[0] >> 32U);
    return place == 0 ? std::nullopt : std::optional(place - 1);
  }

  /// Element (0, 0, ...). Not const, only because kernels take all their buffers alike.
  void* elements() const { return elements_; }
  bool owns_elements() const { return owns_elements_; }
  bool is_shared() const { return references_.load(std::memory_order_acquire) > 1; }

  /// Null unless its elements were adopted.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  /// Null unless they are in our own memory on a GPU.
  const gpu::DeviceMemory* device_memory() const {
    return in_device_memory_ ? static_cast<const gpu::DeviceMemory*>(owner_.get()) : nullptr;
  }

  /// Of a contiguous array on the host.
  ByteView content() const { return {static_cast<const char*>(elements_), type().bytes().value}; }

  /// Tells the cache's references from the program's.
  void count_capture(int change) const { captures_ += change; }
  bool is_only_captured() const { return references_ == captures_; }

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    // A sole owner needs no atomic write: nobody is left who could make a copy.
    if (!is_shared() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      if (counted_ != 0) ArrayCounter::remove(this, counted_);
      std::destroy_at(this);
      std::free(this);
    }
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
  bool in_device_memory_ = false;
  ArrayCounter::Units counted_ = 0;
  void* elements_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace detail

inline const detail::ArrayData& array_in(const detail::Argument& argument) {
  return detail::ArrayData::of(*static_cast<const Array*>(argument.pointer));
}

/// Both must be contiguous. An array on a GPU equals only itself.
bool same_content(const Array& a, const Array& b);

/// Whichever is a GPU. Two different ones are an Error.
std::optional<int> common_device(std::string_view function, std::optional<int> a,
                                 std::optional<int> b);

// Checks of what the user passed to `operation`. Each throws an Error that names it.
void check_shape(std::string_view operation, const Shape& shape);
void check_dtype(std::string_view operation, const detail::ArrayData& data, DType wanted);

/// The lowest and highest index of a view that is not empty; nothing if they are absurd.
std::optional<std::pair<std::int64_t, std::int64_t>> reach(const Shape& shape,
                                                           const Strides& strides);

/// The bytes from an array's lowest element to its highest.
struct Footprint {
  explicit Footprint(const detail::ArrayData& data) {
    if (element_count(data.shape()) == 0) return;
    const auto [lowest, highest] = reach(data.shape(), data.strides()).value();
    before_first = -lowest * size_of(data.dtype());
    size = ByteCount{size_of(data.dtype())} * (highest - lowest + 1);
  }

  std::size_t before_first = 0;  ///< Before element (0, 0, ...).
  ByteCount size;
};

}  // namespace jitkeep
