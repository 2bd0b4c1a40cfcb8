// The operations of a traced function. Names, broadcasting and result types are NumPy's;
// docs/tracing.md lists the few differences.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>

#include <jitkeep/array.h>
#include <jitkeep/export.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

/// Captures the array as it is now. Up to 64 bytes are baked into the kernel. A larger array is a
/// hidden argument, so closures over different data share one kernel.
JITKEEP_API Tensor constant(const Array& array);

// Arithmetic. Integers wrap around, and dividing them gives f64.
JITKEEP_API Tensor add(const Operand& a, const Operand& b);
JITKEEP_API Tensor subtract(const Operand& a, const Operand& b);
JITKEEP_API Tensor multiply(const Operand& a, const Operand& b);
JITKEEP_API Tensor divide(const Operand& a, const Operand& b);
JITKEEP_API Tensor pow(const Operand& base, const Operand& exponent);
JITKEEP_API Tensor minimum(const Operand& a, const Operand& b);
JITKEEP_API Tensor maximum(const Operand& a, const Operand& b);
JITKEEP_API Tensor negative(const Tensor& x);
JITKEEP_API Tensor abs(const Tensor& x);

// Python's `//` and `%`: the quotient is rounded down, and the remainder has the divisor's sign.
// Both are 0 for an integer divided by 0.
JITKEEP_API Tensor floor_divide(const Operand& a, const Operand& b);
JITKEEP_API Tensor remainder(const Operand& a, const Operand& b);

// Functions of real numbers. Integers give f64.
JITKEEP_API Tensor exp(const Tensor& x);
JITKEEP_API Tensor log(const Tensor& x);
JITKEEP_API Tensor log1p(const Tensor& x);
JITKEEP_API Tensor sqrt(const Tensor& x);
JITKEEP_API Tensor sin(const Tensor& x);
JITKEEP_API Tensor cos(const Tensor& x);
JITKEEP_API Tensor tanh(const Tensor& x);
JITKEEP_API Tensor sigmoid(const Tensor& x);
JITKEEP_API Tensor erf(const Tensor& x);

// Comparisons and logic. Anything but zero counts as true.
JITKEEP_API Tensor equal(const Operand& a, const Operand& b);
JITKEEP_API Tensor not_equal(const Operand& a, const Operand& b);
JITKEEP_API Tensor less(const Operand& a, const Operand& b);
JITKEEP_API Tensor less_equal(const Operand& a, const Operand& b);
JITKEEP_API Tensor greater(const Operand& a, const Operand& b);
JITKEEP_API Tensor greater_equal(const Operand& a, const Operand& b);
JITKEEP_API Tensor logical_and(const Operand& a, const Operand& b);
JITKEEP_API Tensor logical_or(const Operand& a, const Operand& b);
JITKEEP_API Tensor logical_not(const Tensor& x);
JITKEEP_API Tensor where(const Operand& condition, const Operand& a, const Operand& b);

JITKEEP_API Tensor astype(const Tensor& x, DType dtype);

// Reductions over all axes, one (`sum(x, 1)`) or several (`sum(x, {0, -1})`).
JITKEEP_API Tensor sum(const Tensor& x);
JITKEEP_API Tensor sum(const Tensor& x, const Axes& axis, bool keepdims = false);
JITKEEP_API Tensor mean(const Tensor& x);
JITKEEP_API Tensor mean(const Tensor& x, const Axes& axis, bool keepdims = false);
JITKEEP_API Tensor max(const Tensor& x);
JITKEEP_API Tensor max(const Tensor& x, const Axes& axis, bool keepdims = false);
JITKEEP_API Tensor min(const Tensor& x);
JITKEEP_API Tensor min(const Tensor& x, const Axes& axis, bool keepdims = false);

// The i64 position of the first extreme or NaN: in the flattened tensor, or along one axis.
JITKEEP_API Tensor argmax(const Tensor& x);
JITKEEP_API Tensor argmax(const Tensor& x, std::int64_t axis, bool keepdims = false);
JITKEEP_API Tensor argmin(const Tensor& x);
JITKEEP_API Tensor argmin(const Tensor& x, std::int64_t axis, bool keepdims = false);

/// Multiplies the last two axes and broadcasts the others. Either side may be a vector.
JITKEEP_API Tensor matmul(const Tensor& a, const Tensor& b);

/// One length may be -1, for whatever is left.
JITKEEP_API Tensor reshape(const Tensor& x, const Shape& shape);

/// Reverses the axes, or makes `axes[i]` the new axis i.
JITKEEP_API Tensor transpose(const Tensor& x);
JITKEEP_API Tensor transpose(const Tensor& x, const Axes& axes);

JITKEEP_API Tensor broadcast_to(const Operand& x, const Shape& shape);

/// Python's `start:stop:step`. `{}` is the whole axis, and `{.step = -1}` reverses it.
struct Slice {
  std::optional<std::int64_t> start = std::nullopt;
  std::optional<std::int64_t> stop = std::nullopt;
  std::int64_t step = 1;
};

/// One Slice for each leading axis: `slice(x, {{}, {2, 6}})` is `x[:, 2:6]`.
JITKEEP_API Tensor slice(const Tensor& x, std::span<const Slice> slices);
inline Tensor slice(const Tensor& x, std::initializer_list<Slice> slices) {
  return slice(x, std::span(slices));
}

JITKEEP_API Tensor concatenate(std::span<const Tensor> parts, std::int64_t axis = 0);
inline Tensor concatenate(std::initializer_list<Tensor> parts, std::int64_t axis = 0) {
  return concatenate(std::span(parts), axis);
}

/// Joins tensors of one shape along a new axis.
JITKEEP_API Tensor stack(std::span<const Tensor> parts, std::int64_t axis = 0);
inline Tensor stack(std::initializer_list<Tensor> parts, std::int64_t axis = 0) {
  return stack(std::span(parts), axis);
}

/// 0, 1, 2, ... up to `count`.
JITKEEP_API Tensor iota(const Length& count, DType dtype = DType::i64);

// An index or a start is an integer, a Length or an integer tensor. A negative one counts from the
// end. One that is still out of range is moved into it, as a kernel cannot throw.

/// Replaces the axis by those of `indices`. With no axis, it takes from the flattened tensor.
JITKEEP_API Tensor take(const Tensor& x, const Operand& indices);
JITKEEP_API Tensor take(const Tensor& x, const Operand& indices, std::int64_t axis);

/// The block of that shape at a position that is known only at run time. Each axis has a start.
JITKEEP_API Tensor dynamic_slice(const Tensor& x, std::span<const Operand> starts,
                                 const Shape& shape);
inline Tensor dynamic_slice(const Tensor& x, std::initializer_list<Operand> starts,
                            const Shape& shape) {
  return dynamic_slice(x, std::span(starts), shape);
}

/// `x` with such a block replaced by `update`, in the dtype of `x`.
JITKEEP_API Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                                        std::span<const Operand> starts);
inline Tensor dynamic_update_slice(const Tensor& x, const Tensor& update,
                                   std::initializer_list<Operand> starts) {
  return dynamic_update_slice(x, update, std::span(starts));
}

inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor operator-(const Tensor& x) { return negative(x); }

inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline Tensor operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline Tensor operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }
inline Tensor operator!(const Tensor& x) { return logical_not(x); }

// For bools only, as in NumPy's masks.
JITKEEP_API Tensor operator&(const Operand& a, const Operand& b);
JITKEEP_API Tensor operator|(const Operand& a, const Operand& b);

// These rebind the variable; copies of it keep the old value.
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = a + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = a - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = a * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = a / b; }

}  // namespace jitkeep
