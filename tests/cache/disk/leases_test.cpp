#include "cache/disk/server/leases.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "helpers/entries.h"
#include "helpers/eventually.h"
#include "support/system/machine.h"

namespace jitkeep::store {
namespace {

constexpr Duration kNeverLong = std::chrono::hours(1);

auto lease(Leases& leases, int number, std::size_t slots, pid_t asker = getpid()) {
  return leases.acquire(test::id_of(number), asker, slots, {});
}

TEST(Leases, BoundTheCompilesOfTheHost) {
  Leases leases(kNeverLong);
  const std::array held{lease(leases, 1, 2), lease(leases, 2, 2)};
  EXPECT_TRUE(held[0] && held[1]);
  EXPECT_FALSE(lease(leases, 3, 2));
  EXPECT_TRUE(lease(leases, 3, 3));
}

TEST(Leases, GiveAwayTheSlotOfAStoppedHolder) {
  const pid_t holder = fork();
  if (holder == 0) _exit(std::raise(SIGSTOP));
  EXPECT_TRUE(test::eventually([&] { return is_stopped(holder); }));
  Leases leases(kNeverLong);
  const auto held = lease(leases, 1, 1, holder);
  EXPECT_TRUE(held && lease(leases, 2, 1));
  kill(holder, SIGKILL);
  waitpid(holder, nullptr, 0);
}

TEST(Leases, LetOthersPassLongCompilesEverMoreRarely) {
  constexpr Duration kLong = std::chrono::milliseconds(10);
  Leases leases(kLong);
  const Stopwatch waited;
  std::array<Leases::Lease, 5> held;
  for (int number = 0; auto& next : held)
    ASSERT_TRUE(test::eventually([&] { return (next = lease(leases, ++number, 1)) != nullptr; }));
  EXPECT_GE(waited.elapsed(), (1 + 2 + 4 + 8) * kLong);
}

}  // namespace
}  // namespace jitkeep::store
