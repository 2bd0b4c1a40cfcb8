#include <gtest/gtest.h>

#include <fstream>

#include "analysis/read_log.h"
#include "cache/bundle/reader.h"
#include "helpers/damage.h"
#include "helpers/errors.h"
#include "support/encoding/digest.h"
#include "support/files/temporary_directory.h"
#include "support/text/units.h"
#include "targets.h"

namespace jitkeep::fuzz {
namespace {

TEST(Decoders, AcceptTheirSeedsAndAcceptOrRefuseAnyDamageToThem) {
  std::minstd_rand random(1 + GTEST_FLAG_GET(random_seed));
  for (const Target& target : targets()) {
    for (const Bytes& seed : target.seeds()) {
      ASSERT_TRUE(target.accepts(seed)) << target.name << ": " << to_hex(seed);
      for (int round = 0; round < 300; ++round) {
        const Bytes input = test::damaged(seed, random);
        ASSERT_NO_THROW(target.accepts(input)) << target.name << ": " << to_hex(input);
      }
    }
  }
}

TEST(Decoders, RefuseWhatIsAboveTheirLimitsWithoutReadingIt) {
  const TemporaryDirectory folder;
  const auto huge_file = [&](ByteView start) {
    replace_file(folder / "huge", start);
    resize_file(folder / "huge", (3_GiB).value);  // A hole, which takes no disk.
    return folder / "huge";
  };
  EXPECT_THAT([&] { cachectl::read_access_log(huge_file("key,bytes,compile_ms\n")); },
              test::fails_with(ErrorCode::invalid_argument, "limit of 1 GiB"));

  const Bytes slot = bundle::seal_fixed(bundle::Slot{.id = {}, .artifact_size = 2U << 30U});
  const auto path = huge_file(bundle::seal_fixed(bundle::Header{1, (3_GiB).value}));
  std::ofstream(path, std::ios::app) << slot;
  EXPECT_THAT([&] { bundle::Reader(path).find({}); },
              test::fails_with(ErrorCode::corrupt_data, "size limit"));

  EXPECT_EQ(parse_duration(std::string(101, '0')), std::nullopt);
}

}  // namespace
}  // namespace jitkeep::fuzz
