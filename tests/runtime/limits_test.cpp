// What a program can do about eviction: change limits and policy, pin, and clear.
#include <deque>

#include "helpers/arrays.h"
#include "helpers/blobs.h"
#include "helpers/text_cache.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

using namespace std::chrono_literals;

/// As a user would write it. It shows what it is given.
class Fifo final : public EvictionPolicy {
 public:
  explicit Fifo(std::vector<Entry>& seen) : seen_(seen) {}

  void insert(const Entry& entry) override {
    queue_.push_back(entry.key);
    seen_.push_back(entry);
  }
  void touch(const Digest& /*key*/) override {}
  Digest victim() override { return queue_.front(); }
  void erase(const Digest& key) override { std::erase(queue_, key); }
  std::size_t bytes_per_entry() const override { return 32; }

 private:
  std::deque<Digest> queue_;
  std::vector<Entry>& seen_;
};

Policy fifo(std::vector<EvictionPolicy::Entry>& seen) {
  return {"fifo", [&seen] { return std::make_unique<Fifo>(seen); }};
}

TEST(Policies, MayBeTheUsersOwn) {
  std::vector<EvictionPolicy::Entry> seen;
  const Runtime runtime({.max_entries = 3, .policy = fifo(seen)});
  const Blobs blobs(runtime);
  for (const int number : {0, 1, 2, 0, 3}) blobs.use(number);
  EXPECT_EQ(runtime.stats().history_bytes, 3 * 32U);
  EXPECT_EQ(blobs.use_range(1, 4), 3);
  EXPECT_FALSE(blobs.use(0));
}

TEST(Policies, AreToldWhatAMissWouldReallyTake) {
  const TemporaryDirectory cache;
  std::vector<EvictionPolicy::Entry> seen;
  const Runtime runtime({.directory = cache.path(), .disk_limit = 0, .policy = fifo(seen)});
  const auto function = runtime.jit("total", total);
  function(counting({3}));
  EXPECT_GE(seen.back().miss_cost, runtime.stats().compile_time);

  runtime.configure({.disk_limit = 10'000'000});
  const Stats before = runtime.stats();
  function(counting({4}));
  EXPECT_EQ(runtime.stats().disk_writes, 1U);
  EXPECT_LE(seen.back().miss_cost, runtime.stats().load_time - before.load_time + 100us);

  runtime.configure({.disk_limit = 1 << 20});  // Too little to store it.
  const Stats stored = runtime.stats();
  text_cache(runtime, "large").get_or_build(0, [] { return std::string(2 << 20, 'x'); });
  EXPECT_EQ(runtime.stats().disk_writes, 1U);
  EXPECT_GE(seen.back().miss_cost, runtime.stats().compile_time - stored.compile_time);
}

