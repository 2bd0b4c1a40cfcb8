#include "cache/remote/client.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace jitkeep::remote {
namespace {

constexpr unsigned kMostExchanges = 4;
constexpr int kMostRedirections = 16;
constexpr Duration kSearchPause = std::chrono::seconds(1);
constexpr Duration kProbePeriod = std::chrono::milliseconds(250);
constexpr Duration kLongestPause = std::chrono::seconds(30);

}  // namespace

Client::Client(ConnectionOptions options, Faults& faults)
    : faults_(faults),
      pool_(std::move(options)),
      exchanges_(kMostExchanges),
      topology_(address().seeds) {}

std::optional<std::vector<Reply>> Client::ask(const std::vector<Command>& commands) {
  const Semaphore::Permit permit = exchanges_.wait();
  const Bytes& key = commands.front().at(1);
  std::vector<Reply> replies;
  std::optional<Node> importer;  // Of a slot that is moving, if the key has left already.
  std::size_t failures = 0;
  for (int attempt = 0; replies.size() < commands.size(); ++attempt) {
    const bool is_asking = importer.has_value();
    const std::optional<Node> node = is_asking ? std::exchange(importer, {}) : node_for(key);
    if (!node || failures > address().seeds.size()) return std::nullopt;
    try {
      for (Reply& reply : exchange(*node, std::span(commands).subspan(replies.size()), is_asking)) {
        if (attempt < kMostRedirections && follow(reply, key, *node, importer)) break;
        if (reply.is_error()) note_refusal(commands[replies.size()], reply);
        replies.push_back(std::move(reply));
      }
      read_slots_if_due(*node);
    } catch (const Error& error) {
      set_down(*node, error);
      ++failures;
    }
  }
  return replies;
}

bool Client::follow(const Reply& reply, ByteView key, const Node& from,
                    std::optional<Node>& importer) {
  if (reply.is_error("READONLY")) return find_primary(from);
  const std::optional<Node> target = redirection_in(reply, from);
  const MutexLock lock(mutex_);
  if (!target || topology_.down().contains(*target)) return false;
  if (reply.is_error("ASK")) {
    importer = target;
  } else {
    topology_.set_owner(key, *target);
    are_slots_stale_ = true;
  }
  return true;
}

std::optional<Node> Client::node_for(ByteView key) {
  const MutexLock lock(mutex_);
  if (!topology_.down().empty()) start_probing();
  return topology_.node_for(key);
}

std::vector<Reply> Client::exchange(const Node& node, std::span<const Command> commands,
                                    bool is_asking) {
  if (!is_asking) return pool_.exchange(node, commands);
  // ASKING holds for one command.
  return {pool_.exchange(node, std::array{Command{"ASKING"}, commands.front()}).back()};
}

// After a managed failover the same name leads to the new primary. Otherwise the replica knows it,
// or it is among the seeds.
bool Client::find_primary(const Node& replica) {
  const MutexLock searching(search_mutex_);
  MutexLock lock(mutex_);
  if (!pool_.is_to_cluster() && topology_.any_node() != replica)
    return true;  // Another has found it.
  if (Clock::now() < next_search_) return false;
  next_search_ = Clock::now() + kSearchPause;
  const std::set<Node> down = topology_.down();
  lock.unlock();

  pool_.close_idle();
  std::vector<Node> candidates = address().seeds;
  if (const auto named = primary_in(pool_.connect(replica)->exchange_one({"ROLE"})))
    candidates.push_back(*named);
  const auto primary = std::ranges::find_if(
      candidates, [&](const Node& node) { return !down.contains(node) && takes_writes(node); });
  if (primary == candidates.end()) return false;
  lock.lock();
  topology_.set_primary(*primary);
  next_search_ = {};
  return true;
}

bool Client::takes_writes(const Node& node) {
  try {
    const std::array write{Command{"PEXPIRE", kProbeKey, "1"}};
    return !pool_.exchange(node, write).front().is_error();
  } catch (const Error& error) {
    set_down(node, error);
    return false;
  }
}

