// The causes of misses, the advice, and the events.
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "helpers/blobs.h"
#include "helpers/environment.h"
#include "helpers/supply.h"
#include "jit/cuda/toolkit.h"
#include "support/files/file.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::test {
namespace {

class Explain : public Supply {
 protected:
  /// Of the runtime's latest miss, which must be of its costliest function.
  static void expect_miss(const Runtime& runtime, Cause cause, const std::string& reason,
                          const std::string& advice = "") {
    const Explanation explanation = runtime.explain();
    const Explanation::Miss& miss = explanation.functions.at(0).misses.back();
    EXPECT_EQ(name_of(miss.cause), name_of(cause));
    EXPECT_THAT(miss.reason, HasSubstr(reason));
    EXPECT_THAT(explanation.text(), HasSubstr(advice));
  }

  static std::string advised_value(const Runtime& runtime, const std::string& variable) {
    const std::string text = runtime.explain().text();
    const std::size_t start = text.rfind(variable + " to ") + variable.size() + 4;
    return text.substr(start, text.find('.', start) - start);
  }
};

TEST_F(Explain, NamesWhatChangedInTheCall) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(without_disk());
  const auto call = [&](const Array& x, int shift, float factor) {
    runtime.jit("f", [=](const Tensor& v, int by) { return mean(v + by, 0) * factor; })(x, shift);
  };
  call(counting({31, 16}), 3, 5);
  expect_miss(runtime, Cause::first_call, "first call", "Advice: none");
  call(counting({32, 16}), 3, 5);
  expect_miss(runtime, Cause::shape, "argument 0 changed shape from [31, 16] to [32, 16]",
              "Make axis 0 of argument 0 dynamic");
  call(counting({32, 16}), 4, 5);
  expect_miss(runtime, Cause::static_argument, "static argument 1 changed from int #",
              "Pass argument 1 at run time");
  call(counting({32, 16}), 4, 6);
  expect_miss(runtime, Cause::capture, "changed from 5 to 6", "bakes in what it captures");
  call(counting<double>({32, 16}), 4, 6);
  expect_miss(runtime, Cause::type, "from f32[32, 16] to f64[32, 16]");
  const std::vector<float> values(512);
  call(Array::view(values.data(), {32, 16}, {1, 32}), 4, 6);
  expect_miss(runtime, Cause::layout, "with strides [1, 32]");
  runtime.jit("f", [](const Tensor& v, int by) { return max(v + by, 0); })(counting({32, 16}), 4);
  expect_miss(runtime, Cause::code, "operations changed");

  const Explanation::Function function = runtime.explain().functions.at(0);
  EXPECT_EQ(std::pair(function.variants, function.compiles), std::pair(7UL, 7UL));
  EXPECT_EQ(function.compile_time, runtime.stats().compile_time);
}

TEST_F(Explain, NamesWhatChangedSinceAnEarlierRun) {
  const auto run_with = [&](const Config& settings) {
    Runtime runtime(settings);
    runtime.jit("total", total)(counting({4}));
    return runtime;
  };
  run_with(config({.target = "x86-64"}));
  expect_miss(run_with(config({.target = "x86-64"})), Cause::stored, "first use in this process");
  expect_miss(run_with(config({.target = "x86-64-v2"})), Cause::target, "from x86-64 to x86-64-v2",
              "JITKEEP_TARGET");
  expect_miss(run_with(with_worker("true", {.target = "x86-64"})), Cause::compiler,
              "compiler changed");
  expect_miss(run_with(config({.salt = "new", .target = "x86-64"})), Cause::salt, "salt changed");
}

TEST_F(Explain, NamesAHeaderThatChanged) {
  if (!find_cuda_toolkit("")) GTEST_SKIP() << "there is no CUDA toolkit";
  const auto run_with = [&](const std::string& header) {
    Runtime runtime(config());
    cuda::Program(runtime, {.code = "#include \"n.h\"\n__global__ void k(int* x) { *x = N; }",
                            .headers = {{"n.h", header}}})
        .compile("sm_80");
    return runtime;
  };
  run_with("#define N 1");
  expect_miss(run_with("#define N 2"), Cause::header, "header n.h in memory changed");
}

