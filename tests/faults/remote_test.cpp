// The remote tier, on a real Redis.
#include <csignal>

#include "cache/settings/settings.h"
#include "fleet.h"
#include "helpers/text_cache.h"
#include "jit/cuda/toolkit.h"

namespace jitkeep::test {
namespace {

using std::chrono::milliseconds;
using testing::AllOf;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

TEST_F(Fleet, SixteenColdHostsCompileEachKernelOnce) {
  const auto variables = [&](int number) { return on_host(number, redis->url()); };
  EXPECT_EQ(compiles_of_cold_crowd(variables), 20);
  EXPECT_THAT(redis->keys("lease"), IsEmpty());
  EXPECT_EQ(client({"kernels=20"}, variables(16)).out, "compiles 0, bundle 0, disk 0, remote 20\n");
  redis->stop();
  const Finished alone = client({"kernels=20"}, variables(16));
  EXPECT_EQ(alone.out + alone.err, "compiles 0, bundle 0, disk 20, remote 0\n");
}

TEST_F(Fleet, EntriesExpireAfterTheirLastUse) {
  const auto hours_left = [&](const std::string& kind) {
    return (redis->ask({"TTL", redis->keys(kind).at(0)}).number + 1800) / 3600;
  };
  call_once(host());
  EXPECT_EQ(hours_left("entry"), 7 * 24);
  EXPECT_EQ(hours_left("variants"), 7 * 24);
  EXPECT_EQ(call_once(host({.remote_ttl = std::chrono::hours(200)})).remote_hits, 1U);
  EXPECT_EQ(hours_left("entry"), 200);
}

TEST_F(Fleet, AnEntryWithABadSignatureIsNeverLoadedAndIsReplaced) {
  EXPECT_TRUE(runs_right(Runtime(host()), 1) && runs_right(Runtime(host()), 2));
  const std::vector<Bytes> keys = redis->keys("entry");
  const std::array values{redis->ask({"GET", keys.at(0)}).text,
                          redis->ask({"GET", keys.at(1)}).text};
  for (int round = 0; round < rounds(200); ++round) {
    const Bytes wrong = round == 0 ? values[1] : damaged(values[0], random);
    if (wrong == values[0]) continue;
    redis->ask({"MSET", keys[0], wrong, keys[1], values[1]});
    const Runtime frozen(host({.log_level = LogLevel::off, .on_compile = OnCompile::error}));
    EXPECT_THAT([&] { runs_right(frozen, 1) && runs_right(frozen, 2); },
                fails_with(ErrorCode::compile_forbidden))
        << "round " << round;
  }

  call_once(host({.remote_secret = "another"}));
  const std::string log = logged_by([&] { EXPECT_EQ(call_once(host()).compiles, 1U); });
  EXPECT_THAT(log, AllOf(HasSubstr("signature is wrong"), Not(HasSubstr(kSecret))));
  EXPECT_EQ(lines_in(log), 1);
  EXPECT_EQ(call_once(host()).remote_hits, 1U);
}

TEST_F(Fleet, JunkUnderItsKeysIsRepairedAndHoldsNobodyUp) {
  call_once(host());
  Bytes key = redis->keys("entry").at(0);
  redis->ask({"FLUSHALL"});
  redis->ask({"LPUSH", key, "a list"});
  redis->ask({"SET", key.replace(key.find("entry"), 5, "lease"), "for ever"});
  EXPECT_THAT(logged_by([&] { EXPECT_EQ(call_once(host()).compiles, 1U); }),
              HasSubstr("WRONGTYPE"));
  EXPECT_EQ(call_once(host()).remote_hits, 1U);
}

TEST_F(Fleet, PasswordsAndUsersWorkAndAreNeverPrinted) {
  redis.emplace(std::vector<std::string>{"--requirepass", "p@ss/word", "--user", "reader", "on",
                                         ">hunter2", "~*", "+@read", "+select"});
  EXPECT_EQ(call_once(host({.remote = redis->url(":p@ss/word@") + "/3"})).remote_faults, 0U);
  EXPECT_EQ(call_once(host({.remote = redis->url("p%40ss%2Fword@") + "/3"})).remote_hits, 1U);
  const Stats reader =
      call_once(host({.remote = redis->url("reader:hunter2@") + "/3", .remote_read_only = true}));
  EXPECT_EQ(std::pair(reader.remote_hits, reader.remote_faults), std::pair(1UL, 0UL));

  const auto warning = [&](std::string_view credentials) {
    return warning_with({.remote = redis->url(credentials)});
  };
  EXPECT_THAT(warning(""), AllOf(HasSubstr("NOAUTH"), HasSubstr(":password@")));
  EXPECT_THAT(warning(":hunter3@"), HasSubstr("WRONGPASS invalid username-password pair"));
  EXPECT_THAT(warning("reader:hunter2@"), HasSubstr("JITKEEP_REMOTE_READ_ONLY"));
  // This one answers with the words that it was sent.
  redis.emplace(std::vector<std::string>{"--rename-command", "AUTH", ""});
  EXPECT_THAT(warning(":hunter2@"), HasSubstr("unknown command"));
}

TEST_F(Fleet, ARefusalIsReportedInTheServersWords) {
  EXPECT_THAT(warning_with({.remote = redis->url() + "/99"}),
              HasSubstr("DB index is out of range"));
  const auto only =
      remote::ConnectionPool(tier_options().client).connect(tier_options().client.address.seeds[0]);
  only->exchange_one({"CONFIG", "SET", "maxclients", "1"});
  for (const char* const credentials : {"", ":hunter2@"})
    EXPECT_THAT(warning_with({.remote = redis->url(credentials) + "/1"}),
                HasSubstr("max number of clients reached"));
}

TEST_F(Fleet, AReadOnlyHostWritesNothingAndAFullServerStillServes) {
  EXPECT_EQ(call_once(host({.remote_read_only = true})).compiles, 1U);
  EXPECT_THAT(redis->ask({"INFO", "persistence"}).text, HasSubstr("changes_since_last_save:0\r"));
  call_once(host());
  redis->ask({"CONFIG", "SET", "maxmemory", "1"});
  const Runtime runtime(host());
  EXPECT_THAT(logged_by([&] { EXPECT_TRUE(runs_right(runtime, 1)); }), HasSubstr("OOM"));
  runtime.jit("total", total)(counting({4}));
  EXPECT_EQ(runtime.stats().remote_hits, 1U);
}

TEST_F(Fleet, AServerThatIsStoppedOrGoneCostsOneTimeoutAndOneWarning) {
  for (const auto& [signal, reason] :
       {std::pair(SIGSTOP, "no answer in 200 ms"), {SIGKILL, "to it: Connection re"}}) {
    kill(redis->pid(), signal);
    ASSERT_TRUE(eventually([&] { return is_stopped(redis->pid()) || has_ended(redis->pid()); }));
    if (signal == SIGKILL) redis->stop();
    const Runtime runtime(host({.remote_timeout = milliseconds(200)}));
    EXPECT_THAT(logged_by([&] {
                  for (int number = 0; number < 4; ++number)
                    EXPECT_TRUE(runs_right(runtime, number));
                }),
                HasSubstr(reason));
    EXPECT_EQ(runtime.stats().remote_faults, 1U);
  }
}

TEST_F(Fleet, ARestartCostsNothingAndAnOutageEndsByItself) {
  RemoteTier::Options options = tier_options();
  options.client.address.seeds[0].host = "localhost";
  RemoteTier tier = tier_with(options);
  EXPECT_TRUE(shares(tier));
  ASSERT_TRUE(redis->start());
  EXPECT_TRUE(shares(tier));
  EXPECT_EQ(faults_of(tier), 0U);
  redis->stop();
  EXPECT_FALSE(shares(tier));
  ASSERT_TRUE(redis->start());
  EXPECT_TRUE(eventually([&] { return shares(tier); }));
  EXPECT_EQ(faults_of(tier), 1U);
}

TEST_F(Fleet, ALeaseIsRenewedWhileItIsHeldAndAWaiterHasADeadline) {
  RemoteTier::Options options = tier_options();
  options.lease_term = std::chrono::seconds(2);
  RemoteTier holder = tier_with(options);
  options.lease_timeout = options.lease_term + milliseconds(500);
  RemoteTier waiter = tier_with(options);
  auto lease = lease_from(holder);
  const Bytes first_holder = lease_holder();
  lease_from(waiter);
  EXPECT_EQ(lease_holder(), first_holder);
  EXPECT_EQ(faults_of(waiter), 1U);

  // One that has passed to another is not ours to end.
  const Bytes key = redis->keys("lease").at(0);
  redis->ask({"SET", key, "another's", "EX", "50"});
  lease.reset();
  EXPECT_EQ(redis->ask({"GET", key}).text, "another's");
}

TEST_F(Fleet, AProcessThatEndsWithoutAtexitLosesNoWriteAndLeavesNoLease) {
  const auto large = [](int key) { return std::string(5'000'000, static_cast<char>(key)); };
  const Runtime inherited(host());
  for (int key = 0; key < 4; ++key) {
    EXPECT_EQ(status_of_fork([&] {
                return *text_cache(inherited, "large").get_or_build(key, large) == large(key);
              }),
              0);
  }
  EXPECT_THAT(redis->keys("lease"), IsEmpty());
  const Runtime other(host());
  for (int key = 0; key < 4; ++key)
    EXPECT_TRUE(*text_cache(other, "large").get_or_build(key, large) == large(key));
  EXPECT_EQ(other.stats().remote_hits, 4U);
}

TEST_F(Fleet, AnEntryThatIsTooLargeToShareGetsAWarning) {
  const Runtime runtime(host());
  const auto large = [] { return std::string(RemoteTier::kLargestEntry.value, 'x'); };
  EXPECT_THAT(logged_by([&] { text_cache(runtime, "large").get_or_build(0, large); }),
              HasSubstr("above 64 MiB"));
  EXPECT_THAT(redis->keys(""), IsEmpty());
}

TEST_F(Fleet, TheLeaseOfAProcessThatEndsInMidCompileHoldsNobodyUp) {
  RemoteTier::Options options = tier_options();
  options.lease_term = std::chrono::minutes(1);
  status_of_fork([&]() -> bool {
    RemoteTier tier = tier_with(options);
    const auto lease = lease_from(tier);
    _exit(0);
  });
  ASSERT_THAT(redis->keys("lease"), SizeIs(1));
  const Bytes dead_holder = lease_holder();
  options.lease_timeout = options.lease_term / 2;
  RemoteTier waiter = tier_with(options);
  const auto lease = lease_from(waiter);
  EXPECT_NE(lease_holder(), dead_holder);
  EXPECT_EQ(faults_of(waiter), 0U);
}

TEST_F(Fleet, AUserWhoMayNotSubscribeKeepsItsLeaseAndGetsNoWarning) {
  redis->ask({"ACL", "SETUSER", "plain", "on", ">hunter2", "~*", "+@read", "+@write"});
  RemoteTier::Options options = tier_options();
  options.lease_timeout = milliseconds(50);
  RemoteTier waiter = tier_with(options);
  options.client.address = remote::Address::parse(redis->url("plain:hunter2@"));
  RemoteTier holder = tier_with(options);
  const auto lease = lease_from(holder);
  const Bytes first_holder = lease_holder();
  lease_from(waiter);
  EXPECT_EQ(lease_holder(), first_holder);
  EXPECT_EQ(faults_of(holder), 0U);
}

TEST_F(Fleet, TheLeaseOfAKilledHostRunsOut) {
  const fs::path helpers = *with_worker("cat >/dev/null; exit").helper_directory;
  const Variables fleet{{"JITKEEP_REMOTE", redis->url()},
                        {"JITKEEP_REMOTE_SECRET", kSecret},
                        {"JITKEEP_HELPER_DIR", helpers},
                        {"JITKEEP_DISK_LIMIT", "0"},
                        {"JITKEEP_REMOTE_TIMEOUT", "1min"}};
  RunningClient holder(fleet, {"kernels=1"});
  ASSERT_TRUE(eventually([&] { return exists(helpers / "jitkeep-mlir.started"); }));
  kill(holder.pid(), SIGKILL);
  holder.finish();
  const Bytes lease = redis->keys("lease").at(0);
  EXPECT_THAT(redis->ask({"TTL", lease}).number, AllOf(testing::Ge(0), testing::Le(10)));
  redis->ask({"PEXPIRE", lease, "500"});
  const Finished waiter = client({"kernels=1"}, fleet);
  EXPECT_EQ(waiter.out + waiter.err, "compiles 1, bundle 0, disk 0, remote 0\n");
  EXPECT_THAT(redis->keys("entry"), SizeIs(1));
}

TEST_F(Fleet, AHostWithNoCompilerRunsWhatOthersCompiledForALowerTarget) {
  call_once(host({.target = "x86-64"}));
  const Config bare = host(with_worker(nullptr));
  EXPECT_EQ(call_once(bare).remote_hits, 1U);
  EXPECT_EQ(call_once(bare).disk_hits, 1U);
}

TEST_F(Fleet, CudaWithHeadersIsSharedOnlyWhereTheHeadersMatch) {
  if (!find_cuda_toolkit("")) GTEST_SKIP() << "there is no CUDA toolkit";
  const auto origin_with = [&](const std::string& header) {
    const cuda::Source source{.code = "#include \"n.h\"\n__global__ void k(int* x) { *x = N; }",
                              .headers = {{"n.h", header}}};
    return cuda::Program(Runtime(host()), source).compile("sm_80").provenance.origin;
  };
  EXPECT_EQ(origin_with("#define N 1"), Origin::compiled);
  EXPECT_EQ(origin_with("#define N 2"), Origin::compiled);
  EXPECT_EQ(origin_with("#define N 1"), Origin::remote);
}

TEST(RemoteSettings, ReadUrlsAsPeopleWriteThem) {
  const auto shown = [](std::string_view url) { return remote::Address::parse(url).shown(); };
  EXPECT_EQ(shown("redis://cache"), "redis://cache:6379/0");
  EXPECT_EQ(shown("Valkey://cache.example:7000/"), "redis://cache.example:7000/0");
  EXPECT_EQ(shown("redis://me:a:b@c?@[::1]:7000/12"), "redis://***@[::1]:7000/12");
  EXPECT_EQ(shown("VALKEYS://:a,b@one:7000, [::1]"), "rediss://***@one:7000,[::1]:6379/0");
  EXPECT_EQ(remote::Address::parse("redis://me:a:b@c?%20%2%@[::1]").password, "a:b@c? %2%");
}

TEST(RemoteSettings, NameWhatIsWrongAndNothingOfTheUrl) {
  for (const auto& [url, problem] :
       std::map<std::string, std::string>{{"rediss://:hunter2@one,,two", "host"},
                                          {"redis://one,redis://:hunter2@two", "list"},
                                          {":hunter2@cache", "does not start with"},
                                          {"redis://:hunter2", "port"},
                                          {"redis://cache?password=hunter2", "no options"},
                                          {"redis://cache/hunter2", "database"},
                                          {"redis://:hunter2@", "host"},
                                          {"redis://cache:0", "port"},
                                          {"redis://" + std::string(5000, 'a'), "longer"}}) {
    const auto configure = [&, given = url] { Settings({.remote = given, .remote_secret = "s"}); };
    EXPECT_THAT(configure, fails_with(ErrorCode::bad_config, "JITKEEP_REMOTE", problem));
    EXPECT_THAT(configure, testing::ThrowsMessage<Error>(Not(HasSubstr("hunter2"))));
  }
  EXPECT_THAT([] { Settings({.remote = "redis://cache"}); },
              fails_with(ErrorCode::bad_config, "JITKEEP_REMOTE_SECRET"));
  EXPECT_THAT(
      [] { Settings({.remote = "redis://cache", .remote_secret = "s", .remote_ca = "/ca"}); },
      fails_with(ErrorCode::bad_config, "JITKEEP_REMOTE_CA", "rediss://"));
}

// The expected value is from another implementation of HMAC-SHA-256.
TEST(RemoteSigner, SignsTheNameAndTheContent) {
  EXPECT_EQ(to_hex(remote::Signer("secret").sign("name", "content")),
            "e32946e66c0de20870da9623837b4b7614774dab3c7941705f3b8497cc2f09f1636f6e74656e74");
}

TEST(RemoteReplies, AreRefusedAtOnceIfTheyClaimTooMuch) {
  for (const char* const claim : {"*2000000000\r\n", "*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n",
                                  "*200000\r\n*200000\r\n", "HTTP/1.1 400\r\n"}) {
    remote::ReplyReader reader;
    reader.feed(claim);
    EXPECT_THAT([&] { reader.next(); }, fails_with(ErrorCode::corrupt_data)) << claim;
  }
}

}  // namespace
}  // namespace jitkeep::test
