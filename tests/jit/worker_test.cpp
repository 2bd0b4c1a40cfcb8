// The real jitkeep-mlir, and the pool that runs it.
#include <gmock/gmock.h>

#include <thread>

#include "helpers/errors.h"
#include "jit/kernel_image.h"
#include "jit/worker/pool.h"
#include "support/cpu.h"
#include "support/digest.h"
#include "support/install_layout.h"
#include "traced.h"

namespace jitkeep::test {
namespace {

using testing::HasSubstr;
using worker::Pool;

Pool::Options options(Pool::Options more = {.program = {}}) {
  more.program = default_helper_directory() / worker::kMlirProgram;
  return more;
}

worker::Compiled compile(Pool& pool, const Graph& graph, std::string_view target = "x86-64-v3") {
  return pool.ask(worker::CompileGraph{encode(graph), std::string(target)}).reply;
}

TEST(Backend, GoesThroughLinalg) {
  Pool pool(options());
  EXPECT_THAT(compile(pool, layer_graph()).ir,
              testing::AllOf(HasSubstr("linalg.generic"), HasSubstr("math.tanh")));
}

TEST(Backend, InlinesTanhExpAndSigmoidOnVectors) {
  Pool pool(options());
  const Bytes image = compile(pool, layer_graph()).image;
  EXPECT_THAT(pool.ask(worker::Disassemble{image}).reply,
              testing::ContainsRegex("vfmadd[0-9]+ps.*%ymm"));
  EXPECT_TRUE(open_image(image).pointers.empty());
}

TEST(Backend, CallsNoScalarMathOnAnyTarget) {
  Pool pool(options());
  const Body everything = [](Inputs in) {
    return pow(sigmoid(tanh(sin(cos(in[0])))), log1p(log(exp(in[0]))));
  };
  for (const CpuTarget& target : cpu_targets()) {
    for (const DType dtype : {DType::f32, DType::f64}) {
      const KernelImage image =
          open_image(compile(pool, graph_of(everything, {{100}}, dtype), target.name).image);
      EXPECT_GE(image.pointers.size(), 5U);
      for (const auto& pointer : image.pointers)
        EXPECT_THAT(pointer.symbol, testing::StartsWith("_ZGV"));
    }
  }
}

TEST(Backend, CompilesTheRoundsOfAnUnrolledLoopOnlyAFewTimes) {
  Pool pool(options());
  const Body chain = [](Inputs in) {
    Tensor x = in[0];
    for (int step = 0; step < 2000; ++step) x = tanh(x * 1.01 + in[1]);
    return x;
  };
  EXPECT_LT(open_image(compile(pool, graph_of(chain, {{100}, {100}})).image).memory.size(),
            32'000U);
}

TEST(Backend, GivesTheSameBytesInEveryWorker) {
  Pool pool(options({.program = {}, .requests_per_worker = 1}));
  const Graph graph = graph_of(
      [](Inputs in) { return sin(in[0]) * cos(in[0]) + log(in[0]) * log1p(in[0]); }, {{100}});
  const Bytes first = compile(pool, graph).image;
  for (int round = 0; round < 4; ++round)
    EXPECT_EQ(to_hex(compile(pool, graph).image), to_hex(first));
}

TEST(KernelImage, KeepsItsVersionOneBytes) {
  const KernelImage image{.memory = "code....data....",
                          .code_size = 8,
                          .entry = 4,
                          .pointers = {{8, "memcpy"}},
                          .scratch = {64}};
  EXPECT_EQ(to_hex(seal_record(image)),
            "4a4b494d0110636f64652e2e2e2e646174612e2e2e2e08040108066d656d63707940160932b94b208a4c");
}

TEST(KernelImage, IsRefusedIfAnOffsetLiesOutsideIt) {
  const std::vector<KernelImage> images{
      {.memory = "12345678", .code_size = 9, .entry = 0, .pointers = {}, .scratch = {}},
      {.memory = "12345678", .code_size = 4, .entry = 4, .pointers = {}, .scratch = {}},
      {.memory = "12345678", .code_size = 4, .entry = 0, .pointers = {{1, ""}}, .scratch = {}}};
  for (const KernelImage& image : images) {
    EXPECT_THAT([&] { open_image(seal_record(image)); },
                fails_with(ErrorCode::corrupt_data, "outside"));
  }
}

TEST(Pool, PassesOnARefusalAndKeepsTheWorker) {
  Pool pool(options());
  EXPECT_THAT([&] { compile(pool, layer_graph(), "z80"); },
              fails_with(ErrorCode::compile_failed, "unknown target z80"));
  compile(pool, layer_graph());
  EXPECT_EQ(pool.totals().started, 1U);
}

TEST(Pool, StartsNoMoreWorkersThanItsSize) {
  Pool pool(options({.program = {}, .size = 2, .idle_exit = kForever}));
  EXPECT_EQ(pool.totals().started, 0U);
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] { compile(pool, layer_graph()); });
  }
  EXPECT_LE(pool.totals().started, 2U);
}

TEST(Pool, ReplacesAWorkerAfterSoManyRequestsOrSoMuchMemory) {
  Pool by_count(options({.program = {}, .requests_per_worker = 2, .idle_exit = kForever}));
  Pool by_memory(options({.program = {}, .memory_per_worker = 1_MiB}));
  for (int round = 0; round < 4; ++round) {
    compile(by_count, layer_graph());
    compile(by_memory, layer_graph());
  }
  EXPECT_EQ(by_count.totals().started, 2U);
  EXPECT_EQ(by_memory.totals().started, 4U);
  EXPECT_EQ(by_memory.totals().alive, 0U);
}

TEST(Pool, EndsIdleWorkersAndStartsThemAgain) {
  Pool pool(options({.program = {}, .idle_exit = std::chrono::milliseconds(1)}));
  for (const unsigned round : {1, 2}) {
    compile(pool, layer_graph());
    while (pool.totals().alive > 0) std::this_thread::yield();
    EXPECT_EQ(pool.totals().started, round);
  }
}

}  // namespace
}  // namespace jitkeep::test
