// Several processes on one directory, some of which die or stop.
#include <csignal>

#include "fixture.h"

namespace jitkeep::test {
namespace {

using Processes = Faulty;
using testing::StartsWith;

TEST_F(Processes, SixteenColdOnesCompileEachKernelOnceAndALaterOneNone) {
  EXPECT_EQ(compiles_of_cold_crowd([](int) { return Variables{{"JITKEEP_LOG", "warn"}}; }), 20);
  EXPECT_EQ(client({"kernels=20"}).out, "compiles 0, bundle 0, disk 20, remote 0\n");
}

TEST_F(Processes, RandomKillsOfStoresWorkersAndClientsCostOnlyTime) {
  const Variables settings = variables({{"JITKEEP_DISK_LIMIT", "1MiB"}});
  std::array<std::optional<RunningClient>, 3> clients;
  const auto start = [&](std::optional<RunningClient>& client) {
    client.emplace(settings, std::vector{fmt::format("churn={}", random() % 100'000)});
  };
  std::ranges::for_each(clients, start);
  std::array<int, 3> kills{};
  while (kills[0] + kills[1] + kills[2] < rounds(500)) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
    std::optional<RunningClient>& client = clients.at(random() % clients.size());
    const auto choice = random() % 5;
    if (choice < 2) {
      kills[0] += kill(store().store_pid(), SIGKILL) + 1;
    } else if (choice < 4) {  // A worker, or a store that is starting.
      for (const pid_t child : children_of(client->pid())) kills[1] += kill(child, SIGKILL) + 1;
    } else {
      kills[2] += kill(client->pid(), SIGKILL) + 1;
      ASSERT_THAT(client->finish(), StartsWith("died of signal 9"));
      start(client);
    }
  }
  EXPECT_THAT(kills, testing::Each(testing::Gt(rounds(50))));
  for (std::optional<RunningClient>& client : clients) {
    EXPECT_THAT(client->finish(), testing::AllOf(StartsWith("exited with status 0"),
                                                 testing::Not(HasSubstr("damaged"))));
  }
  const Variables roomy{{"JITKEEP_DISK_LIMIT", "1GiB"}};
  EXPECT_EQ(client({"kernels=30"}, roomy).err, "");
  EXPECT_THAT(client({"kernels=30"}, roomy).out, StartsWith("compiles 0,"));
}

TEST_F(Processes, AKilledWorkerIsReplacedWithinTheCallButNotForEver) {
  EXPECT_EQ(call_once(with_worker("kill -9 $$")).workers_started, 2U);
  remove_all(folder / "helpers");
  EXPECT_THAT([&] { call_once(with_worker("rmdir \"$0.started\"; kill -9 $$"), 5); },
              fails_with(ErrorCode::compile_failed, "signal 9"));
}

TEST_F(Processes, AWaiterTakesOverFromAKilledCompilerAndOutwaitsAStoppedOne) {
  const fs::path helpers = *with_worker("read -r nothing; exec sleep 600").helper_directory;
  for (const int signal : {SIGKILL, SIGSTOP}) {
    remove(helpers / "jitkeep-mlir.started");
    Variables same{{"JITKEEP_HELPER_DIR", helpers}, {"JITKEEP_SALT", std::to_string(signal)}};
    const RunningClient holder(variables(same), {"kernels=1"});
    ASSERT_TRUE(eventually([&] { return exists(helpers / "jitkeep-mlir.started"); }));
    const std::vector<pid_t> workers = children_of(holder.pid());
    kill(holder.pid(), signal);
    for (const pid_t worker : workers) kill(worker, SIGKILL);

    if (signal == SIGSTOP) same["JITKEEP_COMPILE_TIMEOUT"] = "3s";
    const Finished waiter = client({"kernels=1"}, same);
    EXPECT_THAT(waiter.out, StartsWith("compiles 1,"));
    EXPECT_EQ(waiter.err.find("compiling here instead") != std::string::npos, signal == SIGSTOP)
        << waiter.err;
  }
}

TEST_F(Processes, AStoppedStoreCostsOneBoundedWaitForAllThreads) {
  const Runtime runtime(config());
  ASSERT_TRUE(runs_right(runtime, 0));
  const pid_t pid = store().store_pid();
  kill(pid, SIGSTOP);
  const std::string log = logged_by([&] {
    std::vector<std::jthread> threads;
    for (int number = 1; number <= 8; ++number) {
      threads.emplace_back([&, number] { EXPECT_TRUE(runs_right(runtime, number)); });
    }
  });
  kill(pid, SIGCONT);
  EXPECT_THAT(log, HasSubstr("no answer in 10 s"));
  EXPECT_EQ(lines_in(log), 1) << log;
  EXPECT_THAT(client({"kernels=1"}).out, StartsWith("compiles 0,"));
}

TEST_F(Processes, TwoVersionsShareADirectory) {
  const Variables other{{"JITKEEP_HELPER_DIR", *with_worker("true").helper_directory}};
  const fs::path of_a_later_format = directory() / "store-v2/db/CURRENT";
  create_directories(of_a_later_format.parent_path());
  permissions(directory(), fs::perms::owner_all);
  replace_file(of_a_later_format, "theirs");
  for (const char* const compiles : {"compiles 2,", "compiles 0,"}) {
    EXPECT_THAT(client({"kernels=2"}).out, StartsWith(compiles));
    EXPECT_THAT(client({"kernels=2"}, other).out, StartsWith(compiles));
  }

  Channel later = store().into_channel();
  later.send(encode(std::variant_size_v<store::Request>, ByteView("a request of a later version")));
  EXPECT_THAT(std::get<store::Failure>(decode<store::Answer<store::Hello>>(later.receive().value()))
                  .message,
              HasSubstr("older jitkeep"));
  later.send(encode(store::Request(store::Clear())));
  EXPECT_EQ(std::get<0>(decode<store::Answer<store::Clear>>(later.receive().value())).entries, 4U);
  EXPECT_EQ(read_file(of_a_later_format), "theirs");
}

}  // namespace
}  // namespace jitkeep::test
