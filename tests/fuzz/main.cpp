// jitkeep-fuzz --target=NAME CORPUS [libFuzzer's options]. With no arguments, it lists the targets.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "support/file.h"
#include "targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv,
                                   int (*test)(const std::uint8_t* data, std::size_t size));

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that is a finding.
  using namespace jitkeep;
  static const fuzz::Target* chosen = nullptr;
  for (const fuzz::Target& target : fuzz::targets()) {
    if (argc == 1) fmt::print("{}\n", target.name);
    if (argc > 2 && argv[1] == fmt::format("--target={}", target.name)) chosen = &target;
  }
  if (chosen == nullptr) return argc == 1 ? 0 : 2;

  if (const std::filesystem::path corpus = argv[2]; is_directory(corpus)) {
    int number = 0;
    for (const Bytes& seed : chosen->seeds()) {
      replace_file(corpus / fmt::format("seed-{}", ++number), seed);
    }
  }
  return LLVMFuzzerRunDriver(&argc, &argv, [](const std::uint8_t* data, std::size_t size) {
    chosen->accepts({reinterpret_cast<const char*>(data), size});
    return 0;
  });
}
