// jitkeep's side of python/serving.py, which has the protocol.
// With `--lengths [FILE.csv]` it only prints the lengths of a trace.
#include <cstdio>
#include <iostream>
#include <iterator>
#include <span>
#include <sstream>

#include "demo/lengths.h"
#include "support/time.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

std::int64_t now() { return Duration(Clock::now().time_since_epoch()).count(); }

void serve() {
  std::string line;
  std::getline(std::cin, line);
  std::istringstream words(line);
  const demo::Lengths lengths(std::istream_iterator<std::int64_t>(words), {});
  if (lengths.empty()) return;

  const LayerInputs inputs(std::ranges::max(lengths));
  const auto function = jit("layer", layer);
  for (const std::int64_t rows : lengths) {
    const std::int64_t start = now();
    function(inputs.x(rows), inputs.w(), inputs.b());
    fmt::print("{} {}\n", start, now());
    std::fflush(stdout);
  }
  std::cin.get();
}

void print_lengths(std::span<char*> files) {
  for (const auto rows :
       files.empty() ? demo::synthetic_lengths() : demo::read_lengths(files[0], ""))
    fmt::print("{}\n", rows);
}

}  // namespace

void run(Results& /*results*/, std::span<char*> arguments) {
  arguments.size() == 1 ? serve() : print_lengths(arguments.subspan(2));
}

}  // namespace jitkeep::bench
