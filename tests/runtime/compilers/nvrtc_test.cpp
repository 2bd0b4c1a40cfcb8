// CUDA C++ through real NVRTC, which needs no GPU: options, names, and the headers in the key.
#include <fmt/core.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "helpers/arrays.h"
#include "jit/cuda/gpu_code.h"
#include "jit/cuda/toolkit.h"
#include "support/files/file.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKernel = "extern \"C\" __global__ void k(int* x) { *x = VALUE; }\n";

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_cuda_toolkit({})) GTEST_SKIP() << "there is no CUDA toolkit";
  }

  Config config(Config more = {}) const {
    more.directory = folder / "cache";
    return more;
  }

  /// As a new process would.
  cuda::Binary compile(const cuda::Source& source, const char* architecture = "compute_80") const {
    return cuda::Program(Runtime(config()), source).compile(architecture);
  }

  void write(const fs::path& file, const std::string& content) const {
    create_directories((folder / file).parent_path());
    std::ofstream(folder / file) << content;
  }

  /// A project whose VALUE comes from a header that another includes.
  cuda::Source write_project(const fs::path& root = "project") const {
    write(root / "src/k.cu", std::string("#include \"outer.h\"\n") + kKernel);
    write(root / "late/outer.h", "#include \"detail/inner.h\"\n");
    write(root / "late/detail/inner.h", "#define VALUE 101\n");
    write(root / "late/unused.h", "");
    return source_of(root);
  }

  cuda::Source source_of(const fs::path& root) const {
    cuda::Source source = cuda::Source::from_file(folder / root / "src/k.cu");
    source.include_paths = {folder / root / "early"};  // It does not exist yet.
    source.options = {"-I", folder / root / "late"};
    return source;
  }

  TemporaryDirectory folder;
};

auto came(Origin origin, int value) {
  return testing::AllOf(
      testing::Field(&cuda::Binary::provenance, testing::Field(&Provenance::origin, origin)),
      testing::Field(&cuda::Binary::code, HasSubstr(", " + std::to_string(value) + ";")));
}

TEST_F(Nvrtc, ClearsOneProgramFromMemory) {
  const Runtime runtime(config());
  const cuda::Program first(runtime, {.code = kKernel, .defines = {{"VALUE", "101"}}});
  const cuda::Program second(runtime, {.code = kKernel, .defines = {{"VALUE", "102"}}});
  for (const cuda::Program& program : {first, second}) program.compile("compute_80");
  first.clear();
  EXPECT_THAT(first.compile("compute_80"), came(Origin::disk, 101));
  EXPECT_THAT(second.compile("compute_80"), came(Origin::memory, 102));
}

TEST_F(Nvrtc, MakesCubinsAndPtxAndEachArchitectureIsAnEntry) {
  const Runtime runtime(config());
  const cuda::Program program(runtime, {.code = kKernel, .defines = {{"VALUE", "101"}}});
  EXPECT_THAT(program.compile("compute_80"), came(Origin::compiled, 101));
  EXPECT_THAT(program.compile("compute_80"), came(Origin::memory, 101));
  EXPECT_THAT(program.compile("sm_80").code, testing::StartsWith("\177ELF"));
  EXPECT_NE(program.compile("9.0").code, program.compile("SM_80").code);
  EXPECT_EQ(runtime.stats().compiles, 3U);
  EXPECT_THAT(read_file("/proc/self/maps").value(), testing::Not(HasSubstr("libnvrtc")));

  EXPECT_THAT(
      compile(
          {.name = "other.cu", .code = kKernel, .options = {"-D", "VALUE=101", "-arch=compute_80"}},
          ""),
      came(Origin::disk, 101));
  EXPECT_THAT(compile({.code = kKernel, .defines = {{"VALUE", "102"}}}),
              came(Origin::compiled, 102));
}

TEST_F(Nvrtc, LoweredNamesAndWarningsAreStoredWithTheCubin) {
  const cuda::Source source{
      .code = "namespace n { template <class T> __global__ void f(T*) { int idle; } }",
      .name_expressions = {"n::f<float>"}};
  compile(source, "sm_90");
  const cuda::Binary binary = compile(source, "sm_90");
  EXPECT_EQ(binary.provenance.origin, Origin::disk);
  EXPECT_EQ(binary.lowered_names.at("n::f<float>"), "_ZN1n1fIfEEvPT_");
  EXPECT_THAT(binary.kernels, ElementsAre("n::f<float>"));
  EXPECT_THAT(binary.log, HasSubstr("\"idle\""));
}

