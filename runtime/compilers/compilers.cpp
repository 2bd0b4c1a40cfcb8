#include "runtime/compilers/compilers.h"

namespace jitkeep {
namespace {

worker::Pool::Options pool_options(const Settings& settings, const char* program) {
  return {.program = settings.helper_directory() / program,
          .size = settings.compile_jobs(),
          .timeout = settings.compile_timeout()};
}

}  // namespace

Compilers::Workers::Workers(const Settings& settings)
    : jobs(settings.compile_jobs()),
      mlir(pool_options(settings, worker::kMlirProgram)),
      nvrtc(pool_options(settings, worker::kNvrtcProgram)) {}

Compilers::Compilers(const Settings& settings)
    : settings_(settings), workers_([&settings] { return std::make_unique<Workers>(settings); }) {}

const Toolchain& Compilers::cpu(std::string_view target) {
  if (target.empty()) target = settings_.target();
  const MutexLock lock(mutex_);
  if (const auto known = toolchains_.find(target); known != toolchains_.end()) return known->second;
  const Toolchain::Compiler compiler = identify_mlir(settings_.helper_directory());
  return toolchains_.emplace(target, Toolchain::for_cpu(compiler, std::string(target)))
      .first->second;
}

const Toolchain& Compilers::gpu(std::string_view architecture) {
  const std::optional<CudaToolkit>& found =
      toolkit();  // Not under the lock: it may load a library.
  const MutexLock lock(mutex_);
  if (const auto known = toolchains_.find(architecture); known != toolchains_.end())
    return known->second;
  const Toolchain::Compiler compiler = identify_nvrtc(settings_.helper_directory(), found);
  return toolchains_.emplace(architecture, Toolchain::for_gpu(compiler, std::string(architecture)))
      .first->second;
}

bool Compilers::is_still_installed(const Toolchain& toolchain) {
  const std::filesystem::path& helpers = settings_.helper_directory();
  return toolchain.compiler() ==
         (toolchain.is_for_gpu() ? identify_nvrtc(helpers, toolkit()) : identify_mlir(helpers));
}

const std::optional<CudaToolkit>& Compilers::toolkit() {
  std::call_once(toolkit_sought_, [this] {
    toolkit_ = find_cuda_toolkit(settings_.cuda_directory(), settings_.helper_directory());
  });
  return toolkit_;
}

const CudaToolkit& Compilers::required_toolkit() {
  if (toolkit()) return *toolkit_;
  const std::string& named = settings_.cuda_directory().native();
  fail(ErrorCode::compile_failed,
       "there is no NVRTC (libnvrtc.so) in {}; install the CUDA toolkit or its wheels, or set "
       "JITKEEP_CUDA_DIR "
       "to its folder",
       named.empty() ? "$CUDA_HOME, /usr/local/cuda or Python's packages" : printable(named));
}

void Compilers::add_totals(Stats& stats) {
  Workers* const workers = workers_.existing();
  if (workers == nullptr) return;
  for (worker::Pool* const pool : {&workers->mlir, &workers->nvrtc}) {
    const worker::Pool::Totals totals = pool->totals();
    stats.workers_started += totals.started;
    stats.worker_bytes += totals.resident.value;
  }
}

}  // namespace jitkeep
