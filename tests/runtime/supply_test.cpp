// Where kernels come from when memory has none: the disk tier and the compile workers.
#include "helpers/supply.h"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

#include "cache/disk/client/connection.h"
#include "cache/disk/directory.h"
#include "helpers/environment.h"

namespace jitkeep::test {
namespace {

TEST_F(Supply, ASecondRuntimeCompilesNothingAndStartsNoWorker) {
  const Stats first = call_once(config());
  EXPECT_EQ(first.compiles, 1U);
  EXPECT_EQ(first.disk_writes, 1U);
  EXPECT_GT(first.worker_bytes, 0U);
  EXPECT_GT(first.store_bytes, 0U);
  EXPECT_GT(first.trace_time.count(), 0);
  EXPECT_GT(first.compile_time.count(), 0);

  const Stats second = call_once(config());
  EXPECT_EQ(second.disk_hits, 1U);
  EXPECT_EQ(second.compiles + second.workers_started, 0U);
  EXPECT_GT(second.load_time.count(), 0);
}

TEST_F(Supply, ADiskLimitOfZeroTouchesNoDirectory) {
  call_once(without_disk(config()));
  EXPECT_TRUE(is_empty(folder.path()));
}

TEST_F(Supply, AnUnusableDirectoryGivesOneWarningAndRightAnswers) {
  std::ofstream(folder.path() / "cache") << "a file";
  const std::string log = logged_by([&] {
    const Runtime runtime(config());
    for (int length = 2; length < 6; ++length) {
      EXPECT_EQ(runtime.jit("total", total)(counting({length})).item<float>(),
                total_of_counting(length));
    }
  });
  EXPECT_THAT(log, HasSubstr("memory only"));
  EXPECT_EQ(std::ranges::count(log, '\n'), 1) << log;
}

TEST_F(Supply, AnEntryThatCannotBeLoadedIsRecompiledAndRepaired) {
  call_once(config());
  auto store =
      store::Connection::open({store::store_path(*config().directory), default_helper_directory()});
  const Label label = store.ask(store::List()).at(0).label;
  store.ask(store::Put{label, seal_record(Artifact{label.key.id, {}, "not an image"}), ""});

  EXPECT_THAT(logged_by([&] { EXPECT_EQ(call_once(config()).compiles, 1U); }),
              HasSubstr("damaged"));
  EXPECT_EQ(call_once(config()).disk_hits, 1U);
}

TEST_F(Supply, AMissNamesTheFieldThatDiffers) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(without_disk({.log_level = LogLevel::info}));
  const auto scaled = [&](float factor, const Array& x, int shift) {
    return logged_by([&] {
      runtime.jit("scaled", [=](const Tensor& v, int axis) { return sum(v, axis) * factor; })(
          x, shift);
    });
  };
  EXPECT_THAT(scaled(2, counting({3, 3}), 0), HasSubstr("compiling scaled(f32[3, 3], int #"));
  EXPECT_THAT(scaled(2, counting({4, 3}), 0),
              HasSubstr("argument 0 changed shape from [3, 3] to [4, 3]"));
  EXPECT_THAT(scaled(2, counting({4, 3}), 1), HasSubstr("argument 1 changed from int #"));
  EXPECT_THAT(scaled(2.5, counting({4, 3}), 1), HasSubstr("constant 0 changed from 2 to 2.5"));
  EXPECT_EQ(scaled(2.5, counting({4, 3}), 1), "");
  EXPECT_THAT(logged_by([&] {
                runtime.jit("scaled", [](const Tensor& v, int axis) { return max(v, axis) * 2.5; })(
                    counting({4, 3}), 1);
              }),
              HasSubstr("operations changed from [sum multiply] to [max multiply]"));
}

TEST_F(Supply, AnotherSaltIsAMissThatIsExplainedFromDisk) {
  call_once(config({.salt = "old"}));
  EXPECT_THAT(logged_by([&] {
                EXPECT_EQ(call_once(config({.salt = "new", .log_level = LogLevel::info})).compiles,
                          1U);
              }),
              HasSubstr(R"(salt changed from "old" to "new")"));
}

TEST_F(Supply, AnotherCompilerBuildSharesNoEntry) {
  call_once(config());
  const Config other = with_worker("true", {.log_level = LogLevel::info});
  EXPECT_THAT(logged_by([&] { EXPECT_EQ(call_once(other).compiles, 1U); }),
              HasSubstr("compiler changed from"));
}

TEST_F(Supply, WithNoCompilerInstalledAnyRunnableVariantServes) {
  call_once(config());
  const Config bare = with_worker(nullptr);
  EXPECT_EQ(call_once(bare).disk_hits, 1U);
  EXPECT_THAT([&] { call_once(bare, 5); },
              fails_with(ErrorCode::compile_failed, "total(f32[5])", "jitkeep-mlir"));
}

TEST_F(Supply, ACrashedWorkerGivesItsDiagnosticsAndTheNextCallWorks) {
  const ScopedVariable own_kernels = kernel_for_each_shape();
  const Runtime runtime(with_worker("echo out of registers >&2; ulimit -c 0; kill -SEGV $$"));
  const auto function = runtime.jit("total", total);
  EXPECT_THAT(
      [&] { function(counting({4})); },
      fails_with(ErrorCode::compile_failed, "total(f32[4])", "signal 11", "out of registers"));
  EXPECT_EQ(runtime.stats().memory_bytes, 0U);
  EXPECT_EQ(runtime.stats().failed_compiles, 1U);
  EXPECT_EQ(function(counting({4})).item<float>(), 6);
}

TEST_F(Supply, AHungWorkerTimesOutAndTheNextCallWorks) {
  const Runtime runtime(with_worker("echo thinking >&2; exec sleep 600",
                                    {.compile_timeout = std::chrono::seconds(3)}));
  const auto function = runtime.jit("total", total);
  EXPECT_THAT([&] { function(counting({4})); }, fails_with(ErrorCode::timeout, "total(f32[4])",
                                                           "JITKEEP_COMPILE_TIMEOUT", "thinking"));
  EXPECT_EQ(function(counting({4})).item<float>(), 6);
}

TEST_F(Supply, AForkedChildAndItsParentLoadEachOthersKernels) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start threads after a fork";
#endif
  const Runtime runtime(config());
  const auto function = runtime.jit("total", total);
  const auto right = [&](int length) {
    return function(counting({length})).item<float>() == total_of_counting(length);
  };
  ASSERT_TRUE(right(4));
  runtime.clear();

  const pid_t child = fork();
  if (child == 0) _exit(right(4) && right(5) && runtime.stats().disk_hits == 1 ? 0 : 1);
  EXPECT_TRUE(right(6));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(right(5));
  EXPECT_EQ(runtime.stats().compiles, 2U);
}

}  // namespace
}  // namespace jitkeep::test
