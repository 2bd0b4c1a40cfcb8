#include "cache/store/connection.h"

#include "support/child_process.h"
#include "support/fail.h"

namespace jitkeep::store {
namespace {

constexpr Duration kPatience = std::chrono::seconds(10);
constexpr int kAttempts = 6;

/// The child leaves a daemon behind, and sends an empty message once some store is listening. If it
/// is killed first, the caller will find none, and try again.
void start_store(const Location& location) {
  std::vector<std::string> arguments{location.store.string()};
  if (location.trust == Trust::anyone) arguments.emplace_back("--trust-anyone");
  std::optional<NoForks> no_forks(std::in_place);
  auto [ours, theirs] = Channel::socket_pair();
  ChildProcess starter(location.helpers / "jitkeep-store", arguments, theirs);
  theirs = {};
  Channel channel(std::move(ours), kPatience);
  channel.keep_from_forks();
  no_forks.reset();

  const std::optional<ByteView> complaint = channel.receive();
  if (complaint && !complaint->empty()) fail(ErrorCode::system, "{}", *complaint);
  if (complaint) return;
  const std::string ending = starter.stop();
  if (starter.may_have_been_killed() && starter.output().empty()) return;
  fail(ErrorCode::system, "jitkeep-store {}: {}", ending, starter.output());
}

/// Nothing if no store is listening.
std::optional<Channel> reach_store(const Directory& directory) {
  const NoForks no_forks;
  UniqueFd socket = directory.connect();
  if (!socket) return std::nullopt;
  Channel channel(std::move(socket), kPatience);
  channel.keep_from_forks();  // Or a child would keep our lease alive.
  return channel;
}

}  // namespace

Connection Connection::open(const Location& location) {
  const Directory directory(location.store, location.trust);
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    std::optional<Channel> channel = reach_store(directory);
    if (!channel) {
      start_store(location);
      continue;
    }
    try {
      return Connection(std::move(*channel));
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      // Otherwise we met a store on its way out, and the next attempt starts another.
      if (error.code() != ErrorCode::system) throw;
    }
  }
  fail(ErrorCode::system, "jitkeep-store does not stay running");
}

Connection::Connection(Channel channel) : channel_(std::move(channel)) {
  store_pid_ = ask(Hello{});
}

ByteView Connection::exchange(const Request& request) {
  channel_.send(encode(request));
  channel_.expect_reply_soon();
  const std::optional<ByteView> answer = channel_.receive();
  if (!answer) fail(ErrorCode::system, "jitkeep-store closed the connection");
  return *answer;
}

}  // namespace jitkeep::store
