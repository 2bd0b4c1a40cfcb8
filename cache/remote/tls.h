// TLS through OpenSSL, which sees only bytes in memory, and never a socket.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "cache/remote/socket.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)
struct ssl_st;      // NOLINT(readability-identifier-naming)

namespace jitkeep::remote {

/// Whom we trust, and who we are. Connections share it.
class TlsContext {
 public:
  explicit TlsContext(const TlsFiles& files);

 private:
  friend class TlsStream;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

class TlsStream {
 public:
  /// Shakes hands. The server's certificate must be for one of the hosts.
  TlsStream(const TlsContext& context, Socket& socket, std::span<const std::string> hosts);

  void send(ByteView bytes);
  /// Waits for what comes next.
  Bytes receive();

 private:
  void check_host(std::span<const std::string> hosts) const;
  void complete(const auto& operation);

  Socket& socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

}  // namespace jitkeep::remote
