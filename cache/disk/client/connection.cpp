#include "cache/disk/client/connection.h"

#include <thread>

#include "support/fail.h"
#include "support/process/child_process.h"

namespace jitkeep::store {
namespace {

constexpr Duration kTimeout = std::chrono::seconds(10);
constexpr int kAttempts = 12;

/// The child leaves a daemon behind, and sends an empty message once some store is listening. If it
/// is killed first, the caller will find none, and try again.
void start_store(const Location& location) {
  std::vector<std::string> arguments{location.store.string()};
  if (location.trust == Trust::anyone) arguments.emplace_back("--trust-anyone");
  std::optional<NoForks> no_forks(std::in_place);
  auto [ours, theirs] = Channel::socket_pair();
  ChildProcess starter(location.helpers / "jitkeep-store", arguments, theirs);
  theirs = {};
  Channel channel(std::move(ours), kTimeout);
  channel.close_on_fork();
  no_forks.reset();

  const std::optional<ByteView> problem = channel.receive();
  if (problem && !problem->empty()) fail(ErrorCode::system, "{}", *problem);
  if (problem) return;
  const std::string ending = starter.stop();
  if (starter.may_have_been_killed() && starter.output().empty()) return;
  fail(ErrorCode::system, "jitkeep-store {}: {}", ending, starter.output());
}

/// Nothing if no store is listening.
std::optional<Channel> reach_store(const Directory& directory) {
  const NoForks no_forks;
  UniqueFd socket = directory.connect();
  if (!socket) return std::nullopt;
  Channel channel(std::move(socket), kTimeout);
  channel.close_on_fork();  // Or a child would keep our lease alive.
  return channel;
}

}  // namespace

Connection Connection::open(const Location& location) {
  for (int attempt = 1, failures = 0; attempt <= kAttempts; ++attempt) {
    try {
      // A restricted client may keep starting its store before we can.
      if (auto connection = try_to_open(location, /*may_take_over=*/attempt <= kAttempts / 2))
        return std::move(*connection);
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      // The store was on its way out, or its folder is being deleted, unless this keeps happening.
      if (error.code() != ErrorCode::system || ++failures == kAttempts / 2) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(failures));
    }
  }
  fail(ErrorCode::system, "jitkeep-store does not stay running");
}

std::optional<Connection> Connection::try_to_open(const Location& location, bool may_take_over) {
  const Directory directory(location.store, location.trust);
  std::optional<Channel> channel = reach_store(directory);
  if (!channel) {
    start_store(location);
    channel = reach_store(directory);
  }
  if (!channel) return std::nullopt;
  Connection connection(std::move(*channel));
  if (may_take_over && connection.takes_over()) return std::nullopt;
  return connection;
}

bool Connection::takes_over() {
  try {
    return ask(TakeOver{ResourceLimits::of_this_thread()}) && channel_.hung_up(kTimeout);
  } catch (const Refusal&) {
    return false;  // It is of an older jitkeep.
  }
}

bool Connection::put(const Label& label, const Rope& sealed_artifact, const std::string& ir) {
  const ByteCount size{sealed_artifact.size()};
  if (size + ByteCount{ir.size()} > Entry::kLargest ||
      ByteCount{encode(label).size() + kSealOverhead} > Label::kLargest) {
    return false;
  }
  if (size <= PutPart::kSize) return ask(Put{label, sealed_artifact.substr(), ir});
  if (!ask(PutLarge{label, size, ir})) return false;
  for (std::size_t sent = 0; sent < size.value; sent += PutPart::kSize.value)
    ask(PutPart{sealed_artifact.substr(sent, PutPart::kSize.value)});
  return true;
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
