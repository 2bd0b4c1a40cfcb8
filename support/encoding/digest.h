#pragma once

#include <cstdint>
#include <string>

#include <jitkeep/digest.h>

#include "support/bytes.h"

namespace jitkeep {

Digest digest_of(ByteView bytes);

/// A digest of both, in their order.
Digest combined(const Digest& first, const Digest& second);

/// XXH3-64: for checksums and tables, never for identity.
std::uint64_t hash_of(ByteView bytes);

std::string to_hex(ByteView bytes);
/// Up to the first pair of characters that is no byte.
Bytes from_hex(std::string_view hex);
inline std::string to_hex(const Digest& digest) { return to_hex(digest.view()); }

/// The first digits, enough for a person to name an entry by.
inline std::string to_short_hex(const Digest& digest) { return to_hex(digest.view().substr(0, 6)); }

}  // namespace jitkeep
