// Relocatable code, through real NVRTC and nvJitLink. It needs no GPU.
#include <fstream>

#include "helpers/arrays.h"
#include "helpers/process.h"
#include "jit/cuda/toolkit.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

constexpr const char* kCaller = R"(
  __device__ float scaled(float);
  template <class T> __global__ void apply(T* x) { *x = scaled(*x); })";
constexpr const char* kCallee = R"(
  #include "factor.h"
  __device__ float scaled(float x) { return x * FACTOR + 1; })";

class Linking : public testing::Test {
 protected:
  void SetUp() override {
    const auto toolkit = find_cuda_toolkit({});
    if (!toolkit || toolkit->linker.empty()) GTEST_SKIP() << "there is no nvJitLink";
  }

  static cuda::Link two_sources(const std::string& factor,
                                const std::vector<std::string>& options = {}) {
    return {.sources = {{.name = "caller.cu",
                         .code = kCaller,
                         .options = options,
                         .name_expressions = {"apply<float>"}},
                        {.name = "callee.cu",
                         .code = kCallee,
                         .options = options,
                         .headers = {{"factor.h", "#define FACTOR " + factor}}}}};
  }

  /// As a new process would.
  cuda::Binary link(const cuda::Link& link, Config config = {}) {
    config.directory = folder / "cache";
    const Runtime runtime(config);
    cuda::Binary binary = cuda::Program::link(runtime, link).compile("sm_90");
    builds = runtime.stats().compiles;
    return binary;
  }

  TemporaryDirectory folder;
  std::uint64_t builds = 0;  ///< Compiles and links, of the latest `link`.
};

TEST_F(Linking, AnEditCompilesOneSourceAndLinksAgain) {
  for (const char* option : {"-rdc=true", "-dlto"}) {
    const cuda::Binary first = link(two_sources("2", {option}));
    EXPECT_EQ(builds, 3U);
    EXPECT_THAT(first.kernels, ElementsAre("apply<float>"));
    EXPECT_EQ(first.lowered_names.at("apply<float>"), "_Z5applyIfEvPT_");
    EXPECT_NE(link(two_sources("3", {option})).code, first.code);
    EXPECT_EQ(builds, 2U);
    EXPECT_EQ(link(two_sources("2", {option})).code, first.code);
    EXPECT_EQ(builds, 0U);
    EXPECT_EQ(link(two_sources("2", {option}), {.cuda_directory = folder / "none"}).code,
              first.code);
  }
  link(two_sources("2", {"--device-c"}));
  EXPECT_EQ(builds, 0U) << "it is another spelling";
}

TEST_F(Linking, ALibraryCountsByItsContent) {
  const auto with_library = [&](const char* factor, const char* architecture) {
    cuda::Link both = two_sources(factor, {"-dc"});
    std::ofstream(folder / "library")
        << cuda::Program(Runtime(without_disk()), both.sources[1]).compile(architecture).code;
    return link({.sources = {both.sources[0]}, .libraries = {folder / "library", "cudadevrt"}})
        .code;
  };
  EXPECT_NE(with_library("2", "sm_90"), with_library("3", "sm_90"));
  EXPECT_THAT(with_library("2", "compute_80"), testing::StartsWith("\177ELF"));
}

TEST_F(Linking, TheDeviceRuntimeIsAddedOnlyIfAKernelLaunchesAnother) {
  const cuda::Binary nested =
      link({.sources = {{.code = "__global__ void b(); __global__ void a() { b<<<1, 1>>>(); }"},
                        {.code = "__global__ void b() {}"}}});
  EXPECT_THAT(nested.kernels, ElementsAre("a", "b"));
  EXPECT_THAT(nested.code, HasSubstr("cuda_device_runtime"));
  EXPECT_THAT(link(two_sources("2")).code, testing::Not(HasSubstr("cuda_device_runtime")));
}

TEST_F(Linking, MultiplyAddsStayApartIfASourceAsksSo) {
  cuda::Link apart = two_sources("3", {"-dlto"});
  const std::string fused = link(apart).code;
  apart.options = {"-lto", "-fma=0"};
  const std::string wanted = link(apart).code;
  EXPECT_NE(wanted, fused);
  EXPECT_EQ(link(two_sources("3", {"-dlto", "-fmad", "false"})).code, wanted);
}

TEST_F(Linking, StaticKernelsOfOneNameAreNeverMixedUp) {
  for (const char* option : {"-rdc=true", "-dlto"}) {
    const auto source = [&](const std::string& name) {
      return cuda::Source{
          .code = "static __global__ void twin() {} __global__ void " + name + "() {}",
          .options = {option}};
    };
    EXPECT_THAT(link({.sources = {source("a"), source("b")}}).kernels, ElementsAre("a", "b"));
  }
}

TEST_F(Linking, ABadLinkNamesItsCause) {
  const cuda::Link both = two_sources("2");
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::compile_failed, words...);
  };
  EXPECT_THAT([&] { link({.sources = {both.sources[0]}}); }, refused("_Z6scaledf", "caller.cu"));
  EXPECT_THAT([&] { link({.sources = {both.sources[1], both.sources[1]}}); },
              refused("Multiple definition"));
  EXPECT_THAT([&] { link({.sources = both.sources, .options = {"-sideways"}}); },
              refused("-sideways"));
  std::ofstream(folder / "junk.a") << "junk";
  EXPECT_THAT([&] { link({.sources = both.sources, .libraries = {folder / "junk.a"}}); },
              refused("junk.a"));
  EXPECT_THAT([&] { link({.sources = both.sources, .libraries = {"absent.a"}}); },
              fails_with(ErrorCode::system, "absent.a"));
  EXPECT_THAT([&] { link({}); }, fails_with(ErrorCode::invalid_argument, "at least one source"));
  EXPECT_THAT([&] { cuda::Program::link(Runtime(without_disk()), both).compile("compute_90"); },
              fails_with(ErrorCode::invalid_argument, "a cubin"));
}

TEST_F(Linking, ASymbolThatIsDefinedTwiceIsNamedAlsoAfterLinkTimeOptimization) {
  const Runtime runtime(without_disk());
  cuda::Program::link(runtime, two_sources("2", {"-dlto"})).compile("sm_90");
  const cuda::Source twin{.code = "__device__ int twin;"};
  EXPECT_THAT([&] { cuda::Program::link(runtime, {.sources = {twin, twin}}).compile("sm_90"); },
              fails_with(ErrorCode::compile_failed, "Multiple definition of 'twin'"));
}

TEST_F(Linking, NvidiasWheelsServeWithAllTheirHeaders) {
  const std::filesystem::path packages = source_file("build/cuda");
  if (!exists(packages / "nvidia/cuda_nvrtc"))
    GTEST_SKIP() << "NVIDIA's wheels are missing; ./dev cuda-toolkit fetches them";
  cuda::Link both = two_sources("2");
  both.sources.push_back({.code = R"(
    #include <type_traits>
    #include <cooperative_groups.h>
    #include <mma.h>
    static_assert(__CUDACC_VER_MAJOR__ == MAJOR && std::is_same<int64_t, long>::value);
    __global__ void nested(int n) { if (n > 0) nested<<<1, 1>>>(n - 1); })"});
  for (const auto& [toolkit, major] : {std::pair("", "13"), {"nvidia/cuda_nvrtc", "12"}}) {
    both.sources.back().defines = {{"MAJOR", major}};
    EXPECT_THAT(link(both, {.cuda_directory = packages / toolkit}).kernels,
                testing::Contains("nested"));
  }
}

}  // namespace
}  // namespace jitkeep::test
