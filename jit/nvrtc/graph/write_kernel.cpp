#include "jit/nvrtc/graph/write_kernel.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "jit/plan/fold.h"
#include "support/encoding/digest.h"

namespace jitkeep::nvrtc {
namespace {

std::string_view type_name(DType dtype) {
  return dtype == DType::boolean ? "boolean" : name_of(dtype);
}

/// By its bits, which no decimal form of a NaN could give.
std::string literal(DType dtype, ByteView element) {
  return fmt::format("jk::from_bits<{}>({:#x}ULL /* {} */)", type_name(dtype),
                     read_raw<std::uint64_t>(element), format_elements(dtype, element));
}

std::string code_for(const Extent& extent) {
  const std::string text = to_string(extent, "jk::maximum<i64>");
  return text.find(' ') == std::string::npos ? text : "(" + text + ")";
}

/// Dividing 64-bit numbers is slow on a GPU. The margin is for the last stride of a grid.
bool fits_in_32_bits(const Nest& nest) {
  constexpr std::int64_t kBound = std::int64_t{1} << 30U;
  const auto near = [&](const Walk& walk) { return nest.reach(walk).value_or(kBound) < kBound; };
  Extent terms = 1;
  for (const Loop& loop : nest.loops) terms *= loop.reduces ? loop.extent : 1;
  return nest.symbols().empty() && terms.fixed() < kBound && near(nest.output) &&
         std::ranges::all_of(nest.inputs, near);
}

/// The variables are `in<input>`, `out`, `n<symbol>`, `i<loop>` and `v<step>`.
class KernelWriter {
 public:
  explicit KernelWriter(const Nest& nest) : nest_(nest) {}

  KernelText write(const Schedule& schedule, std::span<const std::optional<BakedInput>> baked) && {
    line(1, "using Index = {};", fits_in_32_bits(nest_) ? "i32" : "i64");
    std::string parameters;
    for (std::size_t input = 0; input < baked.size(); ++input) {
      const std::string_view type = type_name(nest_.inputs[input].dtype);
      if (baked[input]) {
        parameters += fmt::format("i64 first{}, ", input);
        write_baked(input, type, *baked[input]);
      } else if (nest_.inputs[input].kind == Walk::Kind::counting) {
        parameters += fmt::format("i64 in{}, ", input);
      } else {
        parameters += fmt::format("const {}* __restrict__ in{}, ", type, input);
      }
    }
    std::visit([this](const auto& way) { this->write_loops(way); }, schedule.way);

    parameters += fmt::format("{}* __restrict__ out", type_name(nest_.output.dtype));
    for (const std::uint32_t symbol : nest_.symbols())
      parameters += fmt::format(", i64 n{}", symbol);
    const std::string rest = fmt::format("({}) {{\n{}}}\n", parameters, body_);
    std::string name = "stage_" + to_hex(digest_of(rest));
    std::string code = fmt::format(
        "extern \"C\" __global__ __launch_bounds__(jk::kThreads)\nvoid {}{}", name, rest);
    return {.name = std::move(name), .code = std::move(code)};
  }

