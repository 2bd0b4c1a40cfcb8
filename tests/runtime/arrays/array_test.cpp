#include <limits>

#include "helpers/arrays.h"

namespace jitkeep::test {
namespace {

template <class Values>
concept CanView = requires { Array::view(std::declval<Values>(), Shape{}); };
static_assert(CanView<std::vector<float>&> && CanView<std::span<const float>> && CanView<float*>);
static_assert(!CanView<std::vector<float>>, "a view of a temporary would dangle");

TEST(Array, CopyOfOwnsItsElementsAndViewBorrowsThem) {
  std::vector<float> values{1, 2, 3, 4, 5, 6};
  const Array copy = Array::copy_of(values, {2, 3});
  const Array view = Array::view(values, {2, 3});
  values[0] = 9;
  EXPECT_THAT(copy.values<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(view.values<float>(), ElementsAre(9, 2, 3, 4, 5, 6));
  EXPECT_EQ(copy.shape(), (Shape{2, 3}));
  EXPECT_EQ(copy.strides(), (Strides{3, 1}));
}

TEST(Array, KeepsATemporaryAliveForItsValues) {
  const auto first = counting({3}).values<float>();
  const auto second = counting({3}, 7.0F).values<float>();
  EXPECT_THAT(first, ElementsAre(0, 1, 2));
  EXPECT_THAT(second, ElementsAre(7, 8, 9));
}

TEST(Shape, CountsANegativeAxisFromTheEndAndRefusesOneItLacks) {
  const Shape shape{2, 5};
  EXPECT_EQ(shape[-1], 5);
  EXPECT_THAT([&] { return shape[2]; },
              fails_with(ErrorCode::invalid_argument, "[2, 5] has no axis 2"));
  EXPECT_THAT([&] { return shape[-3]; }, fails_with(ErrorCode::invalid_argument, "no axis -3"));
}

TEST(Array, HoldsEveryDtypeAndRankZero) {
  EXPECT_THAT(Array::copy_of(std::vector{true, false}, {2}).values<bool>(),
              ElementsAre(true, false));
  EXPECT_EQ(Array::scalar(7).dtype(), DType::i32);
  EXPECT_EQ(Array::scalar(7LL).item<std::int64_t>(), 7);
  EXPECT_EQ(Array::scalar(0.5).rank(), 0U);
}

TEST(Array, IsEmptyWhenDefaultMade) {
  const Array array;
  EXPECT_EQ(array.shape(), Shape{0});
  EXPECT_TRUE(array.copy().values<float>().empty());
}

TEST(Array, ReadsStridedViewsInRowMajorOrder) {
  const std::vector<int> values{0, 1, 2, 3, 4, 5};
  EXPECT_THAT(Array::view(values, {3, 2}, {1, 3}).to_vector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Array::view(values, {3}, {-2}, 5).to_vector<int>(), ElementsAre(5, 3, 1));
  EXPECT_THAT(Array::view(values, {2, 2}, {0, 1}).to_vector<int>(), ElementsAre(0, 1, 0, 1));
  EXPECT_TRUE(Array::view(values, {1, 6}, {99, 1}).is_contiguous());
}

TEST(Array, RefusesShapesThatDoNotFitItsValues) {
  const std::vector<float> six(6);
  constexpr std::int64_t kHuge = std::numeric_limits<std::int64_t>::max();
  EXPECT_THAT([&] { Array::copy_of(six, {2, 4}); },
              fails_with(ErrorCode::shape_mismatch, "[2, 4]", "8", "6"));
  EXPECT_THAT([&] { Array::view(six, {5}); }, fails_with(ErrorCode::shape_mismatch, "view"));
  EXPECT_THAT([&] { Array::view(six, {-2, -3}); },
              fails_with(ErrorCode::invalid_argument, "negative"));
  EXPECT_THAT([&] { Array::copy_of(six, {kHuge, kHuge}); },
              fails_with(ErrorCode::invalid_argument, "too large"));
  EXPECT_THAT([&] { Array::view(six, {2, 3}, {1}); },
              fails_with(ErrorCode::shape_mismatch, "2 strides"));
  EXPECT_THAT([&] { Array::view(six, {1, 1, 1, 1, 1, 1, 1, 1, 6}); },
              fails_with(ErrorCode::invalid_argument, "8 axes"));
  for (const std::int64_t stride : {std::int64_t{3}, std::int64_t{-1}, kHuge, -kHuge}) {
    EXPECT_THAT([&] { Array::view(six, {3}, {stride}); },
                fails_with(ErrorCode::invalid_argument, "outside"));
  }
  const float* const null = nullptr;
  EXPECT_THAT([&] { Array::view(null, {3}); }, fails_with(ErrorCode::invalid_argument, "null"));
}

TEST(Array, RefusesToBeMisread) {
  const std::vector<float> six(6);
  EXPECT_THAT([&] { Array::view(six, {6}).values<double>(); },
              fails_with(ErrorCode::wrong_dtype, "f32[6]", "f64"));
  EXPECT_THAT([&] { Array::view(six, {3}, {2}).values<float>(); },
              fails_with(ErrorCode::invalid_argument, "to_vector"));
  EXPECT_THAT([&] { Array::view(six, {6}).item<float>(); },
              fails_with(ErrorCode::shape_mismatch, "6 elements"));
}

}  // namespace
}  // namespace jitkeep::test
