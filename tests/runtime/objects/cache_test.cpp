// The user's own objects under the budget.
#include <latch>
#include <map>
#include <optional>
#include <stdexcept>
#include <thread>

#include "helpers/arrays.h"
#include "helpers/process.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

using Texts = Cache<int, std::string>;

CacheOptions<std::string> in_memory() {
  return {.size = [](const std::string& text) { return text.size(); }};
}

CacheOptions<std::string> on_disk() {
  CacheOptions<std::string> options = in_memory();
  options.serialize = [](const std::string& text) { return text; };
  options.deserialize = [](std::string_view bytes) { return std::string(bytes); };
  return options;
}

std::string large(int key) { return std::string(30'000, static_cast<char>('a' + key % 26)); }

std::string never() {
  ADD_FAILURE() << "it was built again";
  return {};
}

class OwnObjects : public testing::Test {
 protected:
  Runtime make_runtime(Config config = {}) const {
    config.directory = folder.path();
    return Runtime(config);
  }

  TemporaryDirectory folder;
};

TEST_F(OwnObjects, AreBuiltOnceAndWithNoSerialiserAreNotStored) {
  const Runtime runtime = make_runtime();
  const Texts texts(runtime, "texts", in_memory());
  const Pin<std::string> first = texts.get_or_build(1, large);
  EXPECT_EQ(*first, large(1));
  EXPECT_EQ(texts.get_or_build(1, never).get(), first.get());
  EXPECT_EQ(Texts(texts).get_or_build(1, never).get(), first.get());
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(runtime.stats().memory_hits, 2U);
  EXPECT_NEAR(static_cast<double>(runtime.stats().memory_bytes - runtime.stats().history_bytes),
              30'000, 1100);
  EXPECT_FALSE(exists(folder / "store-v1/db"));
}

TEST_F(OwnObjects, ShareOneBudgetWithKernels) {
  const Runtime runtime(without_disk({.memory_limit = 100'000, .policy = "lru"}));
  const auto function = runtime.jit("total", total);
  function(counting({4}));
  const Texts texts(runtime, "texts", in_memory());
  for (int key = 0; key < 50; ++key) {
    texts.get_or_build(key, large);
    EXPECT_LE(runtime.stats().memory_bytes, 100'000U);
  }
  function(counting({4}));
  EXPECT_EQ(runtime.stats().compiles, 52U) << "the kernel was evicted";
}

TEST_F(OwnObjects, APinOutlastsEvictionClearingItsCacheAndItsRuntime) {
  Pin<std::string> pin;
  for (int round = 0; round < 2; ++round) {
    const Runtime runtime = make_runtime({.memory_limit = 100'000});
    const Texts texts(runtime, "texts", in_memory());
    pin = texts.get_or_build(0, large);
    for (int key = 1; key < 20; ++key) texts.get_or_build(key, large);
    runtime.clear();
    EXPECT_GE(runtime.stats().memory_bytes, 30'000U);
    EXPECT_EQ(texts.get_or_build(0, never).get(), pin.get());
  }
  EXPECT_EQ(*pin, large(0));
}

TEST_F(OwnObjects, OneAboveTheLimitIsGivenButNotKept) {
  const Runtime runtime = make_runtime({.memory_limit = 10'000});
  const Texts texts(runtime, "texts", in_memory());
  EXPECT_EQ(*texts.get_or_build(1, large), large(1));
  EXPECT_LT(runtime.stats().memory_bytes, 500U);  // The record of its miss.
}

TEST_F(OwnObjects, NeedNotBeMovableAndAreDestroyedWhenTheyLeave) {
  struct Plan {
    explicit Plan(int& counter) : alive(counter) { ++alive; }
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;
    ~Plan() { --alive; }
    int& alive;
  };
  int alive = 0;
  const Runtime runtime = make_runtime({.max_entries = 3});
  const Cache<int, Plan> plans(runtime, "plans", {.size = [](const Plan&) { return 0; }});
  for (int key = 0; key < 10; ++key) plans.get_or_build(key, [&] { return Plan(alive); });
  EXPECT_EQ(alive, 3);
  runtime.clear();
  EXPECT_EQ(alive, 0);
}

TEST_F(OwnObjects, KeysAreComparedByAllTheirContent) {
  struct Key {
    std::vector<std::string> words;
    std::optional<double> scale;
    std::map<int, Shape> shapes;
    auto fields() const { return std::tie(words, scale, shapes); }
  };
  const std::vector<Key> keys{
      {{}, {}, {}},          {{""}, {}, {}},          {{"ab", "c"}, {}, {}},
      {{"a", "bc"}, {}, {}}, {{}, 0.0, {}},           {{}, -0.0, {}},
      {{}, {}, {{1, {}}}},   {{}, {}, {{1, {2, 3}}}}, {{std::string("\0", 1)}, {}, {}}};
  const Runtime runtime = make_runtime({.log_level = LogLevel::info});
  const Cache<Key, std::size_t> positions(runtime, "positions",
                                          {.size = [](std::size_t) { return 8; }});
  testing::internal::CaptureStderr();
  for (int round = 0; round < 2; ++round) {
    for (std::size_t i = 0; i < keys.size(); ++i) {
      EXPECT_EQ(*positions.get_or_build(keys[i], [&] { return round == 0 ? i : 99; }), i);
    }
  }
  EXPECT_THAT(
      testing::internal::GetCapturedStderr(),
      testing::ContainsRegex(R"(building positions\(\[str #......, str #......\], \[\], \[\]\))"));
}

TEST_F(OwnObjects, ACharacterArrayInAKeyCountsWholeAndSoDoesTheKeysType) {
  struct Tagged {
    char tag[2];  // NOLINT(modernize-avoid-c-arrays)
    auto fields() const { return std::tie(tag); }
  };
  struct Alike : Tagged {};
  const Runtime runtime = make_runtime();
  const Cache<Tagged, std::string> tagged(runtime, "texts", in_memory());
  tagged.get_or_build({{0, 1}}, [] { return "first"; });
  EXPECT_EQ(*tagged.get_or_build({{0, 2}}, [] { return "second"; }), "second");
  const Cache<Alike, std::string> alike(runtime, "texts", in_memory());
  EXPECT_EQ(*alike.get_or_build({{{0, 1}}}, [] { return "third"; }), "third");
}

TEST_F(OwnObjects, BuildersOnTwoThreadsThatNeedEachOtherGetAnError) {
  const Texts texts(make_runtime(), "texts", in_memory());
  std::latch both_building(2);
  const auto ask = [&](int key) {
    const auto build = [&] {
      both_building.arrive_and_wait();
      return *texts.get_or_build(1 - key, never);
    };
    EXPECT_THAT([&] { texts.get_or_build(key, build); },
                fails_with(ErrorCode::invalid_argument, "through others"));
  };
  const std::jthread other(ask, 0);
  ask(1);
}

TEST_F(OwnObjects, AnotherNameVersionTypeOrSaltSharesNothing) {
  const Runtime runtime = make_runtime();
  Texts(runtime, "a", on_disk()).get_or_build(1, large);
  Texts(runtime, "b", on_disk()).get_or_build(1, large);
  CacheOptions<std::string> newer = on_disk();
  newer.version = "2";
  Texts(runtime, "a", newer).get_or_build(1, large);
  const Cache<int, int> numbers(runtime, "a", {.size = [](int) { return 4; }});
  EXPECT_EQ(*numbers.get_or_build(1, [] { return 5; }), 5);
  EXPECT_EQ(runtime.stats().compiles, 4U);
  EXPECT_EQ(
      *Texts(make_runtime({.salt = "x"}), "a", on_disk()).get_or_build(1, [] { return "new"; }),
      "new");
  EXPECT_EQ(*Texts(make_runtime(), "a", on_disk()).get_or_build(1, never), large(1));
}

TEST_F(OwnObjects, CachesOfOneNameShareOnlyByTheirScope) {
  const Runtime runtime = make_runtime();
  const auto ask = [&](CacheOptions<std::string> options, const char* scope, const char* value) {
    options.scope = scope;
    return *Texts(runtime, "plans", std::move(options)).get_or_build(1, [&] { return value; });
  };
  EXPECT_EQ(ask(in_memory(), "", "a"), "a");
  EXPECT_EQ(ask(in_memory(), "", "b"), "b");
  EXPECT_EQ(ask(in_memory(), "ours", "c"), "c");
  EXPECT_EQ(ask(in_memory(), "ours", "d"), "c");
  EXPECT_EQ(ask(on_disk(), "", "e"), "e");
  CacheOptions<std::string> a_strangers = on_disk();
  a_strangers.deserialize = [](std::string_view bytes) { return std::string(bytes); };
  EXPECT_EQ(ask(a_strangers, "", "f"), "f");
}

TEST_F(OwnObjects, ProgramsShareStoredValuesOnlyByTheirScope) {
  const auto ask = [&](const std::string& program, const char* scope) {
    return run({built("tests/jitkeep-test-planner-" + program), scope},
               {{"JITKEEP_DIR", folder.path()}})
        .out;
  };
  EXPECT_EQ(ask("a", ""), "a");
  EXPECT_EQ(ask("b", ""), "b");
  EXPECT_EQ(ask("a", ""), "stored a");
  EXPECT_EQ(ask("a", "ours"), "a");
  EXPECT_EQ(ask("b", "ours"), "stored a");
}

TEST_F(OwnObjects, ASerialiserThatWasMadeAtRunTimeNeedsAScope) {
  CacheOptions<std::string> options = on_disk();
  options.deserialize.site = {&options};
  EXPECT_THAT([&] { Texts("texts", options); }, fails_with(ErrorCode::invalid_argument, "`scope`"));
}

TEST_F(OwnObjects, BuildersThatNestTooDeepForTheStackGetAnError) {
  const Texts texts(make_runtime(), "texts", in_memory());
  const std::function<std::string(int)> build = [&](int depth) {
    return *texts.get_or_build(depth + 1, build);
  };
  std::thread([&] {
    EXPECT_THAT([&] { build(0); }, fails_with(ErrorCode::system, "texts", "too deep"));
  }).join();
}

TEST_F(OwnObjects, ThreadsWaitForOneBuilder) {
  const Runtime runtime = make_runtime();
  const Texts texts(runtime, "texts", on_disk());
  std::latch all_started(16);
  std::vector<std::jthread> threads(16);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      all_started.count_down();
      const auto build = [&](int key) {
        all_started.wait();
        return large(key);
      };
      EXPECT_EQ(*texts.get_or_build(3, build), large(3));
    });
  }
  threads.clear();
  EXPECT_EQ(runtime.stats().compiles, 1U);
  EXPECT_EQ(runtime.stats().memory_hits, 15U);
}

TEST_F(OwnObjects, ABuildersExceptionPassesThroughAndLeavesNothing) {
  const Runtime runtime = make_runtime();
  const Texts texts(runtime, "texts", on_disk());
  EXPECT_THROW(texts.get_or_build(1, []() -> std::string { throw std::domain_error("no plan"); }),
               std::domain_error);
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
  EXPECT_EQ(runtime.stats().failed_compiles, 1U);
  EXPECT_EQ(*texts.get_or_build(1, large), large(1));
}

TEST_F(OwnObjects, BuildersMayNestAndCompileWithOneJobButNotNeedThemselves) {
  const Runtime runtime =
      make_runtime({.compile_jobs = 1, .compile_timeout = std::chrono::hours(1)});
  const Texts texts(runtime, "texts", on_disk());
  // Deeper than the host has compile slots.
  const std::function<std::string(int)> build = [&](int depth) {
    if (depth > 0) return *texts.get_or_build(depth - 1, build) + "+";
    return std::to_string(runtime.jit("total", total)(counting<int>({4})).item<std::int64_t>());
  };
  const int depth = static_cast<int>(std::thread::hardware_concurrency()) + 1;
  EXPECT_EQ(*texts.get_or_build(depth, build), "6" + std::string(depth, '+'));
  EXPECT_THAT([&] { texts.get_or_build(-1, [&] { return *texts.get_or_build(-1, never); }); },
              fails_with(ErrorCode::invalid_argument, "the very key"));
}

TEST_F(OwnObjects, AFaultySerialiserOrDeserialiserCostsOnlyAWarning) {
  CacheOptions<std::string> faulty = on_disk();
  faulty.scope = "ours";
  Texts(make_runtime(), "texts", faulty).get_or_build(1, large);
  faulty.serialize = [](const std::string&) -> std::string { throw std::runtime_error("too odd"); };
  faulty.deserialize = [](std::string_view) -> std::string {
    throw 7;  // NOLINT(bugprone-std-exception-baseclass)
  };
  const Runtime runtime = make_runtime();
  testing::internal::CaptureStderr();
  EXPECT_EQ(*Texts(runtime, "texts", faulty).get_or_build(1, large), large(1));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("too odd"), HasSubstr("no std::exception")));
  EXPECT_EQ(runtime.stats().disk_faults, 2U);
}

TEST_F(OwnObjects, ACacheNeedsASizeAndBothHalvesOfASerialiser) {
  EXPECT_THAT([] { Texts("texts", {}); },
              fails_with(ErrorCode::invalid_argument, "texts", "`size`"));
  CacheOptions<std::string> half = on_disk();
  half.deserialize = nullptr;
  EXPECT_THAT([&] { Texts("texts", half); },
              fails_with(ErrorCode::invalid_argument, "`deserialize`"));
}

}  // namespace
}  // namespace jitkeep::test
