#include "jit/nvrtc/builtin_headers.h"

#include <algorithm>
#include <array>

namespace jitkeep::nvrtc {
namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

// These are spelled out, as libcu++ takes more than a second to include. NVRTC declares the
// functions by itself. libcu++ defines some of the macros again in other words, which is
// warning 47.
constexpr std::string_view kIntegers = R"(#pragma once
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef long long intptr_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
typedef unsigned long long uintptr_t;
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;
}
#ifndef INT8_MAX
#pragma nv_diag_suppress 47
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define INT32_C(x) x
#define INT64_C(x) x##LL
#define UINT32_C(x) x##U
#define UINT64_C(x) x##ULL
#endif
)";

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
    {"stdint.h", kIntegers},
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
    {"limits", "#include <cuda/std/limits>\nnamespace std { using namespace ::cuda::std; }\n"},
    {"type_traits",
     "#include <cuda/std/type_traits>\nnamespace std { using namespace ::cuda::std; }\n"},
});

}  // namespace

std::optional<std::string_view> builtin_header(std::string_view name) {
  const auto* const header = std::ranges::find(kHeaders, name, &BuiltinHeader::name);
  return header != kHeaders.end() ? std::optional(header->content) : std::nullopt;
}

}  // namespace jitkeep::nvrtc