TEST_F(Nvrtc, AnErrorCarriesTheLogAndLeavesNothing) {
  const cuda::Source source = write_project();
  write("project/late/detail/inner.h", "\n#define VALUE 1\nnonsense here;\n");
  const Runtime runtime(config());
  EXPECT_THAT([&] { cuda::Program(runtime, source).compile("sm_80"); },
              fails_with(ErrorCode::compile_failed, "k.cu(sm_80)",
                         "/project/late/detail/inner.h(3): error", "nonsense here"));
  EXPECT_EQ(runtime.stats().memory_bytes + runtime.stats().disk_writes, 0U);
}

TEST_F(Nvrtc, ABadRequestNamesItsCause) {
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::invalid_argument, words...);
  };
  EXPECT_THAT([&] { compile({.code = kKernel}, "hopper"); }, refused("hopper", "sm_90"));
  EXPECT_THAT([&] { compile({.code = kKernel, .options = {"-rdc", "yes"}}); },
              refused("-rdc=yes", "true or false"));
  EXPECT_THAT([&] { compile({.code = kKernel, .options = {"-I"}}); }, refused("-I needs a value"));
  EXPECT_THAT([&] { compile({.code = std::string("int x;\n\0", 8)}); },
              refused("line 2 has a zero byte"));
  EXPECT_THAT([&] { compile({.code = kKernel, .headers = {{"/a.h", ""}}}); }, refused("/a.h"));
  EXPECT_THAT([&] { compile({.code = kKernel, .options = {"--sideways"}}); },
              fails_with(ErrorCode::compile_failed, "--sideways"));
  EXPECT_THAT([&] { compile({.code = kKernel}, "sm_20"); },
              fails_with(ErrorCode::compile_failed, "sm_20", "sm_90"));
}

TEST_F(Nvrtc, AnArchitectureMeansWhatItSaysOrIsRefused) {
  const Runtime runtime(config());
  const cuda::Source source{.code = kKernel, .defines = {{"VALUE", "101"}}};
  for (const char* name : {"sm_85", "sm_990", "compute_85", "8.5", "sm_91a", "sm_80a", "sm_90f"}) {
    EXPECT_THAT([&] { cuda::Program(runtime, source).compile(name); },
                fails_with(ErrorCode::compile_failed))
        << name;
  }
  EXPECT_THAT([&] { compile({.code = kKernel, .options = {"-arch=sm_85"}}, ""); },
              fails_with(ErrorCode::compile_failed, "cannot compile for sm_85", "sm_86"));
  EXPECT_EQ(runtime.stats().disk_writes, 0U);
  EXPECT_THAT(compile(source, "compute_90a").code, HasSubstr(".target sm_90a"));
}

TEST_F(Nvrtc, AMacroThatWouldMeanSomethingElseIsRefused) {
  const auto refused = [](const auto&... words) {
    return fails_with(ErrorCode::invalid_argument, words...);
  };
  const auto with = [&](const std::string& macro, const std::string& value,
                        const char* start = "") {
    return compile({.code = std::string(start) + kKernel, .defines = {{macro, value}}});
  };
  EXPECT_THAT([&] { with("VALUE", "True"); }, refused("-DVALUE=True", "write 1"));
  EXPECT_THAT(with("VALUE", "True", "#define True 101\n"), came(Origin::compiled, 101));
  EXPECT_THAT([&] { with("VALUE", std::string("1\0+1", 4)); }, refused("zero byte"));
  EXPECT_THAT([&] { with("VALUE=1", "2"); }, refused("no macro can be named"));
  EXPECT_THAT([&] { compile({.code = kKernel, .options = {"-DA=1 -DVALUE=2"}}); },
              refused("a word of its own"));
}

TEST_F(Nvrtc, OnlyTheSourcesOwnVariablesCountAsState) {
  const std::string stateless = R"(
    #include <cassert>
    __global__ void k(double* x) { assert(x); *x = sin(*x) + printf("a"); })";
  const std::string toolkit =
      "#include <cooperative_groups.h>\n#include <cub/warp/warp_reduce.cuh>";
  EXPECT_FALSE(has_variables(compile({.code = toolkit + stateless}, "sm_90").code));
  for (const char* architecture : {"sm_90", "compute_80"}) {
    EXPECT_FALSE(has_variables(compile({.code = stateless}, architecture).code));
    for (const char* code :
         {"__managed__ int v;", "namespace cuda { __constant__ int v[2] = {1}; }",
          "__global__ void k(int* x) { static int v; *x = ++v; }"}) {
      EXPECT_TRUE(has_variables(compile({.code = code}, architecture).code)) << code;
    }
  }
}

