#include "jit/plan/tidy.h"

#include <algorithm>
#include <map>
#include <utility>

#include "jit/kernel_convention.h"

namespace jitkeep {
namespace {

/// The instructions at which each scratch buffer comes to life, and after which it is dead.
struct Lifetimes {
  explicit Lifetimes(const Plan& plan) : births(plan.program.size()), deaths(plan.program.size()) {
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
        open.emplace_back(at, at + control->governed());
        if (control->flow != Flow::repeat) touch(control->flag);
      } else {
        std::ranges::for_each(std::get<Stage>(plan.program[at]).addresses, touch);
      }
    }
    for (const auto& [buffer, life] : lives) {
      births[life.first].push_back(buffer);
      deaths[life.second].push_back(buffer);
    }
  }

  std::vector<std::vector<std::uint32_t>> births;
  std::vector<std::vector<std::uint32_t>> deaths;
};

/// Pieces of scratch memory that buffers take in turn. One of a fixed size grows to suit them, so
/// their positions are settled last. One of a dynamic size serves only that size.
class Slots {
 public:
  std::size_t take(const Extent& size) {
    auto& free = size.fixed() ? free_fixed_ : free_dynamic_;
    auto found = size.fixed() ? best_fit(size) : free.find(size);
    if (found == free.end()) {
      sizes_.push_back(size);
      return sizes_.size() - 1;
    }
    const std::size_t slot = free.extract(found).mapped();
    sizes_[slot] = std::max(sizes_[slot], size);
    return slot;
  }

  void give_back(std::size_t slot) {
    (sizes_[slot].fixed() ? free_fixed_ : free_dynamic_).emplace(sizes_[slot], slot);
  }

  /// The position of each, and then the end. The fixed ones come first, to have fixed positions.
  Extents positions() const {
    constexpr auto kAlignment = static_cast<std::int64_t>(kScratchAlignment);
    Extents positions(sizes_.size() + 1);
    for (const bool fixed : {true, false}) {
      for (std::size_t slot = 0; slot < sizes_.size(); ++slot) {
        if (sizes_[slot].fixed().has_value() != fixed) continue;
        positions[slot] = positions.back();
        positions.back() += sizes_[slot].divided_up(kAlignment) * kAlignment;
      }
    }
    return positions;
  }

 private:
  using Free = std::multimap<Extent, std::size_t>;

  /// Not one so much larger that its next buffer would need another.
  Free::iterator best_fit(const Extent& size) {
    const auto above = free_fixed_.lower_bound(size);
    if (above != free_fixed_.end() && above->first <= size * 4) return above;
    return above == free_fixed_.begin() ? free_fixed_.end() : std::prev(above);
  }

  Extents sizes_;
  Free free_fixed_;
  Free free_dynamic_;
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

void lay_out_scratch(Plan& plan) {
  const Lifetimes lifetimes(plan);
  Slots slots;
  std::map<std::uint32_t, std::size_t> slot_of;
  for (std::size_t at = 0; at < plan.program.size(); ++at) {
    for (const std::uint32_t buffer : lifetimes.births[at]) {
      slot_of[buffer] = slots.take(plan.buffers[buffer].size);
    }
    for (const std::uint32_t buffer : lifetimes.deaths[at]) slots.give_back(slot_of[buffer]);
  }
  const Extents positions = slots.positions();
  for (const auto& [buffer, slot] : slot_of) plan.buffers[buffer].position = positions[slot];
  plan.scratch = positions.back();
}

}  // namespace jitkeep
