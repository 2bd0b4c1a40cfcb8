#pragma once

#include <sys/types.h>

namespace jitkeep {

/// `getpid` without its system call.
pid_t process_id();

/// `gettid`, which glibc has only from 2.30 on.
pid_t thread_id();

}  // namespace jitkeep
