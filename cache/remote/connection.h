#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cache/remote/tls.h"
#include "cache/remote/wire.h"

namespace jitkeep::remote {

/// Never set, so that asking for it or touching it does no harm.
inline constexpr const char* kProbeKey = "jitkeep:1:probe:a";

/// One connection to one node, for one thread at a time. After a throw it must be dropped.
class Connection : NonCopyable {
 public:
  /// Connects and logs in, all within the timeout. `tls` is null for none.
  Connection(const Address& address, const Node& node, const TlsContext* tls, Duration timeout);

  /// Sends them together. It may take the timeout, and a second more for every 4 MiB that move.
  std::vector<Reply> exchange(std::span<const Command> commands);
  Reply exchange_one(const Command& command) { return exchange({&command, 1}).front(); }

  bool is_to_cluster() const { return is_to_cluster_; }

 private:
  void log_in(const Address& address);
  void write(std::span<const Command> commands);
  Reply read(ReplyReader& reader);

  Socket socket_;
  std::optional<TlsStream> tls_;
  bool is_to_cluster_ = false;
};

}  // namespace jitkeep::remote
