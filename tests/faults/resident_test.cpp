// Memory as the operating system sees it, over long runs.
#include <unistd.h>

#include <cstring>

#include "cache/tiered_cache.h"
#include "fixture.h"
#include "helpers/blobs.h"
#include "runtime/cpu/cpu_kernel.h"

namespace jitkeep::test {
namespace {

class LongRuns : public Faulty {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "a sanitizer keeps memory that was freed";
  }

  static std::int64_t resident() {
    return static_cast<std::int64_t>(resident_bytes(getpid()).value);
  }
  static std::ptrdiff_t mappings() { return lines_in(read_file("/proc/self/maps").value()); }

  static constexpr std::int64_t kMiB = 1 << 20;
};

/// Compiling each kernel would take hours. This writes its number over the constant of a compiled
/// one, so that each has code and an answer of its own, and adds data to vary the size.
class PatchedKernel final : public Recipe {
 public:
  static constexpr int kPlaceholder = 0x1A2B3C4D;

  PatchedKernel(KernelImage image, int number, std::size_t padding, CodeArena& arena)
      : Recipe(name(), {{"number", encode(number)}}, name(), /*variant=*/{}),
        image_(std::move(image)),
        number_(number),
        arena_(arena) {
    image_.memory.append(padding, 'x');
  }

  Built build(const Reserve& reserve) override {
    const Bytes placeholder(reinterpret_cast<const char*>(&kPlaceholder), sizeof kPlaceholder);
    for (std::size_t at = 0; (at = image_.memory.find(placeholder, at)) != Bytes::npos;)
      std::memcpy(&image_.memory[at], &number_, sizeof number_);
    return {CpuKernel::load(image_, reserve, arena_), std::chrono::milliseconds(1 + number_ % 100)};
  }

  std::optional<Serialized> serialize() override { return Serialized{seal_record(image_)}; }
  Object load(Artifact artifact, const Reserve& reserve) override {
    return CpuKernel::load(open_image(artifact.payload), reserve, arena_);
  }
  std::string signature() const override { return fmt::format("({})", number_); }

 protected:
  void describe(ReadableKey& key) const override { key.request = {{"number", signature()}}; }

 private:
  static const std::string& name() {
    static const std::string text = "patched";
    return text;
  }

  KernelImage image_;
  int number_;
  CodeArena& arena_;
};

TEST_F(LongRuns, AHundredThousandKernelsLevelOffAtTheLimitAndAddNoThreadsOrMappings) {
  ASSERT_TRUE(runs_right(Runtime(config()), PatchedKernel::kPlaceholder));
  const EntryId id = store().ask(store::List()).at(0).label.key.id;
  const KernelImage image =
      open_image(open_artifact(store().ask(store::Get{id}).value(), id).payload);
  CodeArena arena;
  const Settings settings(without_disk({.memory_limit = 32 * kMiB, .log_level = LogLevel::error}));
  TieredCache cache(settings);
  const auto obtain = [&](int number) {
    PatchedKernel recipe(image, number, std::size_t{100} << random() % 10, arena);
    return std::static_pointer_cast<const CpuKernel>(cache.obtain(recipe).object);
  };
  obtain(100'000);  // The first miss starts the cache's threads.
  const auto before = std::tuple(resident(), mappings(), files_in("/proc/self/task"));
  for (int number = 0; number < 100'000; ++number) {
    const auto kernel = obtain(number);
    std::array<int, 2> result{};
    std::array argument{1, 2};
    alignas(kScratchAlignment) std::array<char, 1024> scratch{};
    kernel->entry()(std::array<void*, 2>{&result, &argument}.data(), nullptr, &scratch, nullptr);
    ASSERT_THAT(result, ElementsAre(number + 3, 2 * number + 3));
    if (number % 10'000 != 9'999) continue;
    EXPECT_THAT(resident() - std::get<0>(before),
                testing::AllOf(testing::Gt(28 * kMiB), testing::Lt(35 * kMiB)));
  }
  EXPECT_EQ(cache.stats().compiles, 100'001U);
  EXPECT_LT(mappings() - std::get<1>(before), 20);
  EXPECT_LE(files_in("/proc/self/task"), std::get<2>(before));
}

TEST_F(LongRuns, ShortLivedThreadsShareOneBudgetAndLeaveNothing) {
  const Runtime runtime(without_disk({.memory_limit = kMiB, .log_level = LogLevel::error}));
  const Blobs blobs(runtime);
  const auto run_threads = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      std::jthread([&] { EXPECT_TRUE(runs_right(runtime, 1) && !blobs.use(number)); }).join();
    }
    return resident();
  };
  const std::int64_t early = run_threads(0, 1000);
  EXPECT_LT(run_threads(1000, 11'000) - early, kMiB / 4);
}

TEST_F(LongRuns, AThousandCyclesOfCompileAndClearShowNoSlope) {
  const Runtime runtime(without_disk({.log_level = LogLevel::error}));
  const auto cycle = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      EXPECT_TRUE(runs_right(runtime, number));
      runtime.clear();
    }
    return resident();
  };
  const std::int64_t early = cycle(0, 100);
  EXPECT_LT(cycle(100, 1000) - early, kMiB / 4);
  EXPECT_EQ(runtime.stats().compiles, 1000U);
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
}

}  // namespace
}  // namespace jitkeep::test
