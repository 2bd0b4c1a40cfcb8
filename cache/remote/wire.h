// Redis's protocol as bytes, through hiredis.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "support/bytes.h"

struct redisReader;  // NOLINT(readability-identifier-naming)

namespace jitkeep::remote {

using Command = std::vector<Bytes>;

Bytes to_wire(const Command& command);

struct Reply {
  enum class Kind : std::uint8_t { nothing, text, number, list, error };

  Kind kind = Kind::nothing;
  Bytes text{};
  std::int64_t number = 0;
  std::vector<Bytes> items{};
};

/// Reads the replies to one batch of commands. It throws ErrorCode::corrupt_data for what is
/// malformed, is above the limits, or is a list in a list.
class ReplyReader {
 public:
  static constexpr ByteCount kMostBytes = 65_MiB;
  static constexpr int kMostItems = 1024;

  ReplyReader();

  void feed(ByteView bytes);

  /// Nothing until more has been fed.
  std::optional<Reply> next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  ByteCount fed_;
};

}  // namespace jitkeep::remote
