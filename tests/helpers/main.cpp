#include <gmock/gmock.h>

#include "helpers/environment.h"
#include "support/files/temporary_directory.h"

int main(int argc, char** argv) {
  namespace test = jitkeep::test;
  testing::InitGoogleMock(&argc, argv);

  // No test may see the developer's settings or touch their cache.
  test::forget_jitkeep_variables();
  const jitkeep::TemporaryDirectory cache_home;
  const test::ScopedVariable cache("XDG_CACHE_HOME", cache_home.path());

  const char* const chosen = secure_getenv("RC_PARAMS");
  const test::ScopedVariable seed("RC_PARAMS", chosen != nullptr ? chosen : "seed=1");
  return RUN_ALL_TESTS();
}
