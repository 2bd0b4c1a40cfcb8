// The remote tier on real servers whose keys move: replicas that are promoted, and a cluster.
#include <deque>
#include <thread>

#include "fleet.h"

namespace jitkeep::test {
namespace {

class Failover : public Fleet {
 protected:
  void SetUp() override {
    Fleet::SetUp();
    if (IsSkipped()) return;
    replica.emplace(std::vector<std::string>{"--replicaof", "127.0.0.1", redis->port()});
    ASSERT_TRUE(eventually([&] { return replica->says({"INFO"}, "master_link_status:up"); }));
  }

  RemoteTier tier_for_both() const {
    RemoteTier::Options options = tier_options();
    options.client.address = remote::Address::parse(redis->url() + ",127.0.0.1:" + replica->port());
    return tier_with(options);
  }

  std::optional<RedisServer> replica;
};

TEST_F(Failover, TheDemotedPrimaryLeadsToTheNewOneAndNoWriteIsLost) {
  RemoteTier tier = tier_with(tier_options());
  ASSERT_TRUE(shares(tier, 0));
  replica->ask({"REPLICAOF", "NO", "ONE"});
  redis->ask({"REPLICAOF", "127.0.0.1", replica->port()});
  ASSERT_TRUE(eventually([&] { return redis->says({"INFO"}, "master_link_status:up"); }));
  EXPECT_TRUE(shares(tier, 1));
  EXPECT_EQ(faults_of(tier), 0U);
  EXPECT_EQ(compiles_of_cold_crowd([&](int number) { return on_host(number, redis->url()); }), 20);
}

TEST_F(Failover, WritesResumeOnAListedReplicaOnceItIsPromoted) {
  RemoteTier tier = tier_for_both();
  ASSERT_TRUE(shares(tier, 0));
  ASSERT_TRUE(eventually([&] { return replica->keys("entry").size() == 1; }));
  redis->stop();
  EXPECT_FALSE(shares(tier, 1));
  EXPECT_TRUE(tier.get({.request = digest_of(encode(0)), .variant = {}}));
  replica->ask({"REPLICAOF", "NO", "ONE"});
  EXPECT_TRUE(shares(tier, 1));
  RemoteTier started_later = tier_for_both();
  EXPECT_TRUE(shares(started_later, 2));

  // The old primary comes back as a replica, and is first in the list.
  ASSERT_TRUE(redis->start());
  redis->ask({"REPLICAOF", "127.0.0.1", replica->port()});
  ASSERT_TRUE(eventually([&] { return redis->says({"INFO"}, "master_link_status:up"); }));
  for (int number = 3; number < 6; ++number)
    EXPECT_TRUE(eventually([&] { return shares(tier, number); }));
  EXPECT_EQ(replica->keys("entry").size(), 6U);
}

// As a managed service does it: old connections stay on the demoted primary, and ROLE is forbidden.
TEST_F(Failover, TheSameAddressIsTriedAgain) {
  const std::vector<std::string> no_role{"--rename-command", "ROLE", ""};
  redis.emplace(no_role);
  RemoteTier tier = tier_with(tier_options());
  ASSERT_TRUE(shares(tier, 0));
  const auto old_one =
      remote::ConnectionPool(tier_options().client).connect(tier_options().client.address.seeds[0]);
  old_one->exchange_one({"CONFIG", "SET", "port", redis->second_port()});
  old_one->exchange_one({"REPLICAOF", "127.0.0.1", replica->second_port()});
  replica->ask({"REPLICAOF", "NO", "ONE"});
  replica->ask({"CONFIG", "SET", "port", redis->port()});
  EXPECT_TRUE(shares(tier, 1));
  EXPECT_EQ(faults_of(tier), 0U);
}

TEST_F(Failover, ThreadsThatMeetAReplicaAtOnceAllReachThePrimary) {
  RemoteTier::Options options = tier_options();
  options.client.address = remote::Address::parse(replica->url());
  RemoteTier tier = tier_with(options);
  {
    std::array<std::jthread, 8> threads;
    for (int number = 0; std::jthread& thread : threads)
      thread = std::jthread([&tier, mine = number++] { EXPECT_TRUE(shares(tier, mine)); });
  }
  EXPECT_EQ(faults_of(tier), 0U);
}

TEST_F(Failover, AReplicaWithNoPrimarySaysSo) {
  redis->stop();
  EXPECT_THAT(logged_by([&] { call_once(host({.remote = replica->url()})); }),
              HasSubstr("READONLY You can't write against a read only replica"));
}

/// Three primaries.
class Cluster : public Fleet {
 protected:
  void SetUp() override {
    Fleet::SetUp();
    if (IsSkipped()) return;
    for (const auto& [first, last] :
         {std::pair("0", "5000"), {"5001", "11000"}, {"11001", "16383"}})
      add_node().ask({"CLUSTER", "ADDSLOTSRANGE", first, last});
    wait_until_all_agree();
  }

  RedisServer& add_node() {
    RedisServer& node = nodes.emplace_back(std::vector<std::string>{
        "--cluster-enabled", "yes", "--cluster-node-timeout", node_timeout});
    node.ask({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(nodes.size())});
    for (const RedisServer& other : nodes) {
      if (&other != &node)
        node.ask({"CLUSTER", "MEET", "127.0.0.1", other.port(), other.second_port()});
    }
    return node;
  }

