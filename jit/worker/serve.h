#pragma once

#include <functional>

#include "jit/worker/protocol.h"
#include "support/encoding/codec.h"

namespace jitkeep::worker {

/// The main loop of a worker: answers each message on standard input. The process ends as soon as
/// its parent hangs up or dies, even in the middle of a request. Returns the exit status.
int serve_messages(const std::function<Bytes(ByteView)>& answer);

/// `handle` takes each kind of request that this worker knows, and gives its reply or an Error.
int serve(const auto& handle) {
  const auto answer = [&]<class Message>(const Message& request) {
    if constexpr (requires { handle(request); }) {
      try {
        return encode(Answer<Message>(handle(request)));
      } catch (const Error& error) {
        return encode(Answer<Message>(Failure{error.what()}));
      }
    } else {
      return encode(Answer<Message>(Failure{"the request is for another worker"}));
    }
  };
  return serve_messages(
      [&](ByteView message) { return std::visit(answer, decode<Request>(message)); });
}

}  // namespace jitkeep::worker
