#pragma once

#include <csetjmp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "jit/kernel_convention.h"
#include "support/non_copyable.h"

namespace jitkeep {

/// One run of a user's MLIR, which unlike a generated kernel may allocate and may fail a check.
/// Whatever it has not freed lives as long as this object.
class HostedCall : NonCopyable {
 public:
  HostedCall() = default;
  ~HostedCall();

  /// Gives the message of a check that failed.
  std::optional<std::string> run(KernelEntry entry, void* results, const std::int64_t* arguments);

  /// The address of one of the runtime's imports that kernel_image.h names.
  static void* import(std::string_view symbol);

 private:
  static void* allocate(std::size_t size) noexcept;
  static void release(void* block) noexcept;
  [[noreturn]] static void abort_call(const char* message) noexcept;

  std::unordered_set<void*> blocks_;
  std::jmp_buf jump_buffer_{};
  const char* failure_ = nullptr;
};

}  // namespace jitkeep
