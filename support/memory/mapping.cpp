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

Mapping::Mapping(ByteCount size) {
  if (size == ByteCount{}) return;
  size = whole_pages(size);
  void* const start =
      mmap(nullptr, size.value, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail_errno("allocate", format_size(size));
  pages_ = {static_cast<char*>(start), Unmap{size}};
  // With huge pages, touching 4 KiB would take 2 MiB that nobody is charged for.
  madvise(start, size.value, MADV_NOHUGEPAGE);
}

void Mapping::Unmap::operator()(char* start) const { munmap(start, size.value); }

}  // namespace jitkeep