TEST_F(Explain, NamesTheLimitThatEvictedAndOneThatWouldNot) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(
      config({.memory_limit = 32 << 10, .log_level = LogLevel::error, .policy = "lru"}));
  const auto function = runtime.jit("total", total);
  const auto loop = [&] {
    const std::uint64_t before = runtime.stats().evictions;
    for (int length = 1; length <= 12; ++length) function(counting({length}));
    return runtime.stats().evictions - before;
  };
  loop();
  loop();
  expect_miss(runtime, Cause::evicted, "evicted under a JITKEEP_MEMORY_LIMIT of 32 KiB");
  EXPECT_EQ(runtime.explain().functions.at(0).variants, 12U);
  const ByteCount advised = parse_size(advised_value(runtime, "JITKEEP_MEMORY_LIMIT"), {}).value();
  runtime.configure({.memory_limit = advised.value});
  EXPECT_EQ(loop(), 0U);
  EXPECT_LT(advised.value, 2 * runtime.stats().memory_bytes);

  runtime.configure({.max_entries = 5});
  loop();
  expect_miss(runtime, Cause::evicted, "evicted under a JITKEEP_MAX_ENTRIES of 5");
  EXPECT_EQ(advised_value(runtime, "JITKEEP_MAX_ENTRIES"), "12");
  runtime.clear();
  function(counting({1}));
  expect_miss(runtime, Cause::cleared, "cleared");
}

