#include "runtime/locations.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "support/fork_safety.h"
#include "support/machine.h"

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

}  // namespace

fs::path default_cache_directory() {
  fs::path base = absolute_path_in("XDG_CACHE_HOME");
  if (base.empty()) {
    const fs::path home = home_directory();
    if (home.empty()) return {};
    base = home / ".cache";
  }
  if (on_network_filesystem(base / "jitkeep")) return fmt::format("/tmp/jitkeep-{}", geteuid());
  return base / "jitkeep";
}

fs::path expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  const fs::path home = home_directory();
  return home.empty() ? fs::path(path) : fs::path(home).concat(path.substr(1));
}

}  // namespace jitkeep
