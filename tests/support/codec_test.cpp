// Values as bytes: the codec, the sealed envelope and digests.
#include "support/encoding/codec.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <vector>

#include "helpers/errors.h"
#include "support/encoding/digest.h"
#include "support/encoding/seal.h"
#include "support/shape.h"
#include "support/time.h"

namespace jitkeep {
namespace {

using test::fails_with;

struct Sample {
  static constexpr Format kFormat{.magic = "TEST", .version = 3};

  std::uint64_t count = 0;
  Duration time{};
  // Defaults that decoding must replace.
  std::vector<Bytes> names{"default"};
  std::optional<std::int32_t> maybe = 7;
  std::variant<bool, Bytes> choice;

  static auto fields(auto& self) {
    return std::tie(self.count, self.time, self.names, self.maybe, self.choice);
  }
  friend bool operator==(const Sample&, const Sample&) = default;
};

Sample arbitrary_sample() {
  Sample sample;
  sample.count = *rc::gen::arbitrary<std::uint64_t>();
  sample.time = Duration(*rc::gen::arbitrary<std::int64_t>());
  sample.names.resize(*rc::gen::inRange<std::uint64_t>(0, 4));
  for (Bytes& name : sample.names) name = *rc::gen::arbitrary<Bytes>();
  if (*rc::gen::arbitrary<bool>()) sample.maybe.reset();
  if (*rc::gen::arbitrary<bool>()) sample.choice = *rc::gen::arbitrary<Bytes>();
  return sample;
}

template <class T>
bool is_malformed(ByteView bytes) {
  try {
    decode<T>(bytes);
    return false;
  } catch (const Error& error) {
    return error.code() == ErrorCode::corrupt_data;
  }
}

TEST(Codec, WritesTheDocumentedBytes) {
  EXPECT_EQ(to_hex(encode(0U, 127U, 128U, 300U)), "007f8001ac02");
  EXPECT_EQ(to_hex(encode(0, -1, 1, -64, 64)), "0001027f8001");
  EXPECT_EQ(to_hex(encode(true, Bytes("ab"), std::array{'c', 'd'})), "010261626364");
  EXPECT_EQ(to_hex(encode(std::optional<unsigned>(), std::optional(5U))), "000105");
  EXPECT_EQ(to_hex(encode(std::variant<std::monostate, int>(1), std::monostate())), "0102");
  EXPECT_EQ(to_hex(encode(TensorType{DType::f32, {2, 3}})), "03020406");
}

TEST(Codec, KeepsTheExtremesOfIntegers) {
  using Signed = std::numeric_limits<std::int64_t>;
  EXPECT_EQ(decode<std::int64_t>(encode(Signed::min())), Signed::min());
  EXPECT_EQ(decode<std::int64_t>(encode(Signed::max())), Signed::max());
  EXPECT_EQ(decode<ByteCount>(encode(ByteCount::unlimited())), ByteCount::unlimited());
}

RC_GTEST_PROP(Codec, ReadsBackWhatItWroteAndNoPartOfIt, ()) {
  const Sample sample = arbitrary_sample();
  const Bytes bytes = encode(sample);
  RC_ASSERT(static_cast<bool>(decode<Sample>(bytes) == sample));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    RC_ASSERT(is_malformed<Sample>(bytes.substr(0, size)));
  }
}

RC_GTEST_PROP(Codec, AcceptsOnlyBytesThatItWouldWrite, (char replacement)) {
  const Bytes original = encode(arbitrary_sample());
  for (std::size_t at = 0; at < original.size(); ++at) {
    Bytes bytes = original;
    bytes[at] = replacement;
    if (!is_malformed<Sample>(bytes)) RC_ASSERT(encode(decode<Sample>(bytes)) == bytes);
  }
}

TEST(Codec, RefusesMalformedInput) {
  EXPECT_TRUE(is_malformed<bool>(encode(2U)));
  EXPECT_TRUE(is_malformed<std::uint8_t>(encode(256U)));
  EXPECT_TRUE(is_malformed<std::int8_t>(encode(-129)));
  EXPECT_TRUE(is_malformed<std::uint64_t>(Bytes(9, '\xFF') + '\x02'));
  EXPECT_TRUE(is_malformed<unsigned>(Bytes{'\x81', '\0'}));
  EXPECT_TRUE(is_malformed<unsigned>(encode(1U, 1U)));
  EXPECT_TRUE(is_malformed<Bytes>(encode(1024_GiB)));
  EXPECT_TRUE(is_malformed<std::vector<Bytes>>(encode(1024_GiB)));
  EXPECT_TRUE((is_malformed<std::variant<bool, Bytes>>(encode(2U, 0U))));
  EXPECT_TRUE(is_malformed<Shape>(encode(std::vector<int>(kMaxRank + 1))));
}

TEST(Seal, NoticesEveryFlippedBitAndEveryTruncation) {
  const Bytes sealed = seal_record(Sample());
  EXPECT_TRUE(unseal_record<Sample>(sealed) == Sample());
  std::vector<Bytes> damaged{Bytes(sealed.size(), '\0'), sealed + '\0'};
  for (std::size_t at = 0; at < sealed.size(); ++at) {
    damaged.push_back(sealed.substr(0, at));
    for (unsigned bit = 0; bit < 8; ++bit) {
      damaged.emplace_back(sealed)[at] = static_cast<char>(sealed[at] ^ (1U << bit));
    }
  }
  for (const Bytes& bytes : damaged) {
    EXPECT_THAT([&] { unseal(Sample::kFormat, bytes); }, fails_with(ErrorCode::corrupt_data));
  }
}

TEST(Seal, NamesTheKindOrVersionThatItExpected) {
  EXPECT_THAT([] { unseal(Sample::kFormat, seal({"ELSE", 3}, "")); },
              fails_with(ErrorCode::corrupt_data, "not a TEST record"));
  EXPECT_THAT([] { unseal(Sample::kFormat, seal({"TEST", 4}, "")); },
              fails_with(ErrorCode::corrupt_data, "has version 4", "reads version 3"));
}

TEST(Digest, IsXxh3InCanonicalOrder) {
  EXPECT_EQ(to_hex(digest_of("")), "99aa06d3014798d86001c324468d497f");
  EXPECT_EQ(to_short_hex(digest_of("")), "99aa06d30147");
  EXPECT_EQ(hash_of(""), 0x2D06800538D394C2U);
}

}  // namespace
}  // namespace jitkeep
