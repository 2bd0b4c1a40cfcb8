#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/export.h>
#include <jitkeep/provenance.h>

namespace jitkeep {

/// Why memory lacked a kernel. Where several things changed, the first in this order counts.
enum class Cause : std::uint8_t {
  first_call,

  // It differs from the nearest earlier kernel of its function in:
  type,  ///< an argument's dtype or rank, or the number of arguments
  shape,
  layout,  ///< an argument's strides or device
  static_argument,
  code,     ///< the operations, or the source and its options
  capture,  ///< a value that the body took from around it
  key,      ///< the key of a Cache
  salt,
  header,
  compiler,
  target,

  // This runtime has had it before.
  evicted,
  idle,  ///< The soft limit took it.
  too_large,
  cleared,

  lost,    ///< The disk tier had it, but could not give it.
  stored,  ///< This is its first use here, and a tier beyond memory had it.

  // In a framework's code. These count before `code`.
  hash_seed,  ///< Python's hash seed differs, and nothing else that is known to matter.
  callback,   ///< Equal code is loaded, but is bound to other callbacks.
};

JITKEEP_API std::string_view name_of(Cause cause);

/// Why a runtime's functions missed, and what to do about it. Functions go by name, so fresh
/// closures count as one.
struct JITKEEP_API Explanation {
  struct Miss {
    std::chrono::system_clock::time_point at;
    std::string signature;
    Cause cause = Cause::first_call;
    std::string reason;  ///< "argument 0 changed shape from [31, 16] to [32, 16]"
    Origin origin = Origin::compiled;
    bool failed = false;
    std::chrono::nanoseconds time{};
  };

  struct Tally {
    Cause cause = Cause::first_call;
    std::uint64_t misses = 0;
    std::chrono::nanoseconds time{};
    std::string latest_reason;
    std::string advice;  ///< Empty if there is nothing to do.
  };

  struct Function {
    std::string name;
    std::uint64_t variants = 0;  ///< Distinct kernels.
    std::uint64_t bytes = 0;     ///< What they take, or would if all were in memory.
    std::uint64_t traces = 0;
    std::uint64_t compiles = 0;
    std::uint64_t failed_compiles = 0;
    std::uint64_t compiles_in_flight = 0;
    std::uint64_t loads = 0;  ///< From a bundle, the disk or the remote tier.
    std::chrono::nanoseconds compile_time{};
    std::vector<Tally> causes;  ///< Of all its misses, the costliest first.
    std::vector<Miss> misses;   ///< The latest, as far as they are kept; the oldest first.
  };

  std::vector<Function> functions;  ///< The costliest first.

  /// As `cachectl explain` prints it, and safe for a terminal.
  std::string text(std::size_t misses_for_each_function = 10) const;
};

}  // namespace jitkeep
