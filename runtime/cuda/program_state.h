#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/source.h"
#include "runtime/shortcut_owner.h"

namespace jitkeep::detail {

/// What a Program and its kernels share.
class ProgramState : public ShortcutOwner {
 public:
  ProgramState(const cuda::Source& source, std::shared_ptr<Engine> engine)
      : ShortcutOwner(source.name, std::move(engine)), checked_(source) {}

  /// The binary that has this kernel, for a device of that architecture.
  std::shared_ptr<const gpu::CudaBinary> binary_for(const std::string& kernel,
                                                    std::string_view architecture);

  cuda::Binary compile(std::string_view architecture);

 private:
  const gpu::CheckedSource checked_;
};

}  // namespace jitkeep::detail
