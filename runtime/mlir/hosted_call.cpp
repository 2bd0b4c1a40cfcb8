#include "runtime/mlir/hosted_call.h"

#include <cstdlib>
#include <cstring>

#include "jit/kernel_image.h"
#include "jit/runner_utilities.h"

namespace jitkeep {
namespace {

constinit thread_local HostedCall* current_call = nullptr;

}  // namespace

HostedCall::~HostedCall() {
  for (void* const block : blocks_) std::free(block);
}

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp): compiled code has no unwind tables, and no
// destructors.
std::optional<std::string> HostedCall::run(KernelEntry entry, void* results,
                                           const std::int64_t* arguments) {
  current_call = this;
  if (setjmp(jump_buffer_) != 0) return current_call->failure_;
  if (entry(&results, arguments, nullptr, nullptr) != 0) return "the module has no such function";
  return std::nullopt;
}

void HostedCall::abort_call(const char* message) noexcept {
  current_call->failure_ = message;
  std::longjmp(current_call->jump_buffer_, 1);
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

void* HostedCall::import(std::string_view symbol) {
  if (symbol == kAllocateImport) return reinterpret_cast<void*>(&allocate);
  if (symbol == kFreeImport) return reinterpret_cast<void*>(&release);
  if (symbol == kCopyImport) return reinterpret_cast<void*>(&copy);
  if (symbol == kGlobalImport) return reinterpret_cast<void*>(&global);
  if (symbol == kFailImport) return reinterpret_cast<void*>(&abort_call);
  return runner_utility(symbol);
}

void* HostedCall::allocate(std::size_t size) noexcept {
  constexpr std::size_t kLargest = std::size_t{1} << 40U;
  void* const block = size < kLargest ? std::malloc(size + 1) : nullptr;
  if (block == nullptr)
    abort_call("it asked for more memory than there is, or for a negative length");
  current_call->blocks_.insert(block);
  return block;
}

void HostedCall::release(void* block) noexcept {
  if (current_call->blocks_.erase(block) > 0) std::free(block);
}

void HostedCall::copy(std::size_t element_size, const UnrankedMemref* from,
                      const UnrankedMemref* to) noexcept {
  const auto step = static_cast<std::int64_t>(element_size);
  const auto copy_one = [&](std::int64_t source, std::int64_t target) {
    std::memmove(to->base<char>() + target * step, from->base<char>() + source * step,
                 element_size);
  };
  if (!for_each_pair(*from, *to, copy_one)) abort_call("memref.copy: the shapes differ");
}

void* HostedCall::global(std::size_t position, const void* initial, std::size_t size,
                         std::size_t alignment) noexcept {
  if (!current_call->turn_) current_call->turn_.lock();
  MlirGlobals::Block& block = current_call->globals_.by_position[position];
  if (block) return block.get();
  block.reset(std::aligned_alloc(alignment, (size / alignment + 1) * alignment));
  if (!block) abort_call("there is not enough memory for its globals");
  return initial != nullptr ? std::memcpy(block.get(), initial, size)
                            : std::memset(block.get(), 0, size);
}

}  // namespace jitkeep
