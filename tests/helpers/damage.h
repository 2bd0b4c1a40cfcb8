#pragma once

#include <algorithm>
#include <random>

#include "support/bytes.h"

namespace jitkeep::test {

/// Spoils some bytes in one of the ways that disks, copies and people do.
inline Bytes damaged(Bytes bytes, std::minstd_rand& random) {
  const std::size_t at = random() % (bytes.size() + 1);
  const std::size_t count = std::min<std::size_t>(1 + random() % 600, bytes.size() - at);
  switch (at == bytes.size() ? 0 : random() % 6) {
    case 0: return bytes.insert(at, "junk");
    case 1: return bytes.substr(0, at);
    case 2: return bytes.replace(at, count, count, '\0');
    case 3: return bytes.replace(at, count, bytes.substr(random() % bytes.size(), count));
    default: bytes[at] = static_cast<char>(bytes[at] ^ (1U << random() % 8)); return bytes;
  }
}

}  // namespace jitkeep::test
