// `--gtest_random_seed=N` tries other programs.
#include "reference/random_program.h"

#include <gtest/gtest.h>

#include "helpers/arrays.h"
#include "jit/worker/pool.h"
#include "runtime/traced/run/executable.h"
#include "runtime/traced/traced_call.h"
#include "support/files/install_layout.h"
#include "support/files/temporary_directory.h"
#include "support/system/cpu.h"

namespace jitkeep::test {
namespace {

class RandomPrograms : public testing::Test {
 protected:
  static unsigned first_seed() { return 1000U * GTEST_FLAG_GET(random_seed); }

  void check(const RandomProgram& program, const std::tuple<Array, Array>& results) {
    const std::array got{std::get<0>(results), std::get<1>(results)};
    for (std::size_t result = 0; result < got.size(); ++result) {
      const reference::Verdict verdict =
          reference::compare(got.at(result), program.expected(result));
      EXPECT_EQ(verdict.mismatch, "") << "result " << result << " of\n" << program.listing();
      elements_ += verdict.elements;
      tightly_checked_ += verdict.tightly_checked;
    }
  }

  // Loose bounds would let anything pass.
  void TearDown() override { EXPECT_GT(tightly_checked_, elements_ / 3 * 2); }

 private:
  std::size_t elements_ = 0;
  std::size_t tightly_checked_ = 0;
};

TEST_F(RandomPrograms, AgreeWithTheReferenceColdFromMemoryAndFromDisk) {
  const TemporaryDirectory cache;
  const Runtime runtime({.directory = cache.path()});
  for (unsigned seed = first_seed(); seed < first_seed() + 200; ++seed) {
    SCOPED_TRACE(seed);
    const RandomProgram program(seed);
    const auto function = runtime.jit("random", std::cref(program));
    const auto call_and_check = [&] { check(program, std::apply(function, program.arguments())); };

    call_and_check();
    const Stats cold = runtime.stats();
    call_and_check();
    EXPECT_EQ(runtime.stats().memory_hits, cold.memory_hits + 1);
    runtime.clear();
    call_and_check();
    EXPECT_EQ(runtime.stats().disk_hits, cold.disk_hits + 1);
    EXPECT_EQ(runtime.stats().compiles, cold.compiles);
    runtime.clear();
  }
  EXPECT_GT(runtime.stats().compiles, 190U);
}

TEST_F(RandomPrograms, GiveTheSameBitsFromAGeneralKernelAsFromTheirOwn) {
  const auto targets = runnable_cpu_targets();
  std::uint64_t spared = 0;
  for (unsigned seed = first_seed(); seed < first_seed() + 80; ++seed) {
    const auto runtime_with = [&](bool auto_dynamic) {
      return Runtime(without_disk({.target = std::string(targets[seed % targets.size()].name),
                                   .auto_dynamic = auto_dynamic}));
    };
    const Runtime general = runtime_with(true);
    const Runtime own = runtime_with(false);
    for (const unsigned stretch : {0, 1, 3, 6, 8, 12}) {
      const RandomProgram program(seed, stretch);
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", stretch " << stretch << "\n"
                                      << program.listing());
      const auto got = std::apply(general.jit("random", std::cref(program)), program.arguments());
      const auto wanted = std::apply(own.jit("random", std::cref(program)), program.arguments());
      check(program, got);
      EXPECT_EQ(bits_of(std::get<0>(got)), bits_of(std::get<0>(wanted)));
      EXPECT_EQ(bits_of(std::get<1>(got)), bits_of(std::get<1>(wanted)));
    }
    spared += own.stats().compiles - general.stats().compiles;
  }
  EXPECT_GT(spared, 60U);
}

/// The steps of a call, by hand, as a runtime always compiles for the best target.
std::tuple<Array, Array> run_on(const CpuTarget& target, const RandomProgram& program,
                                worker::Pool& workers) {
  const auto& [a, b, c] = program.arguments();
  const std::array arguments{detail::to_argument(a), detail::to_argument(b),
                             detail::to_argument(c)};
  std::array<Array, 2> results;
  const auto tracer = [](const void* closure, const Tensor* in) {
    return detail::tensors_of((*static_cast<const RandomProgram*>(closure))(in[0], in[1], in[2]));
  };
  const detail::Call call{arguments, nullptr, tracer, &program, {.results = results}};

  TracedCall traced = trace_call("random", call);
  const auto compiled =
      workers.ask(worker::CompileGraph{traced.encoded_graph, std::string(target.name)});
  CodeArena arena;
  MemoryTier memory({.policy = "lru"});
  ScratchPool scratch(memory);
  OwnerIndex none;
  const Executable executable(
      CpuKernel::load(open_image(compiled.reply.image),
                      std::bind_front(&MemoryTier::charge_entry, &memory), arena),
      traced, CapturePool().keep(std::move(traced.captures), memory, none));
  KernelHost host(scratch, 1);
  executable.run_plain(call, host);
  return {results[0], results[1]};
}

TEST_F(RandomPrograms, AgreeWithTheReferenceOnEveryTargetThisMachineRuns) {
  worker::Pool workers({.program = default_helper_directory() / worker::kMlirProgram});
  unsigned seed = first_seed() + 500;
  for (const CpuTarget& target : runnable_cpu_targets()) {
    for (int round = 0; round < 40; ++round, ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << " on " << target.name);
      const RandomProgram program(seed);
      check(program, run_on(target, program, workers));
    }
  }
}

}  // namespace
}  // namespace jitkeep::test
