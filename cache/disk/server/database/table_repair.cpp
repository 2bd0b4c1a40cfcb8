// RocksDB's block-based table in format 5 (table/format.cc), uncompressed and with XXH3:
//
//   table  = data* filter index properties metaindex footer     all but the footer are blocks
//   block  = entry* offset[4]* count[4] 0[1] checksum[4]
//   footer = 4[1] metaindex:handle index:handle padding version[4] magic[8]
//   entry  = 0[1] key:bytes handle                              in the index, one for each offset
//          | shared key_size value_size key value                in a data block
//   key    = user_key type[1] sequence[7]       but for the `shared` bytes of the key before it
#include "cache/disk/server/database/table_repair.h"

#include <span>
#include <vector>

#include "support/encoding/bit_flip.h"
#include "support/encoding/codec.h"
#include "support/encoding/digest.h"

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

struct RecordSizes {
  std::uint32_t shared = 0;
  std::uint32_t key = 0;
  std::uint32_t value = 0;
  static auto fields(auto& self) { return std::tie(self.shared, self.key, self.value); }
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
      empty_damaged_blocks(*found);
    return changed_;
  }

  void read(const std::function<void(const TableRecord&)>& visit) const {
    const std::optional<Footer> found = content_.size() >= kFooterSize ? footer() : std::nullopt;
    if (!found || !is_intact(found->index)) return;
    for (const IndexEntry& entry : entries_of(found->index)) {
      if (!is_intact(entry.block)) continue;
      for (const TableRecord& record : records_of(entry.block)) visit(record);
    }
  }

 private:
  ByteView from(std::size_t offset) const { return ByteView(content_).substr(offset); }

  std::uint32_t number_at(std::size_t offset) const {
    return read_raw<std::uint32_t>(content_, offset);
  }

  std::optional<Footer> footer() const {
    if (!content_.ends_with(kVersionAndMagic)) return std::nullopt;
    const std::size_t start = content_.size() - kFooterSize;
    Footer found;
    const bool adds_up = succeeds([&] { found = Decoder(from(start)).read<Footer>(); }) &&
                         found.checksum_kind == kChecksumIsXxh3 && found.metaindex.end() == start &&
                         found.index.size >= 4 &&
                         found.index.end() + kBlockTrailer <= found.metaindex.offset;
    return adds_up ? std::optional(found) : std::nullopt;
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

  /// Where its entries end. At its start if it makes no sense.
  std::size_t offsets_of(BlockHandle block) const {
    if (block.size < 4) return block.offset;
    const std::size_t size = 4 + 4 * std::size_t{number_at(block.trailer() - 4)};
    return size <= block.size ? block.trailer() - size : block.offset;
  }

  std::vector<IndexEntry> entries_of(BlockHandle index) const {
    std::vector<IndexEntry> entries;
    if (offsets_of(index) == index.offset) return entries;
    for (std::size_t at = offsets_of(index); at < index.trailer() - 4; at += 4) {
      const std::size_t start = std::min<std::size_t>(number_at(at), index.size) + index.offset;
      auto entry = Decoder(from(start)).read<IndexEntry>();
      if (entry.block.end() <= index.offset) entries.push_back(std::move(entry));
    }
    return entries;
  }

  std::vector<TableRecord> records_of(BlockHandle block) const {
    constexpr std::uint8_t kTypeIsValue = 1;
    std::vector<TableRecord> records;
    Bytes key;
    for (std::size_t at = block.offset; at < offsets_of(block);) {
      RecordSizes sizes;
      // It fails on the padding of `make_empty`.
      if (!succeeds([&] { sizes = Decoder(from(at)).read<RecordSizes>(); })) break;
      at += encode(sizes).size();
      const std::size_t end = at + sizes.key + sizes.value;
      if (end > block.trailer()) break;
      key = key.substr(0, sizes.shared) + content_.substr(at, sizes.key);
      if (key.size() < sizeof(std::uint64_t)) break;
      const auto tag = read_raw<std::uint64_t>(key, key.size() - sizeof(std::uint64_t));
      TableRecord& record = records.emplace_back(key.substr(0, key.size() - sizeof tag), tag >> 8U);
      if ((tag & 0xFFU) == kTypeIsValue)
        record.value = content_.substr(at + sizes.key, sizes.value);
      at = end;
    }
    return records;
  }

  // RocksDB takes sequence 0 for the oldest record of a key in all tables, so only those that it
  // ingested may have it. They must, and they are the oldest.
  void empty_damaged_blocks(const Footer& footer) {
    const ByteView properties =
        from(footer.properties().offset).substr(0, footer.properties().size);
    const std::uint64_t sequence = properties.find("external_sst_file") != ByteView::npos ? 0 : 1;
    const std::uint64_t deletion_tag = sequence << 8U;
    for (const auto& [shared, key, block] : entries_of(footer.index)) {
      if (!is_intact(block)) make_empty(block, key + Bytes(raw_bytes(deletion_tag)));
    }
  }

  // RocksDB 7 crashes on a block with no entry. So it gets a deletion of its last key, whose value
  // fills it.
  void make_empty(BlockHandle block, const Bytes& deletion) {
    constexpr ByteView kOneOffset = "\0\0\0\0\1\0\0\0"sv;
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
    raw_bytes(checksum_of(block)).copy(&content_[block.trailer() + 1], kBlockTrailer - 1);
    changed_ = true;
  }

  Bytes& content_;
  bool changed_ = false;
};

}  // namespace

bool repair_table(Bytes& content) { return TableFile(content).repair(); }

void read_table(Bytes content, const std::function<void(const TableRecord&)>& visit) {
  TableFile(content).read(visit);
}

}  // namespace jitkeep::store
