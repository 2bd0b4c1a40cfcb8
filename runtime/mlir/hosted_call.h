#pragma once

#include <csetjmp>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "jit/kernel_convention.h"
#include "jit/unranked_memref.h"
#include "runtime/mlir/globals.h"
#include "support/non_copyable.h"

namespace jitkeep {

/// One run of a user's MLIR, which unlike a generated kernel may allocate and may fail a check.
/// Whatever it has not freed lives as long as this object.
class HostedCall : NonCopyable {
 public:
  explicit HostedCall(MlirGlobals& globals)
      : globals_(globals), turn_(globals.mutex, std::defer_lock) {}
  ~HostedCall();

  /// Gives the message of a check that failed.
  std::optional<std::string> run(KernelEntry entry, void* results, const std::int64_t* arguments);

  /// The address of one of the runtime's imports that kernel_image.h names.
  static void* import(std::string_view symbol);

 private:
  static void* allocate(std::size_t size) noexcept;
  static void release(void* block) noexcept;
  static void copy(std::size_t element_size, const UnrankedMemref* from,
                   const UnrankedMemref* to) noexcept;
  static void* global(std::size_t position, const void* initial, std::size_t size,
                      std::size_t alignment) noexcept;
  [[noreturn]] static void abort_call(const char* message) noexcept;

  MlirGlobals& globals_;
  std::unique_lock<Mutex> turn_;
  std::unordered_set<void*> blocks_;
  std::jmp_buf jump_buffer_{};
  const char* failure_ = nullptr;
};

}  // namespace jitkeep
