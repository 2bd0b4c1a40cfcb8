// The disk tier as its users meet it, with a real jitkeep-store behind it.
#include "cache/disk/client/disk_tier.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <latch>
#include <set>
#include <thread>

#include "cache/control/control_channel.h"
#include "cache/disk/directory.h"
#include "helpers/entries.h"
#include "helpers/errors.h"
#include "helpers/eventually.h"
#include "helpers/process.h"
#include "support/files/install_layout.h"
#include "support/files/temporary_directory.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;
using store::Connection;
using store::Fetch;
using test::eventually;
using test::id_of;
using testing::ElementsAre;
using testing::HasSubstr;

Artifact artifact_of(int number) {
  return {id_of(number), Duration(number), Bytes(3000, 'x') + std::to_string(number)};
}

/// A disk tier with the client and the control channel that a cache would give it.
struct Disk {
  Disk(const store::Client::Options& options, Duration lease_timeout)
      : client(options, log),
        tier(client, {.lease_timeout = lease_timeout}, log),
        control(
            client,
            [](const store::Command&) { return store::Status{store::Counters{{"compiles", 7}}}; },
            log) {}

  bool put(const ReadableKey& key, const Artifact& artifact, const std::string& ir,
           std::unique_ptr<Tier::Lease> lease = nullptr) {
    return tier.put({key, artifact.compile_time, unix_time()}, artifact.payload, ir,
                    std::move(lease));
  }

  Stats totals() const {
    Stats stats;
    client.add_totals(stats);
    tier.add_totals(stats);
    return stats;
  }

  Log log{LogLevel::warn};
  store::Client client;
  DiskTier tier;
  ControlChannel control;
};

/// What the loader does for a kernel. Returns whether it had to compile.
bool compiles(Disk& disk, int number) {
  Tier::Claim claim{.found = disk.tier.get(id_of(number))};
  if (!claim.found) claim = disk.tier.claim(id_of(number), /*needs_slot=*/true);
  if (claim.found) {
    EXPECT_EQ(encode(claim.found->artifact), encode(artifact_of(number)));
    return false;
  }
  disk.put(test::key_of(id_of(number)), artifact_of(number), "func.func @kernel",
           std::move(claim.lease));
  return true;
}

bool is_leased(const Fetch::Reply& reply) { return std::holds_alternative<Fetch::Leased>(reply); }

bool has_ended(pid_t pid) { return resident_bytes(pid) == ByteCount{}; }

/// A forked process that runs `body` and then waits to be killed.
class Fork {
 public:
  explicit Fork(const std::function<void()>& body) {
    auto [ours, theirs] = Channel::socket_pair();
    pid_ = fork();
    if (pid_ == 0) {
      ours = {};
      Channel parent(std::move(theirs));
      body();
      parent.send("ready");
      parent.receive();
      _exit(0);
    }
    theirs = {};
    EXPECT_EQ(child_.emplace(std::move(ours)).receive(), "ready");
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }

 private:
  pid_t pid_ = 0;
  std::optional<Channel> child_;
};

/// A cache directory of its own. Any warning that a test does not take fails that test.
class Store : public testing::Test {
 protected:
  void SetUp() override { testing::internal::CaptureStderr(); }
  void TearDown() override { EXPECT_EQ(testing::internal::GetCapturedStderr(), ""); }

  static std::vector<std::string> take_warnings() {
    const std::string text = testing::internal::GetCapturedStderr();
    testing::internal::CaptureStderr();
    const auto lines = split(text, '\n');
    return {lines.begin(), lines.end() - 1};
  }

  Disk open_tier() const { return {options, lease_timeout}; }
  fs::path store_path() const { return store::store_path(options.directory); }
  Connection connect() const { return Connection::open({store_path(), options.helpers}); }
  store::DiskTotals totals() const { return connect().ask(store::GetTotals()); }

  void kill_store() const {
    const pid_t pid = connect().store_pid();
    ASSERT_GT(pid, 1);
    kill(pid, SIGKILL);
    ASSERT_TRUE(eventually([&] { return has_ended(pid); }));
  }