TEST(Configure, ChangesLimitsWhileTheProgramRuns) {
  const Runtime runtime({.memory_limit = kUnlimited, .policy = "lru"});
  const Blobs blobs(runtime);
  blobs.use_range(0, 100);
  runtime.configure({.memory_limit = 500'000});
  EXPECT_EQ(runtime.stats().memory_limit, 500'000U);
  EXPECT_THAT(runtime.stats().memory_bytes,
              testing::AllOf(testing::Le(500'000U), testing::Gt(480'000U)));
  runtime.configure({.max_entries = 10, .device_limit = 12'345});
  EXPECT_EQ(runtime.stats().entries, 10U);
  EXPECT_EQ(runtime.stats().device_limit, 12'345U);
  EXPECT_EQ(blobs.use_range(90, 100), 10);

  runtime.configure({.memory_limit = kUnlimited, .max_entries = kUnlimited});
  blobs.use_range(0, 100);
  EXPECT_EQ(blobs.use_range(0, 100), 100);
}

TEST(Configure, ChangesThePolicyAndKeepsTheEntries) {
  const Runtime runtime({.max_entries = 50, .policy = "lru"});
  const Blobs blobs(runtime);
  blobs.use_range(0, 60);
  EXPECT_EQ(blobs.use_range(0, 60), 0);
  runtime.configure({.policy = "tinylfu"});
  EXPECT_EQ(blobs.use_range(10, 60), 50);
}

TEST(Configure, RaisesTheLimitBeforeItChargesALargerHistory) {
  const Runtime runtime({.memory_limit = 100'000, .policy = "lru"});
  const Blobs blobs(runtime, 100);
  blobs.use_range(0, 500);
  const std::uint64_t entries = runtime.stats().entries;
  runtime.configure({.memory_limit = 1'000'000, .policy = "adaptive"});
  EXPECT_EQ(runtime.stats().entries, entries);
}

TEST(Configure, LeavesTheStoreAloneWhenItTurnsTheDiskTierOff) {
  const TemporaryDirectory cache;
  const Runtime runtime({.directory = cache.path(), .disk_limit = 10'000'000});
  const auto function = runtime.jit("total", total);
  function(counting({3}));
  runtime.configure({.disk_limit = 0});
  function(counting({4}));
  runtime.clear();
  runtime.configure({.disk_limit = 10'000'000});
  function(counting({3}));
  EXPECT_EQ(runtime.stats().disk_writes, 1U);
  EXPECT_EQ(runtime.stats().disk_hits, 1U);
}

TEST(Configure, RefusesWhatCannotChangeAndThenChangesNothing) {
  const Runtime runtime({.memory_limit = 10'000});
  const auto change_salt = [&] { runtime.configure({.memory_limit = 5000, .salt = "x"}); };
  EXPECT_THAT(change_salt, fails_with(ErrorCode::bad_config, "JITKEEP_SALT"));
  const auto lose_policy = [&] {
    runtime.configure({.memory_limit = 5000, .policy = Policy("none", {})});
  };
  EXPECT_THAT(lose_policy, fails_with(ErrorCode::bad_config, "none"));
  EXPECT_EQ(runtime.stats().memory_limit, 10'000U);
}

TEST(KernelPin, KeepsAKernelAndItsSignatureThroughEvictionsAndClears) {
  const Runtime runtime(without_disk({.memory_limit = 100'000}));
  const auto scale =
      runtime.jit("scale", [](const Tensor& x, int by) { return std::tuple(x * by, x); });
  KernelPin pin = scale.pin(counting({2}), 3);
  const KernelPin copy = pin;
  pin = {};
  Blobs(runtime).use_range(0, 100);
  scale.clear();
  runtime.clear();
  EXPECT_THAT(floats(std::get<0>(scale(counting({2}), 3))), ElementsAre(0, 3));
  const Stats stats = runtime.stats();
  EXPECT_EQ(stats.compiles, 101U);
  EXPECT_EQ(stats.traces, 1U);
  EXPECT_EQ(stats.pinned_entries, 1U);
}

TEST(KernelPin, HoldsBeyondTheLimitAndThenLetsGo) {
  const Runtime runtime(without_disk({.memory_limit = 0}));
  const auto function = runtime.jit("total", total);
  {
    const KernelPin pin = function.pin(counting({3}));
    EXPECT_EQ(function(counting({3})).item<float>(), 3);
    EXPECT_EQ(runtime.stats().compiles, 1U);
    EXPECT_GT(runtime.stats().overshoot_bytes, 0U);
  }
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST(KernelPin, MayOutliveItsFunctionAndItsRuntime) {
  const KernelPin pin = Runtime(without_disk()).jit("total", total).pin(counting({3}));
  EXPECT_TRUE(pin);
}

TEST(Clear, OfOneFunctionLeavesTheOthersAndWhatTheyShare) {
  const Runtime runtime(without_disk());
  const auto first = runtime.jit("first", total);
  const auto second = runtime.jit("second", total);
  for (const int length : {2, 3}) first(counting({length}));
  for (const int length : {3, 4}) second(counting({length}));
  first.clear();
  EXPECT_EQ(runtime.stats().entries, 2U);
  for (const int length : {3, 4}) second(counting({length}));
  EXPECT_EQ(runtime.stats().traces, 4U);
  second.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST(Clear, OfOneCacheFindsEvenTheValuesThatLostTheirSignatures) {
  const Runtime runtime({.memory_limit = 100'000, .policy = "lru"});
  const Cache<std::string, int> tiny(runtime, "tiny", {.size = [](int) { return 4; }});
  for (int i = 0; i < 500; ++i) tiny.get_or_build(std::string(400 + i, 'k'), [] { return 1; });
  ASSERT_LT(runtime.stats().signatures, runtime.stats().entries);
  tiny.clear();
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

TEST(Clear, OfAnMlirModuleWaitsForItsPin) {
  const Runtime runtime(without_disk());
  const MlirModule module(runtime, {.code = "func.func @f(%x: f32) -> f32 { return %x : f32 }"});
  KernelPin pin = module.pin();
  module.clear();
  EXPECT_EQ(module.compile().origin, Origin::memory);
  pin = {};
  module.clear();
  EXPECT_EQ(runtime.stats().entries, 0U);
}

}  // namespace
}  // namespace jitkeep::test
