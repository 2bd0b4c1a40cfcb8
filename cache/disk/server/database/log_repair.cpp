// RocksDB's log format (db/log_format.h):
//
//   log    = block*                                    of 32 KiB; the last may be shorter
//   block  = record* padding                           fewer than 7 bytes
//   record = checksum[4] length[2] type[1] data        checksum: masked CRC-32C of type and data
//
// A write is one record, or else a first, any middle ones and a last.
#include "cache/disk/server/database/log_repair.h"

#include <rocksdb/file_checksum.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

#include "support/encoding/bit_flip.h"

namespace jitkeep::store {
namespace {

constexpr std::size_t kLogBlock = (32_KiB).value;
constexpr std::size_t kTypeOffset = 6;
constexpr std::size_t kRecordHeader = 7;

enum class RecordType : std::uint8_t { whole = 1, first, middle, last };

std::uint32_t crc32c(std::span<const char> bytes) {
  const auto generator =
      rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  std::uint32_t crc = 0;
  for (const char byte : generator->GetChecksum())
    crc = crc << 8U | static_cast<std::uint8_t>(byte);
  return crc;
}

/// The record at the start of what is left of a block.
class LogRecord {
 public:
  explicit LogRecord(std::span<char> rest) : rest_(rest) {}

  std::size_t size() const { return kRecordHeader + field<std::uint16_t>(4); }
  RecordType type() const { return RecordType{field<std::uint8_t>(kTypeOffset)}; }
  ByteView data() const { return ByteView(rest_.data(), size()).substr(kRecordHeader); }
  bool fits() const { return size() <= rest_.size(); }
  bool is_intact() const { return fits() && syndrome() == 0; }

  bool correct() const {
    return undo_bit_flip(rest_.first(kTypeOffset), [this] { return is_intact(); }) ||
           (fits() && correct_data());
  }

 private:
  template <class Number>
  Number field(std::size_t offset) const {
    return read_raw<Number>({rest_.data(), rest_.size()}, offset);
  }

  std::span<char> checked() const { return rest_.first(size()).subspan(kTypeOffset); }

  std::uint32_t syndrome() const {
    constexpr std::uint32_t kMaskDelta = 0xA282EAD8;
    return crc32c(checked()) ^ std::rotl(field<std::uint32_t>(0) - kMaskDelta, 15);
  }

  // A CRC is linear, so the syndrome of one flipped bit depends only on its distance from the end.
  bool correct_data() const {
    constexpr std::uint32_t kPolynomial = 0x82F63B78;
    const std::uint32_t found = syndrome();
    std::uint32_t expected = 1;
    for (std::size_t bit = 8 * checked().size(); bit-- > 0;) {
      expected = (expected >> 1U) ^ ((expected & 1U) * kPolynomial);
      if (expected != found) continue;
      flip_bit(checked(), bit);
      return true;
    }
    return false;
  }

  std::span<char> rest_;
};

/// `missing` is what the block lacks of its full size.
LogState repair_block(std::span<char> rest, std::size_t missing) {
  LogState state = LogState::intact;
  while (rest.size() >= kRecordHeader) {
    const LogRecord record(rest);
    if (!record.is_intact()) {
      const bool is_cut_short = !record.fits() && record.size() <= rest.size() + missing;
      if (!record.correct()) return is_cut_short ? state : LogState::damaged;
      state = LogState::corrected;
    }
    rest = rest.subspan(record.size());
  }
  return state;
}

}  // namespace

LogState repair_log(Bytes& content) {
  LogState worst = LogState::intact;
  for (std::size_t start = 0; start < content.size(); start += kLogBlock) {
    const std::size_t size = std::min(kLogBlock, content.size() - start);
    worst = std::max(worst, repair_block({&content[start], size}, kLogBlock - size));
  }
  return worst;
}

void read_log(Bytes content, const std::function<void(const Bytes&)>& visit) {
  std::optional<Bytes> write;
  for (std::size_t start = 0; start < content.size(); start += kLogBlock) {
    std::span<char> rest(&content[start], std::min(kLogBlock, content.size() - start));
    while (rest.size() >= kRecordHeader) {
      const LogRecord record(rest);
      if (!record.is_intact() && !record.correct()) {
        write.reset();
        break;
      }
      const RecordType type = record.type();
      if (type == RecordType::whole || type == RecordType::first) write.emplace();
      if (write) *write += record.data();
      if (write && (type == RecordType::whole || type == RecordType::last)) visit(*write);
      rest = rest.subspan(record.size());
    }
  }
}

}  // namespace jitkeep::store
