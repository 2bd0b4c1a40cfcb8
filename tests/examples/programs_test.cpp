#include <fmt/core.h>
#include <gmock/gmock.h>

#include "helpers/process.h"

namespace jitkeep::test {
namespace {

using testing::ContainsRegex;

TEST(OnednnPlans, AreRightAndEvictedUnderTheLimit) {
  const Finished plans = run({built("bin/jitkeep-onednn-plans")},
                             {{"JITKEEP_MEMORY_LIMIT", "4MiB"}, {"OMP_NUM_THREADS", "1"}});
  EXPECT_EQ(plans.status, 0) << plans.err;
  EXPECT_THAT(plans.out, ContainsRegex("1200 +600 +[0-9]{1,3} +[34][.][0-9] "));
}

TEST(CudaKernelExample, CompilesOrRuns) {
  const Finished kernel = run({built("bin/jitkeep-cuda-kernel")}, {{"JITKEEP_DISK_LIMIT", "0"}});
  if (kernel.err.find("there is no NVRTC") != std::string::npos) GTEST_SKIP() << kernel.err;
  EXPECT_EQ(kernel.status, 0) << kernel.err;
  EXPECT_THAT(kernel.out, ContainsRegex("_Z4rampIfEvPT_i, [0-9]+ bytes|The mean is 249.75"));
}

/// A short run must reach its answer, with only so many compiles.
void expect_verdict(const std::string& workload, int count, int compiles, const char* verdict) {
  const Finished finished =
      run({built("bin/jitkeep-" + workload), std::to_string(count)}, {{"JITKEEP_DISK_LIMIT", "0"}});
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.err, "");
  EXPECT_THAT(finished.out,
              ContainsRegex(fmt::format(" {} +{} +0[.]000 [ .0-9]+\nThe [0-9 ]*[A-Za-z]+ {}", count,
                                        compiles, verdict)));
}

TEST(Workloads, Variational) { expect_verdict("variational", 40, 3, "match"); }
TEST(Workloads, Hmc) { expect_verdict("hmc", 2, 1, "matches"); }
TEST(Workloads, Lstm) { expect_verdict("lstm", 200, 2, "has learned"); }
TEST(Workloads, Cnn) { expect_verdict("cnn", 2, 2, "has learned"); }
TEST(Workloads, Step) { expect_verdict("step", 31, 6, "has learned"); }

}  // namespace
}  // namespace jitkeep::test
