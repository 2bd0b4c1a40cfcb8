// Redis's protocol as bytes, through hiredis.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "support/bytes.h"
#include "support/non_copyable.h"

struct redisReader;  // NOLINT(readability-identifier-naming)

namespace jitkeep::remote {

using Command = std::vector<Bytes>;

Bytes to_wire(const Command& command);

struct Reply {
  enum class Kind : std::uint8_t { nothing, text, number, list, error };
  static constexpr std::size_t kLongestShown = 300;  ///< Of an error, in a message.

  /// An error that starts with these words, such as "MOVED".
  bool is_error(std::string_view words = "") const {
    return kind == Kind::error && text.starts_with(words);
  }

  Kind kind = Kind::nothing;
  Bytes text{};
  std::int64_t number = 0;
  std::vector<Reply> items{};
};

/// Reads the replies to one batch of commands. It throws ErrorCode::corrupt_data for what is
/// malformed or above the limits.
class ReplyReader : NonCopyable {
 public:
  static constexpr ByteCount kMostBytes = 65_MiB;
  static constexpr std::size_t kMostItems = 1U << 18U;  ///< In all its lists together.
  static constexpr int kMostDepth = 4;

  ReplyReader();

  void feed(ByteView bytes);

  /// Nothing until more has been fed.
  std::optional<Reply> next();

 private:
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  ByteCount fed_;
  std::size_t claimed_items_ = 0;
};

}  // namespace jitkeep::remote
