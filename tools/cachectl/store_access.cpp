#include "store_access.h"

#include <unistd.h>

#include <cerrno>

#include "cache/disk/directory.h"
#include "cachectl/output/progress_bar.h"
#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

store::Location location_of(const Settings& settings) {
  if (settings.directory().empty()) {
    fail(ErrorCode::bad_config,
         "there is no cache directory, as JITKEEP_DIR is off or there is no home directory; use "
         "--dir");
  }
  return {.store = store::store_path(settings.directory()),
          .helpers = settings.helper_directory(),
          .trust = settings.trust()};
}

}  // namespace

std::optional<store::Connection> open_store(const Settings& settings) {
  const store::Location location = location_of(settings);
  if (access(location.store.c_str(), F_OK) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_errno("open the cache in", settings.directory().native());
  }
  return store::Connection::open(location);
}

store::Connection create_store(const Settings& settings) {
  const std::optional<ByteCount> limit = settings.explicit_limit("JITKEEP_DISK_LIMIT");
  if (limit == ByteCount{})
    fail(ErrorCode::bad_config, "JITKEEP_DISK_LIMIT is 0, so there is no disk tier");
  store::Connection store = store::Connection::open(location_of(settings));
  if (limit) store.ask(store::LimitWrites{*limit});
  return store;
}

void for_each_entry(std::optional<store::Connection>& store,
                    const std::function<void(EntrySummary&)>& visit) {
  ProgressBar progress("Listing");
  for (store::List request;;) {
    std::vector<EntrySummary> page = ask(store, request);
    if (page.empty()) return;
    request.after = page.back().label.key.id;
    // They come in order.
    progress.show(static_cast<std::uint8_t>(request.after->request.bytes[0]), 256);
    for (EntrySummary& entry : page) visit(entry);
  }
}

Json to_json(const EntrySummary& entry) {
  const auto& [label, usage] = entry;
  return {{"digest", to_hex(label.key.id.request)},
          {"variant", to_hex(label.key.id.variant)},
          {"name", label.key.function},
          {"signature", label.key.signature},
          {"bytes", usage.size.value},
          {"compile_ms", in_milliseconds(label.compile_time)},
          {"hits", usage.hits},
          {"created", in_seconds(label.created)},
          {"last_used", in_seconds(usage.last_used)}};
}

std::string format_age(Duration unix_time) {
  const Duration age = jitkeep::unix_time() - unix_time;
  return age < std::chrono::seconds(1) ? "just now" : format_duration(age) + " ago";
}

}  // namespace jitkeep::cachectl