  void wait_until_all_agree() const {
    const auto knows = [&](const RedisServer& node) {
      return node.says({"CLUSTER", "INFO"}, "cluster_state:ok") &&
             node.says({"CLUSTER", "INFO"}, fmt::format("known_nodes:{}\r", nodes.size())) &&
             !node.says({"CLUSTER", "NODES"}, "handshake");
    };
    ASSERT_TRUE(eventually([&] { return std::ranges::all_of(nodes, knows); }));
  }

  static Bytes id_of(const RedisServer& node) { return node.ask({"CLUSTER", "MYID"}).text; }

  RemoteTier tier_at(const std::string& url) const {
    RemoteTier::Options options = tier_options();
    options.client.address = remote::Address::parse(url);
    return tier_with(options);
  }

  /// To the last node, as `redis-cli --cluster reshard` would. `meanwhile` runs at each step.
  void move_slot(const Bytes& key, const RedisServer& from,
                 const std::function<void()>& meanwhile) {
    const RedisServer& to = nodes[2];
    const Bytes slot = std::to_string(from.ask({"CLUSTER", "KEYSLOT", key}).number);
    if (to.ask({"CLUSTER", "SETSLOT", slot, "IMPORTING", id_of(from)}).is_error()) return;
    from.ask({"CLUSTER", "SETSLOT", slot, "MIGRATING", id_of(to)});
    meanwhile();
    for (const remote::Reply& one : from.ask({"CLUSTER", "GETKEYSINSLOT", slot, "100"}).items)
      from.ask({"MIGRATE", "127.0.0.1", to.port(), one.text, "0", "60000"});
    meanwhile();
    for (const int node : {2, 1, 0})
      nodes[node].ask({"CLUSTER", "SETSLOT", slot, "NODE", id_of(to)});
    meanwhile();
  }

  std::deque<RedisServer> nodes;
  std::string node_timeout = "60000";
};

TEST_F(Cluster, EveryKeyGoesStraightToItsNodeAndFollowsItsSlot) {
  RemoteTier tier = tier_at(nodes[0].url());
  for (int number = 0; number < 40; ++number) ASSERT_TRUE(shares(tier, number));
  for (const RedisServer& node : nodes) {
    EXPECT_THAT(node.keys("entry"), testing::Not(testing::IsEmpty()));
    node.ask({"CONFIG", "RESETSTAT"});
  }
  const auto shares_all = [&] {
    for (int number = 0; number < 40; ++number) {
      const Digest request = digest_of(encode(number));
      EXPECT_TRUE(tier.get({.request = request, .variant = {}}));
      EXPECT_EQ(tier.variants(request).size(), 1U);
      EXPECT_TRUE(shares(tier, number));
    }
  };
  shares_all();
  for (const RedisServer& node : nodes) EXPECT_FALSE(node.says({"INFO", "errorstats"}, "MOVED"));

  for (const char* const kind : {"entry", "variants"})
    move_slot(nodes[0].keys(kind).at(0), nodes[0], shares_all);
  EXPECT_TRUE(nodes[0].says({"INFO", "errorstats"}, "ASK"));
  EXPECT_EQ(faults_of(tier), 0U);

  // One who may not ask for the slots follows redirections.
  for (const RedisServer& node : nodes)
    node.ask({"ACL", "SETUSER", "plain", "on", ">hunter2", "~jitkeep:*", "+@read", "+@write"});
  RemoteTier plain = tier_at(nodes[1].url("plain:hunter2@"));
  for (int number = 0; number < 10; ++number) EXPECT_TRUE(shares(plain, number));
  EXPECT_THAT(warning_with({.remote = nodes[0].url() + "/1"}), HasSubstr("it answered: ERR"));
}

TEST_F(Cluster, SixteenColdHostsCompileEachKernelOnceWhileSlotsMove) {
  int moves = 0;
  {
    const std::jthread mover([&](const std::stop_token& stop) {
      for (int turn = 0; !stop.stop_requested(); ++turn) {
        const auto pause = [] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); };
        const RedisServer& from = nodes[turn % 2];
        const remote::Reply key = from.ask({"RANDOMKEY"});
        key.text.empty() ? pause() : (++moves, move_slot(key.text, from, pause));
      }
    });
    EXPECT_EQ(compiles_of_cold_crowd(
                  [&](int number) { return on_host(number, nodes[number % 3].url()); }),
              20);
  }
  EXPECT_GT(moves, 0);
}

class QuickCluster : public Cluster {
 protected:
  QuickCluster() { node_timeout = "1000"; }
};

TEST_F(QuickCluster, WritesResumeWhenAReplicaReplacesTheOnlyNodeThatWasNamed) {
  const RedisServer& replica = add_node();
  wait_until_all_agree();
  ASSERT_FALSE(replica.ask({"CLUSTER", "REPLICATE", id_of(nodes[0])}).is_error());
  ASSERT_TRUE(eventually([&] {
    return replica.says({"INFO"}, "master_link_status:up") &&
           nodes[1].says({"CLUSTER", "NODES"}, "slave") &&
           nodes[2].says({"CLUSTER", "NODES"}, "slave");
  }));
  RemoteTier tier = tier_at(nodes[0].url());
  const auto shares_all = [&] {
    int number = 0;
    while (number < 20 && shares(tier, number)) ++number;
    return number == 20;
  };
  ASSERT_TRUE(eventually(shares_all));
  nodes[0].stop();
  EXPECT_FALSE(shares_all());
  EXPECT_TRUE(eventually(shares_all));
  EXPECT_TRUE(replica.says({"INFO"}, "role:master"));
}

}  // namespace
}  // namespace jitkeep::test
