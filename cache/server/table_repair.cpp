// RocksDB's block-based table in format 5 (table/format.cc), uncompressed and with XXH3:
//
//   table  = data* filter index properties metaindex footer     all but the footer are blocks
//   block  = entry* offset[4]* count[4] 0[1] checksum[4]
//   footer = 4[1] metaindex:handle index:handle padding version[4] magic[8]
//   entry  = 0[1] key:bytes handle                              in the index, one for each offset
//          | 0[1] key_size value_size key type[1] sequence[7] value      in a data block
#include "cache/server/table_repair.h"

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "support/bit_flip.h"
#include "support/codec.h"
#include "support/digest.h"

namespace jitkeep::store {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kBlockTrailer = 5;
constexpr std::size_t kFooterSize = 53;
constexpr std::uint8_t kChecksumIsXxh3 = 4;
constexpr ByteView kVersionAndMagic = "\5\0\0\0\xF7\xCF\xF4\x85\xB7\x41\xE2\x88"sv;
static_assert(kVersionAndMagic.front() == kTableFormat);
/// The search takes quadratic time, and a few seconds at this size.
constexpr ByteCount kLargestCorrected = 128_KiB;

struct BlockHandle {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;

  std::size_t trailer() const { return std::size_t{offset} + size; }
  std::size_t end() const { return trailer() + kBlockTrailer; }
  static auto fields(auto& self) { return std::tie(self.offset, self.size); }
};

struct Footer {
  std::uint8_t checksum_kind = 0;
  BlockHandle metaindex;
  BlockHandle index;

  BlockHandle properties() const {
    return {static_cast<std::uint32_t>(index.end()),
            static_cast<std::uint32_t>(metaindex.offset - kBlockTrailer - index.end())};
  }
  static auto fields(auto& self) {
    return std::tie(self.checksum_kind, self.metaindex, self.index);
  }
};

struct IndexEntry {
  std::uint32_t shared_key_bytes = 0;
  Bytes key;
  BlockHandle block;
  static auto fields(auto& self) { return std::tie(self.shared_key_bytes, self.key, self.block); }
};

class TableFile {
 public:
  explicit TableFile(Bytes& content) : content_(content) {}

  bool repair() {
    if (content_.size() < kFooterSize) return false;
    const auto has_root = [this] {
      const std::optional<Footer> found = footer();
      return found && is_intact(found->metaindex) && is_intact(found->index);
    };
    changed_ = !has_root() && undo_bit_flip(std::span(content_).last(kFooterSize), has_root);
    // RocksDB does without a filter that is damaged.
    if (const std::optional<Footer> found = footer();
        found && correct(found->metaindex) && correct(found->properties()) && correct(found->index))
      empty_damaged_blocks(found->index);
    return changed_;
  }

 private:
  ByteView from(std::size_t offset) const { return ByteView(content_).substr(offset); }

  std::uint32_t number_at(std::size_t offset) const {
    std::uint32_t number = 0;
    std::memcpy(&number, &content_[offset], sizeof number);
    return number;
  }

  std::optional<Footer> footer() const {
    if (!content_.ends_with(kVersionAndMagic)) return std::nullopt;
    try {
      const std::size_t start = content_.size() - kFooterSize;
      const auto found = Decoder(from(start)).read<Footer>();
      const bool adds_up = found.checksum_kind == kChecksumIsXxh3 &&
                           found.metaindex.end() == start && found.index.size >= 4 &&
                           found.index.end() + kBlockTrailer <= found.metaindex.offset;
      return adds_up ? std::optional(found) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::uint32_t checksum_of(BlockHandle block) const {
    return static_cast<std::uint32_t>(hash_of(from(block.offset).substr(0, block.size)));
  }

  bool is_intact(BlockHandle block) const {
    return content_[block.trailer()] == 0 && number_at(block.trailer() + 1) == checksum_of(block);
  }

  /// Says whether it is intact now.
  bool correct(BlockHandle block) {
    if (is_intact(block)) return true;
    const std::span<char> bytes(&content_[block.offset], block.size + kBlockTrailer);
    const bool corrected = bytes.size() <= kLargestCorrected.value &&
                           undo_bit_flip(bytes, [&] { return is_intact(block); });
    changed_ = changed_ || corrected;
    return corrected;
  }

  void empty_damaged_blocks(BlockHandle index) {
    const std::size_t count_at = index.trailer() - 4;
    const std::size_t count = number_at(count_at);
    if (4 * count > count_at - index.offset) return;
    for (std::size_t at = count_at - 4 * count; at < count_at; at += 4) {
      const std::size_t entry = std::min<std::size_t>(number_at(at), index.size) + index.offset;
      const auto [shared, key, block] = Decoder(from(entry)).read<IndexEntry>();
      if (block.end() <= index.offset && !is_intact(block)) make_empty(block, key);
    }
  }

  // RocksDB 7 crashes on a block with no entry. So it gets a deletion of its last key, whose value
  // fills it.
  void make_empty(BlockHandle block, const Bytes& last_key) {
    constexpr ByteView kOneOffset = "\0\0\0\0\1\0\0\0"sv;
    const Bytes deletion = last_key + Bytes(8, '\0');
    Bytes filling = encode(0U, deletion.size());
    const std::size_t fixed = filling.size() + deletion.size() + kOneOffset.size();
    if (block.size <= fixed) return;
    const std::size_t width = block.size - fixed <= 128 ? 1 : 5;  // A varint may be padded.
    const std::size_t value_size = block.size - fixed - width;
    for (std::size_t byte = 0; byte < width; ++byte)
      filling +=
          static_cast<char>((value_size >> (7 * byte) & 0x7FU) | (byte + 1 < width ? 0x80U : 0U));
    filling += deletion + Bytes(value_size, '\0') + Bytes(kOneOffset) + '\0';

    filling.copy(&content_[block.offset], filling.size());
    const std::uint32_t checksum = checksum_of(block);
    std::memcpy(&content_[block.trailer() + 1], &checksum, sizeof checksum);
    changed_ = true;
  }

  Bytes& content_;
  bool changed_ = false;
};

}  // namespace

bool repair_table(Bytes& content) { return TableFile(content).repair(); }

}  // namespace jitkeep::store