TEST_F(Nvrtc, ALiveProgramKeepsItsHeadersThroughEditsAndEvictions) {
  for (const bool has_disk : {true, false}) {
    const cuda::Source source = write_project();
    const Runtime runtime(has_disk ? config() : without_disk());
    const cuda::Program program(runtime, source);
    const auto after_eviction = [&] {
      runtime.clear();
      return program.compile("compute_80");
    };
    const auto as_at_first = came(has_disk ? Origin::disk : Origin::compiled, 101);
    program.compile("compute_80");
    write("project/late/detail/inner.h", "#define VALUE 102\n");
    EXPECT_THAT(after_eviction(), as_at_first);
    EXPECT_THAT(cuda::Program(runtime, source).compile("compute_80"), came(Origin::compiled, 102));
    EXPECT_THAT(program.compile("compute_90"), came(Origin::compiled, 101));
    write("project/early/outer.h", "#error it shadows the other\n");
    EXPECT_THAT(after_eviction(), as_at_first);
    fs::remove_all(folder / "project");
    EXPECT_THAT(after_eviction(), as_at_first);
  }
}

TEST_F(Nvrtc, ItKeepsThoseNamedByAnAbsolutePathTooButNoneOfAFailedCompile) {
  const std::string include = "#include \"" + (folder / "v.h").string() + "\"\n";
  const Runtime runtime(without_disk());
  const cuda::Program program(runtime, {.code = include + include + kKernel});
  write("v.h", "#error\n");
  EXPECT_THAT([&] { program.compile("compute_80"); }, fails_with(ErrorCode::compile_failed));
  write("v.h", "#pragma once\nstruct Once {};\n#define VALUE 101\n");
  EXPECT_THAT(program.compile("compute_80"), came(Origin::compiled, 101));
  fs::remove(folder / "v.h");
  runtime.clear();
  EXPECT_THAT(program.compile("compute_80"), came(Origin::compiled, 101));
}

TEST_F(Nvrtc, EditingANestedHeaderIsAMissAndUndoingThatAHit) {
  const cuda::Source source = write_project();
  EXPECT_THAT(compile(source), came(Origin::compiled, 101));
  write("project/late/detail/inner.h", "#define VALUE 102\n");
  testing::internal::CaptureStderr();
  EXPECT_THAT(
      cuda::Program(Runtime(config({.log_level = LogLevel::info})), source).compile("compute_80"),
      came(Origin::compiled, 102));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("header detail/inner.h in include path 1 changed"));
  write("project/late/detail/inner.h", "#define VALUE 101\n");
  EXPECT_THAT(compile(source), came(Origin::disk, 101));
}

TEST_F(Nvrtc, EditingAnUnusedHeaderOrMovingTheProjectIsAHit) {
  compile(write_project());
  write("project/late/unused.h", "#error\n");
  write("project/early/new.h", "#error\n");
  fs::rename(folder / "project", folder / "moved here");
  EXPECT_THAT(compile(source_of("moved here")), came(Origin::disk, 101));
}

TEST_F(Nvrtc, ANewHeaderThatShadowsARecordedOneIsAMiss) {
  cuda::Source source = write_project();
  compile(source);
  write("project/early/outer.h", "#define VALUE 102\n");
  EXPECT_THAT(compile(source), came(Origin::compiled, 102));
  source.headers["outer.h"] = "#define VALUE 103\n";
  EXPECT_THAT(compile(source), came(Origin::compiled, 103));
  write("project/src/outer.h", "#define VALUE 104\n");
  EXPECT_THAT(compile(source), came(Origin::compiled, 104));
}

TEST_F(Nvrtc, SoIsAHeaderThatHasIncludeNowFindsOrOneInAnAddedFolder) {
  cuda::Source source{.code = std::string("#if __has_include(<tuning.h>)\n#define VALUE "
                                          "102\n#else\n#define VALUE 101\n#endif\n") +
                              kKernel,
                      .include_paths = {folder / "a"}};
  EXPECT_THAT(compile(source), came(Origin::compiled, 101));
  write("b/tuning.h", "");
  source.include_paths.push_back(folder / "b");
  EXPECT_THAT(compile(source), came(Origin::compiled, 102));
  fs::remove(folder / "b/tuning.h");
  EXPECT_THAT(compile(source), came(Origin::compiled, 101));
}

