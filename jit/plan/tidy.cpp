#include "jit/plan/tidy.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace jitkeep {
namespace {

/// The instructions at which each scratch buffer comes to life, and after which it is dead.
struct Lifetimes {
  explicit Lifetimes(const Plan& plan) : starts(plan.program.size()), ends(plan.program.size()) {
    using Range = std::pair<std::size_t, std::size_t>;
    std::map<std::uint32_t, Range> lives;
    std::vector<Range> open;  // The controls around an instruction.
    for (std::size_t at = 0; at < plan.program.size(); ++at) {
      while (!open.empty() && open.back().second < at) open.pop_back();
      const auto touch = [&](const Address& address) {
        const Buffer& buffer = plan.buffers[address.buffer];
        if (buffer.kind != Buffer::Kind::scratch) return;
        const Range use = buffer.depth < open.size() ? open[buffer.depth] : Range(at, at);
        lives.try_emplace(address.buffer, use).first->second.second = use.second;
      };
      if (const auto* const control = std::get_if<Control<Address>>(&plan.program[at])) {
        open.emplace_back(at, at + control->nested());
        if (control->flow != Flow::repeat) touch(control->flag);
      } else {
        std::ranges::for_each(std::get<Stage>(plan.program[at]).addresses, touch);
      }
    }
    for (const auto& [buffer, life] : lives) {
      starts[life.first].push_back(buffer);
      ends[life.second].push_back(buffer);
    }
  }

  std::vector<std::vector<std::uint32_t>> starts;
  std::vector<std::vector<std::uint32_t>> ends;
};

/// A guess at an Extent's value, to tell large buffers from small.
struct Guess {
  using Value = double;

  static Value number(std::int64_t value) { return static_cast<double>(value); }
  static Value symbol(std::uint32_t /*index*/) { return kGuessForDynamic; }
  static Value add(Value a, Value b) { return a + b; }
  static Value multiply(Value a, Value b) { return a * b; }
  static Value quotient(Value a, Value b) { return std::max(a, 0.0) / b; }
};

/// Pieces of scratch memory that buffers take in turn. Each grows to suit all of its buffers.
class Slots {
 public:
  std::size_t take(const Extent& size) {
    const Size wanted(size.compute(Guess()), size);
    const auto found = best_fit(wanted);
    const std::size_t slot = found != free_.end() ? free_.extract(found).mapped() : sizes_.size();
    sizes_.resize(std::max(sizes_.size(), slot + 1));
    sizes_[slot].insert(wanted);
    return slot;
  }

  void give_back(std::size_t slot) { free_.emplace(*sizes_[slot].rbegin(), slot); }

  /// Those of each slot's buffers.
  std::vector<Extents> sizes() const {
    std::vector<Extents> all;
    for (const std::set<Size>& of_slot : sizes_) {
      all.emplace_back();
      for (const auto& [guess, size] : of_slot) all.back().push_back(size);
    }
    return all;
  }

 private:
  using Size = std::pair<double, Extent>;  ///< After the guess at it.
  using Free = std::multimap<Size, std::size_t>;

  /// Not one so much larger that its next buffer would need another.
  Free::iterator best_fit(const Size& size) {
    const auto above = free_.lower_bound(size);
    if (above != free_.end() && above->first.first <= size.first * 4) return above;
    return above == free_.begin() ? free_.end() : std::prev(above);
  }

  std::vector<std::set<Size>> sizes_;
  Free free_;
};

}  // namespace

void simplify_loops(Nest& nest) {
  std::vector<Walk*> walks{&nest.output};
  for (Walk& input : nest.inputs) walks.push_back(&input);

  std::vector<Loop> loops;
  std::vector<std::size_t> stride_source;  // The old loop whose strides each new one takes.
  for (const bool reduces : {false, true}) {
    for (std::size_t old = 0; old < nest.loops.size(); ++old) {
      const Loop& loop = nest.loops[old];
      if (loop.reduces != reduces || loop.extent == 1) continue;
      const auto continues = [&](const Walk* walk) {
        return walk->strides[stride_source.back()] == walk->strides[old] * loop.extent;
      };
      if (!loops.empty() && loops.back().reduces == reduces &&
          std::ranges::all_of(walks, continues)) {
        loops.back().extent *= loop.extent;
        stride_source.back() = old;
      } else {
        loops.push_back(loop);
        stride_source.push_back(old);
      }
    }
  }

  for (Walk* const walk : walks) {
    Extents strides(loops.size());
    std::ranges::transform(stride_source, strides.begin(),
                           [&](std::size_t old) { return walk->strides[old]; });
    walk->strides = std::move(strides);
  }
  if (std::ranges::none_of(loops, &Loop::reduces)) nest.fold.reset();
  nest.loops = std::move(loops);
}

void lay_out_scratch(Plan& plan, std::size_t parameter_count) {
  const Lifetimes lifetimes(plan);
  Slots fixed;
  Slots dynamic;
  const auto slots_for = [&](std::uint32_t buffer) -> Slots& {
    return plan.buffers[buffer].size.fixed() ? fixed : dynamic;
  };
  std::map<std::uint32_t, std::size_t> slot_of;
  for (std::size_t at = 0; at < plan.program.size(); ++at) {
    for (const std::uint32_t buffer : lifetimes.starts[at]) {
      slot_of[buffer] = slots_for(buffer).take(plan.buffers[buffer].size);
    }
    for (const std::uint32_t buffer : lifetimes.ends[at])
      slots_for(buffer).give_back(slot_of[buffer]);
  }

  // An empty slot at the end rounds the whole up.
  ScratchLayout fixed_part{.slots = fixed.sizes()};
  fixed_part.slots.emplace_back();
  std::vector<std::int64_t> positions;
  plan.scratch = {
      .fixed = fixed_part.lay_out({}, [&](std::int64_t at) { positions.push_back(at); }),
      .slots = dynamic.sizes()};
  for (const auto& [id, slot] : slot_of) {
    if (Buffer& buffer = plan.buffers[id]; buffer.size.fixed()) {
      buffer.position = positions[slot];
    } else {
      buffer.kind = Buffer::Kind::parameter;
      buffer.parameter = static_cast<std::uint32_t>(parameter_count + slot);
    }
  }
}

}  // namespace jitkeep
