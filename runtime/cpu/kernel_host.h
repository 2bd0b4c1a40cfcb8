#pragma once

#include <jitkeep/config.h>

#include "jit/kernel_convention.h"
#include "runtime/cpu/scratch_pool.h"
#include "support/process/per_process.h"
#include "support/threads/thread_pool.h"

namespace jitkeep {

/// What a running CPU kernel gets from its runtime: scratch memory and threads. Thread-safe.
class KernelHost : public ParallelRunner {
 public:
  /// With an empty `parallel_for` it has threads of its own.
  KernelHost(ScratchPool& scratch, unsigned threads, ParallelFor parallel_for = {});

  ScratchPool& scratch() const { return scratch_; }

 private:
  static void run(ParallelRunner* self, Round round, const void* context, std::int64_t count,
                  void* locals, std::int64_t local_bytes) noexcept;
  void share(const auto& work, std::size_t threads, void* locals, ByteCount local_bytes);

  ScratchPool& scratch_;
  unsigned threads_;
  ParallelFor parallel_for_;
  PerProcess<ThreadPool> pool_;
};

}  // namespace jitkeep
