#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/time.h"

namespace jitkeep::remote {

/// One server.
struct Node {
  /// host:port
  std::string shown() const;
  auto operator<=>(const Node&) const = default;

  std::string host{};
  std::uint16_t port = 6379;
};

/// redis://[[user:]password@]host[:port][,host[:port]...][/database]. With rediss:// it is reached
/// through TLS. valkey:// and valkeys:// mean the same.
struct Address {
  /// Throws ErrorCode::bad_config. The message has nothing of the URL, as any part of one that is
  /// mistyped could be the password.
  static Address parse(std::string_view url);

  /// With stars for the user and password.
  std::string shown() const;

  bool uses_tls = false;
  std::string user{};
  std::string password{};
  std::vector<Node> seeds{};  ///< A primary and its replicas, or some nodes of a cluster.
  std::uint16_t database = 0;
};

/// In PEM. Each may be empty.
struct TlsFiles {
  std::filesystem::path ca{};           ///< A file or a hashed folder. Without it, the system's.
  std::filesystem::path certificate{};  ///< Ours, for a server that asks for one.
  std::filesystem::path key{};          ///< If it is not in the certificate's file.
};

struct ConnectionOptions {
  Address address;
  TlsFiles tls{};
  Duration timeout = std::chrono::seconds(1);
};

}  // namespace jitkeep::remote
