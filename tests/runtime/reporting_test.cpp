// What a program hears of its misses: warnings, refusals, verification and the access log.
#include <fstream>
#include <latch>
#include <thread>

#include "helpers/arrays.h"
#include "helpers/blobs.h"
#include "helpers/environment.h"
#include "support/files/file.h"
#include "support/files/temporary_directory.h"
#include "support/text/text.h"

namespace jitkeep::test {
namespace {

std::vector<std::string> lines_in(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '\n');
  return {parts.begin(), parts.end() - 1};
}

std::vector<std::string> warnings_of(const auto& work) {
  testing::internal::CaptureStderr();
  work();
  return lines_in(testing::internal::GetCapturedStderr());
}

TEST(Warnings, NameTheFunctionAndTheArgumentOfAStormAndOfThrashing) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(without_disk({.max_entries = 5, .policy = "lru"}));
  const auto epoch = [&] {
    for (int length = 1; length <= 40; ++length) {
      const auto fresh =
          runtime.jit("step", [](const Tensor& w, const Tensor& x) { return w * sum(x); });
      fresh(counting({2}), counting({length}));
    }
  };
  const auto names = [](const char* kind) {
    return ElementsAre(testing::AllOf(HasSubstr(kind), HasSubstr(": argument 1 varies (f32["),
                                      testing::Not(HasSubstr("argument 0"))));
  };
  EXPECT_THAT(warnings_of(epoch), names("recompile storm: step"));
  EXPECT_THAT(warnings_of(epoch), names("thrashing: step"));
}

TEST(Warnings, BlameTheLimitForAKernelThatIsNeverKept) {
  const Runtime runtime(without_disk({.memory_limit = 4096}));
  const auto function = runtime.jit("total", total);
  const auto repeat = [&] {
    for (int call = 0; call < 40; ++call) function(counting({3}));
  };
  EXPECT_THAT(warnings_of(repeat),
              ElementsAre(HasSubstr("It does not fit in JITKEEP_MEMORY_LIMIT")));
}

TEST(OnCompile, ErrorFreezesAServerThatHasWarmedUp) {
  const TemporaryDirectory cache;
  const Runtime runtime({.directory = cache.path()});
  const auto function = runtime.jit("total", total);
  function(counting({3}));
  runtime.configure({.on_compile = OnCompile::error});
  runtime.clear();

  EXPECT_EQ(function(counting({3})).item<float>(), 3) << "from disk";
  EXPECT_THAT([&] { function(counting({4})); },
              fails_with(ErrorCode::compile_forbidden, "total(f32[4])", "JITKEEP_ON_COMPILE",
                         "argument 0 changed shape from [3] to [4]"));
  EXPECT_THAT([&] { Blobs(runtime).use(1); },
              fails_with(ErrorCode::compile_forbidden, "blobs(int #"));
  EXPECT_EQ(runtime.stats().forbidden_compiles, 2U);
  EXPECT_EQ(runtime.stats().failed_compiles, 0U);

  runtime.configure({.on_compile = OnCompile::allow});
  EXPECT_EQ(function(counting({4})).item<float>(), 6);
}

TEST(OnCompile, ErrorSaysWhenTheEntryWasEvicted) {
  const Runtime runtime({.max_entries = 1});
  const Blobs blobs(runtime);
  blobs.use_range(0, 2);
  runtime.configure({.on_compile = OnCompile::error});
  EXPECT_THAT([&] { blobs.use(0); }, fails_with(ErrorCode::compile_forbidden, "it was evicted"));
  EXPECT_THAT([&] { blobs.use(2); }, fails_with(ErrorCode::compile_forbidden, "key changed"));
}

TEST(OnCompile, WarnTellsOfEachCompileUpToARate) {
  const ScopedVariable variable("JITKEEP_ON_COMPILE", "Warn");
  const Runtime runtime;
  const auto warnings = warnings_of([&] { Blobs(runtime).use_range(0, 200); });
  ASSERT_THAT(warnings.size(), testing::AllOf(testing::Ge(20U), testing::Lt(40U)));
  EXPECT_THAT(warnings[1], HasSubstr("), and JITKEEP_ON_COMPILE is warn: key changed"));
}

TEST(Verify, ReportsANumberThatChangedAfterTracingAndChangesNoResult) {
  const ScopedVariable variable("JITKEEP_VERIFY", "1");
  const TemporaryDirectory cache;
  for (const std::uint64_t compiles : {1, 0}) {  // The second time it comes from disk.
    const Runtime runtime({.directory = cache.path()});
    float rate = 0.5F;
    const auto step = runtime.jit("step", [&](const Tensor& x) { return x * rate; });
    const auto call = [&] { EXPECT_THAT(floats(step(counting({3}))), ElementsAre(0, 0.5, 1)); };
    for (int i = 0; i < 2; ++i) EXPECT_THAT(warnings_of(call), testing::IsEmpty());
    rate = 0.25F;
    EXPECT_THAT(warnings_of(call),
                ElementsAre(testing::AllOf(HasSubstr("step(f32[3])"),
                                           HasSubstr("constant 0 changed from 0.5 to 0.25"))));
    EXPECT_EQ(runtime.stats().compiles, compiles);
    EXPECT_EQ(runtime.stats().memory_hits, 2U);
  }
}

