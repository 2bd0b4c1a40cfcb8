#include "runtime/supply/tiers.h"

#include <utility>

namespace jitkeep {

Tiers::Tiers(const Settings& settings, store::Registration::CommandHandler handle_command)
    : settings_(settings),
      has_disk_(settings.disk_limit() > ByteCount{}),
      explicit_disk_limit_(settings.explicit_limit("JITKEEP_DISK_LIMIT").value_or(ByteCount{})),
      bundles_([this] {
        return std::make_unique<BundleTier>(settings_.bundles(), Log(settings_.log_level()));
      }),
      remote_([this] { return make_remote(); }),
      disk_([this, handle_command = std::move(handle_command)] {
        return make_disk(handle_command);
      }) {}

void Tiers::set_disk_limit(ByteCount limit) {
  if (limit > ByteCount{}) {
    explicit_disk_limit_ = limit;
    disk_.get().set_limit(limit);
  }
  has_disk_ = limit > ByteCount{};
}

void Tiers::add_totals(Stats& stats) const {
  if (const BundleTier* const bundles = bundles_.existing())
    stats.bundle_faults = bundles->faults();
  if (const DiskTier* const disk = disk_.existing()) {
    const DiskTier::Totals totals = disk->totals();
    stats.disk_writes = totals.writes;
    stats.disk_faults = totals.faults;
    stats.store_bytes = totals.store_resident.value;
  }
  if (const RemoteTier* const remote = remote_.existing()) {
    stats.remote_writes = remote->writes();
    stats.remote_faults = remote->faults();
  }
}

std::unique_ptr<DiskTier> Tiers::make_disk(
    store::Registration::CommandHandler handle_command) const {
  const ByteCount limit = explicit_disk_limit_;
  const DiskTier::Options options{
      .directory = settings_.directory(),
      .helpers = settings_.helper_directory(),
      .limit = limit > ByteCount{} ? std::optional(limit) : std::nullopt,
      .trust = settings_.trust(),
      .compile_jobs = settings_.compile_jobs(),
      .lease_patience = settings_.compile_timeout()};
  return std::make_unique<DiskTier>(options, Log(settings_.log_level()), std::move(handle_command));
}

std::unique_ptr<RemoteTier> Tiers::make_remote() {
  const RemoteTier::Options options{
      .client = {.address = *settings_.remote(), .timeout = settings_.remote_timeout()},
      .secret = settings_.remote_secret(),
      .read_only = settings_.remote_read_only(),
      .time_to_live = settings_.remote_ttl()};
  return std::make_unique<RemoteTier>(
      options, Log(settings_.log_level()), [this](const Entry& entry) {
        if (DiskTier* const nearer = disk())
          nearer->put({}, entry.label.key, entry.artifact, entry.ir);
      });
}

}  // namespace jitkeep
