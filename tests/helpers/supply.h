#pragma once

#include <fstream>
#include <functional>

#include "helpers/arrays.h"
#include "support/files/install_layout.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {

namespace fs = std::filesystem;

class Supply : public testing::Test {
 protected:
  Config config(Config more = {}) const {
    more.directory = folder.path() / "cache";
    return more;
  }

  /// Makes one call in a fresh runtime.
  static Stats call_once(const Config& config, int length = 4) {
    const Runtime runtime(config);
    EXPECT_EQ(runtime.jit("total", total)(counting({length})).item<float>(),
              total_of_counting(length));
    return runtime.stats();
  }

  static std::string logged_by(const std::function<void()>& action) {
    testing::internal::CaptureStderr();
    action();
    return testing::internal::GetCapturedStderr();
  }

  /// Helpers whose worker does `first_time` when it is first started; none if that is null.
  Config with_worker(const char* first_time, Config more = {}) const {
    const fs::path helpers = folder.path() / "helpers";
    create_directory(helpers);
    create_symlink(default_helper_directory() / "jitkeep-store", helpers / "jitkeep-store");
    if (first_time != nullptr) {
      create_symlink(default_helper_directory() / "jitkeep-mlir", helpers / "jitkeep-mlir.real");
      std::ofstream(helpers / "jitkeep-mlir")
          << "#!/bin/sh\nif mkdir \"$0.started\" 2>/dev/null; then " << first_time
          << "; fi\nexec \"$0.real\"\n";
      permissions(helpers / "jitkeep-mlir", fs::perms::owner_all);
    }
    more.helper_directory = helpers;
    return config(more);
  }

  TemporaryDirectory folder;
};

}  // namespace jitkeep::test
