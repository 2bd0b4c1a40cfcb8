#include "support/files/temporary_directory.h"

#include <cstdlib>
#include <string>

#include "support/fail.h"

namespace jitkeep {

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "jitkeep-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_errno("create", pattern);
  path_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  // A store may be writing a file there at this moment.
  std::error_code error;
  for (int attempt = 0; attempt < 5 && exists(path_, error); ++attempt) remove_all(path_, error);
}

}  // namespace jitkeep
