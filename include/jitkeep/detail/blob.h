// Bytes in the default runtime's tiers beyond memory, for a framework that asks first and stores
// later, and so cannot hand the cache its build. Not for direct use.
#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <jitkeep/detail/object_recipe.h>
#include <jitkeep/export.h>

namespace jitkeep::detail {

/// One lookup. On a miss it holds the leases until the blob is stored or the request is destroyed,
/// so other threads and processes that want the blob wait. For one thread at a time.
class JITKEEP_API BlobRequest {
 public:
  explicit BlobRequest(ObjectKey key);
  BlobRequest(const BlobRequest&) = delete;
  BlobRequest& operator=(const BlobRequest&) = delete;
  ~BlobRequest();

  /// Call it once. Throws ErrorCode::compile_forbidden for a miss, if that is the setting.
  std::optional<std::string> load_or_claim();

  /// After a miss. `source` is for people to read.
  void store(std::string_view bytes, std::chrono::nanoseconds compile_time,
             std::string_view source);
  /// Counts a failed compile, if it has the leases.
  void abandon();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// These take no lease, and count no compile.
JITKEEP_API std::optional<std::string> get_blob(const ObjectKey& key);
JITKEEP_API void put_blob(const ObjectKey& key, std::string_view bytes,
                          std::chrono::nanoseconds compile_time);

// These are for work that only saves time. They see only the disk tier, and only if the process has
// used it. They count nothing, and do not warn of damage or of a directory that is read-only.
JITKEEP_API std::optional<std::string> peek_blob(const ObjectKey& key);
JITKEEP_API void offer_blob(const ObjectKey& key, std::string_view bytes);

// These see only the disk tier.
JITKEEP_API bool erase_blob(const ObjectKey& key);
JITKEEP_API std::size_t count_blobs(const std::string& kind);
JITKEEP_API void erase_blobs(const std::string& kind);

}  // namespace jitkeep::detail
