#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jitkeep::remote {

/// redis://[[user:]password@]host[:port][/database], or the same with valkey://.
struct Address {
  /// Throws ErrorCode::bad_config. The message has nothing of the URL, as any part of one that is
  /// mistyped could be the password.
  static Address parse(std::string_view url);

  /// With stars for the user and password.
  std::string shown() const;

  std::string user{};
  std::string password{};
  std::string host{};
  std::uint16_t port = 6379;
  std::uint16_t database = 0;
};

}  // namespace jitkeep::remote
