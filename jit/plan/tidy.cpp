#include "jit/plan/tidy.h"

#include <algorithm>
#include <map>

#include "jit/kernel_convention.h"

namespace jitkeep {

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
    std::vector<std::int64_t> strides(loops.size());
    std::ranges::transform(stride_source, strides.begin(),
                           [&](std::size_t old) { return walk->strides[old]; });
    walk->strides = std::move(strides);
  }
  if (std::ranges::none_of(loops, &Loop::reduces)) nest.fold.reset();
  nest.loops = std::move(loops);
}

void lay_out_scratch(Plan& plan) {
  std::vector<std::size_t> last_use(plan.buffers.size());
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    for (const Address& address : plan.stages[stage].addresses) last_use[address.buffer] = stage;
  }

  std::map<std::uint64_t, std::uint32_t> live;  // By offset.
  std::vector<bool> placed(plan.buffers.size());
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    const std::uint32_t id = plan.stages[stage].addresses.back().buffer;
    Buffer& output = plan.buffers[id];
    if (output.kind != Buffer::Kind::scratch || placed[id]) continue;
    std::erase_if(live, [&](const auto& entry) { return last_use[entry.second] < stage; });

    for (const auto& [offset, other] : live) {
      if (output.position + output.size.value <= offset) break;
      output.position = round_up(offset + plan.buffers[other].size.value, kScratchAlignment);
    }
    live.emplace(output.position, id);
    placed[id] = true;
    plan.scratch = std::max(plan.scratch, ByteCount{output.position} + output.size);
  }
}

}  // namespace jitkeep
