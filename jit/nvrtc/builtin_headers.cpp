#include "jit/nvrtc/builtin_headers.h"

#include <algorithm>
#include <array>

namespace jitkeep::nvrtc {
namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

// Under NVRTC, libcu++ has a <cstdint> of its own, in which int64_t is long long and int_fast16_t
// has 2 bytes. Under nvcc it takes the host's. So unless it came first, ours takes its place.
constexpr std::string_view kIntegers = R"(#pragma once
#if defined __JITKEEP_LIBCUDACXX_TYPES && __has_include(<cuda/std/cstdint>)
#include <cuda/std/cstdint>
#endif
#define __JITKEEP_USING_BITS(n) using ::int##n##_t; using ::uint##n##_t; using ::int_least##n##_t; \
  using ::uint_least##n##_t; using ::int_fast##n##_t; using ::uint_fast##n##_t;
#define __JITKEEP_USING_INTEGERS __JITKEEP_USING_BITS(8) __JITKEEP_USING_BITS(16) \
  __JITKEEP_USING_BITS(32) __JITKEEP_USING_BITS(64) \
  using ::intptr_t; using ::uintptr_t; using ::intmax_t; using ::uintmax_t;

#ifdef INT_FAST8_MAX
#define int_fast16_t int64_t
#define int_fast32_t int64_t
#define uint_fast16_t uint64_t
#define uint_fast32_t uint64_t
#else
#ifdef __JITKEEP_LIBCUDACXX_TYPES
#define __JITKEEP_LONG long long
#define INT64_C(x) x##LL
#define UINT64_C(x) x##ULL
#else
#define __JITKEEP_LONG long
#define INT64_C(x) x##L
#define UINT64_C(x) x##UL
#endif
typedef signed char int8_t, int_least8_t, int_fast8_t;
typedef short int16_t, int_least16_t;
typedef int int32_t, int_least32_t;
typedef __JITKEEP_LONG int64_t, int_least64_t, int_fast16_t, int_fast32_t, int_fast64_t, intptr_t,
  intmax_t;
typedef unsigned char uint8_t, uint_least8_t, uint_fast8_t;
typedef unsigned short uint16_t, uint_least16_t;
typedef unsigned uint32_t, uint_least32_t;
typedef unsigned __JITKEEP_LONG uint64_t, uint_least64_t, uint_fast16_t, uint_fast32_t,
  uint_fast64_t, uintptr_t, uintmax_t;
#define INT8_C(x) x
#define INT16_C(x) x
#define INT32_C(x) x
#define UINT8_C(x) x
#define UINT16_C(x) x
#define UINT32_C(x) x##U
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX INT64_C(9223372036854775807)
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX UINT64_C(18446744073709551615)
#define INTPTR_MAX INT64_MAX
#define INTMAX_MAX INT64_MAX
#define PTRDIFF_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define SIZE_MAX UINT64_MAX
#ifndef __JITKEEP_LIBCUDACXX_TYPES
#define _CUDA_STD_CSTDINT
namespace cuda { namespace std { inline namespace __4 { __JITKEEP_USING_INTEGERS } } }
#endif
#endif
namespace std { __JITKEEP_USING_INTEGERS }
)";

// Only a template of std's own can be specialised there. After `using namespace std`, its name is
// ambiguous, and the second try goes without it.
constexpr std::string_view kLimits = R"(#pragma once
#include <jitkeep/from_libcudacxx.h>
#include <cuda/std/limits>
#ifndef __JITKEEP_LIBCUDACXX_TYPES
namespace std {
template <class _T> struct numeric_limits : ::cuda::std::numeric_limits<_T> {};
template <class _T> struct numeric_limits<const _T> : ::std::numeric_limits<_T> {};
}
#endif
)";

constexpr std::string_view kFromLibcudacxx = R"(#pragma once
#include <stdint.h>
namespace cuda { namespace std {} }
namespace std { using namespace ::cuda::std; }
)";

constexpr std::string_view kAlgorithms = R"(#include <jitkeep/from_libcudacxx.h>
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm_>
#endif
)";