TEST_F(Nvrtc, FoldersThatAreNestedOrTheSameAreToldApart) {
  write("one/sub/v.h", "#define VALUE 101\n");
  write("two/v.h", "#define VALUE 102\n");
  const auto with = [&](const char* first, const char* second) {
    return compile({.code = std::string("#include <v.h>\n") + kKernel,
                    .include_paths = {folder / first, folder / second}});
  };
  EXPECT_THAT(with("one", "one/sub"), came(Origin::compiled, 101));
  EXPECT_THAT(with("one", "two"), came(Origin::compiled, 102));

  const auto probing = [&](const char* first, const char* second) {
    return compile({.code = std::string("#if __has_include(<v.h>)\n#define VALUE "
                                        "102\n#else\n#define VALUE 101\n#endif\n") +
                            kKernel,
                    .include_paths = {folder / first, folder / second}});
  };
  fs::create_directory_symlink(folder / "one", folder / "link");
  EXPECT_THAT(probing("one", "link"), came(Origin::compiled, 101));
  EXPECT_THAT(probing("one", "two"), came(Origin::compiled, 102));
}

TEST_F(Nvrtc, APreIncludeIsSoughtLikeAnyOtherHeader) {
  const fs::path before = fs::current_path();
  for (const int value : {101, 102}) {
    const fs::path project = std::to_string(value);
    write(project / "src/k.cu", kKernel);
    write(project / "v.h", "#define VALUE " + project.string());
    fs::current_path(folder / project);
    cuda::Source source = cuda::Source::from_file("src/k.cu");
    source.options = {"-I.", "--pre-include=v.h"};
    EXPECT_THAT(compile(source), came(Origin::compiled, value));
  }
  fs::current_path(before);
}

TEST_F(Nvrtc, ALinkThatBecomesACopyIsAMissAsPragmaOnceTellsThemApart) {
  write("a.h",
        "#pragma once\n#ifdef VALUE\n#undef VALUE\n#define VALUE 102\n#else\n#define VALUE "
        "101\n#endif\n");
  fs::create_symlink(folder / "a.h", folder / "b.h");
  const cuda::Source source{.code = std::string("#include <a.h>\n#include <b.h>\n") + kKernel,
                            .include_paths = {folder.path()}};
  EXPECT_THAT(compile(source), came(Origin::compiled, 101));
  fs::remove(folder / "b.h");
  fs::copy(folder / "a.h", folder / "b.h");
  EXPECT_THAT(compile(source), came(Origin::compiled, 102));
}

TEST_F(Nvrtc, TheSourcesFolderCountsOnlyIfAHeaderIsFoundThere) {
  for (const char* name : {"v.h", "./v.h"}) {
    cuda::Source source{.code = std::string("#include \"") + name + "\"\n" + kKernel,
                        .headers = {{"v.h", "#define VALUE 101"}}};
    EXPECT_THAT(compile(source), came(Origin::compiled, 101));
    source.folder = folder / "beside";
    EXPECT_THAT(compile(source), came(Origin::disk, 101));
    write("beside/v.h", "#define VALUE 102");
    EXPECT_THAT(compile(source), came(Origin::compiled, 102));
    fs::remove(folder / "beside/v.h");
  }
}

TEST_F(Nvrtc, TheStandInsHaveWhatKernelsUseThemFor) {
  std::string includes;
  for (const char* name : {"cassert", "cfloat", "climits", "cmath", "cstddef", "cstdint", "cstdio",
                           "cstdlib", "cstring", "cuda_runtime.h"}) {
    includes += std::string("#include <") + name + ">\n";
  }
  const std::string kernel = R"(
    using namespace std;
    struct Pair { int8_t a; int64_t b; };
    static_assert(offsetof(Pair, b) == 8 && INT32_MIN == INT_MIN && UINT64_MAX == ~0ULL && 1 + FLT_EPSILON > 1);
    __global__ void k(float* x) {
      assert(x != nullptr);
      std::memcpy(x, x + 1, sizeof(std::size_t));
      std::printf("%f", sqrt(*x) + std::pow(*x, M_PI) + std::fmin(FLT_MAX, INFINITY) + std::isnan(NAN) + DBL_MIN);
    })";
  EXPECT_EQ(compile({.code = includes + kernel}).log, "");
}

