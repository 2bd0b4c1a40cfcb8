// What support/ asks of the operating system: sockets, processes, files and limits.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "helpers/environment.h"
#include "helpers/errors.h"
#include "helpers/eventually.h"
#include "helpers/process.h"
#include "support/encoding/digest.h"
#include "support/files/temporary_directory.h"
#include "support/memory/mapping.h"
#include "support/memory/slab.h"
#include "support/process/channel.h"
#include "support/process/child_process.h"
#include "support/process/per_process.h"
#include "support/system/build_id.h"
#include "support/system/machine.h"
#include "support/threads/background_runner.h"
#include "support/threads/thread.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;
using test::eventually;
using test::fails_with;

struct Connected {
  std::pair<UniqueFd, UniqueFd> ends = Channel::socket_pair();
  int raw_sender = ends.first.get();
  std::optional<Channel> sender{std::move(ends.first)};
  Channel receiver{std::move(ends.second)};

  bool send_raw(ByteView bytes) const {
    return write(raw_sender, bytes.data(), bytes.size()) == std::ssize(bytes);
  }
};

/// The letter that `ps` shows: S for sleeping, Z for ended.
char state_of(pid_t pid) {
  const Bytes stat = read_file("/proc/" + std::to_string(pid) + "/stat").value_or(") X");
  return stat.at(stat.rfind(')') + 2);
}

void write_file(const fs::path& path, std::string_view content) {
  create_directories(path.parent_path());
  std::ofstream(path) << content;
}

TEST(Channel, DeliversWholeMessagesInOrder) {
  const std::vector<Bytes> messages{"a", "", Bytes(3'000'000, 'b'), "c", Bytes(8188, 'd'), "e"};
  Connected link;
  const std::jthread sending([&] {
    for (const Bytes& message : messages) link.sender->send(message);
    link.sender.reset();
  });
  for (const Bytes& message : messages) {
    EXPECT_TRUE(link.receiver.receive() == message);
    if (message.size() > 1) link.receiver.release_message();
  }
  EXPECT_FALSE(link.receiver.receive());
}

TEST(Channel, GivesNothingOfAMessageThatWasCutShort) {
  Connected link;
  ASSERT_TRUE(link.send_raw({"\x05\0\0\0abc", 7}));
  link.sender.reset();
  EXPECT_FALSE(link.receiver.receive());
}

TEST(Channel, RefusesAnAbsurdLength) {
  Connected link;
  ASSERT_TRUE(link.send_raw("\xFF\xFF\xFF\xFF"));
  EXPECT_THAT([&] { link.receiver.receive(); }, fails_with(ErrorCode::corrupt_data, "limit"));
}

TEST(Channel, ThrowsInsteadOfRaisingSigpipe) {
  Connected link;
  EXPECT_FALSE(link.receiver.hung_up());
  link.sender.reset();
  EXPECT_TRUE(link.receiver.hung_up());
  EXPECT_THAT([&] { link.receiver.send("x"); }, fails_with(ErrorCode::system));
}

TEST(Channel, TimesOutOnASilentPeer) {
  for (const int milliseconds : {1, 0, -1}) {
    Connected link;
    link.receiver.set_timeout(std::chrono::milliseconds(milliseconds));
    EXPECT_THAT([&] { link.receiver.receive(); }, fails_with(ErrorCode::timeout));
    EXPECT_THAT([&] { link.receiver.send(Bytes(8'000'000, 'x')); }, fails_with(ErrorCode::timeout));
  }
}

