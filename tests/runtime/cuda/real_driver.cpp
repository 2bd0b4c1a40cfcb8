// A real driver needs no setting up, and reports through its results.
#include <filesystem>
#include <string>
#include <vector>

namespace jitkeep::test {

// NOLINTBEGIN(misc-use-internal-linkage): fixture.h declares them, and is slow to compile.
void start_using_driver(const std::filesystem::path& /*cache*/) {}
std::vector<std::string> stop_using_driver() { return {}; }
// NOLINTEND(misc-use-internal-linkage)

}  // namespace jitkeep::test
