// The real workers, and the pool that runs them.
#include <gmock/gmock.h>

#include <thread>

#include "helpers/errors.h"
#include "jit/cuda/cuda_image.h"
#include "jit/kernel_image.h"
#include "jit/mlir_image.h"
#include "jit/worker/pool.h"
#include "support/encoding/digest.h"
#include "support/files/install_layout.h"
#include "support/system/cpu.h"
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

TEST(CudaBackend, ChoosesTheWayThatSuitsEachNestAndItCompiles) {
  const std::optional<CudaToolkit> toolkit = find_cuda_toolkit({});
  if (!toolkit) GTEST_SKIP() << "there is no CUDA toolkit";
  const Body twice = [](Inputs in) { return in[0] * 2; };
  const Body rows = [](Inputs in) { return sum(in[0], 1); };
  const Body columns = [](Inputs in) { return sum(in[0], 0); };
  const Body product = [](Inputs in) { return matmul(in[0], in[1]); };
  const std::vector<std::tuple<Graph, std::string, std::string>> cases{
      {graph_of(twice, {{30, 40}}), "for_each<Index>(1200,", "out[i0] ="},
      {graph_of(twice, {{1 << 20, 1 << 12}}), "Index = i64", "4294967296"},
      {graph_of(rows, {{5000, 100}}), "reduce<Index, 32, 0>(5000, 100, 1,", "shfl.sync"},
      {graph_of(rows, {{500, 4000}}), "reduce<Index, 256, 0>(500, 4000, 1,", "bar.sync"},
      {graph_of(columns, {{4000, 500}}), "reduce<Index, 1, 16>(500, 4000, 131,",
       "reduce<Index, 1, 16>(500, 131, 1,"},
      {graph_of(product, {{512, 300}, {300, 400}}), "4, 256, true, false>(1, 512, 400, 300,",
       "ld.shared"}};

  Pool pool({.program = default_helper_directory() / worker::kNvrtcProgram});
  for (const auto& [graph, in_source, further] : cases) {
    for (const char* architecture : {"sm_80", "sm_90"}) {
      const auto compiled =
          pool.ask(worker::CompileGraphForGpu{encode(graph), architecture, *toolkit}).reply;
      EXPECT_THAT(compiled.ir, testing::AllOf(HasSubstr(in_source), HasSubstr(further)));
      EXPECT_THAT(open_cuda_image(compiled.image).code, testing::StartsWith("\177ELF"));
    }
  }
}

TEST(CudaBackend, KeepsAChoiceBetweenFloatsAsItIsAndAddsNoVariables) {
  const std::optional<CudaToolkit> toolkit = find_cuda_toolkit({});
  if (!toolkit) GTEST_SKIP() << "there is no CUDA toolkit";
  const Graph graph = graph_of([](Inputs in) { return where(in[0] < 0, in[0], 0); }, {{9}});
  Pool pool({.program = default_helper_directory() / worker::kNvrtcProgram});
  EXPECT_THAT(pool.ask(worker::CompileGraphForGpu{encode(graph), "sm_80", *toolkit}).reply.ir,
              testing::Not(testing::AnyOf(HasSubstr("min.f32"), HasSubstr("\n.global"))));
}

TEST(CudaImage, KeepsItsVersionTwoBytesAndIsRefusedIfALaunchDoesNotFit) {
  CudaImage image{.code = "cubin",
                  .cuda_version = 13000,
                  .device_bytes = {4096},
                  .kernels = {{"_Z1kPf", "k", {8}}},
                  .lowered_names = {{"k", "_Z1kPf"}},
                  .log = "fine",
                  .program = {Control<CudaImage::Operand>{.body = 1, .count = Extent::symbol(0)},
                              CudaImage::Launch{.kernel = 0, .blocks = 3, .operands = {{2, -4}}}},
                  .scratch = {.fixed = {64}, .slots = {{Extent::symbol(0)}}}};
  EXPECT_EQ(
      to_hex(seal_record(image)),
      "4a4b43550205637562696e90cb01802001065f5a316b5066016b010801016b065f5a316b506604"
      "66696e65020100010000010100000200000000000600010207004001010001010000020606b4fce9a064d2");
  std::get<1>(image.program[0]).body = 2;
  EXPECT_THAT([&] { open_cuda_image(seal_record(image)); },
              fails_with(ErrorCode::corrupt_data, "nest"));
  std::get<1>(image.program[0]).body = 1;
  std::get<0>(image.program[1]).operands.clear();
  EXPECT_THAT([&] { open_cuda_image(seal_record(image)); },
              fails_with(ErrorCode::corrupt_data, "launch"));
}

TEST(MlirImage, KeepsItsVersionOneBytes) {
  const MlirImage::Value array{MlirImage::Value::Kind::written_array,
                               {DType::f32, {MlirImage::kAnyLength, 2}}};
  const MlirImage image{.kernel = "kernel", .functions = {{"f", {array}, {{}}, "none"}}};
  EXPECT_EQ(to_hex(seal_record(image)),
            "4a4b4d4c01066b65726e656c01016601020302010401000300046e6f6e65595f8caf17907875");
}

TEST(KernelImage, KeepsItsVersionTwoBytes) {
  const KernelImage image{.memory = "code....data....",
                          .code_size = 8,
                          .entry = 4,
                          .pointers = {{8, "memcpy"}},
                          .scratch = {.fixed = {64}, .slots = {{Extent::symbol(0)}}}};
  EXPECT_EQ(to_hex(seal_record(image)),
            "4a4b494d0210636f64652e2e2e2e646174612e2e2e2e08040108066d656d637079400101000101000002da"
            "8c6f9ec3109be3");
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
