// The library as a guest in a program that knows nothing of it.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "fixture.h"
#include "helpers/blobs.h"
#include "helpers/process.h"

namespace jitkeep::test {
namespace {

using Guest = Faulty;

TEST_F(Guest, AChildCanUseTheCacheWhateverOtherThreadsWereDoingAtTheFork) {
  const Runtime runtime(
      config({.memory_limit = 200'000, .log_level = LogLevel::off, .memory_soft_limit = 0}));
  const Blobs blobs(runtime);
  std::atomic<int> compiling = 100;
  const std::vector<std::function<void(int)>> tasks{
      [&](int) { EXPECT_TRUE(runs_right(runtime, ++compiling)); },
      [&](int round) { EXPECT_TRUE(runs_right(runtime, round % 8)); },
      [&](int round) { blobs.use(round % 50); },
      [&](int round) { round % 100 == 0 ? runtime.clear() : void(runtime.stats()); }};
  std::vector<std::jthread> threads;
  threads.reserve(tasks.size());
  for (const auto& task : tasks) {
    threads.emplace_back([&](const std::stop_token& stop) {
      for (int round = 0; !stop.stop_requested(); ++round) task(round);
    });
  }
  for (int round = 0; round < rounds(100); ++round) {
    const WarmUp warm_up =
        runtime.jit("planned", numbered_kernel(-round)).warm_up(Placeholder(DType::i32, {2}));
    const auto use_everything = [&] {
      if (kSanitized) return true;  // The sanitizers' own locks do not survive such a fork.
      warm_up.wait();
      blobs.use_range(0, 50);
      const bool right = runs_right(runtime, compiling) && runs_right(runtime, round % 8);
      runtime.clear();
      return right && runtime.stats().disk_faults == 0;
    };
    ASSERT_EQ(status_of_fork(use_everything), 0) << "round " << round;
    warm_up.wait();
  }
}

TEST_F(Guest, AForkMayMeetTheFirstUseOfTheDefaultRuntime) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' own locks do not survive such a fork";
  const auto race = [] {
    const std::jthread first_use([] { stats(); });
    return status_of_fork([] { return stats().compiles == 0; }) == 0;
  };
  for (int round = 0; round < 100; ++round) ASSERT_EQ(status_of_fork(race), 0) << "round " << round;
}

TEST_F(Guest, ItLeavesNoHandlerOutputDescriptorThreadOrChild) {
  const auto signal_handling = [] {
    const Bytes status = read_file("/proc/thread-self/status").value();
    const std::size_t start = status.find("SigBlk");
    return status.substr(start, status.find("CapInh") - start);
  };
  std::jthread([] {}).join();  // glibc and the sanitizers prepare for threads with the first.
  const std::string signals = signal_handling();
  const auto descriptors = files_in("/proc/self/fd");
  const auto threads = files_in("/proc/self/task");
  testing::internal::CaptureStdout();
  logged_by([&] {
    const Runtime runtime(config(
        {.log_level = LogLevel::trace, .memory_soft_limit = 0, .record = folder / "log.csv"}));
    EXPECT_TRUE(runs_right(runtime, 1));
    kill_store();
    EXPECT_TRUE(runs_right(runtime, 2));
    EXPECT_EQ(signal_handling(), signals);
  });
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
  EXPECT_EQ(files_in("/proc/self/fd"), descriptors);
  EXPECT_TRUE(eventually([&] { return files_in("/proc/self/task") == threads; }));
  EXPECT_THAT(children_of(getpid()), testing::IsEmpty());
}

TEST_F(Guest, NothingThatItOpensSurvivesAnExec) {
  const std::string before = run({"ls", "/proc/self/fd"}).out;
  const Runtime runtime(config({.record = folder / "log.csv"}));
  ASSERT_TRUE(runs_right(runtime, 1));
  EXPECT_EQ(run({"ls", "/proc/self/fd"}).out, before);
}

TEST_F(Guest, AWarningThatNobodyReadsRaisesNoSigpipe) {
  EXPECT_EQ(status_of_fork([] {
              std::array<int, 2> ends{};
              std::signal(SIGPIPE, SIG_DFL);
              if (pipe(ends.data()) != 0 || dup2(ends[1], STDERR_FILENO) < 0) return false;
              close(ends[0]);
              const Runtime warns({.memory_limit = 5000, .memory_soft_limit = 6000});
              return true;
            }),
            0);
}

TEST_F(Guest, ItWorksWhateverTheHostDoesWithSigchld) {
  const auto reap_all = [](int /*signal*/) {
    const int earlier_error = errno;
    while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
    errno = earlier_error;
  };
  int length = 2;
  for (const auto& [handler, flags] :
       {std::pair(SIG_IGN, 0), {SIG_DFL, SA_NOCLDWAIT}, {+reap_all, 0}}) {
    struct sigaction action{};
    struct sigaction usual{};
    action.sa_handler = handler;
    action.sa_flags = flags;
    sigaction(SIGCHLD, &action, &usual);
    remove_all(folder / "helpers");
    remove_all(directory());
    const Stats stats = call_once(with_worker("kill -9 $$"), ++length);
    EXPECT_EQ(stats.disk_writes, 1U);
    EXPECT_EQ(stats.disk_faults, 0U);
    sigaction(SIGCHLD, &usual, nullptr);
  }
}

TEST_F(Guest, ItsHelpersEndAfterTheLastClientIsKilled) {
  const RunningClient only(variables(), {"kernels=1", "wait"});
  ASSERT_TRUE(eventually([&] { return store().ask(store::GetTotals()).entries == 1; }));
  std::vector<pid_t> helpers = children_of(only.pid());
  helpers.push_back(store().store_pid());
  kill(only.pid(), SIGKILL);
  const auto have_ended = [&] { return std::ranges::all_of(helpers, has_ended); };
  // 15 seconds, counted in sleeps, so that a pause of the whole machine counts as one.
  for (int tenths = 0; tenths < 150 && !have_ended(); ++tenths)
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_TRUE(kSanitized ? eventually(have_ended) : have_ended());  // A leak check takes time.
}

TEST_F(Guest, ExitIsCleanWithLiveHandlesStaticsAndCompilesUnderWay) {
  for (int round = 0; round < rounds(20); ++round) {
    // Detached threads hold memory, which is no leak.
    const Finished finished = client({"busy"}, {{"JITKEEP_SALT", std::to_string(round)},
                                                {"LSAN_OPTIONS", "detect_leaks=0"},
                                                {"JITKEEP_LOG", "error"}});
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.err, "");
  }
}

}  // namespace
}  // namespace jitkeep::test
