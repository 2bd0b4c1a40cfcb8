#include "cache/bundle/reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "support/encoding/bit_flip.h"
#include "support/fail.h"

namespace jitkeep::bundle {
namespace {

constexpr std::size_t kMostVariants = 1024;

}  // namespace

// Not blocking, in case it is a pipe.
Reader::Reader(const std::filesystem::path& path)
    : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) fail_errno("open", "it");
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::invalid_argument, "it is not a regular file");
  Bytes start = read_at(file_, 0, kSealedSize<Header>);
  const auto is_intact = [&] { return succeeds([&] { unseal_fixed<Header>(start); }); };
  if (!is_intact()) undo_bit_flip(start, is_intact);  // Every entry depends on it.
  if (!start.starts_with(Header::kFormat.magic)) {
    fail(ErrorCode::corrupt_data,
         "it is not a bundle; make one with cachectl export, and do not compress it");
  }
  header_ = unseal_fixed<Header>(start);
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (header_.index > size || header_.count > (size - header_.index) / kSealedSize<Slot>) {
    fail(ErrorCode::corrupt_data, "it is cut short");
  }
  if (header_.index + header_.count * kSealedSize<Slot> != size) {
    fail(ErrorCode::corrupt_data, "it has bytes after its end; bundles cannot be joined as files");
  }
}

Entry Reader::entry_at(std::uint64_t position) const {
  const Slot slot = slot_at(position);
  const Bytes ir = read_at(file_, slot.offset + slot.label_size + slot.artifact_size, slot.ir_size);
  return {label_of(slot), artifact_of(slot), std::string(unseal(kTextFormat, ir))};
}

std::optional<Artifact> Reader::find(const EntryId& id) const {
  const std::uint64_t position = first_not_before(id);
  if (position == size()) return std::nullopt;
  const Slot slot = slot_at(position);
  return slot.id == id ? std::optional(artifact_of(slot)) : std::nullopt;
}

std::vector<ReadableKey> Reader::variants(const Digest& request) const {
  std::vector<ReadableKey> keys;
  for (std::uint64_t position = first_not_before({.request = request, .variant = {}});
       position < size() && keys.size() < kMostVariants; ++position) {
    const Slot slot = slot_at(position);
    if (slot.id.request != request) break;
    keys.push_back(label_of(slot).key);
  }
  return keys;
}

Slot Reader::read_slot(std::uint64_t position) const {
  return unseal_fixed<Slot>(
      read_at(file_, header_.index + position * kSealedSize<Slot>, kSealedSize<Slot>));
}

Slot Reader::slot_at(std::uint64_t position) const {
  const Slot slot = read_slot(position);
  const ByteCount content = ByteCount{slot.artifact_size} + ByteCount{slot.ir_size};
  if (ByteCount{slot.label_size} > Label::kLargest || content > Entry::kLargest) {
    fail(ErrorCode::corrupt_data, "an entry is above the size limit");
  }
  if (slot.offset > header_.index ||
      slot.label_size + content.value > header_.index - slot.offset) {
    fail(ErrorCode::corrupt_data, "an entry lies outside the file");
  }
  return slot;
}

std::optional<EntryId> Reader::id_at(std::uint64_t position) const {
  std::optional<EntryId> id;
  succeeds([&] { id = read_slot(position).id; });
  return id;
}

std::uint64_t Reader::first_not_before(const EntryId& id) const {
  constexpr std::uint64_t kMostPassed = 128;  // Two pages of them.
  std::uint64_t low = 0;
  for (std::uint64_t high = size(); low < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    std::uint64_t probe = middle;
    std::optional<EntryId> found = id_at(probe);
    while (!found && ++probe < std::min(high, middle + kMostPassed)) found = id_at(probe);
    if (found == id) return probe;
    if (found && *found < id) {
      low = probe + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

Label Reader::label_of(const Slot& slot) const {
  auto label = unseal_record<Label>(read_at(file_, slot.offset, slot.label_size));
  if (label.key.id != slot.id) fail(ErrorCode::corrupt_data, "it holds another entry's label");
  return label;
}

Artifact Reader::artifact_of(const Slot& slot) const {
  return open_artifact(read_at(file_, slot.offset + slot.label_size, slot.artifact_size), slot.id);
}

}  // namespace jitkeep::bundle
