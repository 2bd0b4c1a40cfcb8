#include "jit/plan/bands.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "jit/kernel_convention.h"

namespace jitkeep {
namespace {

constexpr std::size_t kMostStagesInBand = 16;
/// A vector's lanes, in case a stage has its rows in them.
constexpr std::int64_t kFewestRows = 16;
/// In operations on one element: some ten microseconds, which is worth another thread's while.
constexpr double kWorkOfRound = 400'000;
constexpr double kLocalBytesOfRound = 64 << 10;

/// Its first loop can be cut anywhere, and nothing else about it is dynamic.
bool has_rows(const Nest& nest) {
  const auto has_fixed_strides = [](const Walk& walk) {
    return std::ranges::all_of(walk.strides, [](const Extent& x) { return x.fixed().has_value(); });
  };
  return !nest.loops.empty() && !nest.loops[0].reduces && !nest.scatter &&
         std::ranges::all_of(std::span(nest.loops).subspan(1),
                             [](const Loop& loop) { return loop.extent.fixed().has_value(); }) &&
         has_fixed_strides(nest.output) && std::ranges::all_of(nest.inputs, has_fixed_strides);
}

/// Of one turn of its first loop.
double work_of_turn(const Nest& nest) {
  double work = 0;
  for (const Step& step : nest.body)
    work += info(step.op).typing == Typing::real || step.op == Op::threefry ? 16 : 1;
  if (nest.fold == Op::matmul) work = 1;
  for (const Loop& loop : std::span(nest.loops).subspan(1))
    work *= static_cast<double>(*loop.extent.fixed());
  return work;
}

/// The size of a buffer's front part, if the turns of the first loop each keep to an equal share of
/// that, in their order. Two stages with the same such size meet only within a row.
std::optional<Extent> size_in_rows(const Stage& stage, std::size_t operand) {
  const Walk& walk = stage.walk(operand);
  std::optional<std::int64_t> last = stage.addresses[operand].offset.fixed();
  if (walk.kind != Walk::Kind::strided || !last || *last < 0) return std::nullopt;
  for (std::size_t loop = 1; loop < walk.strides.size(); ++loop) {
    if (walk.strides[loop].fixed() < 0) return std::nullopt;
    *last += *(walk.strides[loop] * (stage.nest.loops[loop].extent - 1)).fixed();
  }
  if (last >= walk.strides[0].fixed()) return std::nullopt;
  return walk.strides[0] * stage.nest.loops[0].extent;
}

std::optional<std::int64_t> fixed_ratio(const Extent& a, const Extent& b) {
  const std::optional<Extent> ratio = a.divided_exactly(b);
  return ratio && ratio->fixed() > 0 ? ratio->fixed() : std::nullopt;
}

/// The rows of one round.
struct Share {
  Extent first;
  Extent count;
};

/// If all rows are known, the last round steps back, so that stages have fixed extents. It then
/// stores some values that another round stores too.
Share share_of(const Extent& round, std::int64_t most, const Extent& rows) {
  const Extent first = round * most;
  const Extent excess = (first + most - rows).at_least_zero();
  return rows.fixed() ? Share{first - excess, most} : Share{first, most - excess};
}

/// Each buffer that it writes is written by one stage, and read only later and by the same rows.
class Band {
 public:
  bool empty() const { return stages_.empty(); }

  /// Says whether the stage could join. If so, it has been moved from.
  bool try_add(Stage& stage) {
    const std::optional<Extent> rows = rows_with(stage);
    if (!rows) return false;
    rows_ = *rows;
    for (const Address& address : stage.addresses) ++uses_[address.buffer];
    written_[stage.addresses.back().buffer] = size_in_rows(stage, stage.nest.inputs.size());
    stages_.push_back(std::move(stage));
    return true;
  }

  /// `all_uses` counts the whole program's.
  void append_to(Plan& plan, std::uint32_t depth, std::span<const std::size_t> all_uses) && {
    std::map<std::uint32_t, std::int64_t> local_row_bytes;
    double work = 0;
    double bytes = 1;
    for (const Stage& stage : stages_) {
      const std::int64_t turns = turns_in_row(stage);
      work += work_of_turn(stage.nest) * static_cast<double>(turns);
      const std::uint32_t id = stage.addresses.back().buffer;
      if (plan.buffers[id].kind != Buffer::Kind::scratch || !written_[id] ||
          uses_[id] != all_uses[id]) {
        continue;
      }
      const Walk& output = stage.nest.output;
      local_row_bytes[id] =
          *output.strides[0].fixed() * turns * static_cast<std::int64_t>(size_of(output.dtype));
      bytes += static_cast<double>(local_row_bytes[id]);
    }
    if (const auto most =
            rows_of_round(std::min(kWorkOfRound / work, kLocalBytesOfRound / bytes))) {
      plan.program.emplace_back(
          Control<Address>{.flow = Flow::parallel,
                           .body = static_cast<std::uint32_t>(stages_.size()),
                           .count = rows_.divided_up(*most),
                           .flag = make_local(plan, local_row_bytes, *most, depth)});
      const Share share = share_of(Extent::symbol(plan.symbol_count + depth), *most, rows_);
      for (Stage& stage : stages_) narrow(stage, share, plan);
    }
    std::ranges::move(stages_, std::back_inserter(plan.program));
  }

