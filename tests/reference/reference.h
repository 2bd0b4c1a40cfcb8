// A slow, plain evaluator with NumPy's meaning, which shares no code with the tracer or the
// back end. Each element carries a bound on how far a right kernel may stray from it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <jitkeep/jitkeep.h>

namespace jitkeep::reference {

using Index = std::vector<std::int64_t>;

struct Cell {
  long double value = 0;  ///< Holds every i64 exactly.
  double slack = 0;       ///< Infinite where rounding could tip the result anywhere.
};

struct Value {
  DType dtype = DType::f32;
  Index shape;
  std::vector<Cell> cells;

  /// Broadcasts: the index may be longer than the shape, and is ignored where a length is 1.
  const Cell& at(const Index& index) const;
};

Value make(DType dtype, const Index& shape, const std::function<Cell(const Index&)>& cell_at);
Value from_array(const Array& array);

DType common_dtype(DType a, DType b);

/// Says whether they do, and if so sets `result`.
bool broadcast_together(const Index& a, const Index& b, Index& result);

Value astype(const Value& x, DType dtype);
Value unary(const std::string& name, const Value& x);
Value binary(const std::string& name, const Value& a, const Value& b);
Value where(const Value& condition, const Value& a, const Value& b);
Value reduce(const std::string& name, const Value& x, const Index& axes, bool keepdims);
Value matmul(const Value& a, const Value& b);

struct Verdict {
  std::string mismatch;  ///< Empty if they agree.
  std::size_t elements = 0;
  std::size_t tightly_checked = 0;
};

Verdict compare(const Array& got, const Value& wanted);

}  // namespace jitkeep::reference
