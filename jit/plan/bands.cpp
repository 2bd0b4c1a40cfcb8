#include "jit/plan/bands.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "jit/kernel_convention.h"
#include "jit/plan/fold.h"

namespace jitkeep {
namespace {

constexpr std::size_t kMostStagesInBand = 16;
/// A vector's lanes, in case a stage has its rows in them.
constexpr std::int64_t kFewestRows = 16;
constexpr std::int64_t kRowsOfTiles = 4 * kRowsOfLargestTile;
constexpr std::int64_t kRoundsOfProduct = 32;
/// In operations on one element: some ten microseconds, which is worth another thread's while.
constexpr std::int64_t kWorkOfRound = 400'000;
constexpr std::int64_t kLocalBytesOfRound = 64 << 10;

/// Its first loop can be cut anywhere.
bool has_rows(const Nest& nest) {
  return !nest.loops.empty() && !nest.loops[0].reduces && !nest.scatter;
}

/// Of one turn of its first loop.
Extent work_of_turn(const Nest& nest) {
  Extent work = nest.fold == Op::matmul ? 1 : nest.work() + 2 * (std::ssize(nest.inputs) + 1);
  for (const Loop& loop : std::span(nest.loops).subspan(1)) work *= loop.extent;
  return work;
}

/// The size of a buffer's front part, if the turns of the first loop each keep to an equal share of
/// that, in their order. Two stages with the same such size meet only within a row.
std::optional<Extent> size_in_rows(const Stage& stage, std::size_t operand) {
  const Walk& walk = stage.walk(operand);
  Extent last = stage.addresses[operand].offset;
  if (walk.kind != Walk::Kind::strided || last.fixed() < 0) return std::nullopt;
  for (std::size_t loop = 1; loop < walk.strides.size(); ++loop) {
    if (!walk.strides[loop].is_never_negative()) return std::nullopt;
    last += walk.strides[loop] * (stage.nest.loops[loop].extent - 1);
  }
  if (!(walk.strides[0] - last - 1).is_never_negative()) return std::nullopt;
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
Share share_of(const Extent& round, const Extent& most, const Extent& rows) {
  const Extent first = round * most;
  const Extent excess = (first + most - rows).at_least_zero();
  return rows.fixed() && most.fixed() ? Share{first - excess, most} : Share{first, most - excess};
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
    RowBytes local_row_bytes;
    Extent work = 1;
    Extent bytes = 1;
    for (const Stage& stage : stages_) {
      const std::int64_t turns = turns_in_row(stage);
      work += work_of_turn(stage.nest) * turns;
      const std::uint32_t id = stage.addresses.back().buffer;
      if (plan.buffers[id].kind != Buffer::Kind::scratch || !written_[id] ||
          uses_[id] != all_uses[id]) {
        continue;
      }
      const Walk& output = stage.nest.output;
      local_row_bytes[id] =
          output.strides[0] * turns * static_cast<std::int64_t>(size_of(output.dtype));
      bytes += local_row_bytes[id];
    }
    const Extent wanted =
        Extent(kWorkOfRound).quotient(work).at_most(Extent(kLocalBytesOfRound).quotient(bytes));
    if (const std::optional<Extent> most = rows_of_round(wanted)) {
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
  using RowBytes = std::map<std::uint32_t, Extent>;  ///< By buffer.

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
    if (follows && fixed_ratio(rows_, turns) &&
        turns.fixed().value_or(kGuessForDynamic) >= 4 * kFewestRows)
      return turns;
    return std::nullopt;
  }

  std::int64_t turns_in_row(const Stage& stage) const {
    return fixed_ratio(stage.nest.loops[0].extent, rows_).value();
  }

  /// Nothing if it is too small to cut.
  std::optional<Extent> rows_of_round(const Extent& wanted) const {
    const auto rounded = [](const Extent& rows) {
      return ((rows - 1).quotient(kFewestRows) + 1) * kFewestRows;
    };
    Extent most = rounded(wanted);
    if (!rows_.fixed()) return most;
    if (rows_.fixed() < 2 * most.fixed().value_or(kFewestRows)) return std::nullopt;
    if (stages_[0].nest.fold == Op::matmul && wanted.fixed().value_or(kFewestRows) < kFewestRows &&
        rows_.fixed() >= 4 * kRowsOfTiles) {
      // Each round reads all of a large factor, so it takes as many rows as still leave many
      // rounds.
      return rows_.divided_up(kRoundsOfProduct * kRowsOfTiles).at_most(4) * kRowsOfTiles;
    }
    return most.fixed() ? rounded(rows_.divided_up(rows_.divided_up(most))) : most;
  }

  /// Gives scratch memory that holds them all, for the calling thread's rounds.
  Address make_local(Plan& plan, const RowBytes& row_bytes, const Extent& most,
                     std::uint32_t depth) const {
    constexpr auto kAlignment = static_cast<std::int64_t>(kScratchAlignment);
    // Small rows get room for a whole round, as a fixed size is quicker to lay out.
    const auto rows_up_to = [&](const Extent& rows) {
      return most.fixed() > kFewestRows ? rows : rows_.at_most(rows);
    };
    Extent end = 0;
    Extent bound = row_bytes.empty() ? 0 : kLocalBytesOfRound;  // Without a dynamic divisor.
    for (const auto& [id, bytes] : row_bytes) {
      plan.buffers[id] = {.kind = Buffer::Kind::local, .position = end};
      end += (bytes * rows_up_to(most)).divided_up(kAlignment) * kAlignment;
      bound += ((bytes * rows_up_to(kFewestRows)).quotient(kAlignment) + 2) * kAlignment;
    }
    plan.buffers.push_back({.size = most.fixed() ? end : bound, .depth = depth});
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