 private:
  template <class... Args>
  void line(std::size_t depth, fmt::format_string<Args...> format, Args&&... args) {
    body_.append(2 * depth, ' ');
    fmt::format_to(std::back_inserter(body_), format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  void write_baked(std::size_t input, std::string_view type, BakedInput baked) {
    const std::span bytes(reinterpret_cast<const std::uint8_t*>(baked.data()), baked.size());
    line(1, "alignas(8) static const unsigned char baked{}[] = {{{}}};", input,
         fmt::join(bytes, ", "));
    line(1, "const auto* in{0} = reinterpret_cast<const {1}*>(baked{0}) + first{0};", input, type);
  }

  void write_loops(const Elementwise& way) {
    line(1, "jk::for_each<Index>({}, [&](Index point) {{", count_of(way.points));
    write_indices("point", way.points);
    const std::string value = write_steps();
    if (nest_.scatter == Op::scatter_add) {
      line(2, "atomicAdd(out + v0, {});", value);
    } else {
      line(2, "out[{}] = {};", nest_.scatter ? "v0" : offset_in(nest_.output), value);
    }
    line(1, "}});");
  }

  void write_loops(const Reduction& way) {
    const Op combiner = info(*nest_.fold).combiner;
    line(1, "using Total = {};", type_name(nest_.output.dtype));
    line(1, "const auto fold = [](Total a, Total b) {{ return jk::{}(a, b); }};",
         info(combiner).name);
    line(1, "const auto term = [&](Index point, Index position) {{");
    write_indices("point", way.points);
    write_indices("position", way.terms);
    line(2, "return {};", write_steps());
    line(1, "}};");

    line(1, "const auto store = [&](Index point, Total total) {{");
    if (way.most_parts > 1) {
      line(2, "out[point] = total;");
    } else {
      write_indices("point", way.points);
      write_store();
    }
    line(1, "}};");
    line(1, "jk::reduce<Index, {}, {}>({}, {}, {}, {}, fold, term, store);", way.team, way.block,
         count_of(way.points), count_of(way.terms), code_for(way.parts),
         literal(nest_.output.dtype, neutral_element(combiner, nest_.output.dtype)));
  }

  void write_loops(const TiledProduct& way) {
    line(1, "using Total = {};", type_name(nest_.output.dtype));
    const bool left_along_depth = write_factor(0, way.row, way);
    const bool right_along_depth = write_factor(1, way.column, way);
    line(1, "const auto store = [&](Index batch, Index i{}, Index i{}, Total total) {{", way.row,
         way.column);
    write_indices("batch", way.batches);
    write_store();
    line(1, "}};");
    line(1,
         "jk::multiply_matrices<Index, Total, {}, {}, {}, {}>({}, {}, {}, {}, factor0, factor1, "
         "store);",
         way.each, way.block, left_along_depth, right_along_depth, count_of(way.batches),
         count_of({way.row}), count_of({way.column}), count_of({way.depth}));
  }

  /// Says whether the factor's elements lie closer together along the depth than along its side.
  bool write_factor(std::size_t input, std::size_t side, const TiledProduct& way) {
    const Walk& walk = nest_.inputs[input];
    line(1, "const auto factor{} = [&](Index batch, Index i{}, Index i{}) {{", input, side,
         way.depth);
    write_indices("batch", way.batches);
    line(2, "return {};", element_of(input));
    line(1, "}};");
    const auto distance = [&](std::size_t loop) {
      return std::abs(walk.strides[loop].fixed().value_or(kMaxElements));
    };
    return distance(way.depth) < distance(side);
  }

  void write_store() { line(2, "out[{}] = total;", offset_in(nest_.output)); }

  /// Takes one index apart into those of the group's loops.
  void write_indices(std::string_view index, const LoopGroup& group) {
    for (auto loop = group.begin(); loop != group.end(); ++loop) {
      const LoopGroup inner(loop + 1, group.end());
      line(2, "const Index i{} = {}{}{};", *loop, index,
           inner.empty() ? "" : " / " + count_of(inner),
           loop == group.begin() ? "" : " % " + count_of({*loop}));
    }
  }

  std::string count_of(const LoopGroup& group) const { return code_for(points_of(nest_, group)); }

  static std::string offset_in(const Walk& walk) {
    std::vector<std::string> terms;
    for (std::size_t loop = 0; loop < walk.strides.size(); ++loop) {
      const Extent& stride = walk.strides[loop];
      if (stride == 1) terms.push_back(fmt::format("i{}", loop));
      if (stride != 0 && stride != 1)
        terms.push_back(fmt::format("i{} * {}", loop, code_for(stride)));
    }
    return terms.empty() ? "0" : fmt::to_string(fmt::join(terms, " + "));
  }

  std::string element_of(std::size_t input) const {
    const Walk& walk = nest_.inputs[input];
    return walk.kind == Walk::Kind::counting ? fmt::format("in{} + {}", input, offset_in(walk))
                                             : fmt::format("in{}[{}]", input, offset_in(walk));
  }

  /// Gives the variable of the last step.
  std::string write_steps() {
    for (std::size_t step = 0; step < nest_.body.size(); ++step) {
      line(2, "const {} v{} = {};", type_name(nest_.body[step].dtype), step,
           value_of(nest_.body[step]));
    }
    return fmt::format("v{}", nest_.body.size() - 1);
  }

  std::string value_of(const Step& step) const {
    if (step.operands.empty()) return literal(step.dtype, step.value);
    const std::uint32_t first = step.operands[0];
    if (step.op == Op::splat)
      return fmt::format("jk::from_bits<{}>(v{})", type_name(step.dtype), first);
    if (step.op == Op::argument) return element_of(first);
    if (step.op == Op::gather) return fmt::format("in{}[v{}]", first, step.operands[1]);
    if (step.op == Op::convert && is_half(step.dtype)) {
      return fmt::format("jk::to_{}(v{})", type_name(step.dtype), first);
    }
    if (step.op == Op::convert && is_half(nest_.body[first].dtype))
      return fmt::format("jk::to_f32(v{})", first);
    if (step.op == Op::convert)
      return fmt::format("jk::astype<{}>(v{})", type_name(step.dtype), first);
    return fmt::format("jk::{}(v{})", info(step.op).name, fmt::join(step.operands, ", v"));
  }

  const Nest& nest_;
  std::string body_;
};

}  // namespace

KernelText write_kernel(const Nest& nest, const Schedule& schedule,
                        std::span<const std::optional<BakedInput>> baked) {
  return KernelWriter(nest).write(schedule, baked);
}

}  // namespace jitkeep::nvrtc
