#pragma once

#include <functional>

#include "jit/plan/place.h"

namespace jitkeep {

/// A plan under construction: its buffers and instructions, whatever nodes they are for.
class PlanWriter {
 public:
  PlanWriter(std::uint32_t symbol_count, Tuning tuning) : tuning_(tuning) {
    plan_.symbol_count = symbol_count;
  }

  Tuning tuning() const { return tuning_; }

  // Each is a new buffer.
  Place parameter(std::size_t index, Extents strides);
  Place scratch(const NodeType& type);
  Place constant(const Bytes& elements, const Extents& shape);
  Place repeated(const Bytes& element, std::size_t rank);
  Place counting(const Extent& first, const Extents& shape);

  /// Whether position i is at offset i, in memory.
  bool is_flat(const Place& place, const Extents& shape) const;

  /// Adds an input to the stage, and a step that reads it. Gives the step.
  std::uint32_t read(Stage& stage, DType dtype, const Place& place) const;
  static std::uint32_t append(Stage& stage, Step step);

  /// The stage's loops are those of `shape`, of which the `reduced` fold. So the output has fewer.
  void add(Stage stage, const Extents& shape, Place output,
           std::span<const std::int64_t> reduced = {});

  void copy(const NodeType& type, const Place& from, const Place& to);

  // The functions add the nested instructions.
  void repeat(const Extent& count, const std::function<void(const Extent& round)>& body);
  void repeat_while(const Place& flag, const std::function<void()>& body);
  void branch(const Place& flag, const std::function<void(bool taken)>& part);

  Plan finish() && { return std::move(plan_); }

 private:
  Place add_buffer(Buffer buffer, Extents strides);
  void add_control(
      Control<Address> control, const std::function<void()>& body,
      const std::function<void()>& otherwise = [] {});

  Tuning tuning_;
  Plan plan_;
  std::uint32_t depth_ = 0;
};

}  // namespace jitkeep
