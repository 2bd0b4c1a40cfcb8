// Built twice, as two strangers' programs that chose the same name. Its argument is a scope.
#include <iostream>
#include <string>

#include <jitkeep/cache.h>

int main(int count, char** words) try {
  const jitkeep::Cache<int, std::string> plans(
      "plans",
      {.size = [](const std::string& plan) { return plan.size(); },
       .serialize = [](const std::string& plan) { return plan; },
       .deserialize = [](std::string_view bytes) { return "stored " + std::string(bytes); },
       .version = "1",
       .scope = count > 1 ? words[1] : ""});
  std::cout << *plans.get_or_build(1, [] { return PLAN; });
} catch (...) {
  return 1;
}