TEST_F(Nvrtc, TheStandInsHaveNvccsTypesAlsoBesideLibcudacxx) {
  EXPECT_EQ(compile({.code = R"(
    #include <type_traits>
    #include <algorithm>
    #include <cstdint>
    #include <limits>
    #include <utility>
    #include <stdbool.h>
    #include <cuda/std/cstdint>
    struct Fixed {};
    namespace std { template <> struct numeric_limits<Fixed> { static const int digits = 7; }; }
    static_assert(std::is_same<std::int64_t, long>::value && std::is_same<uint64_t, size_t>::value);
    static_assert(std::is_same<cuda::std::int_fast16_t, long>::value);
    static_assert(std::numeric_limits<const Fixed>::digits == 7 && std::numeric_limits<int>::digits == 31);
    __global__ void k(int* x) { std::swap(x[0], x[1]); *x = std::min(std::make_pair(*x, 1).first, 2); })"})
                .log,
            "");
}

TEST_F(Nvrtc, TheyGiveWayToWhatWasWrittenForNvrtc) {
  for (const char* code :
       {"#include <cstdint>\n__global__ void k(uint64_t* x) { atomicAdd(x, 1); }",
        "#include <cstdint>\ntypedef long long int64_t;",
        "#include <cuda/std/cstdint>\n#include <cstdint>\n",
        "#include <limits>\nusing namespace std;\nstatic_assert(numeric_limits<int>::digits == "
        "31);"}) {
    const std::string sizes = "\nstatic_assert(sizeof(std::int_fast16_t) == 8);";
    EXPECT_EQ(compile({.code = code + sizes}).log, "") << code;
  }
}

TEST_F(Nvrtc, FileIsThePathAsGivenAndInTheKeyOnlyIfItIsRead) {
  write("src/k.cu", "#include <a.h>\n#include \"b.h\"\nstatic_assert(same(__FILE__, SOURCE));");
  write("src/b.h", "static_assert(same(__FILE__, \"src/b.h\") && __LINE__ == 1);");
  write("include/a.h", R"(
    __device__ constexpr bool same(const char* a, const char* b) { return *a == *b && (!*a || same(a + 1, b + 1)); }
    static_assert(same(__FILE__, "include/a.h"));)");
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  cuda::Source source = cuda::Source::from_file("src/k.cu");
  source.options = {"-Iinclude", "-DSOURCE=\"src/k.cu\""};
  EXPECT_EQ(compile(source).provenance.origin, Origin::compiled);
  EXPECT_EQ(compile(source).provenance.origin, Origin::disk);
  fs::current_path(before);

  const char* const code = "__global__ void k(int* x) { *x = sizeof __FILE__ + 99; }";
  EXPECT_THAT(compile({.name = "a", .code = code}), came(Origin::compiled, 101));
  EXPECT_THAT(compile({.name = "\"\n\\", .code = code}), came(Origin::compiled, 103));
}

TEST_F(Nvrtc, OptionsForPrecompiledHeadersChangeNothing) {
  const cuda::Source plain{.code = kKernel, .options = {"-DVALUE=101"}};
  compile(plain);
  EXPECT_THAT(compile({.code = kKernel, .options = {"--pch", "-DVALUE=101", "--use-pch=x", "-dw"}}),
              came(Origin::disk, 101));
}

TEST_F(Nvrtc, InMemoryHeadersCountOnlyIfTheyAreIncludedEvenWithNoDiskTier) {
  const Runtime runtime(without_disk());
  const auto with = [&](const char* value, const char* unused) {
    const cuda::Source source{
        .code = std::string("#include <lib/a.h>\n#include \"lib/../lib/b.h\"\n") + kKernel,
        .headers = {
            {"lib/a.h", "#include \"b.h\"\n"},
            {"lib/b.h", std::string("#pragma once\nstruct Once {};\n#define VALUE ") + value},
            {"unused.h", unused}}};
    return cuda::Program(runtime, source).compile("compute_80");
  };
  EXPECT_THAT(with("101", ""), came(Origin::compiled, 101));
  EXPECT_THAT(with("102", ""), came(Origin::compiled, 102));
  EXPECT_THAT(with("101", "#error"), came(Origin::memory, 101));
}

TEST_F(Nvrtc, TheWorkingDirectoryIsNotSearchedButAnchorsRelativePaths) {
  write("here/v.h", "#define VALUE 101\n");
  const fs::path before = fs::current_path();
  fs::current_path(folder / "here");
  cuda::Source source{.code = std::string("#include \"v.h\"\n") + kKernel};
  EXPECT_THAT([&] { compile(source); }, fails_with(ErrorCode::compile_failed, "v.h"));
  source.options = {"-I."};
  const cuda::Program program(Runtime(config()), source);
  fs::current_path(before);
  EXPECT_THAT(program.compile("compute_80"), came(Origin::compiled, 101));
}

TEST_F(Nvrtc, LineEndsAndAByteOrderMarkChangeNothing) {
  Origin origin = Origin::compiled;
  for (const std::string end : {"\r", "\r\n", "\n"}) {
    const std::string mark = end == "\r\n" ? "\xEF\xBB\xBF" : "";
    write("v.h", fmt::format("{1}// A comment{0}#define VALUE \\{0}101{0}", end, mark));
    const std::string code =
        fmt::format("{1}// A comment{0}{0}#include <v.h>{0}{2}", end, mark, kKernel);
    EXPECT_THAT(compile({.code = code, .include_paths = {folder.path()}}),
                came(std::exchange(origin, Origin::disk), 101));
  }
}

TEST_F(Nvrtc, TheToolkitsAndTheUsualStandardHeadersNeedNoFlags) {
  const cuda::Source source{.code = R"(
    #include <cstdint>
    #include <cfloat>
    #include <cmath>
    #include <limits>
    #include <stdio.h>
    #include <cooperative_groups.h>
    #include <cub/block/block_reduce.cuh>
    #include <cuda/std/array>
    #include <cuda_fp16.h>
    __global__ void total(const __half* x, std::uint32_t n, float* out) {
      using Reduce = cub::BlockReduce<float, 64>;
      __shared__ Reduce::TempStorage storage;
      const unsigned i = cooperative_groups::this_thread_block().thread_rank();
      const cuda::std::array<float, 1> least{std::numeric_limits<float>::min()};
      *out = Reduce(storage).Sum(i < n ? std::sqrt(__half2float(x[i])) : least[0]);
    })"};
  const cuda::Binary binary = compile(source, "sm_90");
  EXPECT_THAT(binary.kernels, testing::Contains("total"));
  EXPECT_THAT(binary.log, testing::Not(HasSubstr("/builtin/"))) << "the stand-ins agree with CCCL";
  EXPECT_EQ(compile(source, "sm_90").provenance.origin, Origin::disk);
}

TEST_F(Nvrtc, RuntimesThatStartColdTogetherCompileASourceWithHeadersOnce) {
  const cuda::Source source = write_project();
  std::atomic<int> compiles = 0;
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread(
        [&] { compiles += compile(source).provenance.origin == Origin::compiled ? 1 : 0; });
  }
  threads.clear();
  EXPECT_EQ(compiles, 1);
}

