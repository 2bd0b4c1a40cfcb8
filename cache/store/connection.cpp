#include "cache/store/connection.h"

#include "cache/store/directory.h"
#include "support/child_process.h"
#include "support/fail.h"

namespace jitkeep::store {
namespace {

constexpr Duration kPatience = std::chrono::seconds(10);
constexpr int kAttempts = 4;

/// The child leaves a daemon behind, and sends an empty message once some store is listening.
void start_store(const Location& location) {
  auto [ours, theirs] = Channel::socket_pair();
  ChildProcess starter(location.helpers / "jitkeep-store", {location.store.string()}, theirs);
  theirs = {};
  Channel channel(std::move(ours), kPatience);
  const std::optional<ByteView> complaint = channel.receive();
  if (!complaint) {
    const std::string ending = starter.stop();
    fail(ErrorCode::system, "jitkeep-store {}: {}", ending, starter.output());
  }
  if (!complaint->empty()) fail(ErrorCode::system, "{}", *complaint);
}

}  // namespace

Connection Connection::open(const Location& location) {
  const Directory directory(location.store);
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    UniqueFd socket = directory.connect();
    if (!socket) {
      start_store(location);
      continue;
    }
    try {
      return Connection(std::move(socket));
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      // Otherwise we met a store on its way out, and the next attempt starts another.
      if (error.code() != ErrorCode::system) throw;
    }
  }
  fail(ErrorCode::system, "jitkeep-store does not stay running");
}

Connection::Connection(UniqueFd socket) : channel_(std::move(socket), kPatience) {
  channel_.keep_from_forks();  // Or a child would keep our lease alive.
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
