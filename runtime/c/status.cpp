// Errors, limits and statistics in the C API.
#include <new>

#include <jitkeep/detail/foreign.h>
#include <jitkeep/runtime.h>

#include "runtime/c/boundary.h"
#include "support/text/text.h"

namespace jitkeep::c {
namespace {

thread_local std::string last_message;
thread_local std::string last_explanation;

jitkeep_status status_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument: return JITKEEP_INVALID_ARGUMENT;
    case ErrorCode::shape_mismatch: return JITKEEP_SHAPE_MISMATCH;
    case ErrorCode::wrong_dtype: return JITKEEP_WRONG_DTYPE;
    case ErrorCode::bad_config: return JITKEEP_BAD_CONFIG;
    case ErrorCode::compile_failed: return JITKEEP_COMPILE_FAILED;
    case ErrorCode::compile_forbidden: return JITKEEP_COMPILE_FORBIDDEN;
    case ErrorCode::timeout: return JITKEEP_TIMEOUT;
    case ErrorCode::system: return JITKEEP_SYSTEM;
    case ErrorCode::no_gpu: return JITKEEP_NO_GPU;
    case ErrorCode::gpu_failed: return JITKEEP_GPU_FAILED;
    case ErrorCode::gpu_out_of_memory: return JITKEEP_GPU_OUT_OF_MEMORY;
    default: return JITKEEP_OTHER;
  }
}

}  // namespace

jitkeep_status status_of_what_was_thrown() noexcept {
  last_message.clear();
  try {
    last_message = what_was_thrown();
    throw;
  } catch (const Error& error) {
    return status_for(error.code());
  } catch (const CallbackFailed&) {
    return JITKEEP_BUILDER_FAILED;
  } catch (const std::bad_alloc&) {
    return JITKEEP_OUT_OF_MEMORY;
  } catch (...) {
    return JITKEEP_OTHER;
  }
}

extern "C" {

JITKEEP_API const char* jitkeep_last_error() { return last_message.c_str(); }

JITKEEP_API const char* jitkeep_version() { return JITKEEP_VERSION; }

JITKEEP_API jitkeep_status jitkeep_configure(const char* variable, const char* value) {
  return guarded([&] {
    detail::configure_by_name({{required(variable, "variable"), required(value, "value")}});
  });
}

JITKEEP_API jitkeep_status jitkeep_stat(const char* name, uint64_t* value) {
  return guarded([&] {
    const std::string_view wanted = required(name, "name");
    const auto all = detail::stats_by_name();
    std::vector<std::string_view> names;
    for (const auto& [known, count] : all) {
      if (known == wanted) {
        *required(value, "value") = count;
        return;
      }
      names.push_back(known);
    }
    fail(ErrorCode::invalid_argument, "there is no statistic {}; the nearest is {}",
         printable(wanted), nearest(wanted, names));
  });
}

JITKEEP_API jitkeep_status jitkeep_explain(const char** text) {
  return guarded([&] {
    last_explanation = explain().text();
    *required(text, "text") = last_explanation.c_str();
  });
}

JITKEEP_API jitkeep_status jitkeep_clear() {
  return guarded([] { clear(); });
}

}  // extern "C"
}  // namespace jitkeep::c