TEST(Channel, TakesAnAnswerThatCameWhileTheProcessWasSuspended) {
  constexpr std::chrono::milliseconds kTimeout{500};
  Connected link;
  link.receiver.set_timeout(kTimeout);
  const auto takes_answer = [&]() noexcept { return link.receiver.receive() == "late"; };
  const Stopwatch running;
  const pid_t child = fork();
  if (child == 0) _exit(takes_answer() ? 0 : 1);

  int status = 0;
  ASSERT_TRUE(eventually([&] { return state_of(child) == 'S' || running.elapsed() > kTimeout; }));
  kill(child, SIGSTOP);
  waitpid(child, &status, WUNTRACED);
  const bool suspended_in_time = running.elapsed() < kTimeout;
  link.sender->send("late");
  std::this_thread::sleep_for(kTimeout);  // Lets its deadline pass.
  if (WIFSTOPPED(status)) {
    kill(child, SIGCONT);
    waitpid(child, &status, 0);
  }
  if (!suspended_in_time) GTEST_SKIP() << "the machine is too busy to set the scene";
  EXPECT_EQ(status, 0);
}

TEST(Channel, HangingUpWakesItsOwnReceiver) {
  Connected link;
  const std::jthread waiting([&] { EXPECT_FALSE(link.receiver.receive()); });
  link.receiver.hang_up();
}

struct Ending {
  std::string how;
  std::string output;
};

Ending run_script(const std::string& script, const UniqueFd& input = {}) {
  ChildProcess child("/bin/sh", {"-c", script}, input);
  siginfo_t ended{};
  waitid(P_PID, child.pid(), &ended, WEXITED | WNOWAIT);
  return {child.stop(), child.output()};
}

TEST(ChildProcess, ReadsItsInputAndReportsItsOutputAndStatus) {
  const jitkeep::TemporaryDirectory folder;
  write_file(folder / "input", "in\n");
  const Ending ending = run_script(R"(cat; printf 'err\033' >&2; exit 3)",
                                   UniqueFd(open((folder / "input").c_str(), O_RDONLY)));
  EXPECT_EQ(ending.how, "exited with status 3");
  EXPECT_EQ(ending.output, "in\nerr\\x1b");
}

TEST(ChildProcess, KeepsOnlyTheEndOfLongOutput) {
  const std::string output = run_script("seq 100000").output;
  EXPECT_TRUE(output.ends_with("\n100000"));
  EXPECT_LE(output.size(), 8192U);
}

TEST(ChildProcess, InheritsNoDescriptorPreloadOrIgnoredSignal) {
  const UniqueFd inheritable(open("/dev/null", O_RDONLY));
  const test::ScopedVariable preload("LD_PRELOAD", "libm.so.6");
  const auto before = std::signal(SIGTERM, SIG_IGN);
  const Ending ending =
      run_script("test -e /proc/$$/fd/" + std::to_string(inheritable.get()) +
                 " && echo leaked; readlink /proc/$$/fd/0; echo $LD_PRELOAD; kill -TERM $$");
  std::signal(SIGTERM, before);
  EXPECT_EQ(ending.output, "/dev/null");
  EXPECT_EQ(ending.how, "died of signal 15 (Terminated)");
}

TEST(ChildProcess, IsKilledAndReapedWithItsOwner) {
  const pid_t pid = ChildProcess("/bin/sleep", {"600"}, {}).pid();
  EXPECT_EQ(state_of(pid), 'X');
}

TEST(ChildProcess, WorksWhenTheHostIgnoresSigchld) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(run_script("exit 3").how, "ended");
  EXPECT_EQ(ChildProcess("/bin/sleep", {"600"}, {}).stop(), "ended");
  std::signal(SIGCHLD, before);
}

TEST(ChildProcess, NamesAProgramThatIsMissing) {
  EXPECT_THAT([] { ChildProcess("/no/such/helper", {}, {}).stop(); },
              fails_with(ErrorCode::system, "/no/such/helper", "No such file"));
}

