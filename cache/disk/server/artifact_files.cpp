#include "cache/disk/server/artifact_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <optional>

#include "support/encoding/codec.h"
#include "support/fail.h"

namespace jitkeep::store {
namespace {

constexpr std::string_view kDraftPrefix = "draft-";

constinit std::atomic<std::uint64_t> drafts_made = 0;

std::string file_name_of(const EntryId& id) { return to_hex(encode(id)); }

std::optional<EntryId> id_named(std::string_view name) {
  if (name.size() != 2 * sizeof(EntryId)) return std::nullopt;
  const Bytes raw = from_hex(name);
  return to_hex(raw) == name ? std::optional(decode<EntryId>(raw)) : std::nullopt;
}

void erase_by_name(const std::filesystem::path& folder, const auto& is_unwanted) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    if (is_unwanted(file->path().filename().native())) unlink(file->path().c_str());
  }
  rmdir(folder.c_str());
}

}  // namespace

ArtifactFiles::Draft::Draft(const std::filesystem::path& folder)
    : path_(folder / fmt::format("{}{}", kDraftPrefix, ++drafts_made)) {
  mkdir(folder.c_str(), 0700);
  file_ = UniqueFd(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file_) fail_errno("create a large entry's file");
}

ArtifactFiles::Draft::~Draft() { unlink(path_.c_str()); }

void ArtifactFiles::Draft::append(ByteView bytes) const {
  if (!write_all(file_, bytes)) fail_errno("write a large entry");
}

void ArtifactFiles::Draft::publish(const EntryId& id) const {
  if (std::rename(path_.c_str(), (path_.parent_path() / file_name_of(id)).c_str()) != 0)
    fail_errno("name a large entry's file");
}

// Not blocking, in case it is a pipe.
UniqueFd ArtifactFiles::open(const EntryId& id) const {
  UniqueFd file(::open((folder_ / file_name_of(id)).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  // A miss would have the entry replaced.
  if (!file && (errno == EMFILE || errno == ENFILE || errno == ENOMEM) && size_of(id) > ByteCount{})
    fail_errno("open a large entry's file");
  return file;
}

ByteCount ArtifactFiles::size_of(const EntryId& id) const {
  std::error_code error;
  const ByteCount size{file_size(folder_ / file_name_of(id), error)};
  return error ? ByteCount{} : size;
}

void ArtifactFiles::erase(const EntryId& id) const { unlink((folder_ / file_name_of(id)).c_str()); }

void ArtifactFiles::erase_if(const std::function<bool(const EntryId&)>& is_unwanted) const {
  erase_by_name(folder_, [&](std::string_view name) {
    const std::optional<EntryId> id = id_named(name);
    return id && is_unwanted(*id);
  });
}

void ArtifactFiles::erase_drafts() const {
  erase_by_name(folder_, [](std::string_view name) { return name.starts_with(kDraftPrefix); });
}

}  // namespace jitkeep::store
