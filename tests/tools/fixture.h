#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <jitkeep/jitkeep.h>

#include "helpers/process.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// This process is the running program that cachectl looks at.
class Cachectl : public testing::Test {
 protected:
  Finished cachectl(std::vector<std::string> words,
                    std::map<std::string, std::string> variables = {}) const {
    words.insert(words.begin(), built("bin/cachectl"));
    variables.try_emplace("JITKEEP_DIR", directory);
    return run(words, variables);
  }

  json ask(std::vector<std::string> words,
           const std::map<std::string, std::string>& variables = {}) const {
    words.emplace_back("--json");
    const Finished finished = cachectl(words, variables);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return json::parse(finished.out);
  }

  void call(const std::string& name, std::size_t length) const {
    const std::vector<float> ones(length, 1.0F);
    const auto function = runtime.jit(name, [](const Tensor& x) { return sum(x * x); });
    EXPECT_EQ(function(Array::view(ones, {length})).item<float>(), length);
  }

  TemporaryDirectory folder;
  std::filesystem::path directory = folder / "cache";
  Runtime runtime{{.directory = directory, .disk_limit = 50'000'000, .auto_dynamic = false}};
};

}  // namespace jitkeep::test
