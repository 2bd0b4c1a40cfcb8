#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "cache/bundle/layout.h"
#include "cache/records.h"
#include "support/files/file.h"

namespace jitkeep::bundle {

/// An open bundle, of which it holds nothing in memory. It is read and not mapped, as a file that
/// shrinks under a mapping would kill the program. Damage throws ErrorCode::corrupt_data.
/// Thread-safe.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path);

  std::uint64_t size() const { return header_.count; }
  Entry entry_at(std::uint64_t position) const;

  std::optional<Artifact> find(const EntryId& id) const;
  std::vector<ReadableKey> variants(const Digest& request) const;

 private:
  Slot read_slot(std::uint64_t position) const;
  /// Also checks its sizes.
  Slot slot_at(std::uint64_t position) const;
  /// Nothing if the slot is damaged.
  std::optional<EntryId> id_at(std::uint64_t position) const;
  /// It passes over damaged slots, and gives one only if the ID may have been there.
  std::uint64_t first_not_before(const EntryId& id) const;
  Label label_of(const Slot& slot) const;
  Artifact artifact_of(const Slot& slot) const;

  UniqueFd file_;
  Header header_;
};

}  // namespace jitkeep::bundle