  void limit_store_files_to(rlim_t bytes) const {
    rlimit limit{};
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = std::min(bytes, limit.rlim_max);
    ASSERT_EQ(prlimit(connect().store_pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  }

  void expect_one_warning_and_no_hits(const std::string& reason) const {
    Disk disk = open_tier();
    {
      std::vector<std::jthread> threads(8);
      for (auto& thread : threads) thread = std::jthread([&] { EXPECT_TRUE(compiles(disk, 1)); });
    }
    EXPECT_TRUE(disk.tier.related(test::key_of(id_of(1))).empty());
    EXPECT_EQ(disk.totals().disk_faults, 1U);
    EXPECT_THAT(take_warnings(),
                ElementsAre(testing::AllOf(HasSubstr("memory only"), HasSubstr(reason))));
  }

  jitkeep::TemporaryDirectory folder;
  Duration lease_timeout = kForever;
  store::Client::Options options{
      .directory = folder / "missing/parents", .helpers = default_helper_directory(), .limit = {}};
};

TEST_F(Store, GivesOneClientWhatAnotherCompiled) {
  Disk first = open_tier();
  Disk second = open_tier();
  EXPECT_TRUE(compiles(first, 1));
  EXPECT_FALSE(compiles(second, 1));
  EXPECT_TRUE(second.tier.claim(id_of(1, "another target"), /*needs_slot=*/true).lease);
  EXPECT_EQ(first.totals().disk_writes, 1U);
  EXPECT_GT(first.totals().store_bytes, 0U);
  EXPECT_EQ(status(store_path()).permissions(), fs::perms::owner_all);
}

TEST_F(Store, KeepsEntriesAndHitsAfterItExits) {
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  EXPECT_FALSE(compiles(disk, 1));
  const pid_t pid = connect().store_pid();
  remove(store_path() / store::kSocketFile);
  ASSERT_TRUE(eventually([&] { return has_ended(pid); }));
  EXPECT_FALSE(compiles(disk, 1));
  EXPECT_EQ(connect().ask(store::List()).at(0).usage.hits, 2U);
}

TEST_F(Store, IsReplacedWithoutAWordWhenItIsKilled) {
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  auto lease = disk.tier.claim(id_of(2), /*needs_slot=*/true).lease;
  EXPECT_FALSE(compiles(disk, 1));
  kill_store();
  disk.put(test::key_of(id_of(2)), artifact_of(2), "", std::move(lease));
  kill_store();
  EXPECT_FALSE(compiles(disk, 1) || compiles(disk, 2));
  EXPECT_EQ(disk.totals().disk_faults, 0U);
}

TEST_F(Store, StaysConsistentWhenItIsKilledAmidWrites) {
  options.limit = 512_KiB;
  options.retry_pause = {};
  Disk disk = open_tier();
  {
    const std::jthread writer([&](const std::stop_token& stop) {
      for (int n = 0; !stop.stop_requested(); ++n) compiles(disk, n);
    });
    for (const unsigned writes : {10, 70, 140}) {
      ASSERT_TRUE(eventually([&] { return disk.totals().disk_writes >= writes; }));
      kill_store();
    }
  }
  const auto listed = connect().ask(store::List());
  EXPECT_EQ(listed.size(), totals().entries);
  EXPECT_FALSE(listed.empty());
  for (const EntrySummary& entry : listed) {
    EXPECT_TRUE(disk.tier.get(entry.label.key.id));
  }
  EXPECT_THAT(take_warnings(), testing::Each(testing::Not(HasSubstr("damaged"))));
}

TEST_F(Store, StartsOnceAndHasOneCompileForManyColdClients) {
  constexpr int kClients = 16;
  std::latch start(kClients);
  std::vector<std::future<std::pair<bool, pid_t>>> clients(kClients);
  for (auto& client : clients) {
    client = std::async(std::launch::async, [&] {
      Disk disk = open_tier();
      start.arrive_and_wait();
      const bool compiled = compiles(disk, 1);
      return std::pair(compiled, connect().store_pid());
    });
  }
  int compilers = 0;
  std::set<pid_t> stores;
  for (auto& client : clients) {
    const auto [compiled, pid] = client.get();
    if (compiled) ++compilers;
    stores.insert(pid);
  }
  EXPECT_EQ(compilers, 1);
  EXPECT_EQ(stores.size(), 1U);
}

TEST_F(Store, PassesTheLeaseOfAKilledHolderToAWaiter) {
  std::optional<Connection> holder;
  std::optional<Fork> compiling(std::in_place, [&] {
    holder = connect();
    holder->ask(Fetch{.id = id_of(1)});
  });
  Connection waiter = connect();
  EXPECT_TRUE(std::holds_alternative<Fetch::Busy>(waiter.ask(Fetch{.id = id_of(1)})));
  compiling.reset();
  EXPECT_TRUE(eventually([&] { return is_leased(waiter.ask(Fetch{.id = id_of(1)})); }));
}

TEST_F(Store, EndsADroppedLeaseThoughAForkedChildHoldsItsSocket) {
  std::optional<Connection> holder = connect();
  ASSERT_TRUE(is_leased(holder->ask(Fetch{.id = id_of(1)})));
  const Fork dropping_its_copy([&] { holder.reset(); });
  const Fork keeping_its_copy([] {});
  EXPECT_EQ(holder->ask(store::GetTotals()).entries, 0U);
  holder.reset();
  EXPECT_TRUE(eventually([&] { return is_leased(connect().ask(Fetch{.id = id_of(1)})); }));
}

TEST_F(Store, LetsAWaiterCompileAfterItsPatienceEnds) {
  Connection stuck = connect();
  ASSERT_TRUE(is_leased(stuck.ask(Fetch{.id = id_of(1)})));
  lease_timeout = {};
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  EXPECT_FALSE(compiles(disk, 1));
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("compiling here instead")));
}

