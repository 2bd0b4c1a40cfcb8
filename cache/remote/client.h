#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cache/faults.h"
#include "cache/remote/connection_pool.h"
#include "cache/remote/topology.h"
#include "support/threads/background_runner.h"
#include "support/threads/semaphore.h"

namespace jitkeep::remote {

/// Takes commands to the node that has their key: in a cluster, or after a failover. A node that is
/// slow or gone costs one timeout. Then only the background tries it, until it answers.
/// Thread-safe.
class Client {
 public:
  Client(ConnectionOptions options, Faults& faults);

  /// One reply for each, or nothing if the node is down. What it refuses is a fault too. All go to
  /// the node of the first one's key.
  std::optional<std::vector<Reply>> ask(const std::vector<Command>& commands);

  /// Keeps a connection subscribed, by which others can tell that this process lives. False if it
  /// cannot, which is no fault, as many proxies and users may not.
  bool subscribe(const Bytes& channel);

  const Address& address() const { return pool_.address(); }

 private:
  struct Outage {
    Clock::time_point began;
    Clock::time_point next_probe;
  };

  std::optional<Node> node_for(ByteView key);
  std::vector<Reply> exchange(const Node& node, std::span<const Command> commands, bool is_asking);
  /// Says whether the reply has led to another node, to which the command must go again.
  bool follow(const Reply& reply, ByteView key, const Node& from, std::optional<Node>& importer);
  bool find_primary(const Node& replica);
  bool takes_writes(const Node& node);
  void read_slots_if_due(const Node& node);
  void set_down(const Node& node, const Error& error);
  void schedule_probe(const Node& node) REQUIRES(mutex_);
  void start_probing() REQUIRES(mutex_);
  void probe_nodes();
  void note_refusal(const Command& command, const Reply& reply);

  Faults& faults_;
  ConnectionPool pool_;
  Semaphore exchanges_;
  PlainMutex search_mutex_;  ///< Threads wait for one search, or they would go on with no lease.
  PlainMutex mutex_;
  Topology topology_ GUARDED_BY(mutex_);
  bool are_slots_stale_ GUARDED_BY(mutex_) = true;
  Clock::time_point next_search_ GUARDED_BY(mutex_);  ///< For the slots or the primary.
  std::map<Node, Outage> outages_ GUARDED_BY(mutex_);
  bool is_probing_ GUARDED_BY(mutex_) = false;

  PlainMutex subscriber_mutex_;
  std::unique_ptr<Connection> subscriber_ GUARDED_BY(subscriber_mutex_);
  Node subscribed_at_ GUARDED_BY(subscriber_mutex_);
  Clock::time_point next_subscription_ GUARDED_BY(subscriber_mutex_);

  BackgroundRunner probes_{"jitkeep-probe"};  ///< Last: its thread uses the rest.
};

}  // namespace jitkeep::remote
