#pragma once

#include <memory>

#include "cache/recipe.h"
#include "jit/kernel_convention.h"
#include "jit/kernel_image.h"
#include "runtime/cpu/code_arena.h"

namespace jitkeep {

/// A kernel that is ready to run. Its pages are freed when its last user drops it.
class CpuKernel : public CachedObject {
 public:
  static std::shared_ptr<const CpuKernel> load(const KernelImage& image, const Reserve& reserve,
                                               CodeArena& arena);

  static ByteCount pages_of(const KernelImage& image) { return whole_pages({image.memory.size()}); }

  CpuKernel(const KernelImage& image, Charge charge, CodeArena& arena);

  KernelEntry entry() const { return entry_; }
  ByteView code() const override { return {code_.data(), code_.size()}; }
  const ScratchLayout& scratch() const { return scratch_; }

 private:
  CodeArena::Block code_;
  KernelEntry entry_;
  ScratchLayout scratch_;
};

}  // namespace jitkeep
