// jitkeep-fuzz --target=NAME CORPUS [libFuzzer's options]. With no arguments, it lists the targets.
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "support/files/file.h"
#include "targets.h"

namespace {

const jitkeep::fuzz::Target* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer's own.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const auto& target : jitkeep::fuzz::targets()) {
    if (*argc == 1) fmt::print("{}\n", target.name);
    if (*argc > 2 && (*argv)[1] == fmt::format("--target={}", target.name)) chosen = &target;
  }
  if (chosen == nullptr) std::exit(*argc == 1 ? 0 : 2);  // NOLINT(concurrency-mt-unsafe)

  if (const std::filesystem::path corpus = (*argv)[2]; is_directory(corpus)) {
    int number = 0;
    for (const jitkeep::Bytes& seed : chosen->seeds()) {
      jitkeep::replace_file(corpus / fmt::format("seed-{}", ++number), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
