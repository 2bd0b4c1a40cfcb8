#include <unistd.h>

#include <fstream>

#include "cache/disk/client/connection.h"
#include "fixture.h"
#include "helpers/entries.h"
#include "helpers/sanitized.h"
#include "support/files/install_layout.h"

namespace jitkeep::test {
namespace {

TEST_F(Cachectl, SeesAnEmptyCacheAndDoesNotCreateIt) {
  EXPECT_EQ(ask({"stats"})["disk"]["entries"], 0);
  EXPECT_EQ(ask({"stats"})["disk"]["bytes"], 0);
  EXPECT_EQ(ask({"list"})["entries"], json::array());
  EXPECT_EQ(cachectl({"clear"}).status, 0);
  EXPECT_FALSE(exists(directory));
}

TEST_F(Cachectl, StatsCoversTheDiskAndLivePrograms) {
  call("norm", 3);
  call("norm", 4);
  call("norm", 4);
  const json stats = ask({"stats"}, {{"JITKEEP_DISK_LIMIT", "1M"}});
  EXPECT_EQ(stats["disk"]["entries"], 2);
  EXPECT_GT(stats["disk"]["bytes"], 0);
  EXPECT_EQ(stats["disk"]["limit"], 50'000'000) << "looking must not change the limit";
  ASSERT_EQ(stats["processes"].size(), 1U);
  EXPECT_EQ(stats["processes"][0]["pid"], getpid());
  EXPECT_EQ(stats["processes"][0]["compiles"], 2);
  EXPECT_EQ(stats["processes"][0]["memory_hits"], 1);
  EXPECT_THAT(cachectl({"stats"}).out, AllOf(HasSubstr("tools_test"), HasSubstr(" of 47.7 MiB")));
}

TEST_F(Cachectl, ListSortsAndFilters) {
  call("often", 3);
  runtime.clear();
  call("often", 3);
  call("once", 4);
  EXPECT_EQ(ask({"list"})["entries"][0]["name"], "once");
  const json most_hit = ask({"list", "--sort", "hits", "--top", "1"})["entries"];
  ASSERT_EQ(most_hit.size(), 1U);
  EXPECT_EQ(most_hit[0]["signature"], "(f32[3])");
  EXPECT_EQ(most_hit[0]["hits"], 1);
  EXPECT_THAT(cachectl({"list", "--name", "onc"}).out,
              AllOf(HasSubstr("f32[4]"), Not(HasSubstr("often"))));
}

TEST_F(Cachectl, OneLongNamePadsNoOtherRow) {
  call("norm", 3);
  const std::string name(5000, 'n');
  call(name, 4);
  const std::string table = cachectl({"list"}).out;
  EXPECT_THAT(table, AllOf(HasSubstr(name), HasSubstr("norm")));
  EXPECT_LT(table.size(), name.size() + 300);
}

TEST_F(Cachectl, ListTakesLittleMemoryForEachEntry) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer keeps freed memory";
  auto store = store::Connection::open({store::store_path(directory), default_helper_directory()});
  const auto peak_with = [&](int first, int end) {
    for (int number = first; number < end; ++number) {
      ReadableKey key = key_of(id_of(number));
      key.request.resize(8, {"argument", "f32[2]"});
      store.ask(store::Put{{.key = key}, seal_record(Artifact{.id = key.id, .payload = ""}), ""});
    }
    // The pipe fills, so cachectl is still there when its peak is read.
    const Finished listed = run({"sh", "-c", R"(sh -c 'echo $$; exec "$0" list --json' "$0" |
                                      { read pid; read first; grep VmHWM /proc/$pid/status; grep -c digest; })",
                                 built("bin/cachectl")},
                                {{"JITKEEP_DIR", directory}});
    EXPECT_THAT(listed.out, testing::EndsWith("\n" + std::to_string(end) + "\n"));
    return 1_KiB * std::stoul(listed.out.substr(sizeof "VmHWM"));
  };
  const ByteCount few = peak_with(0, 2000);
  EXPECT_LT(peak_with(2000, 20'000), few + 4_MiB);
}

TEST_F(Cachectl, ShowGivesTheKeyIrAndAssembly) {
  call("norm", 100);
  const std::string digest = ask({"list"})["entries"][0]["digest"];
  EXPECT_EQ(ask({"show", digest})["key"]["argument 0"], "f32[100]");
  EXPECT_THAT(cachectl({"show", digest.substr(0, 4)}).out,
              AllOf(HasSubstr("norm(f32[100])"), HasSubstr("linalg.generic"), HasSubstr("mulps")));
}

TEST_F(Cachectl, ShowRefusesDigitsThatNameNoEntryOrSeveral) {
  for (std::size_t length = 1; length <= 17; ++length) call("norm", length);
  std::string errors;
  for (const char digit : std::string("0123456789ABCDEF"))
    errors += cachectl({"show", {digit}}).err;
  EXPECT_THAT(errors, HasSubstr("give more digits"));
  const Finished absent = cachectl({"show", std::string(32, '0')});
  EXPECT_EQ(absent.status, 1);
  EXPECT_THAT(absent.err, HasSubstr("no entry"));
}

TEST_F(Cachectl, ClearEmptiesOnlyTheStoreWhileAProgramRuns) {
  call("norm", 3);
  std::ofstream(directory / "notes.txt") << "mine";
  EXPECT_EQ(ask({"clear"})["removed"]["entries"], 1);
  EXPECT_EQ(ask({"stats"})["disk"]["bytes"], 0);
  EXPECT_TRUE(exists(directory / "notes.txt"));

  call("norm", 3);
  call("norm", 4);
  EXPECT_EQ(runtime.stats().compiles, 2U);
  EXPECT_EQ(runtime.stats().disk_faults, 0U);
  EXPECT_EQ(ask({"stats"})["disk"]["entries"], 1);
}

TEST_F(Cachectl, ConfigSaysWhereEachValueCameFrom) {
  runtime.configure({.disk_limit = 5'000'000'000});
  call("norm", 3);
  const json config = ask({"config"}, {{"JITKEEP_MEMORY_LIMIT", "3.0GiB"}});
  EXPECT_EQ(config["JITKEEP_MEMORY_LIMIT"]["value"], 3ULL << 30U);
  EXPECT_EQ(config["JITKEEP_MEMORY_LIMIT"]["source"], "environment");
  EXPECT_EQ(config["JITKEEP_DISK_LIMIT"]["value"], 5'000'000'000);
  EXPECT_EQ(config["JITKEEP_DISK_LIMIT"]["source"], "directory");
  EXPECT_EQ(config["JITKEEP_COMPILE_TIMEOUT"]["value"], 600);
  EXPECT_EQ(config["JITKEEP_MAX_ENTRIES"]["value"], nullptr);
  EXPECT_EQ(ask({"config", "--dir", "/elsewhere"})["JITKEEP_DIR"]["value"], "/elsewhere");
  EXPECT_THAT(cachectl({"config"}, {{"JITKEEP_SLAT", "x"}}).err, HasSubstr("JITKEEP_SALT"));
}

TEST_F(Cachectl, RefusesAForgottenUnitAndRemovesNothing) {
  call("norm", 3);
  const std::vector<std::vector<std::string>> forgetful{{"prune", "--max-size", "500"},
                                                        {"prune", "--older-than", "30"},
                                                        {"prune", "--older-than", "6M"},
                                                        {"set", "--all", "--memory-limit", "512"}};
  for (const auto& words : forgetful) {
    const Finished refused = cachectl(words);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, AllOf(HasSubstr(words.back()), HasSubstr("unit")));
  }
  EXPECT_THAT(cachectl({"run", "true"}, {{"JITKEEP_DISK_LIMIT", "10"}}).err, HasSubstr("10MiB"));
  EXPECT_EQ(ask({"stats"})["disk"]["entries"], 1);
  EXPECT_EQ(runtime.stats().entries, 1U);
}

TEST_F(Cachectl, TakesOffForNoDirectory) {
  EXPECT_EQ(cachectl({"run", "--dir", "None", "printenv", "JITKEEP_DIR"}).out, "off\n");
  EXPECT_THAT(cachectl({"clear", "--dir", "off"}).err, HasSubstr("JITKEEP_DIR is off"));
}

TEST_F(Cachectl, KeepsNamesAsTextInTablesAndJson) {
  call("a\x1b[2J\n\xff\"b", 3);
  const std::string digest = ask({"list"})["entries"][0]["digest"];
  for (const std::vector<std::string>& words :
       {std::vector<std::string>{"list"}, {"show", digest}, {"list", "--json"}}) {
    EXPECT_THAT(cachectl(words).out,
                AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xff"))));
  }
}

TEST_F(Cachectl, CompilesMlirForAProgramToFind) {
  const std::filesystem::path file = folder / "next.mlir";
  std::ofstream(file) << "func.func @next(%x: i32) -> i32 {\n %one = arith.constant 1 : i32\n"
                         " %y = arith.addi %x, %one : i32\n return %y : i32\n}\n";
  const json first = ask({"compile", file});
  EXPECT_EQ(first["origin"], "compiled");
  EXPECT_EQ(ask({"compile", file})["origin"], "disk");
  EXPECT_EQ(MlirModule(runtime, MlirSource::from_file(file)).function()(1).at(0).item<int>(), 2);
  EXPECT_EQ(runtime.stats().disk_hits, 1U);
  EXPECT_THAT(cachectl({"show", first["digest"]}).out,
              AllOf(HasSubstr("arith.addi"), HasSubstr("entry:")));

  std::ofstream(file) << "func.func \x1b[2J";
  const Finished broken = cachectl({"compile", file});
  EXPECT_EQ(broken.status, 1);
  EXPECT_THAT(broken.err, AllOf(HasSubstr("next.mlir:1:"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(cachectl({"compile", "absent.mlir"}).err, HasSubstr("cannot read absent.mlir"));
}

TEST_F(Cachectl, CompilesCudaForAProgramToFind) {
  const std::filesystem::path file = folder / "k.cu";
  create_directory(folder / "include");
  std::ofstream(folder / "include/v.h") << "constexpr int kV = 1;\n";
  std::ofstream(file)
      << "#include <v.h>\ntemplate <class T> __global__ void k(T* x) { *x = kV + A + B; }\n";
  const std::vector<std::string> words{"compile", "-I", folder / "include", "-DA=1", "-D",
                                       "B",       file, "--arch",           "sm_90", "--name",
                                       "k<int>"};
  if (cachectl(words).err.find("no NVRTC") != std::string::npos)
    GTEST_SKIP() << "there is no CUDA toolkit";
  const json second = ask(words);
  EXPECT_EQ(second["origin"], "disk");
  EXPECT_EQ(ask({"stats"})["disk"]["entries"], 1);
  EXPECT_THAT(cachectl({"show", second["digest"]}).out,
              AllOf(HasSubstr("header v.h in include path 0"), HasSubstr("__global__"),
                    HasSubstr(".entry _Z1kIiEvPT_")));

  cuda::Source source = cuda::Source::from_file(file);
  source.include_paths = {folder / "include"};
  source.defines = {{"A", "1"}, {"B", "1"}};
  const cuda::Binary unlisted = cuda::Program(runtime, source).compile("sm_90");
  EXPECT_EQ(unlisted.provenance.origin, Origin::compiled);
  source.name_expressions = {"k<int>"};
  EXPECT_EQ(cuda::Program(runtime, source).compile("sm_90").provenance.origin, Origin::disk);

  const Finished broken = cachectl({"compile", file, "--arch", "sm_90"});
  EXPECT_EQ(broken.status, 1);
  EXPECT_THAT(broken.err, HasSubstr("cannot open source file \"v.h\""));
}

TEST_F(Cachectl, LinksSeveralFiles) {
  std::ofstream(folder / "a.cu") << "__device__ int f(); __global__ void k(int* x) { *x = f(); }";
  std::ofstream(folder / "b.cu") << "__device__ int f() { return 1; }";
  const std::vector<std::string> words{"compile", folder / "a.cu", folder / "b.cu", "--arch",
                                       "sm_90"};
  if (cachectl(words).err.find("no NVRTC") != std::string::npos)
    GTEST_SKIP() << "there is no CUDA toolkit";
  const json second = ask(words);
  EXPECT_EQ(second["origin"], "disk");
  EXPECT_EQ(second["kernels"], json::array({"k"}));
  EXPECT_EQ(ask({"stats"})["disk"]["entries"], 3);
  EXPECT_THAT(cachectl({"show", second["digest"]}).out, HasSubstr("Linked from a.cu, b.cu"));
  EXPECT_EQ(cachectl({"verify"}).status, 0);
}

TEST_F(Cachectl, ShowsAnObjectOfAProgramsOwn) {
  const Cache<std::pair<int, bool>, std::string> cache(
      runtime, "plan",
      {.size = [](const std::string& text) { return text.size(); },
       .serialize = [](const std::string& text) { return text; },
       .deserialize = [](std::string_view text) { return std::string(text); },
       .version = "7"});
  cache.get_or_build({3, true}, [] { return "JKIM, but no image"; });
  EXPECT_THAT(cachectl({"show", ask({"list"})["entries"][0]["digest"]}).out,
              AllOf(HasSubstr("plan(3, true)"), HasSubstr("\"7\"")));
}

TEST_F(Cachectl, ExitsWithOneForAFailureAndTwoForWrongUsage) {
  for (const char* command :
       {"stats", "list", "show", "config", "compile", "clear", "prune", "verify", "export",
        "import", "top", "explain", "doctor", "report", "set", "trim"}) {
    const Finished help = cachectl({command, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr("--json"));
  }
  const std::vector<std::vector<std::string>> wrong{{},
                                                    {"stast"},
                                                    {"show"},
                                                    {"show", "xyz"},
                                                    {"list", "--sort", "colour"},
                                                    {"list", "--top", "-1"},
                                                    {"clear", "--dir", ""},
                                                    {"clear", "abc"},
                                                    {"compile"},
                                                    {"compile", "k.cpp"},
                                                    {"compile", "f.mlir", "-DX"}};
  for (const auto& words : wrong)
    EXPECT_EQ(cachectl(words).status, 2) << testing::PrintToString(words);
  EXPECT_THAT(cachectl({"stast"}).err, HasSubstr("the nearest is stats"));

  const Finished bad_value = cachectl({"config"}, {{"JITKEEP_MEMORY_LIMIT", "lots"}});
  EXPECT_EQ(bad_value.status, 1);
  EXPECT_THAT(bad_value.err, HasSubstr("JITKEEP_MEMORY_LIMIT"));
  std::ofstream(directory) << "a file";
  EXPECT_EQ(cachectl({"stats"}).status, 1);
}

}  // namespace
}  // namespace jitkeep::test