TEST(Machine, TakesTheTightestLimitAmongACgroupAndItsAncestors) {
  const jitkeep::TemporaryDirectory root;
  EXPECT_EQ(cgroup_memory_limit(root.path()), ByteCount::unlimited());
  write_file(root / "proc/self/cgroup", "0::/pod/job:1\n");
  write_file(root / "sys/fs/cgroup/pod/job:1/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), ByteCount::unlimited());
  write_file(root / "sys/fs/cgroup/pod/memory.max", "2097152\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), 2_MiB);
  write_file(root / "sys/fs/cgroup/pod/job:1/memory.max", "1048576\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), 1_MiB);
}

TEST(Machine, UsesNoMoreCoresThanItsCgroupsQuota) {
  const jitkeep::TemporaryDirectory root;
  const unsigned all = usable_cores(root.path());
  write_file(root / "proc/self/cgroup", "3:cpu,cpuacct:/job\n0::/pod/job\n");
  write_file(root / "sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(usable_cores(root.path()), all);
  write_file(root / "sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  EXPECT_EQ(usable_cores(root.path()), 1U);
  write_file(root / "sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  EXPECT_EQ(usable_cores(root.path()), std::min(all, 2U));
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(usable_cores(root.path()), 1U);
}

TEST(Machine, ReadsAVersion1CgroupThatAContainerSeesAtTheRoot) {
  const jitkeep::TemporaryDirectory root;
  write_file(root / "proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), ByteCount::unlimited());
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "1048576\n");
  EXPECT_EQ(cgroup_memory_limit(root.path()), 1_MiB);
}

TEST(Machine, LeavesThePageCacheOutOfACgroupsUse) {
  const jitkeep::TemporaryDirectory root;
  write_file(root / "proc/self/cgroup", "4:memory:/\n0::/job\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  write_file(root / "sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  write_file(root / "sys/fs/cgroup/memory/memory.stat",
             "active_file 1\ntotal_active_file 100\ntotal_inactive_file 200\n");
  write_file(root / "sys/fs/cgroup/job/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/job/memory.high", "2000\n");
  write_file(root / "sys/fs/cgroup/job/memory.current", "1500\n");
  write_file(root / "sys/fs/cgroup/job/memory.stat",
             "anon 9\nactive_file 10\ninactive_file 15\nslab_reclaimable 5\n");
  EXPECT_THAT(limited_cgroups(root.path()),
              testing::ElementsAre(testing::FieldsAre(ByteCount{1000}, ByteCount{600}),
                                   testing::FieldsAre(ByteCount{2000}, ByteCount{1470})));
}

TEST(Machine, SizesTheFilesystemOfAFolderThatIsYetToBeMade) {
  ASSERT_GT(filesystem_size("."), ByteCount{});
  EXPECT_EQ(filesystem_size("not/yet"), filesystem_size("."));
  EXPECT_EQ(filesystem_size(fs::absolute("not/yet")), filesystem_size("."));
}

TEST(File, IsReplacedWholeOrLeavesNoDraft) {
  const jitkeep::TemporaryDirectory folder;
  replace_file(folder / "file", Bytes(10'000, 'a'));
  replace_file(folder / "file", "b");
  EXPECT_EQ(read_file(folder / "file"), "b");

  create_directory(folder / "taken");
  EXPECT_THAT([&] { replace_file(folder / "taken", "c"); },
              fails_with(ErrorCode::system, "taken", "Is a directory"));
  EXPECT_FALSE(exists(folder / "taken.new"));
}

TEST(File, UsageCountsBlocksAndNotHoles) {
  const jitkeep::TemporaryDirectory folder;
  write_file(folder / "sparse", "x");
  resize_file(folder / "sparse", (1_GiB).value);
  EXPECT_GT(disk_usage(folder.path()), ByteCount{});
  EXPECT_LT(disk_usage(folder.path()), 4_MiB);
  EXPECT_EQ(disk_usage(folder / "absent"), ByteCount{});
}

TEST(BuildId, IsTheLinkersNoteOrElseADigest) {
  EXPECT_EQ(build_id("/proc/self/exe").value_or("").size(), 40U);
  const jitkeep::TemporaryDirectory folder;
  EXPECT_EQ(build_id(folder / "program"), std::nullopt);
  write_file(folder / "program", "\177ELF, cut short");
  EXPECT_EQ(build_id(folder / "program"), to_hex(digest_of("\177ELF, cut short")));
}

TEST(Mapping, ReadsAsZerosAfterItsPagesAreDiscarded) {
  const Mapping mapping(ByteCount{1});
  EXPECT_EQ(mapping.size().value, page_size());
  *mapping.data() = 'x';
  discard_pages(mapping.data(), mapping.size());
  EXPECT_EQ(*mapping.data(), '\0');
  EXPECT_EQ(Mapping(ByteCount{}).size(), ByteCount{});
}

TEST(Slabs, KeepRecordsApart) {
  std::vector<SlabVector<std::uint16_t>> records(2000);
  for (std::uint16_t round = 0; round < 20'000; ++round) {
    auto& record = records[std::size_t{round} * 7919 % records.size()];
    ASSERT_TRUE(record.empty() || std::ranges::count(record, round - 2000) == std::ssize(record));
    record = SlabVector<std::uint16_t>(round % 301U, round);
  }
}

TEST(Slabs, ReturnEveryPageThatIsEmpty) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "under AddressSanitizer, records come from its own heap";
#endif
  std::vector<void*> blocks(1000);
  const auto resident_blocks = [&] {
    return std::ranges::count_if(blocks, [](void* block) {
      unsigned char flags = 0;
      char* const page =
          static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % page_size();
      return mincore(page, 1, &flags) == 0 && (flags & 1U) != 0;
    });
  };
  std::ranges::generate(blocks, [] { return slab_allocate(400); });
  EXPECT_EQ(resident_blocks(), 1000);
  for (void* const block : blocks) slab_free(block, 400);
  EXPECT_LE(resident_blocks(), 10);
  return_free_memory();
  EXPECT_EQ(resident_blocks(), 0);
}

TEST(PerProcess, IsMadeAgainInAForkedChild) {
  PerProcess<pid_t> maker([] { return std::make_unique<pid_t>(getpid()); });
  EXPECT_EQ(maker.existing(), nullptr);
  EXPECT_EQ(maker.get(), getpid());
  const int status =
      test::status_of_fork([&] { return maker.existing() == nullptr && maker.get() == getpid(); });
  EXPECT_EQ(status, 0);
}

TEST(BackgroundThread, BlocksSignalsAndLeavesItsStarterAlone) {
  const auto blocks_interrupts = [] {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    return sigismember(&blocked, SIGINT) == 1;
  };
  const bool before = blocks_interrupts();
  start_background_thread("test", [&] { EXPECT_TRUE(blocks_interrupts()); }).join();
  EXPECT_EQ(blocks_interrupts(), before);
}

TEST(BackgroundRunner, RunsTasksInOrderAndMayBeDestroyedByOne) {
  auto runner = std::make_shared<BackgroundRunner>("test");
  std::vector<int> order;
  std::atomic<bool> done = false;
  for (const int number : {1, 2, 3}) runner->post([&, number] { order.push_back(number); });
  std::atomic<bool> is_only_owner = false;
  runner->post([&, last = runner]() mutable {
    EXPECT_TRUE(test::eventually([&] { return is_only_owner.load(); }));
    last.reset();
    done = true;
  });
  runner.reset();
  is_only_owner = true;
  ASSERT_TRUE(test::eventually([&] { return done.load(); }));
  EXPECT_THAT(order, testing::ElementsAre(1, 2, 3));
}

TEST(BackgroundRunner, RepeatsATaskThatThrowsUntilItIsDoneAndEndsOneThatSleeps) {
  std::atomic<int> rounds = 0;
  std::atomic<bool> has_woken = false;
  {
    BackgroundRunner runner("test", /*most_threads=*/2);
    runner.repeat(kForever, [&] {
      has_woken = true;
      return std::nullopt;
    });
    runner.repeat({}, [&]() -> std::optional<Duration> {
      if (++rounds == 1) throw std::runtime_error("once");
      return rounds < 3 ? std::optional(Duration()) : std::nullopt;
    });
    EXPECT_TRUE(test::eventually([&] { return rounds == 3; }));
  }
  EXPECT_EQ(rounds, 3);
  EXPECT_FALSE(has_woken);
}

}  // namespace
}  // namespace jitkeep
