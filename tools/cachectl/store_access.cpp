#include "store_access.h"

#include <unistd.h>

#include <cerrno>

#include "cache/store/directory.h"
#include "support/fail.h"
#include "support/units.h"

namespace jitkeep::cachectl {

std::optional<store::Connection> open_store(const Settings& settings) {
  if (settings.directory().empty()) {
    fail(ErrorCode::bad_config, "there is no home directory; set JITKEEP_DIR or use --dir");
  }
  const std::filesystem::path path = store::store_path(settings.directory());
  if (access(path.c_str(), F_OK) != 0) {
    if (errno == ENOENT) return std::nullopt;
    fail_errno("open the cache in", settings.directory().native());
  }
  return store::Connection::open({.store = path, .helpers = settings.helper_directory()});
}

std::vector<EntrySummary> read_entries(store::Connection& store,
                                       const std::function<bool(const ReadableKey&)>& wanted) {
  std::vector<EntrySummary> entries;
  for (store::List request;;) {
    std::vector<EntrySummary> page = store.ask(request);
    if (page.empty()) return entries;
    request.after = page.back().label.key.id;
    for (EntrySummary& entry : page) {
      if (wanted(entry.label.key)) entries.push_back(std::move(entry));
    }
  }
}

Json to_json(const EntrySummary& entry) {
  const auto& [label, usage] = entry;
  const auto seconds = [](Duration time) { return std::chrono::duration<double>(time).count(); };
  return {{"digest", to_hex(label.key.id.request)},
          {"variant", to_hex(label.key.id.variant)},
          {"name", label.key.function},
          {"signature", label.key.signature},
          {"bytes", usage.size.value},
          {"compile_ms", std::chrono::duration<double, std::milli>(label.compile_time).count()},
          {"hits", usage.hits},
          {"created", seconds(label.created)},
          {"last_used", seconds(usage.last_used)}};
}

std::string format_age(Duration unix_time) {
  const Duration age = jitkeep::unix_time() - unix_time;
  return age < std::chrono::seconds(1) ? "just now" : format_duration(age) + " ago";
}

}  // namespace jitkeep::cachectl
