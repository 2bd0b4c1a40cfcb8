#pragma once

#include <cstdint>

#include "support/codec.h"
#include "support/digest.h"

namespace jitkeep::test {

inline Digest key(std::uint64_t number) { return digest_of(encode(number)); }

}  // namespace jitkeep::test
