#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <fstream>

#include "demo/lengths.h"
#include "helpers/errors.h"
#include "helpers/process.h"
#include "support/bytes.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class Demo : public testing::Test {
 protected:
  std::filesystem::path file_of(const std::string& content) const {
    std::ofstream(folder / "shapes.csv", std::ios::binary) << content;
    return folder / "shapes.csv";
  }

  TemporaryDirectory folder;
};

TEST_F(Demo, ReadsLengthsAsSpreadsheetsAndPeopleSaveThem) {
  for (const std::string& content :
       {"time,ContextTokens,other\na,7,1\nb,30,2\n"s,
        "\xEF\xBB\xBF"
        "Context Tokens;other\r\n7;1,5\r\n\r\n30,0;2\r\n;\r\n"s,
        "Requests of May\n\nother\tcontext_tokens\r1\t 7 \r2\t30"s,
        "sep=;\nnote;length\n\"two\nlines; \"\"quoted\"\"\";\"7\"\nx;30.0\n"s,
        "n,other\n7,1\nn,other\n30,2\n# the end\n"s,
        "\xFF\xFEn\0\n\0"
        "7\0\n\0"
        "3\0"
        "0\0"s,
        "n\n# a note\n7\nn\n30\n"s,
        ",rows\n0,7\n1,30\n"s,
        "e,rows\na,7\nb,30\n"s,
        "rows\n7\n30\n"s,
        "# n\n7.000000e+00\n3.000000e+01\n"s,
        "day,n\na,7\nb,30\nTotal,37\n"s,
        "n;note\n7;a,\"b\n30;c\n"s,
        "Requests of May\n\nday;rows\na;7\nb;30\n"s,
        "length\ntime,length\na,7\nb,30\n"s,
        "Year,2024\nday,n\na,7\nb,30\n"s,
        "cached,rows\ny,7\nn,30\n"s,
        "Gr\xF6\xDF,n\na,7\nb,30\n"s,
        "\xFE\xFF\0n\0\r\0\n\0007\0\r\0\n\0003\0000"s,
        "n\n7\n\xEF\xBB\xBFn\n30\n\x1A"s,
        "7\n30\n"s,
        "7.00E+00\n3.00E+01\n"s}) {
    EXPECT_THAT(demo::read_lengths(file_of(content), ""), ElementsAre(7, 30)) << content;
  }
  EXPECT_THAT(demo::read_lengths(file_of("n,Other\n1,7\n2,30\n"), "other"), ElementsAre(7, 30));
}

TEST_F(Demo, SaysWhatIsWrongWithAFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "it is empty"},
      {"n\n", "no rows"},
      {"a,b\n1,2\n", "choose one of: a, b"},
      {"1,2\n3,4\n", "give it a header"},
      {"day,rows\na,\nb,7\n", "line 2: \"\""},
      {"day,rows\na,about 7\nb,7\n", "line 2: \"about 7\""},
      {"n,n\n1,2\n", "2 columns are called n"},
      {"n,b\n1,1\n\n-5,1\n", "line 4: \"-5\" is not a length"},
      {"n,b\n1,1\n,1\n", "line 3: \"\""},
      {"n;b\n1.000;1\n", "\"1.000\""},
      {"n\n#DIV/0!\n", "line 2"},
      {"n\nnan\n", "line 2"},
      {"n\n2.5\n", "line 2"},
      {"n\n1,234\n", "line 2 has 2 cells"},
      {"n\n99999999999\n", "up to 1000000"},
      {"NaN\n7\n", "line 1: \"NaN\""},
      {"#DIV/0!\n7\n", "line 1"},
      {"-5\n7\n", "line 1: \"-5\""},
      {"n,b\n1,\"open\n2,3\n", "never closed"},
      {"\"n\n1\n", "never closed"},
      {"n\n\x1b[2J\n", "\\x1b[2J"},
      {"\x1f\x8b\x08\0"s, "not text"}};
  for (const auto& entry : cases) {
    EXPECT_THAT([&] { demo::read_lengths(file_of(entry.first), ""); },
                fails_with(ErrorCode::invalid_argument, "shapes.csv: ", entry.second));
  }
  EXPECT_THAT([&] { demo::read_lengths(folder / "absent.csv", ""); },
              fails_with(ErrorCode::system, "absent.csv", "No such file"));
}

TEST_F(Demo, ShowsProgressAndComparesTwoRuns) {
  // The default policy would evict by how long each compile happened to take.
  const Finished demo = run({built("bin/jitkeep-demo"), "--shapes", file_of("0\n1\n2\n3\n2\n1\n")},
                            {{"JITKEEP_MAX_ENTRIES", "2"}, {"JITKEEP_POLICY", "lru"}});
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_THAT(demo.err, HasSubstr("100%"));
  EXPECT_THAT(demo.out, testing::ContainsRegex("wrong results +0 +0\ncompiles +4 +0\nmemory hits "
                                               "+1 +2\ndisk hits +1 +4\nevictions +3 +0"));
}

TEST_F(Demo, HoldsMemoryFlatOnARealRequestTrace) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer keeps freed memory resident";
#endif
  if (!std::filesystem::exists(JITKEEP_REQUEST_TRACE)) {
    GTEST_SKIP() << "the trace is not at " JITKEEP_REQUEST_TRACE "; see docs/performance.md";
  }
  const Finished demo =
      run({built("bin/jitkeep-demo"), "--json", "--shapes", JITKEEP_REQUEST_TRACE},
          {{"JITKEEP_MEMORY_LIMIT", "2MiB"}});
  ASSERT_EQ(demo.status, 0) << demo.err << demo.out;
  const auto report = nlohmann::json::parse(demo.out);
  EXPECT_EQ(report["requests"], 19'366);
  EXPECT_EQ(report["limited"]["compiles"], 2'339);
  EXPECT_LE(report["limited"]["peak_growth_bytes"], (4_MiB).value);
  EXPECT_EQ(report["unlimited"]["compiles"], 0);
  EXPECT_EQ(report["unlimited"]["workers_started"], 0);
}

}  // namespace
}  // namespace jitkeep::test
