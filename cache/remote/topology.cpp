#include "cache/remote/topology.h"

#include <boost/crc.hpp>

#include <algorithm>
#include <span>
#include <utility>

#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::remote {
namespace {

constexpr unsigned kSlots = 16'384;

/// An empty host means that of the node that speaks.
std::optional<Node> node_at(std::string_view host, std::uint64_t port, const Node& from) {
  if (port == 0 || port > UINT16_MAX || host == "?") return std::nullopt;
  return Node{host.empty() ? from.host : std::string(host), static_cast<std::uint16_t>(port)};
}

}  // namespace

std::uint16_t slot_of(ByteView key) {
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % kSlots;
}

std::optional<Node> redirection_in(const Reply& reply, const Node& from) {
  if (!reply.is_error("MOVED ") && !reply.is_error("ASK ")) return std::nullopt;
  const std::string_view place = split(reply.text, ' ').back();
  const std::size_t colon = place.rfind(':');
  return node_at(place.substr(0, colon), parse_count(place.substr(colon + 1)).value_or(0), from);
}

std::optional<Node> primary_in(const Reply& role) {
  if (role.items.size() < 3 || role.items[0].text != "slave") return std::nullopt;
  return node_at(role.items[1].text, role.items[2].number, {});
}

std::optional<Node> Topology::node_for(ByteView key) const {
  std::optional<Node> owner = owner_of(slot_of(key));
  if (!owner) return any_node();
  // Without a list of the members, only a redirection can tell who has taken over.
  if (down_.contains(*owner)) return members_.empty() ? any_node() : std::nullopt;
  return owner;
}

std::optional<Node> Topology::owner_of(std::uint16_t slot) const {
  if (const auto moved = moved_.find(slot); moved != moved_.end()) return moved->second;
  const auto after = ranges_.upper_bound(slot);
  if (after == ranges_.begin()) return std::nullopt;
  const Range& range = std::prev(after)->second;
  return std::cmp_less_equal(slot, range.last) ? std::optional(range.owner) : std::nullopt;
}

std::optional<Node> Topology::any_node() const {
  const auto is_up = [&](const Node& node) { return !down_.contains(node); };
  if (primary_ && is_up(*primary_)) return primary_;
  if (const auto seed = std::ranges::find_if(seeds_, is_up); seed != seeds_.end()) return *seed;
  const std::set<Node> all = nodes();
  const auto other = std::ranges::find_if(all, is_up);
  return other != all.end() ? std::optional(*other) : std::nullopt;
}

std::set<Node> Topology::nodes() const {
  std::set<Node> all = members_;
  all.insert(seeds_.begin(), seeds_.end());
  if (primary_) all.insert(*primary_);
  for (const auto& [slot, node] : moved_) all.insert(node);
  return all;
}

// Each range is its first slot, its last, its primary and its replicas.
void Topology::set_slots(const Reply& slots, const Node& from) {
  if (slots.items.empty()) return;
  ranges_.clear();
  moved_.clear();
  members_.clear();
  for (const Reply& range : slots.items) {
    for (std::size_t i = 2; i < range.items.size(); ++i) {
      const std::span place = range.items[i].items;
      const auto node =
          place.size() >= 2 ? node_at(place[0].text, place[1].number, from) : std::nullopt;
      if (!node) continue;
      members_.insert(*node);
      if (i == 2) ranges_.try_emplace(range.items[0].number, range.items[1].number, *node);
    }
  }
  std::erase_if(down_, [known = nodes()](const Node& node) { return !known.contains(node); });
}

}  // namespace jitkeep::remote
