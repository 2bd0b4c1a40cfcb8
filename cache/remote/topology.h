#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "cache/remote/address.h"
#include "cache/remote/wire.h"

namespace jitkeep::remote {

/// Which of a cluster's 16,384 slots a key is in. Ours have no hash tag.
std::uint16_t slot_of(ByteView key);

/// Where a reply of MOVED or ASK points. `from` gave it.
std::optional<Node> redirection_in(const Reply& reply, const Node& from);

/// The primary that a replica names in its reply to ROLE.
std::optional<Node> primary_in(const Reply& role);

/// What is known of the nodes: which has a key, and which are down. It does no I/O.
class Topology {
 public:
  explicit Topology(std::vector<Node> seeds) : seeds_(std::move(seeds)) {}

  /// Nothing if its node is down.
  std::optional<Node> node_for(ByteView key) const;
  /// Nothing if all are down.
  std::optional<Node> any_node() const;
  /// The seeds, and all that they led to.
  std::set<Node> nodes() const;

  const std::set<Node>& down() const { return down_; }
  void set_down(const Node& node) { down_.insert(node); }
  void set_up(const Node& node) { down_.erase(node); }

  /// Outside a cluster, it has every key.
  void set_primary(const Node& node) { primary_ = node; }
  void set_owner(ByteView key, const Node& node) { moved_.insert_or_assign(slot_of(key), node); }
  /// Takes a reply to CLUSTER SLOTS, unless it is an error.
  void set_slots(const Reply& slots, const Node& from);

 private:
  struct Range {
    std::int64_t last;
    Node owner;
  };

  std::optional<Node> owner_of(std::uint16_t slot) const;

  std::vector<Node> seeds_;
  std::optional<Node> primary_;
  std::map<std::int64_t, Range> ranges_;  ///< By their first slot.
  std::map<std::uint16_t, Node> moved_;   ///< Since the ranges were read.
  std::set<Node> members_;                ///< Of the cluster, with the replicas.
  std::set<Node> down_;
};

}  // namespace jitkeep::remote
