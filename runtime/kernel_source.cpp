#include "runtime/kernel_source.h"

#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

std::filesystem::path worker_path(const Settings& settings) {
  return settings.helper_directory() / worker::kMlirProgram;
}

}  // namespace

KernelSource::KernelSource(const Settings& settings, MemoryTier& memory, CodeArena& arena,
                           std::function<store::Counters()> report)
    : settings_(settings),
      log_(settings.log_level()),
      toolchain_(worker_path(settings)),
      memory_(memory),
      arena_(arena),
      history_(memory),
      workers_([&settings] {
        return std::make_unique<worker::Pool>(
            worker::Pool::Options{.program = worker_path(settings),
                                  .size = settings.compile_jobs(),
                                  .timeout = settings.compile_timeout()});
      }),
      disk_([this, report = std::move(report)] {
        const DiskTier::Options options{.directory = settings_.directory(),
                                        .helpers = settings_.helper_directory(),
                                        .limit = settings_.explicit_disk_limit(),
                                        .compile_jobs = settings_.compile_jobs(),
                                        .lease_patience = settings_.compile_timeout()};
        return std::make_unique<DiskTier>(options, log_, report);
      }) {}

KernelSource::Supplied KernelSource::supply(const KernelRequest& request) {
  const EntryId id = choose_entry(request);
  auto found = load_from_disk(id);
  if (auto* const lease = std::get_if<DiskTier::Lease>(&found)) {
    return compile(request, id, std::move(*lease));
  }
  if (log_.enabled(LogLevel::info)) {
    history_.record(readable_key(request, id));
    log_.info(fmt::format("{} was not in memory; loaded from disk", request.title()));
  }
  return std::get<Supplied>(std::move(found));
}

DiskTier* KernelSource::disk() {
  return settings_.disk_limit() > ByteCount{} ? &disk_.get() : nullptr;
}

EntryId KernelSource::choose_entry(const KernelRequest& request) {
  if (!toolchain_.installed() && disk() != nullptr) {
    for (const ReadableKey& key : disk()->related(request.digest(), request.function())) {
      if (key.id.request == request.digest() && is_runnable(key.variant)) return key.id;
    }
  }
  return {.request = request.digest(), .variant = toolchain_.variant()};
}

std::variant<KernelSource::Supplied, DiskTier::Lease> KernelSource::load_from_disk(
    const EntryId& id) {
  DiskTier* const tier = disk();
  if (tier == nullptr) return DiskTier::Lease();
  const Stopwatch loading;
  auto fetched = tier->fetch(id);
  if (auto* const lease = std::get_if<DiskTier::Lease>(&fetched)) return std::move(*lease);
  try {
    Supplied supplied = load(std::get<Artifact>(fetched));
    ++disk_hits_;
    load_time_.add(loading.elapsed());
    return supplied;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::corrupt_data) throw;
    return tier->replace_damaged(id, error.what());
  }
}

KernelSource::Supplied KernelSource::compile(const KernelRequest& request, const EntryId& id,
                                             DiskTier::Lease lease) {
  const ReadableKey key = readable_key(request, id);
  if (log_.enabled(LogLevel::info)) {
    log_.info(fmt::format("compiling {}: {}", request.title(), explain(key)));
  }

  worker::Pool::Timed<worker::Compile::Reply> compiled{};
  try {
    compiled = workers_.get().ask(worker::Compile{.graph = request.encoded_graph(),
                                                  .target = std::string(toolchain_.target().name)});
  } catch (const Error&) {
    ++failed_compiles_;
    throw;
  }
  ++compiles_;
  compile_time_.add(compiled.time);

  const Artifact artifact{
      .id = id, .compile_time = compiled.time, .payload = std::move(compiled.reply.image)};
  const Stopwatch loading;
  Supplied supplied = load(artifact);
  load_time_.add(loading.elapsed());
  // A worker that was installed after we started is not the one that the key names.
  if (disk() != nullptr && Toolchain(worker_path(settings_)).variant() == id.variant) {
    disk()->put(std::move(lease), key, artifact, std::move(compiled.reply.ir));
  }
  return supplied;
}

KernelSource::Supplied KernelSource::load(const Artifact& artifact) {
  return {.kernel = CpuKernel::load(open_image(artifact.payload), memory_, arena_),
          .compile_time = artifact.compile_time};
}

ReadableKey KernelSource::readable_key(const KernelRequest& request, const EntryId& id) const {
  return {.id = id,
          .function = request.function(),
          .signature = request.signature(),
          .request = request.fields(),
          .variant = toolchain_.fields()};
}

std::string KernelSource::explain(const ReadableKey& key) {
  std::vector<ReadableKey> earlier = history_.record(key);
  if (disk() != nullptr) {
    std::ranges::move(disk()->related(key.id.request, key.function), std::back_inserter(earlier));
  }
  return explain_miss(key, earlier);
}

void KernelSource::add_totals(Stats& stats) const {
  stats.compiles = compiles_;
  stats.failed_compiles = failed_compiles_;
  stats.disk_hits = disk_hits_;
  stats.compile_time = compile_time_.total();
  stats.load_time = load_time_.total();
  if (worker::Pool* const pool = workers_.existing()) {
    const worker::Pool::Totals totals = pool->totals();
    stats.workers_started = totals.started;
    stats.worker_bytes = totals.resident.value;
  }
  if (const DiskTier* const tier = disk_.existing()) {
    const DiskTier::Totals totals = tier->totals();
    stats.disk_writes = totals.writes;
    stats.disk_faults = totals.faults;
    stats.store_bytes = totals.store_resident.value;
  }
}

}  // namespace jitkeep
