#pragma once

#include <optional>
#include <string_view>

namespace jitkeep::nvrtc {

inline constexpr const char* kEmptyHeader = "jitkeep/nothing.h";
inline constexpr const char* kIntegersHeader = "stdint.h";

/// The stand-ins have nvcc's types. With this option they have those that libcu++ has under NVRTC.
inline constexpr const char* kLibcudacxxTypes = "-D__JITKEEP_LIBCUDACXX_TYPES";

/// The prelude, and stand-ins for the few standard headers that kernels often include: NVRTC has
/// none, and cannot read the host's. The worker's build ID covers them.
std::optional<std::string_view> builtin_header(std::string_view name);

}  // namespace jitkeep::nvrtc