// Redirections alone would do, but would cost a round trip for most keys, and name no replica.
void Client::read_slots_if_due(const Node& node) {
  MutexLock lock(mutex_);
  if (!pool_.is_to_cluster() || !are_slots_stale_ || Clock::now() < next_search_) return;
  are_slots_stale_ = false;
  next_search_ = Clock::now() + kSearchPause;
  lock.unlock();
  const Reply slots = pool_.exchange(node, std::array{Command{"CLUSTER", "SLOTS"}}).front();
  lock.lock();
  topology_.set_slots(slots, node);
}

void Client::set_down(const Node& node, const Error& error) {
  const bool is_the_only_one = address().seeds == std::vector{node} && !pool_.is_to_cluster();
  faults_.note(Fault::unusable,
               fmt::format("{}the remote cache {} is not used until it answers: {}",
                           is_the_only_one ? "" : fmt::format("node {} of ", node.shown()),
                           address().shown(), error.what()));
  pool_.close_idle();
  const MutexLock lock(mutex_);
  topology_.set_down(node);
  schedule_probe(node);
  start_probing();
}

// The pauses grow with the outage, so a failover is noticed soon and a dead server costs little.
// One that fails again soon after it answered is still in the same outage.
void Client::schedule_probe(const Node& node) {
  const Clock::time_point now = Clock::now();
  Outage& outage = outages_.try_emplace(node, now, now).first->second;
  if (now > outage.next_probe + kLongestPause) outage.began = now;
  outage.next_probe = now + std::min<Duration>((now - outage.began) / 16, kLongestPause);
}

void Client::start_probing() {
  const auto probe = [this] {
    probe_nodes();
    const MutexLock lock(mutex_);
    is_probing_ = !topology_.down().empty();
    return is_probing_ ? std::optional(kProbePeriod) : std::nullopt;
  };
  if (!is_probing_) is_probing_ = succeeds([&] { probes_.repeat(kProbePeriod, probe); });
}

void Client::probe_nodes() {
  MutexLock lock(mutex_);
  std::vector<Node> due;
  for (const Node& node : topology_.down()) {
    if (Clock::now() >= outages_.at(node).next_probe) due.push_back(node);
  }
  lock.unlock();
  if (due.empty()) return;
  for (const Node& node : due) {
    const bool answers = succeeds([&] { pool_.connect(node); });
    const MutexLock again(mutex_);
    answers ? topology_.set_up(node) : schedule_probe(node);
  }

  // A replica may have taken over the slots of one that stays down.
  lock.lock();
  are_slots_stale_ = true;
  const std::optional<Node> other = topology_.any_node();
  lock.unlock();
  try {
    if (other) read_slots_if_due(*other);
  } catch (const Error& error) {
    set_down(*other, error);
  }
}

// It asks each time, as the connection may have been cut.
bool Client::subscribe(const Bytes& channel) {
  const MutexLock lock(subscriber_mutex_);
  const std::optional<Node> node = node_for(channel);
  // In a cluster, each node counts only its own subscribers.
  if (!node || pool_.is_to_cluster() || Clock::now() < next_subscription_) return false;
  if (std::exchange(subscribed_at_, *node) != *node) subscriber_.reset();
  try {
    const std::array subscription{Command{"SUBSCRIBE", channel}};
    if (pool_.exchange(*node, subscription, subscriber_).front().kind == Reply::Kind::list &&
        !pool_.is_to_cluster()) {
      return true;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `ask` reports a server that is gone.
  }
  subscriber_.reset();
  next_subscription_ = Clock::now() + kLongestPause;
  return false;
}

void Client::note_refusal(const Command& command, const Reply& reply) {
  const char* advice = "";
  if (reply.is_error("NOPERM")) advice = " (to only read, set JITKEEP_REMOTE_READ_ONLY=on)";
  if (reply.is_error("READONLY")) advice = " (writes resume when a primary is found)";
  faults_.note(Fault::refused,
               fmt::format("the remote cache {} refused {}: {}{}", address().shown(), command[0],
                           reply.text.substr(0, Reply::kLongestShown), advice));
}

}  // namespace jitkeep::remote
