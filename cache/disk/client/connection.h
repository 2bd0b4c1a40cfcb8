#pragma once

#include <sys/types.h>

#include <filesystem>
#include <utility>
#include <variant>

#include "cache/disk/directory.h"
#include "cache/disk/protocol.h"
#include "support/encoding/codec.h"
#include "support/process/channel.h"

namespace jitkeep::store {

struct Location {
  std::filesystem::path store;    ///< As `store_path` gives it.
  std::filesystem::path helpers;  ///< The folder of jitkeep-store.
  Trust trust = Trust::own_user;
};

/// The store is alive and said no, so the connection is still good.
class Refusal : public Error {
 public:
  explicit Refusal(const std::string& message) : Error(ErrorCode::system, message) {}
};

/// One connection to a store, for one thread at a time. Every wait is bounded.
class Connection {
 public:
  /// Starts the store if none is running, or in place of one that is more restricted than we are.
  static Connection open(const Location& location);

  /// After any error but a Refusal, the connection must be dropped.
  template <class Message>
  Message::Reply ask(Message message) {
    auto answer = decode<Answer<Message>>(exchange(Request(std::move(message))));
    channel_.release_message();
    if (const auto* failure = std::get_if<Failure>(&answer)) throw Refusal(failure->message);
    return std::get<0>(std::move(answer));
  }

  /// Sends a Put, or a large artifact in parts. False if it is too large for the disk limit.
  bool put(const Label& label, const Rope& sealed_artifact, const std::string& ir);

  pid_t store_pid() const { return store_pid_; }
  Channel into_channel() && { return std::move(channel_); }

 private:
  explicit Connection(Channel channel);
  static std::optional<Connection> try_to_open(const Location& location, bool may_take_over);
  bool takes_over();
  ByteView exchange(const Request& request);

  Channel channel_;

  pid_t store_pid_ = 0;
};

}  // namespace jitkeep::store
