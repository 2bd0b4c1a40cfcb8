#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>

namespace jitkeep {

/// The files of a CUDA toolkit that a compile needs. jitkeep-nvrtc loads them at run time, so one
/// build of jitkeep serves any toolkit, or none. All but NVRTC may be missing, and are empty then.
struct CudaToolkit {
  std::string nvrtc;
  std::string builtins{};        ///< The library that NVRTC loads in turn.
  std::string linker{};          ///< nvJitLink.
  std::string device_runtime{};  ///< libcudadevrt.a
  std::string include{};
  std::string cccl_include{};
  std::string crt_include{};  ///< Only if it is apart from `include`.

  static auto fields(auto& self) {
    return std::tie(self.nvrtc, self.builtins, self.linker, self.device_runtime, self.include,
                    self.cccl_include, self.crt_include);
  }
};

/// Looks in `root`; or if that is empty, in $CUDA_HOME, the usual places and Python's packages,
/// among which may be the one with our helpers. It prefers one that the driver is new enough for.
std::optional<CudaToolkit> find_cuda_toolkit(const std::filesystem::path& root,
                                             const std::filesystem::path& helpers = {});

}  // namespace jitkeep
