#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>

#include <jitkeep/jitkeep.h>

#include "cache/tiered_cache.h"
#include "helpers/process.h"
#include "helpers/text_recipe.h"
#include "support/files/temporary_directory.h"
#include "support/text/text.h"

namespace jitkeep::test {
namespace {

class Simulate : public testing::Test {
 protected:
  Finished simulate(std::vector<std::string> words = {}) const {
    words.insert(words.begin(), {built("bin/cachectl"), "simulate", log});
    return run(words);
  }

  nlohmann::json ask(std::vector<std::string> words = {}) const {
    words.emplace_back("--json");
    const Finished finished = simulate(words);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return nlohmann::json::parse(finished.out);
  }

  void write(std::string_view text) const { std::ofstream(log, std::ios::binary) << text; }

  TemporaryDirectory folder;
  std::filesystem::path log = folder / "log.csv";
};

constexpr std::string_view kSmallLog =
    "key,bytes,compile_ms\na,100,1.5\nb,100,20\na,100,1.5\nc,100,300\nb,100,20\n";

TEST_F(Simulate, GivesTheMissesOfOnePolicyAtOneLimit) {
  write(kSmallLog);
  const nlohmann::json result = ask({"--policy", "LRU", "--limit", "200"});
  EXPECT_EQ(result["misses"], 4);
  EXPECT_EQ(result["compile_ms"], 341.5);
  EXPECT_EQ(result["lower_bound_ms"], 321.5);
  EXPECT_GT(result["history_bytes"], 0);
  EXPECT_EQ(ask({"--policy", "lru", "--limit", "100%"})["misses"], 3);
  EXPECT_EQ(ask({"--policy", "lru", "--limit", "unlimited"})["limit"], nullptr);
  EXPECT_EQ(ask({"--limit", "0", "--limit", "1k"})["results"].size(), 12U);
}

TEST_F(Simulate, GivesAKeyTheSizeOfItsLastLine) {
  write("key,bytes,compile_ms\na,1,1\nb,1,1\na,2,1\n");
  EXPECT_EQ(ask({"--policy", "lru", "--limit", "2"})["misses"], 3);
}

TEST_F(Simulate, RecommendsRoomForAnEntryEvenIfNoneIsReused) {
  write("key,bytes,compile_ms\na,5000,1\nb,9000,1\n");
  EXPECT_GT(ask()["recommendation"]["limit"], 9000);
  EXPECT_THAT(simulate({"--policy", "lru,gdsf"}).out, testing::HasSubstr("No entry is used twice"));
}

TEST_F(Simulate, RecommendsTheSmallestGoodLimitInLinesThatAShellAndTheLibraryRead) {
  std::string text = "key,bytes,compile_ms\n";
  for (int step = 0; step < 2000; ++step) {
    text += fmt::format("{},102400,30\n", step % 10 == 9 ? step : step % 10 - 10);
  }
  write(text);
  const Finished finished = simulate();
  EXPECT_THAT(finished.out,
              testing::AllOf(testing::HasSubstr("lower bound"), testing::HasSubstr("####")));
  const Finished configured =
      run({"/bin/sh", "-c", finished.out.substr(finished.out.rfind("\n#")) + "\"$0\" config --json",
           built("bin/cachectl")});
  const auto settings = nlohmann::json::parse(configured.out);
  EXPECT_EQ(settings["JITKEEP_POLICY"]["value"], "adaptive");
  EXPECT_EQ(settings["JITKEEP_MEMORY_LIMIT"]["value"], ask()["recommendation"]["limit"]);
  EXPECT_NEAR(settings["JITKEEP_MEMORY_LIMIT"]["value"].get<double>() / 102400, 11.5, 1.5);
}

TEST_F(Simulate, ReadsALogThatWentThroughASpreadsheet) {
  write(kSmallLog);
  const nlohmann::json plain = ask();
  for (const std::string_view text : {
           "\xEF\xBB\xBFKEY;Bytes;Compile_MS\r\nA;100;1,5\r\nB;100;20\r\n;;\r\nA;100;1,5\r\nC;100;"
           "300\r\nB;100;20",
           "My log, of Tuesday\n\nkey\tbytes\tcompile "
           "ms\na\t100.0\t1.5\nb\t1e2\t20\na\t100\t1.5\nc\t100\t300\nb\t100\t20\nTotal\t500\t343\n",
           "sep=|\rcompile_ms|note|key|bytes\r1.5||A|100\r20|\"x\ry\"|b|100\r1.5||a|100\r300||c|"
           "100\r20||b|100\r",
           "key,bytes,compile_ms,version\n\"a\", 100 "
           ",\"1,5\",1\nb,100,20,1\nkey,bytes,compile_ms,version\na,100,\"1,5\",1\nc,100,300,1\nb,"
           "100,20,1\n",
       }) {
    write(text);
    EXPECT_EQ(ask(), plain) << text;
  }
}

TEST_F(Simulate, KeepsKeysApartThatAreNotUtf8) {
  write("key,bytes,compile_ms\ncaf\xE9,1,1\ncaf\xE8,1,1\ncaf\xE9,1,1\n");
  EXPECT_EQ(ask()["log"]["keys"], 2);
}

TEST_F(Simulate, TellsAKeyCalledSumFromARowOfTotals) {
  write("key,bytes,compile_ms\nsum,100,1\nmax,200,2\nsum,100,1\nSum,400,4\n");
  EXPECT_EQ(ask()["log"]["accesses"], 3);
  EXPECT_EQ(ask()["log"]["bytes"], 300);
}

TEST_F(Simulate, NamesTheLineAndTheCauseOfWhatItCannotRead) {
  const std::string header = "key,bytes,compile_ms\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "it is empty"},
      {header, "no access after line 1"},
      {"a,1,2\n", "line 1 has no column key"},
      {"title\nkey;size;compile_ms\n", "line 2 has no column bytes"},
      {"key,bytes,bytes,compile_ms\n", "line 1: 2 columns are called bytes"},
      {header + "a,1,2\n\nb,1\n", "line 4: compile_ms is missing"},
      {header + ",1,2\n", "line 2: key is missing"},
      {header + "a,-1,2\n", "line 2: bytes cannot be \"-1\""},
      {header + "a,\"8,192\",2\n", "line 2: bytes cannot be \"8,192\""},
      {header + "a,1e30,2\n", "line 2: bytes cannot be"},
      {header + "a,1,nan\n", "line 2: compile_ms cannot be \"nan\""},
      {header + "a,1,\x1b[2J\n", "\\x1b[2J"},
      {header + "a,1,2,5\n", "line 2 has 4 cells"},
      {header + "a,1,\"1,234\"\nb,1,30\n", "line 2: \"1,234\" can be read in two ways"},
      {"key;bytes;compile_ms\na;1;1.234\nb;1;2,5\n", "line 3 has \"2,5\""},
      {"key;bytes;compile_ms\na;1;1.234\nb;1;30\n", "line 2: \"1.234\" can be read in two ways"},
      {header + "1.23457E+15,1,2\n", "line 2: key cannot be"},
      {header + "a,1,2\n\"b,1,2\nc,1,2\n", "line 3: a quote is never closed"},
      {"key,bytes,compile_ms,version\na,1,2,2\n", "reads only version 1"}};
  for (const auto& [text, message] : cases) {
    write(text);
    const Finished finished = simulate();
    EXPECT_EQ(finished.status, 1) << text;
    EXPECT_THAT(finished.err,
                testing::AllOf(testing::HasSubstr("log.csv"), testing::HasSubstr(message)));
  }
}

TEST_F(Simulate, TellsWrongUsageFromAMissingLog) {
  EXPECT_EQ(simulate().status, 1);
  EXPECT_EQ(simulate({"--policy", "lfu"}).status, 2);
  EXPECT_EQ(simulate({"--limit", "lots"}).status, 2);
}

TEST_F(Simulate, PredictsALiveCacheOfKernelsWithScratchMemory) {
  constexpr int kKernels = 48;
  constexpr int kEpochs = 10;
  const std::vector<float> values(std::size_t{4096} * 16, 0.01F);
  // It needs scratch memory, which belongs to no entry.
  const auto body = [](const Tensor& x, const Tensor& w) { return sum(tanh(matmul(x, w)), 1); };
  const auto run_epochs = [&](Config config, int epochs, int kernels) {
    config.disk_limit = 0;
    config.log_level = LogLevel::off;
    config.auto_dynamic = false;
    const Runtime runtime(config);
    const auto layer = runtime.jit("layer", body);
    for (int step = 0; step < epochs * kernels; ++step) {
      layer(Array::view(values.data(), {300 + step % kernels, 16}),
            Array::view(values.data(), {16, 16}));
    }
    return runtime.stats();
  };
  const std::uint64_t limit =
      run_epochs({.policy = "lru"}, 1, kKernels * 5 / 6).memory_bytes + 2000;
  const Stats lru = run_epochs({.memory_limit = limit, .policy = "lru"}, 2, kKernels);
  EXPECT_NEAR(static_cast<double>(lru.entries), kKernels * 5.0 / 6, 1);
  EXPECT_EQ(lru.compiles, 2U * kKernels) << "every call, however many epochs";

  // This policy is blind to compile times, which differ from run to run.
  const auto compiles = static_cast<double>(
      run_epochs({.memory_limit = limit, .policy = "s3fifo", .record = log}, kEpochs, kKernels)
          .compiles);
  const double predicted = ask({"--policy", "s3fifo", "--limit", std::to_string(limit)})["misses"];
  fmt::print("{} compiles of {} calls; {} predicted\n", compiles, kEpochs * kKernels, predicted);
  EXPECT_LT(compiles, kEpochs * kKernels);
  EXPECT_NEAR(compiles, predicted, 0.05 * predicted);
}

TEST_F(Simulate, PredictsALiveCacheWhichKeepsMostOfALoopThatLruLoses) {
  constexpr int kEntries = 48;
  constexpr int kCalls = 10 * kEntries;
  constexpr std::uint64_t kLimit = 41'000 * kEntries * 5 / 6;
  const auto compiles_under = [&](const char* policy, const std::filesystem::path& record) {
    const Settings settings({.memory_limit = kLimit,
                             .disk_limit = 0,
                             .log_level = LogLevel::off,
                             .policy = policy,
                             .record = record});
    TieredCache cache(settings);
    OwnerIndex owner;
    for (int call = 0; call < kCalls; ++call) {
      TextRecipe recipe(std::to_string(10 + call % kEntries), 20'000);
      cache.obtain(recipe, owner);
    }
    cache.memory().forget(owner);
    return static_cast<double>(cache.stats().compiles);
  };
  EXPECT_EQ(compiles_under("lru", ""), kCalls);
  const double compiles = compiles_under("adaptive", log);
  const double predicted =
      ask({"--policy", "adaptive", "--limit", std::to_string(kLimit)})["misses"];
  fmt::print("{} compiles of {} calls; {} predicted\n", compiles, kCalls, predicted);
  EXPECT_LE(compiles, 0.45 * kCalls);
  EXPECT_NEAR(compiles, predicted, 0.05 * predicted);
}

TEST_F(Simulate, MeetsItsTargetsOnTheReferenceLogs) {
  std::vector<std::string> command{"python3", source_file("tests/tools/access_logs.py"),
                                   folder.path()};
  const bool has_trace = std::filesystem::exists(JITKEEP_REQUEST_TRACE);
  if (has_trace) {
    command.emplace_back("--lengths=" JITKEEP_REQUEST_TRACE);
  } else {
    fmt::print("The requests are left out, as there is no {}\n", JITKEEP_REQUEST_TRACE);
  }
  const Finished script = run(command);
  if (script.status == 127) GTEST_SKIP() << "there is no python3";
  const std::vector<std::string_view> cases = split(trimmed(script.out), '\n');
  ASSERT_EQ(cases.size(), 1 + (has_trace ? 32U : 24U)) << script.err;

  std::map<std::string, std::vector<double>> shares;
  for (const std::string_view line : std::span(cases).subspan(1)) {
    const auto cells = split(line, ',');  // log, fraction, limit, LRU's misses, LRU's time
    log = folder / fmt::format("{}.csv", cells[0]);
    const nlohmann::json results = ask({"--limit", std::string(cells[2])})["results"];
    EXPECT_EQ(results[0]["misses"].dump(), cells[3]) << line;
    const double lru = results[0]["compile_ms"];
    EXPECT_NEAR(lru, std::stod(std::string(cells[4])), 0.06) << line;
    for (const auto& result : results) {
      shares[result["policy"]].push_back(result["compile_ms"].get<double>() / lru);
    }
    shares["lower bound"].push_back(results[0]["lower_bound_ms"].get<double>() / lru);
  }

  const auto mean = [](std::span<const double> some) {
    double logs = 0;
    for (const double share : some) logs += std::log(share);
    return std::exp(logs / static_cast<double>(some.size()));
  };
  for (const auto& [policy, all] : shares) {
    fmt::print("{:>12}: mean {:.3f}, worst {:.3f}; by log", policy, mean(all),
               std::ranges::max(all));
    for (std::size_t at = 0; at < all.size(); at += 4) fmt::print(" {:.2f}", mean({&all[at], 4}));
    fmt::print("\n");
  }
  EXPECT_LE(mean(shares["adaptive"]), 0.79);
  EXPECT_LE(std::ranges::max(shares["adaptive"]), 1.03);
}

}  // namespace
}  // namespace jitkeep::test