TEST_F(Explain, KnowsAnEvictionFromLongAgoAndAnEntryThatNeverFits) {
  const Runtime runtime(
      without_disk({.memory_limit = 50'000, .log_level = LogLevel::error, .policy = "lru"}));
  const Blobs blobs(runtime);
  blobs.use_range(0, 2000);
  expect_miss(runtime, Cause::key, "key changed from (int #");
  blobs.use_range(0, 20);  // The record of past keys is approximate, and loses a few.
  const std::vector<Explanation::Tally> causes = runtime.explain().functions.at(0).causes;
  const auto evicted = std::ranges::find(causes, Cause::evicted, &Explanation::Tally::cause);
  ASSERT_NE(evicted, causes.end());
  EXPECT_GE(evicted->misses, 10U);
  EXPECT_THAT(evicted->latest_reason, HasSubstr("JITKEEP_MEMORY_LIMIT"));

  const Runtime small(without_disk({.memory_limit = 5000}));
  const Blobs large(small);
  large.use(0);
  large.use(0);
  expect_miss(small, Cause::too_large, "no room", "Raise JITKEEP_MEMORY_LIMIT to 1");
}

TEST_F(Explain, StaysBoundedAndKeepsItsSumsWhateverTheNames) {
  const Runtime runtime(without_disk({.log_level = LogLevel::error}));
  runtime.jit("costly", total)(counting({3}));
  for (int number = 0; number < 1000; ++number)
    Blobs(runtime, 1, std::string(5000, 'x') + std::to_string(number)).use(0);
  const Explanation explanation = runtime.explain();
  EXPECT_LE(explanation.functions.size(), 128U);
  EXPECT_LT(explanation.text().size(), 100'000U);
  EXPECT_EQ(std::ranges::count(explanation.functions, "costly", &Explanation::Function::name), 1);
  std::uint64_t compiles = 0;
  for (const Explanation::Function& function : explanation.functions) compiles += function.compiles;
  EXPECT_EQ(compiles, 1001U);
}

using Events = Supply;

TEST_F(Events, ReachACallbackThatMayLookAtTheRuntimeOrThrow) {
  const Runtime runtime(config());
  std::vector<std::string> heard;
  runtime.on_event([&](const Event& event) {
    heard.push_back(fmt::format("{} {}{} {} {}", name_of(event.kind), event.function,
                                event.signature, event.reason, runtime.stats().compiles_in_flight));
    EXPECT_LE(event.start + event.duration, Clock::now());
    throw std::runtime_error("of no account");
  });
  const auto function = runtime.jit("total", total);
  function(counting({3}));
  function(counting({3}));
  runtime.clear();
  function(counting({3}));
  const Cache<int, int> cache(runtime, "plan", {.size = [](int) { return 4; }});
  EXPECT_THROW(cache.get_or_build(1, []() -> int { throw std::logic_error("no"); }),
               std::logic_error);
  runtime.on_event({});
  function(counting({4}));
  EXPECT_THAT(
      heard,
      ElementsAre("trace total(f32[3])  0", "compile total(f32[3]) first call 0",
                  "trace total(f32[3])  0", "load total(f32[3]) it was cleared from memory 0",
                  testing::MatchesRegex(R"(failed compile plan\(int #......\) first call 0)")));
}

TEST_F(Events, GoToTheUsersLogSinkWithTheAdvice) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  std::string lines;
  set_log_sink([&](LogLevel level, std::string_view message) {
    lines += fmt::format("{} {}\n", static_cast<int>(level), message);
  });
  const Runtime runtime(without_disk({.log_level = LogLevel::info}));
  EXPECT_EQ(logged_by([&] {
              for (const int length : {3, 4}) runtime.jit("a\n", total)(counting({length}));
            }),
            "");
  set_log_sink({});
  EXPECT_EQ(
      lines,
      "2 compiling a\\x0a(f32[3]): first call\n"
      "2 compiling a\\x0a(f32[4]): argument 0 changed shape from [3] to [4]\n"
      "2 advice for a\\x0a: Make axis 0 of argument 0 dynamic, with jk::dynamic(array, axis).\n");
  EXPECT_NE(logged_by([&] { runtime.jit("a", total)(counting({5})); }), "");
}

TEST_F(Events, MakeATimelineThatIsAlwaysWholeAndReplacesNothingElse) {
  const fs::path file = folder / "timeline.json";
  for (const char* const second : {"compile", "load"}) {
    remove(file);
    const Runtime runtime(config({.timeline = file}));
    runtime.jit("a\"\n\xff", total)(counting({3}));
    const nlohmann::json events = nlohmann::json::parse(read_file(file).value())["traceEvents"];
    ASSERT_EQ(events.size(), 3U);
    EXPECT_EQ(events[1]["name"], "trace a\"\n\xEF\xBF\xBD");
    EXPECT_EQ(events[2]["cat"], second);
    EXPECT_GE(events[2]["ts"].get<double>(),
              events[1]["ts"].get<double>() + events[1]["dur"].get<double>());
  }
  replace_file(file, "mine");
  EXPECT_THAT(logged_by([&] { call_once(config({.timeline = file})); }),
              HasSubstr("is not a timeline"));
  EXPECT_EQ(read_file(file), "mine");
}

TEST_F(Events, NameKernelsForProfilersOnlyIfAsked) {
  const fs::path map = fmt::format("/tmp/perf-{}.map", getpid());
  remove(map);
  call_once(without_disk());
  EXPECT_FALSE(exists(map));
  const Runtime runtime(without_disk({.perf_map = true}));
  runtime.jit("a\nb", total)(counting({3}));
  const Bytes line = read_file(map).value();
  EXPECT_THAT(line, testing::MatchesRegex("[0-9a-f]+000 1000 a.x0ab.f32.3..\n"));

  remove(map);
  create_symlink(folder / "another's", map);
  EXPECT_THAT(logged_by([&] { call_once(without_disk({.perf_map = true})); }),
              HasSubstr("JITKEEP_PERF_MAP"));
  EXPECT_FALSE(exists(folder / "another's"));
  remove(map);
}

}  // namespace
}  // namespace jitkeep::test
