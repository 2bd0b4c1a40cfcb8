// What a binding borrows from support/, whose headers it cannot see.
#include <jitkeep/detail/foreign.h>

#include "support/encoding/digest.h"
#include "support/system/stack.h"

namespace jitkeep::detail {

bool is_stack_nearly_full() { return jitkeep::is_stack_nearly_full(256_KiB); }

Digest digest(std::string_view bytes) { return digest_of(bytes); }

}  // namespace jitkeep::detail