TEST_F(Store, GivesABuilderALeaseThatNeitherNeedsNorTakesASlot) {
  std::vector<Connection> holders;
  const auto leases = [&](int number, std::uint32_t jobs) {
    return is_leased(
        holders.emplace_back(connect()).ask(Fetch{.id = id_of(number), .compile_jobs = jobs}));
  };
  EXPECT_TRUE(leases(-1, Fetch::kNoSlot));
  for (int number = 0; std::cmp_less(number, usable_cores()); ++number)
    EXPECT_TRUE(leases(number, 1));
  EXPECT_TRUE(leases(-2, Fetch::kNoSlot));
  EXPECT_FALSE(leases(-2, Fetch::kNoSlot));
}

TEST_F(Store, GivesEachValueOfAFieldOnceHoweverManyVariantsThereAre) {
  Disk disk = open_tier();
  for (int variant = 0; variant < 100; ++variant) {
    ReadableKey key = test::key_of(id_of(1, std::to_string(variant)));
    key.variant = {{"lookups", variant < 99 ? "old" : "new"}};
    disk.put(key, {.id = key.id, .payload = "code"}, "");
  }
  EXPECT_TRUE(compiles(disk, 2));
  EXPECT_THAT(disk.tier.values_of_field(id_of(1).request, "lookups"), ElementsAre("new", "old"));
  EXPECT_THAT(disk.tier.values_of_field(id_of(2).request, "lookups"), testing::IsEmpty());
  EXPECT_EQ(disk.tier.get(id_of(1, "7")).value().artifact.payload, "code");
  EXPECT_FALSE(disk.tier.get(id_of(3)));
}

TEST_F(Store, LetsNoForkedChildKeepItsParentsConnections) {
  Connection holder = connect();
  const Fork child([&] {
    if (!testing::Value([&] { holder.ask(store::GetTotals()); }, testing::Throws<Error>()))
      _exit(1);
  });
  EXPECT_TRUE(is_leased(holder.ask(Fetch{.id = id_of(1)})));
}

TEST_F(Store, NeedsFewConnectionsHoweverManyThreadsMiss) {
  const auto descriptors = [] {
    return std::distance(fs::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  lease_timeout = {};
  Disk disk = open_tier();
  std::vector<std::jthread> threads(64);
  for (int n = 0; n < 64; ++n) {
    threads[n] = std::jthread([&, n] {
      const auto lease = disk.tier.claim(id_of(n), /*needs_slot=*/true);
      EXPECT_LE(descriptors(), before + 12);
    });
  }
}

TEST_F(Store, WarnsOnceOfDamagedEntriesAndRepairsThem) {
  const Bytes good = seal_record(artifact_of(0));
  Bytes flipped = seal_record(artifact_of(3));
  flipped[100] ^= 1;
  const std::vector<Bytes> damaged{good.substr(0, 100), Bytes(good.size(), '\0'), good, flipped};
  Disk disk = open_tier();
  for (int n = 0; n < std::ssize(damaged); ++n) {
    connect().ask(store::Put{{.key = test::key_of(id_of(n))}, damaged[n], ""});
    EXPECT_TRUE(compiles(disk, n));
    EXPECT_FALSE(compiles(disk, n));
  }
  // A payload that only its loader can fault.
  disk.tier.discard(id_of(0), "bad image");
  EXPECT_FALSE(connect().ask(store::Get{id_of(0)}));
  EXPECT_EQ(disk.totals().disk_faults, 5U);
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("is damaged")));
}

