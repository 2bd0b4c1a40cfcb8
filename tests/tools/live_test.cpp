// The commands that look at programs, and tune them.
#include <csignal>
#include <future>

#include "cache/disk/client/connection.h"
#include "fixture.h"
#include "helpers/blobs.h"
#include "helpers/eventually.h"
#include "helpers/sanitized.h"
#include "support/files/install_layout.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep::test {
namespace {

using testing::ContainsRegex;

class Live : public Cachectl {
 protected:
  store::Connection store() const {
    return store::Connection::open({store::store_path(directory), default_helper_directory()});
  }

  void kill_store() const {
    kill(store().store_pid(), SIGKILL);
    ASSERT_TRUE(
        eventually([&] { return !store::Directory(store::store_path(directory), {}).connect(); }));
  }

  const std::string pid = std::to_string(getpid());
  const std::string awkward = "<script>a\"\\\n\x1b[2J\xff&";
};

TEST_F(Live, ExplainSaysWhatTheApiDoesAndStillDoesAfterTheProgramAndTheStoreHaveEnded) {
  call("norm", 31);
  call("norm", 32);
  const std::string text = runtime.explain().text();
  EXPECT_THAT(
      text,
      AllOf(HasSubstr("norm: 2 variants"), HasSubstr("argument 0 changed shape from [31] to [32]"),
            testing::EndsWith(
                "Make axis 0 of argument 0 dynamic, with jk::dynamic(array, axis).\n")));
  EXPECT_THAT(cachectl({"explain"}).out, AllOf(HasSubstr("running"), testing::EndsWith(text)));

  call("other", 33);
  const std::string last_text = runtime.explain().text();
  runtime = Runtime({.disk_limit = 0});
  kill_store();
  EXPECT_THAT(cachectl({"explain", "--pid", pid}).out,
              AllOf(HasSubstr("ended"), testing::EndsWith(last_text)));

  const std::string digest = ask({"list", "--name", "other"})["entries"][0]["digest"];
  for (const std::string& name : {std::string("oth*"), digest.substr(0, 8)}) {
    const json functions = ask({"explain", name})["runs"][0]["functions"];
    ASSERT_EQ(functions.size(), 1U);
    EXPECT_EQ(functions[0]["misses"][0]["cause"], "first_call");
  }
  EXPECT_THAT(cachectl({"explain", "nrom"}).err, HasSubstr("the nearest is norm"));
  EXPECT_EQ(cachectl({"explain", "--pid", "1"}).status, 1);
  ask({"clear"});
  kill_store();
  EXPECT_EQ(ask({"explain"})["runs"], json::array());
}

TEST_F(Live, ExplainKnowsTheLastMissOfAProgramThatExits) {
  ASSERT_EQ(
      run({built("tests/jitkeep-test-client"), "kernels=3"}, {{"JITKEEP_DIR", directory}}).status,
      0);
  kill_store();
  const json function = ask({"explain"})["runs"][0]["functions"][0];
  EXPECT_EQ(function["compiles"], 3);
  EXPECT_EQ(function["misses"].size(), 3U);
}

TEST_F(Live, SetLowersResidentMemoryAndTrimEmptiesTheCache) {
  const Blobs blobs(runtime);
  runtime.configure({.memory_limit = 100 << 20});
  blobs.use_range(0, 4000);
  const ByteCount before = resident_bytes(getpid());
  const json changed =
      ask({"set", "--pid", pid, "--memory-limit", "4 MiB", "policy=LRU"})["processes"][0];
  EXPECT_TRUE(kSanitized || before - resident_bytes(getpid()) > 30_MiB) << changed;
  EXPECT_EQ(changed["policy"], "lru");
  EXPECT_EQ(runtime.stats().memory_limit, 4U << 20U);
  EXPECT_GT(runtime.stats().entries, 100U);

  EXPECT_THAT(cachectl({"trim", "--all"}).out, HasSubstr("-> 0 B"));
  EXPECT_EQ(runtime.stats().entries, 0U);
}

TEST_F(Live, SetRefusesWhatItCannotDoAndChangesNothing) {
  call("norm", 3);
  const std::uint64_t limit = runtime.stats().memory_limit;
  for (const auto& [word, problem] :
       std::map<std::string, std::string>{{"--policy=best", "lru, sieve"},
                                          {"salt=x", "cannot be set"},
                                          {"colour=red", "choose from"},
                                          {"lru", "NAME=VALUE"}}) {
    const Finished refused = cachectl({"set", "--pid", pid, "--memory-limit=1M", word});
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr(problem));
  }
  EXPECT_EQ(cachectl({"trim"}).status, 2);
  EXPECT_THAT(cachectl({"trim", "--pid", "1"}).err, HasSubstr("process 1 is not using"));
  EXPECT_THAT(store()
                  .ask(store::SendCommand{store::Configure{{{"JITKEEP_LATER", "1"}}}})
                  .at(0)
                  .status.value()
                  .problem,
              HasSubstr("JITKEEP_LATER"));
  EXPECT_EQ(runtime.stats().memory_limit, limit);
  EXPECT_EQ(runtime.stats().entries, 1U);
}

TEST_F(Live, TrimMayEndTheRuntimeThatAValueKeptAlive) {
  Cache<int, Runtime>(runtime, "self", {.size = [](const Runtime&) { return 1; }})
      .get_or_build(0, [&] { return runtime; });
  runtime = Runtime({.disk_limit = 0});
  cachectl({"trim", "--all"});
  EXPECT_TRUE(eventually([&] { return store().ask(store::SendCommand()).empty(); }));
}

