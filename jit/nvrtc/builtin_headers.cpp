#include "jit/nvrtc/builtin_headers.h"

#include <algorithm>
#include <array>

namespace jitkeep::nvrtc {
namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

// These few are spelled out, as libcu++ takes more than a second to include.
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
)";

constexpr std::string_view kSizes = R"(#pragma once
namespace std { using ::size_t; using ::ptrdiff_t; }
)";

struct Header {
  std::string_view name;
  std::string_view content;
};

constexpr auto kHeaders = std::to_array<Header>({
    {kEmptyHeader, ""},
    {"jitkeep/prelude.cuh", kPrelude},
    {"stdint.h", kIntegers},
    {"cstdint", "#include <stdint.h>\n"},
    {"stddef.h", kSizes},
    {"cstddef", "#include <stddef.h>\n"},
    // NVRTC declares the functions of these by itself.
    {"assert.h", ""},
    {"cassert", ""},
    {"math.h", ""},
    {"stdio.h", ""},
    {"cstdio", ""},
    {"float.h", "#include <cuda/std/cfloat>\n"},
    {"cfloat", "#include <cuda/std/cfloat>\n"},
    {"limits.h", "#include <cuda/std/climits>\n"},
    {"climits", "#include <cuda/std/climits>\n"},
    {"cmath", "#include <cuda/std/cmath>\nnamespace std { using namespace ::cuda::std; }\n"},
    {"limits", "#include <cuda/std/limits>\nnamespace std { using namespace ::cuda::std; }\n"},
    {"type_traits",
     "#include <cuda/std/type_traits>\nnamespace std { using namespace ::cuda::std; }\n"},
});

}  // namespace

std::optional<std::string_view> builtin_header(std::string_view name) {
  const auto* const header = std::ranges::find(kHeaders, name, &Header::name);
  return header != kHeaders.end() ? std::optional(header->content) : std::nullopt;
}

}  // namespace jitkeep::nvrtc
