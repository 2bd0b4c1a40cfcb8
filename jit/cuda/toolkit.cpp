#include "jit/cuda/toolkit.h"

#include <cstdlib>
#include <cstring>
#include <vector>

namespace jitkeep {
namespace {

namespace fs = std::filesystem;

/// The file with the highest version after `prefix`; empty if there is none.
std::string newest_in(const fs::path& folder, std::string_view prefix) {
  std::string newest;
  std::error_code unreadable;
  for (fs::directory_iterator file(folder, unreadable); file != end(file);
       file.increment(unreadable)) {
    const fs::path& path = file->path();
    if (path.filename().native().starts_with(prefix) && file->is_regular_file(unreadable) &&
        strverscmp(path.c_str(), newest.c_str()) > 0) {
      newest = path;
    }
  }
  return newest;
}

std::optional<CudaToolkit> toolkit_in(const fs::path& root) {
  // The layouts of NVIDIA's installer, its Python wheels, conda and Debian.
  for (const fs::path& base : {root, root / "targets/x86_64-linux"}) {
    for (const char* const libraries : {"lib64", "lib", "lib/x86_64-linux-gnu"}) {
      CudaToolkit toolkit{.nvrtc = newest_in(base / libraries, "libnvrtc.so."),
                          .builtins = newest_in(base / libraries, "libnvrtc-builtins.so."),
                          .include = {}};
      if (toolkit.nvrtc.empty()) continue;
      for (const char* const headers : {"include", "targets/x86_64-linux/include"}) {
        std::error_code unreadable;
        if (toolkit.include.empty() && exists(root / headers / "cuda_fp16.h", unreadable)) {
          toolkit.include = root / headers;
        }
      }
      return toolkit;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<CudaToolkit> find_cuda_toolkit(const fs::path& root) {
  if (!root.empty()) return toolkit_in(root);
  std::vector<fs::path> roots;
  for (const char* const variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    const char* const value = secure_getenv(variable);
    if (value != nullptr && *value == '/') roots.emplace_back(value);
  }
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda", "/usr"});
  for (const fs::path& candidate : roots) {
    if (auto toolkit = toolkit_in(candidate)) return toolkit;
  }
  return std::nullopt;
}

}  // namespace jitkeep
