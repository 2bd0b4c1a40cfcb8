#include "cache/diagnostics/output/timeline.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cerrno>

#include "support/fail.h"
#include "support/process/process_id.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

constexpr std::string_view kOpening =
    R"({"otherData":{"writer":"jitkeep","version":1},"traceEvents":[)";
constexpr std::string_view kClosing = "\n]}\n";

std::string json_text(std::string_view text) {
  using nlohmann::json;
  return json(text).dump(-1, ' ', /*ensure_ascii=*/true, json::error_handler_t::replace);
}

double in_microseconds(Duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

/// Names this run of the program, for all its processes: by the first ancestor that has the same
/// executable, and its start.
std::string name_of_run() {
  constexpr std::size_t kParent = 2;  // Counted from the end of the command, in proc_pid_stat(5).
  constexpr std::size_t kStart = 20;
  std::error_code unreadable;
  std::string name = std::to_string(getpid());
  for (std::string pid = "self";
       std::filesystem::equivalent("/proc/" + pid + "/exe", "/proc/self/exe", unreadable);) {
    const Bytes status = read_file("/proc/" + pid + "/stat").value_or("");
    const auto fields = split(ByteView(status).substr(status.rfind(')') + 1), ' ');
    if (fields.size() <= kStart) break;
    name = fmt::format("{}-{}", split(status, ' ').front(), fields[kStart]);
    pid = fields[kParent];
  }
  return name;
}

}  // namespace

void Timeline::add(const Event& event) {
  const std::string line = fmt::format(
      R"({{"ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
      R"("args":{{"signature":{},"reason":{},"origin":"{}"}}}})",
      name_of(event.kind), json_text(fmt::format("{} {}", name_of(event.kind), event.function)),
      getpid(), thread_id(), in_microseconds(event.start.time_since_epoch()),
      in_microseconds(event.duration), json_text(event.signature), json_text(event.reason),
      name_of(event.origin));
  const MutexLock lock(mutex_);
  if (ended_) return;
  try {
    if (!file_) begin();
    append(",\n" + line);
  } catch (const Error& error) {
    ended_ = true;
    log_.warn(fmt::format("JITKEEP_TIMELINE: not writing {}: {}", path_.string(), error.what()));
  }
}

void Timeline::begin() {
  const UniqueFd& file = file_.emplace(path_).descriptor();
  if (file_->size() > 0 && read_at(file, 0, kOpening.size()) != kOpening) {
    fail(ErrorCode::bad_config, "it exists, and is not a timeline");
  }
  if (file_->path() != path_) {
    log_.warn(fmt::format("JITKEEP_TIMELINE: {} is in use; writing {}", path_.string(),
                          file_->path().string()));
  }
  // Workers come and go, and each must leave the events of those before it.
  const std::string metadata = fmt::format(R"({}{{"ph":"M","run":"{}",)", '\n', name_of_run());
  const bool is_of_this_run =
      read_at(file, kOpening.size(), metadata.size()) == metadata &&
      read_at(file, file_->size() - kClosing.size(), kClosing.size()) == kClosing;
  if (is_of_this_run) end_of_events_ = file_->size() - kClosing.size();
  if (!is_of_this_run && ftruncate(file.get(), 0) != 0) fail_errno("empty it");
  append(fmt::format(R"({}{}"name":"process_name","pid":{},"args":{{"name":{}}}}})",
                     is_of_this_run ? "," : kOpening, metadata, getpid(),
                     json_text(program_invocation_short_name)));
}

void Timeline::append(const std::string& text) {
  const UniqueFd& file = file_->descriptor();
  lseek(file.get(), static_cast<off_t>(end_of_events_), SEEK_SET);
  if (!write_all(file, text + std::string(kClosing))) fail_errno("write it");
  end_of_events_ += text.size();
}

}  // namespace jitkeep
