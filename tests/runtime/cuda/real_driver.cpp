// What only a real GPU can show. Its driver needs no setting up, and reports through its results.
#include "fixture.h"

namespace jitkeep::test {

void start_using_driver(const std::filesystem::path& /*cache*/) {}
std::vector<std::string> stop_using_driver() { return {}; }

namespace {

using Linked = Gpu;

TEST_F(Linked, KernelsCallAndLaunchThoseOfOtherSources) {
  const Runtime runtime = make_runtime();
  for (const char* option : {"-rdc=true", "-dlto"}) {
    const cuda::Program program =
        cuda::Program::link(runtime, {.sources = {{.code = R"(
                     __device__ int twice(int);
                     __global__ void child(int*);
                     __global__ void parent(int* x) { *x = twice(3); child<<<1, 1>>>(x); })",
                                                   .options = {option}},
                                                  {.code = R"(
                     __device__ int twice(int n) { return 2 * n; }
                     __global__ void child(int* x) { *x += 1; })",
                                                   .options = {option}}}});
    const Array x = zeros();
    program.kernel("parent").launch({}, x);
    EXPECT_EQ(first_of(x), 7) << option;
  }
}

}  // namespace
}  // namespace jitkeep::test
