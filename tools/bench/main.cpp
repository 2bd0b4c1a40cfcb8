#include "workload.h"

int main(int argc, char** argv) try {
  jitkeep::bench::Results results;
  jitkeep::bench::run(results, {argv, argv + argc});
  return results.all_met ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
