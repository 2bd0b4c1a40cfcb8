#pragma once

#include <cstdint>

#include "support/encoding/codec.h"
#include "support/encoding/digest.h"

namespace jitkeep::test {

inline Digest key(std::uint64_t number) { return digest_of(encode(number)); }

}  // namespace jitkeep::test
