#pragma once

#include <filesystem>
#include <functional>

#include "cache/key.h"
#include "support/files/file.h"

namespace jitkeep::store {

/// Large artifacts, each in a file of its own. RocksDB would hold one in memory several times over,
/// and copy it in every compaction. Nothing here touches a file that has not one of our names.
class ArtifactFiles {
 public:
  /// A file that is being written. It is deleted unless it is published.
  class Draft {
   public:
    explicit Draft(const std::filesystem::path& folder);
    ~Draft();

    void append(ByteView bytes) const;
    void publish(const EntryId& id) const;

   private:
    std::filesystem::path path_;
    UniqueFd file_;
  };

  explicit ArtifactFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }

  /// An empty owner if there is none.
  UniqueFd open(const EntryId& id) const;
  /// Zero if there is none.
  ByteCount size_of(const EntryId& id) const;

  void erase(const EntryId& id) const;
  void erase_if(const std::function<bool(const EntryId&)>& is_unwanted) const;
  /// Of a store that was killed.
  void erase_drafts() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace jitkeep::store