TEST(Verify, ReportsAnArrayThatChangedAndCountsBeyondItsWarnings) {
  const Runtime runtime(without_disk({.verify = true}));
  std::vector<float> weights(100, 1.0F);
  const auto inner = runtime.jit("total", total);
  const auto function = runtime.jit("weighted", [&](const Tensor& x) {
    return x * constant(Array::view(weights, {100})) + constant(inner(counting({3})));
  });
  const auto calls = [&] {
    for (int call = 0; call < 50; ++call) function(counting({100}));
  };
  EXPECT_THAT(warnings_of(calls), testing::IsEmpty());
  weights[99] = 2;
  EXPECT_THAT(
      warnings_of(calls),
      testing::AllOf(testing::SizeIs(testing::AllOf(testing::Ge(10U), testing::Lt(20U))),
                     testing::Each(HasSubstr("capture 0, of f32[100], has other elements"))));
  EXPECT_EQ(runtime.stats().stale_calls, 50U);
}

class Recording : public testing::Test {
 protected:
  static std::vector<std::string> lines_of(const std::filesystem::path& file) {
    return lines_in(read_file(file).value_or(""));
  }

  TemporaryDirectory folder;
  std::filesystem::path log = folder / "access.csv";
};

TEST_F(Recording, WritesALineForEveryCallAsItHappens) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const ScopedVariable variable("JITKEEP_RECORD", log.string());
  const Runtime runtime(without_disk({.memory_limit = 100'000}));
  const auto function = runtime.jit("total", total);
  for (const int length : {3, 3, 4, 3}) function(counting({length}));
  const std::uint64_t two_kernels = runtime.stats().memory_bytes;
  Blobs(runtime, 1'000'000).use(0);

  const std::vector<std::string> lines = lines_of(log);
  const auto is_access = testing::MatchesRegex("k[0-9a-f]{16},[0-9]+,[0-9]+\\.[0-9]{6}");
  ASSERT_THAT(lines, ElementsAre("key,bytes,compile_ms", is_access, lines.at(1), is_access,
                                 is_access, HasSubstr(",100")));
  const auto cell = [&](int line, int column) {
    return std::string(split(lines[line], ',')[column]);
  };
  EXPECT_NE(cell(3, 0), cell(1, 0));
  EXPECT_EQ(cell(4, 0), cell(1, 0));
  EXPECT_NEAR(std::stod(cell(4, 1)), static_cast<double>(two_kernels) / 2, 1000);
}

TEST_F(Recording, PutsThreadsThatStartTogetherInOneFile) {
  for (int round = 0; round < 50; ++round) {
    remove(log);
    const Runtime runtime({.record = log});
    const Blobs blobs(runtime);
    std::latch start(8);
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        start.arrive_and_wait();
        blobs.use(0);
      });
    }
    threads.clear();
    ASSERT_EQ(lines_of(log).size(), 1 + 8U);
  }
  EXPECT_FALSE(exists(folder / "access.csv.2"));
}

TEST_F(Recording, AddsToAnEarlierLogAndLeavesALiveOneToItsWriter) {
  std::ofstream(log) << "key,bytes,compile_ms\nold,1,2";
  const Runtime first({.record = log});
  const Runtime second({.record = log});
  EXPECT_THAT(warnings_of([&] { Blobs(first).use(0); }), ElementsAre(HasSubstr("earlier log")));
  EXPECT_THAT(warnings_of([&] { Blobs(second).use(0); }), ElementsAre(HasSubstr("access.csv.2")));
  EXPECT_THAT(lines_of(log), ElementsAre(testing::_, "old,1,2", testing::StartsWith("k")));
  EXPECT_EQ(lines_of(folder / "access.csv.2").size(), 2U);
}

TEST_F(Recording, WarnsOnceOfAFileThatItCannotUseAndHarmsNothing) {
  std::ofstream(log) << "my results\n";
  const std::vector<std::pair<std::filesystem::path, const char*>> cases{
      {log, "is not an access log"},
      {folder / "absent/log", "No such file"},
      {folder.path(), "Is a directory"},
      {"/dev/null", "not a regular file"}};
  for (const auto& [path, cause] : cases) {
    const Runtime runtime({.record = path});
    EXPECT_THAT(warnings_of([&] { Blobs(runtime).use_range(0, 3); }),
                ElementsAre(testing::AllOf(HasSubstr("JITKEEP_RECORD"), HasSubstr(cause))));
  }
  EXPECT_EQ(read_file(log), "my results\n");
}

}  // namespace
}  // namespace jitkeep::test
