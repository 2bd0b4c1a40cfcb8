// What a call with dynamic axes must work out for itself.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include <jitkeep/detail/function.h>

#include "jit/graph/graph.h"
#include "jit/trace/condition.h"
#include "support/memory/small_buffer.h"

namespace jitkeep {

/// The lengths of a call's dynamic axes, in the order of their symbols.
class DynamicLengths {
 public:
  explicit DynamicLengths(std::span<const detail::Argument> arguments);

  std::span<const std::int64_t> values() const { return values_.items(); }

 private:
  SmallBuffer<std::int64_t> values_;
};

/// Throws if no array could have that shape.
TensorType type_at(const NodeType& type, std::span<const std::int64_t> lengths);

/// What tracing left open.
class DynamicForm {
 public:
  DynamicForm(const Region& graph, Conditions conditions);

  /// Throws the error that tracing with these lengths would have.
  void check(std::span<const detail::Argument> arguments, const DynamicLengths& lengths) const;

  std::span<const NodeType> results() const { return results_; }
  ByteCount heap_bytes() const;

 private:
  std::vector<NodeType> results_;
  std::vector<std::pair<Condition, ConditionError>> conditions_;  ///< In the order of the trace.
};

}  // namespace jitkeep
