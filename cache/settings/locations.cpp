#include "cache/settings/locations.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "cache/disk/directory.h"
#include "support/fail.h"
#include "support/files/file.h"
#include "support/process/fork_safety.h"
#include "support/system/machine.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

namespace fs = std::filesystem;

/// A relative path counts as unset, as the XDG rules say.
fs::path absolute_path_in(const char* variable) {
  const char* const value = secure_getenv(variable);
  return value != nullptr && *value == '/' ? value : "";
}

fs::path home_directory() {
  if (fs::path home = absolute_path_in("HOME"); !home.empty()) return home;
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  const NoForks no_forks;  // The name service has locks of its own.
  getpwuid_r(geteuid(), &account, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_dir : "";
}

fs::path expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const fs::path home = home_directory();
  return home.empty() ? fs::path(path) : fs::path(home).concat(path.substr(1));
}

const char* why_not_a_path(std::string_view path) {
  if (parse_switch(path) || is_one_of(path, "auto default")) return "it is no switch";
  if (is_one_of(path, "- stdout stderr")) return "it takes no stream";
  if (path.starts_with('$') || path.starts_with('~')) return "no shell has expanded that";
  return nullptr;
}

}  // namespace

fs::path default_cache_directory() {
  fs::path base = absolute_path_in("XDG_CACHE_HOME");
  if (base.empty()) {
    const fs::path home = home_directory();
    if (home.empty()) return {};
    base = home / ".cache";
  }
  fs::path usual = base / "jitkeep";
  std::error_code error;
  // A shared mount is slow, so it is used only if this host has entries there already.
  if (on_network_filesystem(usual) &&
      !exists(store::store_path(usual) / store::kDatabaseFolder, error))
    return fmt::format("/tmp/jitkeep-{}", geteuid());
  return usual;
}

fs::path path_of_setting(std::string_view variable, const fs::path& given) {
  const std::string& text = given.native();
  if (text.empty() || means_off(text)) return {};
  // The rest may hold a password.
  if (!text.starts_with('/') && text.find("://") != std::string::npos)
    fail(ErrorCode::bad_config, "{} takes a path, not a URL", variable);
  const fs::path path = expand_home(text);
  if (const char* const reason = why_not_a_path(path.native())) {
    fail(ErrorCode::bad_config,
         R"({0} cannot be "{1}", as {2}; write a path, or ./{1} if that is really its name)",
         variable, printable(text), reason);
  }
  return absolute_path(path);
}

}  // namespace jitkeep
