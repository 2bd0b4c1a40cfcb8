// What may stand in a call where an Array does.
#pragma once

#include <cstdint>
#include <utility>

#include <jitkeep/array.h>
#include <jitkeep/export.h>

namespace jitkeep {

/// An array with some axes marked; `dynamic` makes one.
class JITKEEP_API DynamicArray {
 public:
  DynamicArray(const Array& array, const Axes& axes);

  const Array& array() const { return array_; }
  std::uint8_t marks() const { return marks_; }  ///< Bit i is for axis i.

 private:
  Array array_;
  std::uint8_t marks_;
};

/// Leaves the lengths of these axes out of the call's signature, so that one kernel serves them
/// all. A strided array is copied, as its strides may depend on them.
inline DynamicArray dynamic(const Array& array, const Axes& axes) { return {array, axes}; }

/// Stands for a contiguous array that you do not have yet, in `warm_up`, `is_ready` and `pin`.
class JITKEEP_API Placeholder {
 public:
  Placeholder(DType dtype, const Shape& shape);

  /// Give such an axis any length that the function accepts.
  Placeholder dynamic(const Axes& axes) const { return Placeholder({marked_.array(), axes}); }

  Placeholder on_gpu(int device) const;

  /// Its array has no elements to read.
  const DynamicArray& marked() const { return marked_; }

 private:
  explicit Placeholder(DynamicArray marked) : marked_(std::move(marked)) {}

  DynamicArray marked_;
};

}  // namespace jitkeep
