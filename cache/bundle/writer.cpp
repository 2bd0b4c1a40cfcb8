#include "cache/bundle/writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "support/fail.h"

namespace jitkeep::bundle {

// As readable as the umask allows: in an image, it may serve another user.
Writer::Writer(std::filesystem::path path)
    : path_(std::move(path)),
      draft_(fmt::format("{}.draft-{}", path_.native(), unix_time().count())),
      file_(open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!file_) fail_errno("write", path_.native());
  size_ = kSealedSize<Header>;
  lseek(file_.get(), static_cast<off_t>(size_), SEEK_SET);
}

Writer::~Writer() { unlink(draft_.c_str()); }

void Writer::add(const Entry& entry) {
  const auto write = [&](const Rope& record) {
    for (const ByteView piece : record.pieces()) append(piece);
    return static_cast<std::uint32_t>(record.size());
  };
  slots_[entry.artifact.id] = {.id = entry.artifact.id,
                               .offset = size_,
                               .label_size = write(seal_record(entry.label)),
                               .artifact_size = write(seal_artifact(entry.artifact)),
                               .ir_size = write(seal(kTextFormat, entry.ir))};
}

ByteCount Writer::finish() {
  const Header header{.count = slots_.size(), .index = size_};
  for (const auto& [id, slot] : slots_) append(seal_fixed(slot));
  if (lseek(file_.get(), 0, SEEK_SET) != 0 || !write_all(file_, seal_fixed(header)) ||
      fsync(file_.get()) != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) {
    fail_errno("write", path_.native());
  }
  return {size_};
}

void Writer::append(ByteView bytes) {
  if (!write_all(file_, bytes)) fail_errno("write", path_.native());
  size_ += bytes.size();
}

}  // namespace jitkeep::bundle
