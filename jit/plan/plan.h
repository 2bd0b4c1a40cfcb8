// A graph as a list of loop nests over memory. The plan knows no back end.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "jit/graph/graph.h"

namespace jitkeep {

struct Loop {
  std::int64_t extent = 1;
  bool reduces = false;

  static auto fields(auto& self) { return std::tie(self.extent, self.reduces); }
};

/// How a nest walks through one operand.
struct Walk {
  DType dtype = DType::f32;
  std::vector<std::int64_t> strides;  ///< In elements, one for each loop.

  static auto fields(auto& self) { return std::tie(self.dtype, self.strides); }
};

/// One scalar operation. Op::argument reads the input that its one operand names, and Op::splat
/// gives `value`. The operands of the others are earlier steps.
struct Step {
  Op op = Op::splat;
  DType dtype = DType::f32;
  std::vector<std::uint32_t> operands{};
  Bytes value{};

  static auto fields(auto& self) {
    return std::tie(self.op, self.dtype, self.operands, self.value);
  }
};

/// For each point of the parallel loops, stores the last step's value, folded over the others.
/// Parallel loops come first, and every extent is above 1. The output overlaps no input.
struct Nest {
  std::vector<Loop> loops;
  std::vector<Walk> inputs;
  Walk output;
  std::vector<Step> body;
  std::optional<Op> fold;  ///< Op::sum, max, min or matmul; set if any loop reduces.

  static auto fields(auto& self) {
    return std::tie(self.loops, self.inputs, self.output, self.body, self.fold);
  }
};

/// The elements that a walk can touch, counted from its element (0, 0, ...).
struct Reach {
  std::int64_t first = 0;
  std::int64_t last = 0;

  Reach(const Nest& nest, const Walk& walk) {
    for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
      const std::int64_t distance = walk.strides[loop] * (nest.loops[loop].extent - 1);
      (distance < 0 ? first : last) += distance;
    }
  }
};

struct Buffer {
  enum class Kind : std::uint8_t { parameter, constant, scratch };

  Kind kind = Kind::scratch;
  std::uint64_t position = 0;  ///< The parameter's index, or the offset in the scratch memory.
  ByteCount size{};            ///< Of scratch.
  Bytes data{};                ///< Of a constant.
};

/// Where an operand's element (0, 0, ...) is.
struct Address {
  std::uint32_t buffer = 0;
  std::int64_t offset = 0;  ///< In elements.
};

struct Stage {
  Nest nest;
  std::vector<Address> addresses;  ///< Of the inputs, then the output.
};

/// The parameters are those of the kernel convention: results, arguments, captures.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  ByteCount scratch;
};

/// Fuses each chain of elementwise operations with the reduction or store that consumes it, and
/// turns views into strides.
Plan make_plan(const Graph& graph);

}  // namespace jitkeep
