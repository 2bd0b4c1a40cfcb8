#pragma once

#include <stdexcept>
#include <string>

#include <jitkeep/export.h>

namespace jitkeep {

enum class ErrorCode {
  invalid_argument,
  shape_mismatch,
  wrong_dtype,
  outside_trace,   ///< A tensor or an operation was used where its trace is not running.
  bad_config,      ///< A JITKEEP_ variable or a Config field has a bad value.
  compile_failed,  ///< The compiler refused the kernel, crashed or is not installed.
  timeout,
  corrupt_data,
  system,      ///< The operating system refused a request.
  no_gpu,      ///< There is no CUDA driver, or no such device.
  gpu_failed,  ///< The driver refused a request, or earlier work on the GPU failed.
  gpu_out_of_memory,
  compile_forbidden,  ///< No tier has the kernel, and JITKEEP_ON_COMPILE is `error`.
  dynamic_length,     ///< The length of a dynamic axis was read as an integer while tracing.
  graph_too_large,
  no_gradient,  ///< A gradient was asked for that is not defined.
};

/// What jitkeep throws. The runtime stays usable afterwards.
class JITKEEP_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace jitkeep
