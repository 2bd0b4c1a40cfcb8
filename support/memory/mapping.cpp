#include "support/memory/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep {

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

void discard_pages(void* start, ByteCount size) noexcept {
  madvise(start, size.value, MADV_DONTNEED);
}

Mapping::Mapping(ByteCount size) : size_(whole_pages(size)) {
  if (size == ByteCount{}) return;
  void* const start =
      mmap(nullptr, size_.value, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_errno("allocate", format_size(size_));
  data_ = static_cast<char*>(start);
  // With huge pages, touching 4 KiB would take 2 MiB that nobody is charged for.
  madvise(start, size_.value, MADV_NOHUGEPAGE);
}

Mapping::~Mapping() {
  if (data_ != nullptr) munmap(data_, size_.value);
}

}  // namespace jitkeep
