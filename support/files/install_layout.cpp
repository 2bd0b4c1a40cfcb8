#include "support/files/install_layout.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>

namespace jitkeep {
namespace {

/// Never freed, so that it outlasts every static destructor.
const char* own_file() {
  static const char* const path = [] {
    Dl_info symbol{};
    void* module = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_file), &symbol, &module, RTLD_DL_LINKMAP);
    const char* const name = module != nullptr ? static_cast<link_map*>(module)->l_name : "";
    return realpath(*name != '\0' ? name : "/proc/self/exe", nullptr);
  }();
  return path != nullptr ? path : "";
}

// The loader may know us by a relative path, which the host's first chdir would spoil.
__attribute__((constructor)) void find_own_file_early() { own_file(); }

}  // namespace

std::filesystem::path default_helper_directory() {
  return std::filesystem::path(own_file()).parent_path().parent_path() / JITKEEP_HELPER_SUBDIR;
}

}  // namespace jitkeep
