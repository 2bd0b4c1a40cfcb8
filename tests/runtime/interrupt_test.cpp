// A thread gives up on a compile.
#include <atomic>
#include <thread>

#include "helpers/supply.h"

namespace jitkeep::test {
namespace {

TEST_F(Supply, AnInterruptEndsACompileThatHangsAndTheNextCallWorks) {
  const Runtime runtime(with_worker("exec sleep 600"));
  const auto jitted = runtime.jit("total", total);
  {
    const InterruptScope scope(
        [&] { return exists(folder.path() / "helpers" / "jitkeep-mlir.started"); });
    EXPECT_THROW(jitted(counting({4})), Interrupted);
  }
  EXPECT_EQ(jitted(counting({4})).item<float>(), 6);
  EXPECT_EQ(runtime.stats().compiles_in_flight, 0U);
}

TEST_F(Supply, AWaiterTakesOverFromAThreadThatWasInterrupted) {
  const Runtime runtime(with_worker("exec sleep 600"));
  const auto jitted = runtime.jit("total", total);
  std::atomic<bool> is_waiting = false;
  std::jthread waiter;
  const InterruptScope scope([&] {
    if (!waiter.joinable() && exists(folder.path() / "helpers" / "jitkeep-mlir.started")) {
      waiter = std::jthread([&] {
        const InterruptScope asked([&] {
          is_waiting = true;
          return false;
        });
        EXPECT_EQ(jitted(counting({4})).item<float>(), 6);
      });
    }
    return is_waiting.load();
  });
  EXPECT_THROW(jitted(counting({4})), Interrupted);
  waiter.join();
  EXPECT_EQ(runtime.stats().compiles, 1U);
}

TEST_F(Supply, AWorkerThatLacksALibraryNamesItsPackage) {
  const Runtime runtime(with_worker(
      "rmdir \"$0.started\"; echo 'x: error while loading shared libraries: libfmt.so.9: no' >&2;"
      "exit 127"));
  EXPECT_THAT([&] { runtime.jit("total", total)(counting({4})); },
              testing::ThrowsMessage<Error>(HasSubstr("install the package libfmt9")));
}

}  // namespace
}  // namespace jitkeep::test
