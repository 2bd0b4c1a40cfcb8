#include "jit/nvrtc/graph/write_program.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "jit/nvrtc/graph/write_kernel.h"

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
            .inputs = {{.dtype = nest.output.dtype, .strides = {}}},
            .output = {.dtype = nest.output.dtype, .strides = {}},
            .body = {{.op = Op::argument, .dtype = nest.output.dtype, .operands = {0}}},
            .fold = nest.fold == Op::matmul ? Op::sum : *nest.fold};
  Extents points;
  for (const std::size_t loop : split.points) {
    points.push_back(nest.loops[loop].extent);
    rest.loops.push_back(nest.loops[loop]);
    rest.output.strides.push_back(nest.output.strides[loop]);
  }
  rest.inputs[0].strides = contiguous_strides(points);
  rest.loops.push_back({.extent = split.parts, .reduces = true});
  rest.inputs[0].strides.push_back(product_of(points));
  rest.output.strides.emplace_back(0);
  return rest;
}

class ProgramWriter {
 public:
  explicit ProgramWriter(const Plan& plan) : plan_(plan) {}

  ProgramText write() && {
    write(plan_.program);
    program_.scratch = plan_.scratch;
    program_.scratch.fixed += ByteCount{static_cast<std::uint64_t>(most_for_parts_)};
    return std::move(program_);
  }

 private:
  /// Gives the number of instructions that they became.
  std::uint32_t write(std::span<const Instruction> instructions) {
    std::vector<CudaImage::Instruction>& written = program_.program;
    const std::size_t before = written.size();
    for (std::size_t at = 0; at < instructions.size(); ++at) {
      if (const auto* const stage = std::get_if<Stage>(&instructions[at])) {
        write(*stage);
        continue;
      }
      const auto& control = std::get<Control<Address>>(instructions[at]);
      const std::size_t own = written.size();
      written.emplace_back();
      const Control<Operand> counterpart{
          .flow = control.flow,
          .body = write(instructions.subspan(at + 1, control.body)),
          .otherwise = write(instructions.subspan(at + 1 + control.body, control.otherwise)),
          .count = control.count,
          .flag =
              control.flow == Flow::repeat ? Operand() : operand_at(control.flag, DType::boolean)};
      written[own] = counterpart;
      at += control.nested();
    }
    return static_cast<std::uint32_t>(written.size() - before);
  }

  void write(const Stage& stage) {
    Inputs inputs;
    for (std::size_t input = 0; input < stage.nest.inputs.size(); ++input) {
      const Buffer& buffer = plan_.buffers[stage.addresses[input].buffer];
      inputs.baked.emplace_back();
      if (buffer.kind == Buffer::Kind::constant) inputs.baked.back() = buffer.data;
      inputs.passed.push_back(operand_at(stage.addresses[input], stage.nest.inputs[input].dtype));
    }
    const Operand output = operand_at(stage.addresses.back(), stage.nest.output.dtype);
    for (const Schedule& schedule : choose_schedules(stage.nest))
      add(stage.nest, schedule, inputs, output);
  }

  Operand operand_at(const Address& address, DType dtype) const {
    const Buffer& buffer = plan_.buffers[address.buffer];
    const Extent bytes = address.offset * static_cast<std::int64_t>(size_of(dtype));
    if (buffer.kind == Buffer::Kind::scratch) return {Operand::kScratch, buffer.position + bytes};
    if (buffer.kind == Buffer::Kind::parameter)
      return {Operand::kFirstParameter + buffer.parameter, bytes};
    return {Operand::kNumber, address.offset};
  }

  /// Partial totals go after the fixed part of the plan's scratch memory.
  void add(const Nest& nest, const Schedule& schedule, Inputs inputs, const Operand& output) {
    const auto* const reduction = std::get_if<Reduction>(&schedule.way);
    if (reduction == nullptr || reduction->most_parts == 1) {
      launch(nest, schedule, std::move(inputs), output);
      return;
    }
    const NodeType totals{nest.output.dtype,
                          {reduction->most_parts, points_of(nest, reduction->points)}};
    most_for_parts_ = std::max(most_for_parts_, totals.bytes().fixed().value());
    const Operand partial{Operand::kScratch, static_cast<std::int64_t>(plan_.scratch.fixed.value)};
    launch(nest, schedule, std::move(inputs), partial);
    const Nest rest = fold_of_parts(nest, *reduction);
    Schedule second = schedule_for_parts(rest);
    second.applies = schedule.applies;
    launch(rest, second, {.passed = {partial}, .baked = {std::nullopt}}, output);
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
    for (const std::uint32_t symbol : nest.symbols()) {
      inputs.passed.push_back({Operand::kNumber, Extent::symbol(symbol)});
    }
    program_.program.emplace_back(CudaImage::Launch{.kernel = position->second,
                                                    .blocks = schedule.blocks * schedule.applies,
                                                    .operands = std::move(inputs.passed)});
  }

  const Plan& plan_;
  ProgramText program_{
      .code = "#include <jitkeep/prelude.cuh>\n", .kernels = {}, .program = {}, .scratch = {}};
  std::unordered_map<std::string, std::uint32_t> written_;
  std::int64_t most_for_parts_ = 0;
};

}  // namespace

ProgramText write_program(const Plan& plan) { return ProgramWriter(plan).write(); }

}  // namespace jitkeep::nvrtc
