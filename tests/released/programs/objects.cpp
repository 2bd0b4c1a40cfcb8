// One value of a jitkeep::Cache.
#include <cstdio>
#include <exception>
#include <string>

#include <jitkeep/cache.h>

int main() try {
  const jitkeep::Cache<int, std::string> plans(
      "plans", {.size = [](const std::string& plan) { return plan.size(); },
                .serialize = [](const std::string& plan) { return plan; },
                .deserialize = [](std::string_view bytes) { return std::string(bytes); },
                .version = "1"});
  const auto plan = plans.get_or_build(7, [] { return "plan 7"; });
  std::puts(jitkeep::stats().compiles > 0 ? "built" : "loaded");
  return *plan == "plan 7" ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