TEST_F(Nvrtc, AnotherBuildOfNvrtcSharesNoEntryButNoNvrtcTakesAny) {
  const cuda::Source source = write_project();
  compile(source);
  const auto compile_with = [&](const fs::path& toolkit) {
    return cuda::Program(Runtime(config({.cuda_directory = toolkit})), source)
        .compile("compute_80");
  };
  write("other/lib64/libnvrtc.so.13", "another build");
  EXPECT_THAT([&] { compile_with(folder / "other"); },
              fails_with(ErrorCode::compile_failed, "cannot load NVRTC"));

  EXPECT_THAT(compile_with(folder / "none"), came(Origin::disk, 101));
  write("project/late/detail/inner.h", "#define VALUE 102\n");
  EXPECT_THAT([&] { compile_with(folder / "none"); },
              fails_with(ErrorCode::compile_failed, "no NVRTC", "JITKEEP_CUDA_DIR"));
}

TEST(WithoutCuda, AskingForItIsAClearErrorAndTheCpuStillWorks) {
  const TemporaryDirectory empty;
  const Runtime runtime(without_disk({.cuda_directory = empty.path()}));
  const cuda::Program program(runtime, {.code = kKernel});
  EXPECT_THAT([&] { program.compile("sm_80"); },
              fails_with(ErrorCode::compile_failed, "install the CUDA toolkit"));
  EXPECT_EQ(runtime.jit("total", total)(counting({4})).item<float>(), 6);
  if (cuda::device_count() > 0) GTEST_SKIP() << "the rest needs a machine with no GPU";
  EXPECT_THAT([&] { program.kernel("k").launch({}); },
              fails_with(ErrorCode::no_gpu, "CUDA driver"));
  EXPECT_THAT([] { cuda::to_device(counting({1})); }, fails_with(ErrorCode::no_gpu, "CUDA driver"));
}

}  // namespace
}  // namespace jitkeep::test
