#include "jit/cuda/toolkit.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>
#include <vector>

#include "support/text/text.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNvrtcPrefix = "libnvrtc.so.";

/// What starts with `prefix`, the highest version first.
std::vector<fs::path> versions_in(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code unreadable;
  for (fs::directory_iterator file(folder, unreadable); file != end(file);
       file.increment(unreadable)) {
    if (file->path().filename().native().starts_with(prefix) && file->exists(unreadable))
      paths.push_back(file->path());
  }
  std::ranges::sort(paths, [](const fs::path& one, const fs::path& other) {
    return strverscmp(one.c_str(), other.c_str()) > 0;
  });
  return paths;
}

std::string newest_in(const fs::path& folder, std::string_view prefix) {
  const std::vector<fs::path> paths = versions_in(folder, prefix);
  return paths.empty() ? "" : paths.front().native();
}

std::string folder_with(const fs::path& folder, const char* file) {
  std::error_code unreadable;
  return exists(folder / file, unreadable) ? folder.native() : "";
}

long major_version(const CudaToolkit& toolkit) {
  return std::strtol(&toolkit.nvrtc[toolkit.nvrtc.rfind(kNvrtcPrefix) + kNvrtcPrefix.size()],
                     nullptr, 10);
}

std::optional<CudaToolkit> with_libraries(const fs::path& nvrtc, const fs::path& linker,
                                          const fs::path& runtime) {
  CudaToolkit toolkit{.nvrtc = newest_in(nvrtc, kNvrtcPrefix)};
  if (toolkit.nvrtc.empty()) return std::nullopt;
  toolkit.builtins = newest_in(nvrtc, "libnvrtc-builtins.so.");
  toolkit.linker = newest_in(linker, "libnvJitLink.so.");
  toolkit.device_runtime = newest_in(runtime, "libcudadevrt.a");
  return toolkit;
}

/// The layouts of NVIDIA's installer, its wheels since CUDA 13, conda and Debian.
std::optional<CudaToolkit> toolkit_in_tree(const fs::path& root) {
  for (const fs::path& base : {root, root / "targets/x86_64-linux"}) {
    for (const char* const name : {"lib64", "lib", "lib/x86_64-linux-gnu"}) {
      auto toolkit = with_libraries(base / name, base / name, base / name);
      if (!toolkit) continue;
      for (const char* const headers : {"include", "targets/x86_64-linux/include"}) {
        if (toolkit->include.empty()) toolkit->include = folder_with(root / headers, "cuda_fp16.h");
      }
      if (!toolkit->include.empty()) toolkit->cccl_include = toolkit->include + "/cccl";
      return toolkit;
    }
  }
  return std::nullopt;
}

/// The wheels of CUDA 12 each have a folder of their own.
std::optional<CudaToolkit> toolkit_in_parts(const fs::path& nvidia) {
  auto toolkit = with_libraries(nvidia / "cuda_nvrtc/lib", nvidia / "nvjitlink/lib",
                                nvidia / "cuda_runtime/lib");
  if (!toolkit) return std::nullopt;
  toolkit->include = folder_with(nvidia / "cuda_runtime/include", "cuda_fp16.h");
  toolkit->cccl_include = folder_with(nvidia / "cuda_cccl/include", "cuda");
  toolkit->crt_include = folder_with(nvidia / "cuda_nvcc/include", "crt");
  return toolkit;
}

/// Of a toolkit's own folder, a folder of Python's packages, or the `nvidia` in that.
void add_toolkits_in(const fs::path& root, std::vector<CudaToolkit>& toolkits) {
  const auto add = [&](std::optional<CudaToolkit> found) {
    if (found) toolkits.push_back(std::move(*found));
  };
  if (root.filename() == "cuda_nvrtc") add(toolkit_in_parts(root.parent_path()));
  add(toolkit_in_tree(root));
  for (const fs::path& nvidia : {root / "nvidia", root}) {
    for (const fs::path& release : versions_in(nvidia, "cu1")) add(toolkit_in_tree(release));
    add(toolkit_in_parts(nvidia));
  }
}

std::vector<fs::path> paths_in_variable(const char* variable) {
  std::vector<fs::path> paths;
  const char* const value = secure_getenv(variable);
  for (const std::string_view path : split(value != nullptr ? value : "", ':')) {
    if (path.starts_with('/')) paths.emplace_back(path);
  }
  return paths;
}

std::vector<fs::path> usual_roots(const fs::path& helpers) {
  std::vector<fs::path> roots;
  const auto add = [&](const std::vector<fs::path>& more) {
    roots.insert(roots.end(), more.begin(), more.end());
  };
  const auto add_packages_of = [&](const fs::path& prefix) {
    for (const fs::path& python : versions_in(prefix / "lib", "python3"))
      add({python / "site-packages", python / "dist-packages"});
  };
  for (const char* const variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    add(paths_in_variable(variable));
  add({"/usr/local/cuda", "/opt/cuda", "/usr"});

  // Wheels come last, as PyTorch and JAX install some of them but not all the headers.
  add(paths_in_variable("PYTHONPATH"));
  if (!helpers.empty()) add({(helpers / "../../..").lexically_normal()});
  for (const char* const variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    std::ranges::for_each(paths_in_variable(variable), add_packages_of);
  for (const fs::path& home : paths_in_variable("HOME")) add_packages_of(home / ".local");
  add_packages_of("/usr/local");
  return roots;
}

/// Zero without a driver. It needs no cuInit, so a child that is forked later can still use CUDA.
int major_version_of_driver() {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* const ask = driver != nullptr ? dlsym(driver, "cuDriverGetVersion") : nullptr;
  int version = 0;
  if (ask != nullptr) reinterpret_cast<int (*)(int*)>(ask)(&version);
  return version / 1000;
}

}  // namespace

std::optional<CudaToolkit> find_cuda_toolkit(const fs::path& root, const fs::path& helpers) {
  constexpr long kOldestSupported = 12;
  std::vector<CudaToolkit> toolkits;
  for (const fs::path& one : root.empty() ? usual_roots(helpers) : std::vector{root})
    add_toolkits_in(one, toolkits);
  if (toolkits.empty()) return std::nullopt;

  const auto is_supported = [](long major) { return major >= kOldestSupported; };
  const auto too_old = std::ranges::stable_partition(toolkits, is_supported, major_version);
  const std::span supported(toolkits.begin(), too_old.begin());
  const auto is_older = [&](long major) { return major < major_version(toolkits.front()); };
  if (std::ranges::none_of(supported, is_older, major_version)) return toolkits.front();

  const auto can_load = [driver = major_version_of_driver()](long major) {
    return major <= driver;
  };
  const auto loadable = std::ranges::find_if(supported, can_load, major_version);
  return loadable != supported.end() ? *loadable : toolkits.front();
}

}  // namespace jitkeep
