#include "check_installation.h"

#include <unistd.h>

#include <array>

#include <jitkeep/jitkeep.h>

#include "adapters.h"
#include "cachectl/output/table.h"
#include "check_remote.h"
#include "jit/cuda/toolkit.h"
#include "problems.h"
#include "runtime/cuda/driver/driver.h"
#include "store_access.h"
#include "support/fail.h"
#include "support/files/temporary_directory.h"
#include "support/system/machine.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

namespace fs = std::filesystem;

/// What a check says if all is well. It throws if not.
struct Outcome {
  std::string detail;
  bool is_in_use = true;
};

Runtime runtime_with_no_tiers() {
  return Runtime({.disk_limit = 0,
                  .log_level = LogLevel::off,
                  .on_compile = OnCompile::allow,
                  .record = "",
                  .bundles = std::vector<fs::path>(),
                  .remote = "",
                  .timeline = "",
                  .perf_map = false});
}

Outcome check_directory(const Settings& settings) {
  if (settings.disk_limit() == ByteCount{}) return {"JITKEEP_DISK_LIMIT is 0", false};
  fs::path existing = settings.directory();
  if (existing.empty()) fail(ErrorCode::bad_config, "there is no home directory; set JITKEEP_DIR");
  while (access(existing.c_str(), F_OK) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  if (!is_directory(existing))
    fail(ErrorCode::bad_config, "{} is not a directory", existing.native());
  if (eaccess(existing.c_str(), W_OK | X_OK) != 0) fail_errno("write in", existing.native());
  const bool is_there = existing == settings.directory();
  if (is_there) store::Directory::check_trust(existing, settings.trust());
  const ByteCount free{space(existing).available};
  if (free < 16_MiB)
    fail(ErrorCode::system, "only {} are free for {}", format_size(free), existing.native());
  return {fmt::format("{}{}, with {} free{}", settings.directory().native(),
                      is_there ? "" : " (to be made)", format_size(free),
                      on_network_filesystem(existing) ? ", on a network filesystem" : "")};
}

Outcome check_store(const Settings& settings) {
  if (settings.disk_limit() == ByteCount{}) return {"JITKEEP_DISK_LIMIT is 0", false};
  if (auto store = open_store(settings)) {
    const store::DiskTotals totals = store->ask(store::GetTotals());
    return {fmt::format("{} in {}", count_entries(totals.entries), format_size(totals.disk_bytes))};
  }
  const TemporaryDirectory trial;
  store::Connection::open({store::store_path(trial.path()), settings.helper_directory()});
  return {"it starts; there are no entries yet"};
}

Outcome check_mlir(const Settings& settings) {
  const Runtime runtime = runtime_with_no_tiers();
  const Array result = runtime.jit(
      "check", [](const Tensor& x) { return sum(exp(x)); })(Array::copy_of({0.0F, 0.0F}, {2}));
  if (result.item<float>() != 2) fail(ErrorCode::compile_failed, "a kernel gave a wrong result");
  return {fmt::format("compiled a kernel for {} in {}, and ran it", settings.target(),
                      format_duration(runtime.stats().compile_time))};
}

Outcome check_nvrtc(const Settings& settings) {
  const std::optional<CudaToolkit> toolkit =
      find_cuda_toolkit(settings.cuda_directory(), settings.helper_directory());
  if (!toolkit && settings.cuda_directory().empty())
    return {"there is no CUDA toolkit; JITKEEP_CUDA_DIR can name one", false};
  const std::string architecture = cuda::device_count() > 0 ? gpu::architecture_of(0) : "sm_80";
  cuda::Program(runtime_with_no_tiers(), {.code = "__global__ void check() {}"})
      .compile(architecture);
  return {fmt::format("compiled a kernel for {} with {}", architecture, toolkit->nvrtc)};
}

Outcome check_driver(const Settings& /*settings*/) {
  try {
    gpu::driver();
  } catch (const Error& error) {
    return {error.what(), false};
  }
  if (cuda::device_count() == 0) return {"there is no GPU", false};
  return {fmt::format("{}, the first an {}", counted(cuda::device_count(), "GPU"),
                      gpu::architecture_of(0))};
}

Outcome check_limits(const Settings& settings) {
  const ByteCount hard = settings.memory_limit();
  if (hard != ByteCount::unlimited() && hard > usable_memory()) {
    fail(ErrorCode::bad_config, "JITKEEP_MEMORY_LIMIT is {}, but a process can have only {}",
         format_size(hard), format_size(usable_memory()));
  }
  const auto soft = settings.explicit_limit("JITKEEP_MEMORY_SOFT_LIMIT");
  if (soft > hard && soft != ByteCount::unlimited())
    fail(ErrorCode::bad_config,
         "JITKEEP_MEMORY_SOFT_LIMIT has no effect, as it is above JITKEEP_MEMORY_LIMIT");
  return {fmt::format("{} of the {} of memory; {} on disk; {} at once", format_size(hard),
                      format_size(usable_memory()), format_size(settings.disk_limit()),
                      counted(settings.compile_jobs(), "compile"))};
}

Outcome check_bundles(const Settings& settings) {
  if (settings.bundles().empty()) return {"JITKEEP_BUNDLES is not set", false};
  std::uint64_t entries = 0;
  for (const fs::path& file : settings.bundles()) entries += open_bundle(file).size();
  return {
      fmt::format("{} in {}", count_entries(entries), counted(settings.bundles().size(), "file"))};
}

Outcome check_remote(const Settings& settings) {
  if (!settings.remote()) return {"JITKEEP_REMOTE is not set", false};
  return {check_every_node(*settings.remote(), settings.remote_read_only())};
}

constexpr auto kChecks = std::to_array<std::pair<const char*, Outcome (*)(const Settings&)>>({
    {"directory", check_directory},
    {"store", check_store},
    {"CPU back end", check_mlir},
    {"CUDA back end", check_nvrtc},
    {"CUDA driver", check_driver},
    {"limits", check_limits},
    {"bundles", check_bundles},
    {"remote tier", check_remote},
});

}  // namespace

Report check_installation(const Settings& settings) {
  Json checks = Json::array();
  Table table("lll");
  std::size_t problems = 0;
  for (const auto& [name, check] : kChecks) {
    std::string status = "problem";
    std::string detail;
    try {
      const Outcome outcome = check(settings);
      status = outcome.is_in_use ? "ok" : "off";
      detail = outcome.detail;
    } catch (const std::exception& error) {
      detail = error.what();
      ++problems;
    }
    checks.push_back({{"name", name}, {"status", status}, {"detail", detail}});
    table.add({status, name, detail});
  }
  const Report adapters = list_adapters();
  return {.json = {{"ok", problems == 0}, {"checks", checks}, {"adapters", adapters.json}},
          .text = table.text() + "\n" + adapters.text +
                  (problems > 0 ? fmt::format("\n{} found.\n", counted(problems, "problem"))
                                : "\nAll is well. To examine a program's memory, add --pid.\n"),
          .found_problem = problems > 0};
}

}  // namespace jitkeep::cachectl