TEST_F(Store, WarnsOnceOfADamagedDatabaseAndKeepsItsEntries) {
  connect().ask(store::Put{{.key = test::key_of(id_of(1))}, seal_record(artifact_of(1)), ""});
  kill_store();
  replace_file(store_path() / "db/CURRENT", "garbage");
  Disk disk = open_tier();
  EXPECT_FALSE(compiles(disk, 1));
  EXPECT_TRUE(compiles(disk, 2));
  EXPECT_FALSE(compiles(disk, 2));
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("was damaged")));
}

TEST_F(Store, ChecksALargeEntryAndSaysWhenOneDoesNotFit) {
  options.limit = 16_MiB;
  Disk disk = open_tier();
  const auto put = [&](int number, std::size_t size) {
    return disk.put(test::key_of(id_of(number)), {id_of(number), {}, Bytes(size, 'x')}, "ir");
  };
  ASSERT_TRUE(put(1, 3'500'000));
  EXPECT_EQ(disk.tier.get(id_of(1)).value().artifact.payload, Bytes(3'500'000, 'x'));
  EXPECT_EQ(open_artifact(std::get<Bytes>(connect().ask(Fetch{.id = id_of(1)})), id_of(1)).id,
            id_of(1));
  EXPECT_EQ(connect().ask(store::Inspect{id_of(1)}).value().ir, "ir");

  EXPECT_FALSE(put(2, 12'000'000));
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("too much for JITKEEP_DISK_LIMIT")));

  const fs::path file = *fs::directory_iterator(store_path() / store::kLargeFolder);
  replace_file(file, read_file(file).value().replace(2'000'000, 1, "y"));
  EXPECT_FALSE(disk.tier.get(id_of(1)));
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("checksum mismatch")));
  EXPECT_FALSE(exists(file));
}

TEST_F(Store, LosesNothingToAFailedWriteAndResumes) {
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  limit_store_files_to(1000);
  EXPECT_TRUE(compiles(disk, 2) && compiles(disk, 2));
  EXPECT_FALSE(compiles(disk, 1));
  limit_store_files_to(RLIM_INFINITY);
  EXPECT_TRUE(compiles(disk, 2));
  EXPECT_FALSE(compiles(disk, 2));
  EXPECT_THAT(take_warnings(), ElementsAre(HasSubstr("File too large")));
}

TEST_F(Store, ServesAndHoldsALimitThatItCannotRecord) {
  create_directories(store_path() / store::kLimitFile);
  permissions(store_path(), fs::perms::owner_all);
  options.limit = 8_MiB;
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  EXPECT_FALSE(compiles(disk, 1));
  EXPECT_EQ(totals().limit, 8_MiB);
}

TEST_F(Store, GivesOneWarningWhenItCannotBeUsed) {
  options.directory.clear();
  expect_one_warning_and_no_hits("set JITKEEP_DIR");

  options.directory = folder / "file";
  replace_file(options.directory, "");
  expect_one_warning_and_no_hits("Not a directory");

  options.directory = folder / "shared";
  create_directories(store_path());
  permissions(store_path(), fs::perms::all);
  expect_one_warning_and_no_hits("other users can write");

  options.directory = folder / "unlockable";
  create_directories(store_path() / store::kLockFile);
  permissions(store_path(), fs::perms::owner_all);
  expect_one_warning_and_no_hits("lock file");

  options.helpers = folder / "nowhere";
  expect_one_warning_and_no_hits("nowhere/jitkeep-store");
}

TEST_F(Store, IsTriedAgainAfterThePause) {
  options.directory = folder / "file";
  options.retry_pause = {};
  replace_file(options.directory, "");
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  remove(options.directory);
  EXPECT_TRUE(compiles(disk, 1));
  EXPECT_FALSE(compiles(disk, 1));
  EXPECT_EQ(take_warnings().size(), 1U);
}

TEST_F(Store, WorksUnderAPathTooLongForASocket) {
  options.directory = folder / std::string(200, 'd') / "with spaces, größe";
  Disk disk = open_tier();
  EXPECT_TRUE(compiles(disk, 1));
  EXPECT_FALSE(compiles(disk, 1));
}

TEST_F(Store, StaysWhereARelativePathFirstPointed) {
  const fs::path before = fs::current_path();
  current_path(folder.path());
  options.directory = "relative";
  Disk disk = open_tier();
  create_directory(folder / "elsewhere");
  current_path(folder / "elsewhere");
  EXPECT_TRUE(compiles(disk, 1));
  current_path(before);
  options.directory = folder / "relative";
  EXPECT_EQ(totals().entries, 1U);
}

