#include "back_end.h"

namespace jitkeep::test {
namespace {

constexpr BackEnd kCpu{.name = "cpu",
                       .start = [](const std::filesystem::path& /*cache*/) { return true; },
                       .stop = [] {},
                       .place = [](const Array& array) { return array; }};

INSTANTIATE_TEST_SUITE_P(Cpu, Programs, testing::Values(kCpu));

}  // namespace
}  // namespace jitkeep::test
