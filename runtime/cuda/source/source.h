#pragma once

#include <string>
#include <string_view>

#include <jitkeep/cuda.h>

#include "jit/worker/protocol.h"

namespace jitkeep::gpu {

/// A user's source, with no path or architecture left among its options.
struct CheckedSource {
  /// One that `is_linked` with others is made relocatable. Throws ErrorCode::invalid_argument.
  CheckedSource(const cuda::Source& given, bool is_linked);

  bool has_option(std::string_view option) const;

  worker::CudaSource source;  ///< Without the toolkit's folders.
  std::string architecture;   ///< If the options named one.
  bool needs_link = false;    ///< Before it can be loaded.
};

/// "sm_90" for that, "SM_90", "90" or "9.0". Throws ErrorCode::invalid_argument.
std::string checked_architecture(std::string_view source_name, std::string_view text);

}  // namespace jitkeep::gpu
