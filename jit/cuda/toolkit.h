#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>

namespace jitkeep {

/// The files of a CUDA toolkit that a compile needs. jitkeep-nvrtc loads them at run time, so one
/// build of jitkeep serves any toolkit, or none.
struct CudaToolkit {
  std::string nvrtc;
  std::string builtins;  ///< The library that NVRTC loads in turn; empty if it is not beside it.
  std::string include;   ///< Empty if the toolkit has no headers.

  static auto fields(auto& self) { return std::tie(self.nvrtc, self.builtins, self.include); }
};

/// Looks in `root`; or if that is empty, in $CUDA_HOME, $CUDA_PATH and the usual places.
std::optional<CudaToolkit> find_cuda_toolkit(const std::filesystem::path& root);

}  // namespace jitkeep
