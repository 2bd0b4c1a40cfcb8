#include "runtime/traced/run/dynamic_form.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "runtime/arrays/array_data.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

/// Gives the argument's position among the leaves, the axis and its length.
void for_each_dynamic_axis(std::span<const detail::Argument> arguments, const auto& action) {
  std::size_t position = 0;
  for (const detail::Argument& argument : arguments) {
    if (argument.kind == detail::Argument::Kind::array) {
      for (std::uint64_t rest = argument.bits; rest != 0; rest &= rest - 1) {
        const int axis = std::countr_zero(rest);
        action(position, axis, static_cast<std::int64_t>(array_in(argument).layout()[1 + axis]));
      }
    }
    if (argument.kind != detail::Argument::Kind::list) ++position;
  }
}

/// "n0 is 3 (axis 0 of argument 1)", for each symbol of the extent.
std::string explain_symbols(const Extent& extent, std::span<const detail::Argument> arguments) {
  std::set<std::uint32_t> used;
  extent.collect_symbols(used);
  std::vector<std::string> parts;
  std::uint32_t symbol = 0;
  for_each_dynamic_axis(arguments, [&](std::size_t position, int axis, std::int64_t length) {
    if (used.contains(symbol)) {
      parts.push_back(
          fmt::format("n{} is {} (axis {} of argument {})", symbol, length, axis, position));
    }
    ++symbol;
  });
  return fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace

DynamicLengths::DynamicLengths(std::span<const detail::Argument> arguments)
    : values_(arguments.size() * kMaxRank) {
  for_each_dynamic_axis(arguments, [&](std::size_t /*position*/, int /*axis*/,
                                       std::int64_t length) { values_.push_back(length); });
}

TensorType type_at(const NodeType& type, std::span<const std::int64_t> lengths) {
  TensorType known{.dtype = type.dtype, .shape = {}};
  for (const Extent& extent : type.shape) known.shape.push_back(extent.evaluate(lengths));
  check_shape("a result", known.shape);
  return known;
}

DynamicForm::DynamicForm(const Region& graph, Conditions conditions)
    : conditions_(std::move_iterator(conditions.begin()), std::move_iterator(conditions.end())) {
  std::ranges::sort(conditions_, {}, [](const auto& entry) { return entry.second.order; });
  results_.reserve(graph.results.size());
  for (const NodeId result : graph.results) results_.push_back(graph.nodes[result].type);
}

void DynamicForm::check(std::span<const detail::Argument> arguments,
                        const DynamicLengths& lengths) const {
  for (const auto& [condition, error] : conditions_) {
    if (condition.holds(lengths.values())) continue;
    fail(ErrorCode::shape_mismatch, "{}; in this call {}", error.message,
         explain_symbols(condition.subject, arguments));
  }
}

ByteCount DynamicForm::heap_bytes() const {
  ByteCount total = heap_cost(sizeof *this + sizeof(std::shared_ptr<DynamicForm>)) +
                    heap_cost(results_.capacity() * sizeof(NodeType)) +
                    heap_cost(conditions_.capacity() * sizeof conditions_[0]);
  for (const NodeType& result : results_) total += heap_bytes_of(result.shape);
  for (const auto& [condition, error] : conditions_) {
    total += condition.subject.heap_bytes() + heap_cost(error.message.capacity()) +
             heap_bytes_of(condition.unless_zero);
  }
  return total;
}

}  // namespace jitkeep