// NVRTC declares the functions by itself. libcu++ defines some of the macros again in other words,
// which is warning 47.
constexpr std::string_view kSizes = R"(#pragma once
namespace std { using ::size_t; using ::ptrdiff_t; }
#ifndef offsetof
#define offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
#endif
)";

constexpr std::string_view kFloats = R"(#pragma once
#ifndef FLT_MAX
#define FLT_MAX 3.40282347e+38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define FLT_MANT_DIG 24
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_MANT_DIG 53
#endif
)";

constexpr std::string_view kMath = R"(#pragma once
#ifndef INFINITY
#pragma nv_diag_suppress 47
#define INFINITY (__int_as_float(0x7F800000))
#endif
#ifndef NAN
#define NAN (__int_as_float(0x7FC00000))
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_2_SQRTPI 1.12837916709551257390
#endif
namespace std {
using ::abs; using ::acos; using ::acosh; using ::asin; using ::asinh; using ::atan; using ::atan2;
using ::atanh; using ::cbrt; using ::ceil; using ::copysign; using ::cos; using ::cosh; using ::erf;
using ::erfc; using ::exp; using ::exp2; using ::expm1; using ::fabs; using ::floor; using ::fma;
using ::fmax; using ::fmin; using ::fmod; using ::frexp; using ::hypot; using ::isfinite;
using ::isinf; using ::isnan; using ::ldexp; using ::lgamma; using ::log; using ::log10;
using ::log1p; using ::log2; using ::modf; using ::nearbyint; using ::pow; using ::rint;
using ::round; using ::signbit; using ::sin; using ::sinh; using ::sqrt; using ::tan; using ::tanh;
using ::tgamma; using ::trunc;
inline __device__ double pow(float x, double y) { return ::pow(double(x), y); }
inline __device__ double pow(double x, float y) { return ::pow(x, double(y)); }
}
)";

struct BuiltinHeader {
  std::string_view name;
  std::string_view content;
};

constexpr auto kHeaders = std::to_array<BuiltinHeader>({
    {kEmptyHeader, ""},
    {"jitkeep/prelude.cuh", kPrelude},
    {kIntegersHeader, kIntegers},
    {"cstdint", "#include <stdint.h>\n"},
    {"stddef.h", kSizes},
    {"cstddef", "#include <stddef.h>\n"},
    {"float.h", kFloats},
    {"cfloat", "#include <float.h>\n"},
    {"math.h", kMath},
    {"cmath", "#include <math.h>\n"},
    {"assert.h", ""},
    {"cassert", ""},
    {"stdio.h", ""},
    {"cstdio", "namespace std { using ::printf; }\n"},
    {"stdlib.h", ""},
    {"cstdlib", "namespace std { using ::abs; using ::free; using ::malloc; }\n"},
    {"string.h", ""},
    {"cstring", "namespace std { using ::memcpy; using ::memset; }\n"},
    {"limits.h", "#include <cuda/std/climits>\n"},
    {"climits", "#include <cuda/std/climits>\n"},
    {"stdbool.h", ""},
    {"cstdbool", ""},
    {"initializer_list", ""},
    {"jitkeep/from_libcudacxx.h", kFromLibcudacxx},
    {"algorithm", kAlgorithms},
    {"limits", kLimits},
    {"array", "#include <jitkeep/from_libcudacxx.h>\n#include <cuda/std/array>\n"},
    {"tuple", "#include <jitkeep/from_libcudacxx.h>\n#include <cuda/std/tuple>\n"},
    {"type_traits", "#include <jitkeep/from_libcudacxx.h>\n#include <cuda/std/type_traits>\n"},
    {"utility", "#include <jitkeep/from_libcudacxx.h>\n#include <cuda/std/utility>\n"},
});

}  // namespace

std::optional<std::string_view> builtin_header(std::string_view name) {
  const auto* const header = std::ranges::find(kHeaders, name, &BuiltinHeader::name);
  return header != kHeaders.end() ? std::optional(header->content) : std::nullopt;
}

}  // namespace jitkeep::nvrtc