TEST_F(Live, TopShowsRatesByTierAndCompilesInFlight) {
  for (int round = 0; round < 3; ++round) call("norm", 3);
  runtime.clear();
  call("norm", 3);
  json view;
  Cache<int, int>(runtime, "slow", {.size = [](int) { return 4; }}).get_or_build(0, [&] {
    view = ask({"top"});
    return 0;
  });
  EXPECT_EQ(
      view["processes"][0]["rates"],
      json({{"memory", 0.5}, {"bundle", 0}, {"disk", 0.25}, {"remote", 0}, {"compiled", 0.25}}));
  EXPECT_EQ(view["processes"][0]["compiles_in_flight"], 1);
  EXPECT_EQ(view["functions"][1]["compiles_in_flight"], 1);
  EXPECT_THAT(cachectl({"top"}).out,
              AllOf(HasSubstr("adaptive"), HasSubstr("it was cleared from memory")));
}

TEST_F(Live, TopKeepsEveryFigureWithin80Columns) {
  call("scan of größe_fn at numpyro/infer/svi.py:383", 3);
  const std::string view = cachectl({"top"}).out;
  EXPECT_THAT(view, HasSubstr("  scan of größe_f...fer/svi.py:383  "));
  for (const std::string_view line : split(view, '\n')) {
    if (line.find("PID") == std::string_view::npos) continue;
    EXPECT_LE(line.substr(0, line.find("  LATEST MISS")).size(), 80U) << line;
  }
}

TEST_F(Live, TopCutsItsLinesToTheTerminalAndQuitsOnQ) {
  call("größenänderung", 3);
  const Finished finished =
      run({"sh", "-c", R"(echo q | script -qec 'stty cols 13; "$CACHECTL" top' /dev/null)"},
          {{"CACHECTL", built("bin/cachectl")}, {"JITKEEP_DIR", directory}, {"NO_COLOR", ""}});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.out, AllOf(HasSubstr("q quits. Call\r\n"), ContainsRegex("  grö[^\r]*\r\n"),
                                  Not(HasSubstr("änderung")), HasSubstr("\x1b[0m\r\n")));
}

TEST_F(Live, PrometheusGetsEachSeriesOnceAndNamesAsText) {
  call(awkward, 3);
  const Runtime first =
      std::exchange(runtime, Runtime({.memory_limit = kUnlimited, .directory = directory}));
  call(awkward, 4);
  const std::string text = cachectl({"stats", "--prometheus"}).out;
  const std::string process = R"({pid=")" + pid + R"(",program="tools_test")";
  EXPECT_THAT(text, HasSubstr("# TYPE jitkeep_compiles_total counter\njitkeep_compiles_total" +
                              process + "} 2\n"));
  EXPECT_THAT(text, HasSubstr("jitkeep_memory_limit_bytes" + process + "} +Inf\n"));
  EXPECT_THAT(text, HasSubstr(process + R"(,function="<script>a\"\\\n\\x1b[2J\\xff&"} 2)"));
  EXPECT_THAT(text, HasSubstr("\njitkeep_disk_entries 2\n"));
  EXPECT_EQ(cachectl({"stats", "--prometheus", "--json"}).status, 2);
}

TEST_F(Live, TheReportIsOnePageThatKeepsNamesAsTextAndReplacesOnlyAReport) {
  const std::filesystem::path log = folder / "log.csv";
  const std::filesystem::path page = folder / "page.html";
  ask({"report", page});
  runtime = Runtime({.directory = directory, .record = log});
  for (const std::size_t length : {3, 4, 3}) call(awkward, length);
  EXPECT_EQ(ask({"report", "-o", page, "--log", log})["runs"], 1);
  const Bytes html = read_file(page).value();
  for (const char* const part : {"&lt;script&gt;a&quot;", "against the limit", "Hits by tier",
                                 "costliest", "s3fifo", "<polyline"})
    EXPECT_THAT(html, HasSubstr(part));
  EXPECT_THAT(html, Not(ContainsRegex("<script|\x1b|src=|href=|nan|inf[^a-z]")));
  EXPECT_THAT(cachectl({"report", log}).err, HasSubstr("is not a report"));
  EXPECT_THAT(cachectl({"report", folder / "no/such.html"}).err, HasSubstr("No such file"));

  for (const char* const command : {"explain", "top"}) {
    EXPECT_THAT(cachectl({command}).out,
                AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b")), Not(HasSubstr("\xff"))));
    EXPECT_THAT(ask({command}).dump(), HasSubstr("<script>"));
  }
}

TEST_F(Live, AnEmptyCacheTellsTheFirstSteps) {
  for (const std::vector<std::string>& words :
       {std::vector<std::string>(), {"stats"}, {"list"}, {"top"}, {"explain"}})
    EXPECT_THAT(cachectl(words).out, HasSubstr("cachectl doctor --pid PID"));
  EXPECT_FALSE(exists(directory));
}

TEST_F(Live, EntriesAreChosenByDigitsAndSortedByName) {
  call("b", 10);
  call("b", 9);
  call("a", 3);
  const json sorted = ask({"list", "--sort", "name", "--reverse"})["entries"];
  EXPECT_EQ(sorted[0]["signature"], "(f32[10])");
  EXPECT_EQ(sorted[2]["name"], "a");
  EXPECT_EQ(ask({"list", "--target", "sm_90"})["entries"].size(), 0U);
  EXPECT_EQ(
      ask({"prune", sorted[0]["digest"].get<std::string>().substr(0, 8)})["removed"]["entries"], 1);
  EXPECT_EQ(ask({"list", "--newer-than", "1h"})["entries"].size(), 2U);
}

}  // namespace
}  // namespace jitkeep::test
