#include "runtime/cpu/kernel_host.h"

#include <algorithm>
#include <cfenv>
#include <optional>
#include <utility>

namespace jitkeep {

KernelHost::KernelHost(ScratchPool& scratch, unsigned threads, ParallelFor parallel_for)
    : ParallelRunner{run},
      scratch_(scratch),
      threads_(threads),
      parallel_for_(std::move(parallel_for)) {}

void KernelHost::run(ParallelRunner* self, Round round, const void* context, std::int64_t count,
                     void* locals, std::int64_t local_bytes) noexcept {
  auto& host = *static_cast<KernelHost*>(self);
  std::atomic<std::int64_t> next = 0;
  const auto work = [=, &next](void* memory) {
    for (std::int64_t index = next++; index < count; index = next++) round(context, index, memory);
  };
  if (const std::size_t threads = std::min<std::int64_t>(host.threads_, count); threads > 1) {
    try {
      host.share(work, threads, locals, {static_cast<std::uint64_t>(local_bytes)});
    } catch (...) {  // NOLINT(bugprone-empty-catch): a kernel cannot be unwound, and needs no help.
    }
  }
  work(locals);
}

void KernelHost::share(const auto& work, std::size_t threads, void* locals, ByteCount local_bytes) {
  std::optional<ScratchPool::Buffer> buffer;
  if (local_bytes > ByteCount{}) buffer.emplace(scratch_, local_bytes * (threads - 1));
  // A caller that flushes denormals to zero gets that from every thread.
  std::fenv_t callers;
  std::fegetenv(&callers);

  const auto take_part = [&](std::size_t thread) {
    std::fenv_t own;
    std::fegetenv(&own);
    std::fesetenv(&callers);
    work(thread == 0 || !buffer
             ? locals
             : static_cast<char*>(buffer->data()) + local_bytes.value * (thread - 1));
    std::fesetenv(&own);
  };
  if (parallel_for_) {
    parallel_for_(threads, std::cref(take_part));
  } else {
    pool_.get().share(threads, std::cref(take_part));
  }
}

}  // namespace jitkeep