TEST_F(Store, EvictsNothingOfOthersForASmallerLimit) {
  Disk roomy = open_tier();
  options.limit = 1_MiB;
  Disk tight = open_tier();
  for (int n = 0; n < 50; ++n) compiles(roomy, n);
  for (int n = 1000; n < 1300; ++n) compiles(tight, n);
  EXPECT_EQ(tight.totals().disk_writes, 300U);
  EXPECT_FALSE(compiles(tight, 1299));
  EXPECT_LT(totals().entries, 350U);
  EXPECT_THAT(take_warnings(), ElementsAre());

  for (int n = 50; n < 500; ++n) compiles(roomy, n);
  kill_store();
  for (int n = 0; n < 500; ++n) ASSERT_FALSE(compiles(tight, n)) << n;
}

TEST_F(Store, HoldsOnlyALargerLimitForLaterRuns) {
  int number = 0;
  for (const auto& [earlier, later] :
       {std::pair(1_MiB, 2_GiB), {10_GiB, 10_GiB}, {1_MiB, 10_GiB}}) {
    for (const std::optional<ByteCount> limit : {std::optional(earlier), {}}) {
      options.limit = limit;
      Disk disk = open_tier();
      compiles(disk, ++number);
      kill_store();
    }
    EXPECT_EQ(totals().limit, later);
  }
}

TEST_F(Store, HoldsItsLimitAgainAfterItsDirectoryIsTakenAway) {
  options.limit = 256_KiB;
  Disk disk = open_tier();
  compiles(disk, 0);
  kill_store();
  remove_all(options.directory);
  for (int n = 0; n < 150; ++n) {
    ASSERT_TRUE(compiles(disk, n));
    ASSERT_LE(test::blocks_of(store_path()).value, options.limit->value);
  }
  EXPECT_FALSE(compiles(disk, 149));
}

TEST_F(Store, ListsInspectsRelatesAndClearsWhileAClientRuns) {
  Disk disk = open_tier();
  for (int call = 0; call < 3; ++call) compiles(disk, 5);
  Connection tool = connect();
  const auto contents = tool.ask(store::Inspect{id_of(5)}).value();
  EXPECT_EQ(contents.artifact, seal_record(artifact_of(5)));
  EXPECT_EQ(contents.ir, "func.func @kernel");
  EXPECT_FALSE(tool.ask(store::Inspect{id_of(6)}));
  const EntrySummary listed = tool.ask(store::List()).at(0);
  EXPECT_EQ(listed.label.key.function, "layer");
  EXPECT_EQ(listed.label.compile_time, Duration(5));
  EXPECT_EQ(listed.usage.hits, 2U);
  EXPECT_EQ(listed.usage.size, totals().entry_bytes);
  EXPECT_EQ(disk.tier.related(test::key_of(id_of(6))).at(0).id, id_of(5));

  EXPECT_EQ(tool.ask(store::Clear()).entries, 1U);
  EXPECT_EQ(totals().disk_bytes, ByteCount{});
  EXPECT_TRUE(compiles(disk, 5));
  EXPECT_FALSE(compiles(disk, 5));
}

TEST_F(Store, ListsAProcessWithItsCountersWhileItLives) {
  const auto processes = [&] { return connect().ask(store::SendCommand()); };
  {
    Disk disk = open_tier();
    compiles(disk, 1);
    kill_store();
    compiles(disk, 1);
    ASSERT_EQ(processes().size(), 1U);
    EXPECT_EQ(processes()[0].identity.pid, getpid());
    ASSERT_TRUE(eventually([&] { return processes().at(0).status.has_value(); }));
    EXPECT_EQ(processes()[0].status.value().counters.at(0).value, 7U);
  }
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
}

TEST_F(Store, ListsASilentProcessWithoutCounters) {
  Connection silent = connect();
  silent.ask(store::Register{{.pid = 42, .program = "stopped"}});
  const store::LiveProcess listed = connect().ask(store::SendCommand()).at(0);
  EXPECT_EQ(listed.identity.program, "stopped");
  EXPECT_FALSE(listed.status);
}

TEST_F(Store, OutlivesAClientThatSpeaksAnotherLanguage) {
  Connection good = connect();
  EXPECT_THAT([&] { good.ask(store::Hello{.version = 99}); },
              test::fails_with(ErrorCode::system, "speaks protocol 1, not 99"));
  Channel confused = connect().into_channel();
  confused.send("\1nonsense");
  EXPECT_FALSE(confused.receive());
  EXPECT_EQ(good.ask(store::GetTotals()).entries, 0U);
}

TEST_F(Store, PointsAPersonWhoRunsItToCachectl) {
  const test::Finished finished = test::run({options.helpers / "jitkeep-store"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("cachectl"));
}

}  // namespace
}  // namespace jitkeep
