#pragma once

#include "cache/remote/remote_tier.h"
#include "helpers/entries.h"
#include "redis_server.h"

namespace jitkeep::test {

/// A real Redis. A directory stands for a host.
class Fleet : public Faulty {
 protected:
  static constexpr const char* kSecret = "the fleet's secret";

  void SetUp() override {
    if (!RedisServer::is_installed())
      GTEST_SKIP() << "there is no redis-server; ./dev test installs it";
    redis.emplace();
  }

  /// With no disk, unless that is asked for.
  Config host(Config more = {}) const {
    if (!more.directory) more.disk_limit = 0;
    if (!more.remote) more.remote = redis->url();
    if (!more.remote_secret) more.remote_secret = kSecret;
    if (!more.remote_timeout) more.remote_timeout = std::chrono::minutes(1);
    return more;
  }

  RemoteTier::Options tier_options() const {
    return {.client = {.address = remote::Address::parse(redis->url()),
                       .timeout = std::chrono::minutes(1)},
            .secret = kSecret};
  }
  static RemoteTier tier_with(const RemoteTier::Options& options) {
    return {options, Log(LogLevel::off)};
  }
  static std::uint64_t faults_of(const Tier& tier) {
    Stats stats;
    tier.add_totals(stats);
    return stats.remote_faults;
  }
  static std::unique_ptr<Tier::Lease> lease_from(Tier& tier) {
    return tier.claim({}, /*needs_slot=*/true).lease;
  }
  /// For a test's client. It has a directory of its own.
  Variables on_host(int number, const std::string& url) const {
    return {{"JITKEEP_DIR", folder / std::to_string(number)},
            {"JITKEEP_REMOTE", url},
            {"JITKEEP_REMOTE_SECRET", kSecret},
            {"JITKEEP_REMOTE_TIMEOUT", "1min"}};
  }

  /// Whether an entry can be written, and read again.
  static bool shares(Tier& tier, int number = 0) {
    const EntryId id{.request = digest_of(encode(number)), .variant = {}};
    return tier.put({.key = key_of(id)}, {}, "", nullptr) && tier.get(id);
  }

  /// The one warning of a call that has to compile.
  std::string warning_with(const Config& config) {
    const std::string log = logged_by([&] { EXPECT_EQ(call_once(host(config)).compiles, 1U); });
    EXPECT_THAT(log, testing::Not(HasSubstr("hunter")));
    EXPECT_EQ(lines_in(log), 1) << log;
    return log;
  }

  Bytes lease_holder() const { return redis->ask({"GET", redis->keys("lease").at(0)}).text; }

  std::optional<RedisServer> redis;
};

}  // namespace jitkeep::test
