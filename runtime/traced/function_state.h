#pragma once

#include <memory>

#include "runtime/signature_owner.h"
#include "runtime/traced/capture_pool.h"
#include "runtime/traced/trace_history.h"

namespace jitkeep {

/// What the runtime keeps for one jitted function.
class FunctionState : public SignatureOwner, public std::enable_shared_from_this<FunctionState> {
 public:
  using SignatureOwner::SignatureOwner;
  ~FunctionState() { forget_traces(); }

  void forget_traces();

  CapturePool captures;
  TraceHistory::Records traces;
};

}  // namespace jitkeep
