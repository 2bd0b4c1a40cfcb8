// oneDNN's convolution primitives under jitkeep's budget. Each holds machine code that oneDNN
// generates for one shape, and oneDNN's own cache bounds them only by count.
//
//   JITKEEP_MEMORY_LIMIT=4MiB jitkeep-onednn-plans
#include <oneapi/dnnl/dnnl.hpp>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <fstream>
#include <stdexcept>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

namespace {

constexpr int kChannels = 16;

struct Convolution {
  int batch;
  int side;

  auto fields() const { return std::tie(batch, side); }
};

struct Plan {
  dnnl::convolution_forward::primitive_desc description;
  dnnl::convolution_forward primitive;
};

/// 3 x 3, with no padding.
Plan make_plan(const dnnl::engine& cpu, const Convolution& shape) {
  using Tag = dnnl::memory::format_tag;
  const auto floats = [](const dnnl::memory::dims& dims, Tag layout) {
    return dnnl::memory::desc(dims, dnnl::memory::data_type::f32, layout);
  };
  const auto source = floats({shape.batch, kChannels, shape.side, shape.side}, Tag::any);
  const auto weights = floats({kChannels, kChannels, 3, 3}, Tag::any);
  const auto result = floats({shape.batch, kChannels, shape.side - 2, shape.side - 2}, Tag::any);
  constexpr auto kKind = dnnl::prop_kind::forward_inference;
  constexpr auto kAlgorithm = dnnl::algorithm::convolution_direct;
  // With scratch memory of its own, a primitive could serve only one thread at a time.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::convolution_forward::primitive_desc description(
      cpu, kKind, kAlgorithm, source, weights, result, {1, 1}, {0, 0}, {0, 0}, attributes);
#else
  const dnnl::convolution_forward::primitive_desc description(
      {kKind, kAlgorithm, source, weights, result, {1, 1}, {0, 0}, {0, 0}}, attributes, cpu);
#endif
  return {description, dnnl::convolution_forward(description)};
}

/// Convolves ones with ones, and checks every element.
void run(const Plan& plan, const dnnl::engine& cpu) {
  const auto filled = [&](const dnnl::memory::desc& layout) {
    dnnl::memory memory(layout, cpu);
    std::fill_n(static_cast<float*>(memory.get_data_handle()), layout.get_size() / sizeof(float),
                1.0F);
    return memory;
  };
  const dnnl::memory result = filled(plan.description.dst_desc());
  dnnl::stream stream(cpu);
  plan.primitive.execute(stream, {{DNNL_ARG_SRC, filled(plan.description.src_desc())},
                                  {DNNL_ARG_WEIGHTS, filled(plan.description.weights_desc())},
                                  {DNNL_ARG_SCRATCHPAD, filled(plan.description.scratchpad_desc())},
                                  {DNNL_ARG_DST, result}});
  stream.wait();
  const std::span values(static_cast<const float*>(result.get_data_handle()),
                         result.get_desc().get_size() / sizeof(float));
  if (std::ranges::count(values, 9.0F * kChannels) != std::ssize(values))
    throw std::runtime_error("a wrong result");
}

double resident_mib() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize() / (1 << 20U);
}

}  // namespace

int main() try {
  dnnl::set_primitive_cache_capacity(0);  // Or it would keep alive what jitkeep evicts.
  const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);

  // oneDNN does not say what a primitive takes. With no limit, this program shows it: the growth of
  // resident memory, over the plans.
  const jk::Cache<Convolution, Plan> plans("convolution",
                                           {.size = [](const Plan&) { return 64 << 10U; }});

  std::printf("%8s %8s %8s %12s %14s\n", "calls", "built", "kept", "charged MiB", "resident MiB");
  int calls = 0;
  for (int batch = 1; batch <= 20; ++batch) {
    for (int side = 4; side < 34; ++side) {
      for (const Convolution shape : {Convolution{batch, side}, Convolution{1, 28}}) {
        const jk::Pin<Plan> plan = plans.get_or_build(shape, [&] { return make_plan(cpu, shape); });
        run(*plan, cpu);
        ++calls;
      }
    }
    if (batch % 4 != 0) continue;
    const jk::Stats stats = jk::stats();
    std::printf("%8d %8lu %8lu %12.1f %14.1f\n", calls, stats.compiles, stats.entries,
                static_cast<double>(stats.memory_bytes) / (1 << 20U), resident_mib());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
