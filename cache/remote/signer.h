#pragma once

#include <string>
#include <utility>

#include "support/bytes.h"

namespace jitkeep::remote {

/// Signs what goes to the server with HMAC-SHA-256. The name is signed too, so that nobody can pass
/// one entry off as another.
///
///   value = mac[32] content         mac: of name:bytes content
class Signer {
 public:
  explicit Signer(std::string secret) : secret_(std::move(secret)) {}

  Bytes sign(ByteView name, ByteView content) const;

  /// Gives the content, or throws ErrorCode::corrupt_data.
  ByteView check(ByteView name, ByteView value) const;

 private:
  Bytes mac_of(ByteView name, ByteView content) const;

  std::string secret_;
};

}  // namespace jitkeep::remote
