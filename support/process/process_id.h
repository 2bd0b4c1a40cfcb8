#pragma once

#include <sys/types.h>

namespace jitkeep {

/// `getpid` without its system call.
pid_t process_id();

}  // namespace jitkeep
