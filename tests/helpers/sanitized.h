#pragma once

namespace jitkeep::test {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// A sanitizer finds what it can in a tenth of them.
constexpr int rounds(int count) { return kSanitized ? count / 10 : count; }

}  // namespace jitkeep::test