 private:
  std::optional<Extent> rows_with(const Stage& stage) const {
    if (!has_rows(stage.nest) || stages_.size() == kMostStagesInBand) return std::nullopt;
    const std::uint32_t output = stage.addresses.back().buffer;
    bool follows = false;
    for (std::size_t input = 0; input < stage.nest.inputs.size(); ++input) {
      if (stage.addresses[input].buffer == output) return std::nullopt;
      const auto source = written_.find(stage.addresses[input].buffer);
      if (source == written_.end()) continue;
      if (!source->second || source->second != size_in_rows(stage, input)) return std::nullopt;
      follows = true;
    }
    if (uses_.contains(output)) return std::nullopt;
    const Extent& turns = stage.nest.loops[0].extent;
    if (empty() || turns == rows_) return turns;
    if (follows && fixed_ratio(turns, rows_)) return rows_;
    if (follows && fixed_ratio(rows_, turns) && turns.fixed().value_or(1024) >= 4 * kFewestRows)
      return turns;
    return std::nullopt;
  }

  std::int64_t turns_in_row(const Stage& stage) const {
    return fixed_ratio(stage.nest.loops[0].extent, rows_).value();
  }

  /// Nothing if it is too small to cut.
  std::optional<std::int64_t> rows_of_round(double wanted) const {
    const auto rounded = [](std::int64_t rows) {
      return static_cast<std::int64_t>(round_up(rows, kFewestRows));
    };
    const std::int64_t most = rounded(std::max<std::int64_t>(static_cast<std::int64_t>(wanted), 1));
    const std::optional<std::int64_t> rows = rows_.fixed();
    if (!rows) return most;
    if (*rows < 2 * most) return std::nullopt;
    return rounded(*rows_.divided_up(*rows_.divided_up(most).fixed()).fixed());
  }

  /// Gives scratch memory that holds them all, for the calling thread's rounds.
  static Address make_local(Plan& plan, const std::map<std::uint32_t, std::int64_t>& row_bytes,
                            std::int64_t rows, std::uint32_t depth) {
    std::int64_t end = 0;
    for (const auto& [id, bytes] : row_bytes) {
      plan.buffers[id] = {.kind = Buffer::Kind::local, .position = end};
      end += static_cast<std::int64_t>(round_up(bytes * rows, kScratchAlignment));
    }
    plan.buffers.push_back({.size = end, .depth = depth});
    return {.buffer = static_cast<std::uint32_t>(plan.buffers.size() - 1)};
  }

  void narrow(Stage& stage, const Share& share, const Plan& plan) const {
    const std::int64_t turns = turns_in_row(stage);
    stage.nest.loops[0].extent = share.count * turns;
    for (std::size_t operand = 0; Address& address : stage.addresses) {
      const Extent& stride = stage.walk(operand++).strides[0];
      if (plan.buffers[address.buffer].kind != Buffer::Kind::local)
        address.offset += share.first * turns * stride;
    }
  }

  std::vector<Stage> stages_;
  Extent rows_;
  std::map<std::uint32_t, std::size_t> uses_;               ///< By buffer.
  std::map<std::uint32_t, std::optional<Extent>> written_;  ///< With its `size_in_rows`.
};

/// Moves instructions to the end of the plan. Gives how many they have become.
std::uint32_t append_in_bands(Plan& plan, std::span<Instruction> rest, std::uint32_t depth,
                              std::span<const std::size_t> uses) {
  const std::size_t start = plan.program.size();
  while (!rest.empty()) {
    Band band;
    while (!rest.empty() && std::holds_alternative<Stage>(rest[0]) &&
           band.try_add(std::get<Stage>(rest[0]))) {
      rest = rest.subspan(1);
    }
    if (!band.empty()) {
      std::move(band).append_to(plan, depth, uses);
      continue;
    }
    const std::size_t own = plan.program.size();
    plan.program.push_back(std::move(rest[0]));
    rest = rest.subspan(1);
    if (std::holds_alternative<Stage>(plan.program[own])) continue;
    for (const auto part : {&Control<Address>::body, &Control<Address>::otherwise}) {
      const std::uint32_t before = std::get<Control<Address>>(plan.program[own]).*part;
      const std::uint32_t after = append_in_bands(plan, rest.first(before), depth + 1, uses);
      std::get<Control<Address>>(plan.program[own]).*part = after;
      rest = rest.subspan(before);
    }
  }
  return static_cast<std::uint32_t>(plan.program.size() - start);
}

}  // namespace

void form_bands(Plan& plan) {
  std::vector<Instruction> program = std::exchange(plan.program, {});
  std::vector<std::size_t> uses(plan.buffers.size());
  for (const Instruction& instruction : program) {
    if (const auto* const stage = std::get_if<Stage>(&instruction)) {
      for (const Address& address : stage->addresses) ++uses[address.buffer];
    } else if (const auto& control = std::get<Control<Address>>(instruction);
               control.flow != Flow::repeat) {
      ++uses[control.flag.buffer];
    }
  }
  append_in_bands(plan, program, 0, uses);
}

}  // namespace jitkeep
