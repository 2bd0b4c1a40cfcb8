#pragma once

#include <functional>

#include "support/bytes.h"

namespace jitkeep::worker {

/// The main loop of a worker: answers each message on standard input. The process ends as soon as
/// its parent hangs up or dies, even in the middle of a request. Returns the exit status.
int serve(const std::function<Bytes(ByteView)>& answer);

}  // namespace jitkeep::worker
