#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <jitkeep/stats.h>

#include "cache/listener.h"
#include "cache/settings/settings.h"
#include "jit/toolchain.h"
#include "jit/worker/pool.h"
#include "support/process/fork_safety.h"
#include "support/process/per_process.h"

namespace jitkeep {

/// A runtime's compilers: who they are, and their workers. Nothing is read or started before it is
/// needed. Thread-safe.
class Compilers final : public CacheListener {
 public:
  using Compiled = worker::Pool::Timed<worker::Compiled>;

  explicit Compilers(const Settings& settings);

  /// For the target of the settings, unless one is given.
  const Toolchain& cpu(std::string_view target = {});
  const Toolchain& gpu(std::string_view architecture);

  /// Whether the files on disk are still those that the toolchain was made from.
  bool is_still_installed(const Toolchain& toolchain);

  /// Throws ErrorCode::compile_failed, with advice, if there is none.
  const CudaToolkit& required_toolkit();
  const std::optional<CudaToolkit>& toolkit();

  Compiled ask_mlir(auto request) { return ask(&Workers::mlir, std::move(request)); }
  Compiled ask_nvrtc(auto request) { return ask(&Workers::nvrtc, std::move(request)); }

  void add_totals(Stats& stats) override;

 private:
  struct Workers {
    explicit Workers(const Settings& settings);

    Semaphore jobs;  ///< For both pools together.
    worker::Pool mlir;
    worker::Pool nvrtc;
  };

  Compiled ask(worker::Pool Workers::* pool, auto request) {
    Workers& workers = workers_.get();
    const Semaphore::Permit job = workers.jobs.wait_unless_interrupted();
    return (workers.*pool).ask(std::move(request));
  }

  const Settings& settings_;
  std::once_flag toolkit_sought_;
  std::optional<CudaToolkit> toolkit_;
  Mutex mutex_;
  std::map<std::string, Toolchain, std::less<>> toolchains_ GUARDED_BY(mutex_);  ///< By target.
  PerProcess<Workers> workers_;
};

}  // namespace jitkeep
