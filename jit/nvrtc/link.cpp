// Linking with nvJitLink, which is loaded at run time like NVRTC.
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <ranges>

#include "jit/cuda/gpu_code.h"
#include "jit/nvrtc/compile.h"
#include "support/fail.h"
#include "support/files/file.h"
#include "support/non_copyable.h"
#include "support/text/text.h"

namespace jitkeep::nvrtc {
namespace {

/// While it lives, standard error goes into a file of its own.
class CapturedErrors : NonCopyable {
 public:
  CapturedErrors() { dup2(file_.get(), STDERR_FILENO); }
  ~CapturedErrors() { dup2(original_.get(), STDERR_FILENO); }

  std::string text() const { return read_at(file_, 0, kLongestStoredLog); }

 private:
  UniqueFd original_{dup(STDERR_FILENO)};
  UniqueFd file_{memfd_create("linker-errors", MFD_CLOEXEC)};
};

/// It is loaded for one link: after one with LTO, it would crash on a symbol that is defined twice.
class Linker : NonCopyable {
 public:
  struct Output {
    Bytes cubin;  ///< Empty if the link failed.
    std::string log;
  };

  Linker(const std::string& path, int cuda_version)
      : library_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)), major_(cuda_version / 1000) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    if (library_ == nullptr)
      fail(ErrorCode::compile_failed, "cannot load nvJitLink: {}", dlerror());
  }

  ~Linker() { dlclose(library_); }

  Output link(std::span<const worker::LinkInput> inputs,
              std::span<const std::string> options) const {
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());
    // It reports a symbol that is defined twice only there, and then takes the first.
    const CapturedErrors errors;
    Job* job = nullptr;
    int status = call("Create", &job, static_cast<std::uint32_t>(words.size()), words.data());
    const auto destroy = [this](Job* made) { call("Destroy", &made); };
    const std::unique_ptr<Job, decltype(destroy)> owner(job, destroy);
    for (const auto& [name, code] : inputs) {
      if (status != 0) break;
      // PTX must include its zero byte.
      const bool is_ptx = target_of_ptx(code) && code.find('\0') == Bytes::npos;
      status = call("AddData", job, is_ptx ? kPtxInput : kAnyInput, code.c_str(),
                    code.size() + (is_ptx ? 1 : 0), name.c_str());
    }
    if (status == 0) status = call("Complete", job);

    Output output{.cubin = {}, .log = errors.text()};
    if (status == 0 && output.log.find("error ") == std::string::npos)
      output.cubin = fetch(job, "GetLinkedCubin");
    for (const char* const log : {"GetErrorLog", "GetInfoLog"}) output.log += fetch(job, log);
    std::erase(output.log, '\0');
    output.log = trimmed(output.log);
    if (output.log.empty() && status != 0) output.log = fmt::format("error {}", status);
    return output;
  }

 private:
  struct Job;
  static constexpr int kPtxInput = 2;
  static constexpr int kAnyInput = 10;

  /// Every release of a major version has the names of its first.
  template <class... Args>
  int call(const std::string& function, Args... args) const {
    const std::string symbol = fmt::format("__nvJitLink{}_{}_0", function, major_);
    void* const address = dlsym(library_, symbol.c_str());
    if (address == nullptr)
      fail(ErrorCode::compile_failed, "this nvJitLink is not for CUDA {}, as NVRTC is", major_);
    return reinterpret_cast<int (*)(Args...)>(address)(args...);
  }

  Bytes fetch(Job* job, const std::string& getter) const {
    std::size_t size = 0;
    if (job == nullptr || call(getter + "Size", job, &size) != 0 || size == 0) return {};
    Bytes bytes(size, '\0');
    call(getter, job, bytes.data());
    return bytes;
  }

  void* library_;
  int major_;
};

/// Each template's instance once. Static kernels of one name cannot be told apart, and are left
/// out.
std::vector<CudaImage::Kernel> kernels_of(std::span<const worker::LinkObject> objects,
                                          ByteView cubin) {
  const std::vector<std::string_view> functions = function_symbols(cubin);
  std::vector<CudaImage::Kernel> kernels;
  for (const worker::LinkObject& object : objects) {
    for (const CudaImage::Kernel& kernel : object.image.kernels) {
      // Link-time optimisation tells them apart by a suffix.
      const auto is_it = [&](std::string_view symbol) {
        return symbol.substr(0, symbol.find('$', 1)) == kernel.symbol || symbol == kernel.symbol;
      };
      if (std::ranges::count_if(functions, is_it) == 1 &&
          std::ranges::count(kernels, kernel.symbol, &CudaImage::Kernel::symbol) == 0) {
        kernels.push_back(kernel);
      }
    }
  }
  return kernels;
}

}  // namespace

worker::Compiled compile(const worker::LinkCuda& request) {
  const CudaToolkit& toolkit = request.toolkit;
  if (toolkit.linker.empty()) {
    fail(ErrorCode::compile_failed,
         "linking needs nvJitLink, and the toolkit of {} has no libnvJitLink.so", toolkit.nvrtc);
  }
  CudaImage image;
  image.cuda_version = request.objects.front().image.cuda_version;

  std::vector<std::string> options = request.options;
  options.push_back("-arch=" + request.target);
  if (image.cuda_version >= kFirstWithOwnCache) options.emplace_back("-no-cache");
  std::vector<worker::LinkInput> inputs;
  for (const auto& [name, object] : request.objects) {
    inputs.push_back({name, object.code});
    std::ranges::copy(object.lowered_names, std::back_inserter(image.lowered_names));
  }
  std::ranges::copy(request.libraries, std::back_inserter(inputs));

  const auto link = [&] {
    return Linker(toolkit.linker, image.cuda_version).link(inputs, options);
  };
  Linker::Output output = link();
  const bool lacks_a_symbol = output.log.find("Undefined reference") != std::string::npos ||
                              output.log.find("Unresolved extern") != std::string::npos;
  // Only if it is needed, as it adds 190 KB and variables of its own to the module.
  if (lacks_a_symbol && !toolkit.device_runtime.empty()) {
    inputs.push_back({"libcudadevrt.a", must_read_file(toolkit.device_runtime)});
    output = link();
  }
  if (output.cubin.empty())
    fail(ErrorCode::compile_failed, "nvJitLink refused it:\n{}", output.log);

  image.kernels = kernels_of(request.objects, output.cubin);
  image.code = std::move(output.cubin);
  image.device_bytes = loaded_size(image.code);
  image.log = output.log.substr(0, kLongestStoredLog);
  return {
      .image = seal_record(image),
      .ir = fmt::format("// Linked from {}\n",
                        fmt::join(std::views::transform(inputs, &worker::LinkInput::name), ", "))};
}

}  // namespace jitkeep::nvrtc
