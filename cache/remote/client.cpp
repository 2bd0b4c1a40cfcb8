#include "cache/remote/client.h"

#include <utility>

#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep::remote {
namespace {

constexpr unsigned kMostConnections = 4;
constexpr std::size_t kLongestError = 200;

}  // namespace

Client::Client(Options options, Faults& faults)
    : options_(std::move(options)), faults_(faults), connections_(kMostConnections) {}

std::optional<std::vector<Reply>> Client::ask(const std::vector<Command>& commands) {
  const Semaphore::Permit permit = connections_.wait();
  std::unique_ptr<Connection> connection;
  MutexLock lock(mutex_);
  if (Clock::now() < paused_until_) return std::nullopt;
  if (!idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();

  try {
    std::vector<Reply> replies = exchange(connection, commands);
    for (std::size_t i = 0; i < replies.size(); ++i) check(commands[i], replies[i]);
    const MutexLock again(mutex_);
    idle_.push_back(std::move(connection));
    return replies;
  } catch (const Error& error) {
    const MutexLock again(mutex_);
    idle_.clear();
    paused_until_ = Clock::now() + options_.retry_pause;
    faults_.note(Fault::unusable,
                 fmt::format("the remote cache {} is left alone for {}: {}", address().shown(),
                             format_duration(options_.retry_pause), error.what()));
    return std::nullopt;
  }
}

// It asks each time, as the connection may have been cut.
bool Client::subscribe(const Bytes& channel) {
  const MutexLock lock(subscriber_mutex_);
  if (Clock::now() < next_subscription_ || is_paused()) return false;
  try {
    if (exchange(subscriber_, {{"SUBSCRIBE", channel}}).front().kind == Reply::Kind::list)
      return true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `ask` reports a server that is gone.
  }
  subscriber_.reset();
  next_subscription_ = Clock::now() + options_.retry_pause;
  return false;
}

bool Client::is_paused() {
  const MutexLock lock(mutex_);
  return Clock::now() < paused_until_;
}

// Servers close connections that have been idle, which shows only when one is used.
std::vector<Reply> Client::exchange(std::unique_ptr<Connection>& connection,
                                    const std::vector<Command>& commands) const {
  try {
    if (connection) return connection->exchange(commands);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::system) throw;
  }
  connection = std::make_unique<Connection>(options_.address, options_.timeout);
  return connection->exchange(commands);
}

void Client::check(const Command& command, const Reply& reply) {
  if (reply.kind != Reply::Kind::error) return;
  const auto is = [&](std::string_view code) { return reply.text.starts_with(code); };
  if (is("NOAUTH"))
    fail(ErrorCode::bad_config, "it wants a password, as in redis://:password@host");
  if (is("MOVED") || is("CROSSSLOT"))
    fail(ErrorCode::bad_config, "it is a cluster; name one server, or a proxy");
  const bool may_only_read = is("READONLY") || is("NOPERM");
  faults_.note(
      Fault::refused,
      fmt::format("the remote cache {} refused {}: {}{}", address().shown(), command[0],
                  reply.text.substr(0, kLongestError),
                  may_only_read ? " (to only read, set JITKEEP_REMOTE_READ_ONLY=on)" : ""));
}

}  // namespace jitkeep::remote
