// A graph as a program of loop nests over memory. The plan knows no back end.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "jit/control_flow.h"
#include "jit/graph/graph.h"
#include "jit/scratch_layout.h"

namespace jitkeep {

/// What a dynamic length is taken for, where only speed depends on it.
inline constexpr std::int64_t kGuessForDynamic = 1024;

struct Loop {
  Extent extent = 1;
  bool reduces = false;

  static auto fields(auto& self) { return std::tie(self.extent, self.reduces); }
};

/// How a nest walks through one operand.
struct Walk {
  enum class Kind : std::uint8_t {
    strided,
    counting,  ///< Over no memory: each element is its own offset.
    indexed,   ///< A step says where to look, and the strides are zero.
  };

  DType dtype = DType::f32;
  Extents strides;  ///< In elements, one for each loop.
  Kind kind = Kind::strided;

  static auto fields(auto& self) { return std::tie(self.dtype, self.strides, self.kind); }
};

/// One scalar operation. Op::argument reads the input that its one operand names, Op::gather the
/// same at the position that a second operand gives, and Op::splat gives `value`, or the low bits
/// of its operand. All other operands are earlier steps.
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
/// Parallel loops come first, and every fixed extent is above 1. The output overlaps no input.
struct Nest {
  std::vector<Loop> loops;
  std::vector<Walk> inputs;
  Walk output;
  std::vector<Step> body;
  std::optional<Op> fold;  ///< Op::sum, max, min or matmul; set if any loop reduces.
  /// Op::scatter or scatter_add, for an indexed output. The first step is then the position.
  std::optional<Op> scatter{};

  /// Only then does the order of its terms matter.
  bool is_float_sum() const {
    return fold && info(*fold).combiner == Op::add && is_floating(output.dtype);
  }
  /// Of its body, roughly, in operations. It leaves out reading, and is the same whether a constant
  /// is dynamic or not.
  std::int64_t work() const;

  /// Those that its extents and strides depend on, in order. None is a counter.
  std::vector<std::uint32_t> symbols() const;

  /// The offset of the lowest element that a walk touches, from its element (0, 0, ...).
  Extent lowest_offset(const Walk& walk) const;
  /// How many lie from that one to the highest. Nothing if only the running kernel knows.
  std::optional<std::int64_t> reach(const Walk& walk) const;

  static auto fields(auto& self) {
    return std::tie(self.loops, self.inputs, self.output, self.body, self.fold, self.scatter);
  }
};

struct Buffer {
  /// A local one has only the rows of one round of a Flow::parallel.
  enum class Kind : std::uint8_t { parameter, constant, scratch, counting, local };

  Kind kind = Kind::scratch;
  std::uint32_t parameter = 0;
  Bytes data{};  ///< Of a constant.

  // Of scratch.
  Extent size{};
  std::uint32_t depth = 0;  ///< How many controls it lives inside. It outlasts any deeper one.
  Extent position{};        ///< In bytes. A local one has this too.
};

/// Where an operand's element (0, 0, ...) is.
struct Address {
  std::uint32_t buffer = 0;
  Extent offset{};  ///< In elements.

  friend bool operator==(const Address&, const Address&) = default;
};

struct Stage {
  Nest nest;
  std::vector<Address> addresses;  ///< Of the inputs, then the output.

  const Walk& walk(std::size_t operand) const {
    return operand < nest.inputs.size() ? nest.inputs[operand] : nest.output;
  }
};

/// A flag is always in scratch memory or a result.
using Instruction = std::variant<Stage, Control<Address>>;

/// The parameters are those of the kernel convention: results, arguments, captures, and the slots
/// that serve as scratch of a dynamic size.
struct Plan {
  std::vector<Buffer> buffers;
  std::vector<Instruction> program;
  std::uint32_t symbol_count = 0;  ///< The call's. Counters are numbered after them.
  ScratchLayout scratch;
};

/// For a CPU's caches and threads, stages form bands (bands.h) and large products pack a factor.
/// Neither changes the order of a sum.
enum class Tuning : std::uint8_t { none, for_cpu };

/// Fuses each chain of elementwise operations with the reduction or store that consumes it, and
/// turns views into strides.
Plan make_plan(const Graph& graph, Tuning tuning = Tuning::none);

}  // namespace jitkeep
