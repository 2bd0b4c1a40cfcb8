#include "jit/nvrtc/write_program.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "jit/kernel_convention.h"
#include "jit/nvrtc/write_kernel.h"

namespace jitkeep::nvrtc {
namespace {

using Operand = CudaImage::Operand;

struct Inputs {
  std::vector<Operand> passed;
  std::vector<std::optional<BakedInput>> baked;  ///< One for each input of the nest.
};

/// Folds the partial totals that a split reduction left, part after part.
Nest fold_of_parts(const Nest& nest, const Reduction& split) {
  Nest rest{.loops = {},
            .inputs = {{.dtype = split.total, .strides = {}}},
            .output = {.dtype = nest.output.dtype, .strides = {}},
            .body = {{.op = Op::argument, .dtype = split.total, .operands = {0}}},
            .fold = nest.fold == Op::matmul ? Op::sum : *nest.fold};
  const std::int64_t points = points_of(nest, split.points);
  std::int64_t inner = points;
  for (const std::size_t loop : split.points) {
    rest.loops.push_back(nest.loops[loop]);
    rest.inputs[0].strides.push_back(inner /= nest.loops[loop].extent);
    rest.output.strides.push_back(nest.output.strides[loop]);
  }
  rest.loops.push_back({.extent = split.parts, .reduces = true});
  rest.inputs[0].strides.push_back(points);
  rest.output.strides.push_back(0);
  return rest;
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const Plan& plan) : plan_(plan) {}

  ProgramText write() && {
    for (const auto& [nest, addresses] : plan_.stages) {
      Inputs inputs;
      for (std::size_t input = 0; input < nest.inputs.size(); ++input) {
        const Address& address = addresses[input];
        const Buffer& buffer = plan_.buffers[address.buffer];
        if (buffer.kind == Buffer::Kind::constant) {
          inputs.baked.emplace_back(BakedInput{.data = buffer.data, .offset = address.offset});
        } else {
          inputs.baked.emplace_back();
          inputs.passed.push_back(operand_at(address, nest.inputs[input].dtype));
        }
      }
      add(nest, std::move(inputs), operand_at(addresses.back(), nest.output.dtype), plan_.scratch);
    }
    return std::move(program_);
  }

 private:
  Operand operand_at(const Address& address, DType dtype) const {
    const Buffer& buffer = plan_.buffers[address.buffer];
    const auto position = static_cast<std::int64_t>(buffer.position);
    const std::int64_t offset = address.offset * static_cast<std::int64_t>(size_of(dtype));
    if (buffer.kind == Buffer::Kind::scratch) return {.buffer = 0, .offset = position + offset};
    return {.buffer = static_cast<std::uint32_t>(1 + position), .offset = offset};
  }

  /// Scratch memory from `scratch_in_use` on is free for partial totals.
  void add(const Nest& nest, Inputs inputs, const Operand& output, ByteCount scratch_in_use) {
    program_.scratch = std::max(program_.scratch, scratch_in_use);
    const Schedule schedule = choose_schedule(nest);
    const auto* const reduction = std::get_if<Reduction>(&schedule.way);
    if (reduction == nullptr || reduction->parts == 1) {
      launch(nest, schedule, std::move(inputs), output);
      return;
    }
    const ByteCount start{round_up(scratch_in_use.value, kScratchAlignment)};
    const ByteCount size = ByteCount{size_of(reduction->total)} * reduction->parts *
                           points_of(nest, reduction->points);
    const Operand partial{.buffer = 0, .offset = static_cast<std::int64_t>(start.value)};
    launch(nest, schedule, std::move(inputs), partial);
    add(fold_of_parts(nest, *reduction), {.passed = {partial}, .baked = {std::nullopt}}, output,
        start + size);
  }

  void launch(const Nest& nest, const Schedule& schedule, Inputs inputs, const Operand& output) {
    const KernelText kernel = write_kernel(nest, schedule, inputs.baked);
    const auto [position, fresh] =
        written_.try_emplace(kernel.name, static_cast<std::uint32_t>(written_.size()));
    if (fresh) {
      program_.kernels.push_back(kernel.name);
      program_.code.append("\n").append(kernel.code);
    }
    inputs.passed.push_back(output);
    program_.launches.push_back({.kernel = position->second,
                                 .blocks = schedule.blocks,
                                 .operands = std::move(inputs.passed)});
  }

  const Plan& plan_;
  ProgramText program_{
      .code = "#include <jitkeep/prelude.cuh>\n", .kernels = {}, .launches = {}, .scratch = {}};
  std::unordered_map<std::string, std::uint32_t> written_;
};

}  // namespace

ProgramText write_program(const Plan& plan) { return ProgramWriter(plan).write(); }

}  // namespace jitkeep::nvrtc
