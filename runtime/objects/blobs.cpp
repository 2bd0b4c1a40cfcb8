#include "runtime/engine.h"
#include "runtime/objects/key.h"
#include "runtime/opaque_object.h"

namespace jitkeep::detail {
namespace {

const std::string& default_salt() { return Engine::default_engine().settings().salt(); }
DiskTier* default_disk() { return Engine::default_engine().loader().tiers().disk(); }

std::vector<EntryId> blobs_of_kind(const std::string& kind) {
  if (default_disk() == nullptr) return {};
  return default_disk()->entries_where(
      [&](const ReadableKey& key) { return find_field(key.request, kKindField) == kind; });
}

}  // namespace

std::optional<std::string> get_blob(const ForeignKey& key) {
  std::optional<std::string> bytes;
  Engine::default_engine().loader().fetch(
      entry_id_of(key, default_salt()),
      [&](const Artifact& artifact) { bytes = unseal(OpaqueObject::kFormat, artifact.payload); });
  return bytes;
}

void put_blob(const ForeignKey& key, std::string_view bytes, Duration compile_time) {
  const EntryId id = entry_id_of(key, default_salt());
  const ReadableKey readable{id, key.function, key.signature,
                             request_fields_of(key, default_salt()), as_fields(key.variant)};
  Engine::default_engine().loader().store(
      {.key = readable, .compile_time = compile_time, .created = unix_time()},
      {.payload = seal_rope(OpaqueObject::kFormat, Rope(bytes, nullptr)), .ir = {}});
}

bool erase_blob(const ForeignKey& key) {
  const EntryId id = entry_id_of(key, default_salt());
  if (default_disk() == nullptr || !default_disk()->get(id)) return false;
  default_disk()->erase({id});
  return true;
}

std::size_t count_blobs(const std::string& kind) { return blobs_of_kind(kind).size(); }

void erase_blobs(const std::string& kind) {
  if (default_disk() != nullptr) default_disk()->erase(blobs_of_kind(kind));
}

}  // namespace jitkeep::detail
