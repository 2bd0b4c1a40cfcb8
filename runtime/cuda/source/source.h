#pragma once

#include <string>
#include <string_view>

#include <jitkeep/cuda.h>

#include "jit/worker/protocol.h"

namespace jitkeep::gpu {

/// A user's source, with no path or architecture left among its options.
struct CheckedSource {
  /// Throws ErrorCode::invalid_argument.
  explicit CheckedSource(const cuda::Source& given);

  worker::CudaSource source;  ///< Without the toolkit's folders.
  std::string architecture;   ///< If the options named one.
};

/// "sm_90" for that, "SM_90", "90" or "9.0". Throws ErrorCode::invalid_argument.
std::string checked_architecture(std::string_view source_name, std::string_view text);

}  // namespace jitkeep::gpu
