#include "jit/mlir/graph/bit_ops.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>

#include <array>

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using mlir::Value;

/// An unsigned integer whose operators emit code. C++ leaves the order of a call's arguments open,
/// but one build of the worker always takes the same.
class Word {
 public:
  Word(Builder& b, Value value) : b_(&b), value_(value) {}

  Value value() const { return value_; }
  Word like(std::uint32_t number) const {
    return {*b_, arith::ConstantOp::create(
                     *b_, b_->getIntegerAttr(
                              value_.getType(),
                              llvm::APInt(value_.getType().getIntOrFloatBitWidth(), number)))};
  }

  Word operator+(const auto& y) const { return with<arith::AddIOp>(y); }
  Word operator-(const auto& y) const { return with<arith::SubIOp>(y); }
  Word operator&(const auto& y) const { return with<arith::AndIOp>(y); }
  Word operator|(const auto& y) const { return with<arith::OrIOp>(y); }
  Word operator^(const auto& y) const { return with<arith::XOrIOp>(y); }
  Word operator<<(std::uint32_t y) const { return with<arith::ShLIOp>(y); }
  Word operator>>(std::uint32_t y) const { return with<arith::ShRUIOp>(y); }

  /// `*this < bound ? below : otherwise`
  Word choose(std::uint32_t bound, const Word& below, const Word& otherwise) const {
    const Value less =
        arith::CmpIOp::create(*b_, arith::CmpIPredicate::ult, value_, like(bound).value_);
    return {*b_, arith::SelectOp::create(*b_, less, below.value_, otherwise.value_)};
  }

  Word resized(unsigned bits) const {
    const mlir::Type type = b_->getIntegerType(bits);
    if (bits < value_.getType().getIntOrFloatBitWidth())
      return {*b_, arith::TruncIOp::create(*b_, type, value_)};
    return {*b_, arith::ExtUIOp::create(*b_, type, value_)};
  }

  static Word bits_of(Builder& b, Value real) {
    return {b, arith::BitcastOp::create(b, b.getI32Type(), real)};
  }
  Value as_f32() const { return arith::BitcastOp::create(*b_, b_->getF32Type(), value_); }

 private:
  template <class Emitted>
  Word with(const Word& y) const {
    return {*b_, Emitted::create(*b_, value_, y.value_)};
  }
  template <class Emitted>
  Word with(std::uint32_t y) const {
    return with<Emitted>(like(y));
  }

  Builder* b_;
  Value value_;
};

Value f32_constant(Builder& b, float value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
}

}  // namespace

Value emit_half_to_f32(Builder& b, Value half, DType dtype) {
  const Word all = Word(b, half).resized(32);
  if (dtype == DType::bf16) return (all << 16U).as_f32();
  const Word size = all & 0x7FFFU;
  const Word normal =
      (size << 13U) + size.choose(0x7C00U, all.like(0x38000000U), all.like(0x70000000U));
  const Value units = arith::SIToFPOp::create(b, b.getF32Type(), size.value());
  const Word subnormal =
      Word::bits_of(b, arith::MulFOp::create(b, units, f32_constant(b, 0x1p-24F)));
  return ((all & 0x8000U) << 16U | size.choose(0x400U, subnormal, normal)).as_f32();
}

Value emit_f32_to_half(Builder& b, Value real, DType dtype) {
  const Word all = Word::bits_of(b, real);
  const Word size = all & 0x7FFFFFFFU;
  if (dtype == DType::bf16) {
    const Word rounded = all + 0x7FFFU + (all >> 16U & 1U);
    return (size.choose(0x7F800001U, rounded, all | 0x400000U) >> 16U).resized(16).value();
  }
  const Word normal = (size - 0x38000000U + 0xFFFU + (size >> 13U & 1U)) >> 13U;
  const Word subnormal =
      Word::bits_of(b, arith::AddFOp::create(b, size.as_f32(), f32_constant(b, 0.5F))) -
      0x3F000000U;
  const Word beyond = size.choose(0x7F800001U, all.like(0x7C00U), all.like(0x7E00U));
  const Word rounded =
      size.choose(0x47800000U, size.choose(0x38800000U, subnormal, normal), beyond);
  return ((all >> 16U & 0x8000U) | rounded).resized(16).value();
}

Value emit_round_to_odd(Builder& b, Value wide) {
  const Value nearest = arith::TruncFOp::create(b, b.getF32Type(), wide);
  const Value size = math::AbsFOp::create(b, wide);
  const Value new_size = math::AbsFOp::create(b, arith::ExtFOp::create(b, wide.getType(), nearest));
  const auto holds = [&](arith::CmpFPredicate test) {
    return Word(b, arith::CmpFOp::create(b, test, new_size, size)).resized(32);
  };
  const Word towards_zero = Word::bits_of(b, nearest) - holds(arith::CmpFPredicate::OGT);
  return (towards_zero | holds(arith::CmpFPredicate::UNE)).as_f32();
}

// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
Value emit_threefry(Builder& b, Value key, Value counter) {
  constexpr std::array<std::uint32_t, 8> kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const Word low = Word(b, key).resized(32);
  const Word high = (Word(b, key) >> 32U).resized(32);
  const std::array keys{low, high, low ^ high ^ 0x1BD11BDAU};
  Word x = Word(b, counter).resized(32) + low;
  Word y = (Word(b, counter) >> 32U).resized(32) + high;
  for (std::uint32_t round = 0; round < 20; ++round) {
    const std::uint32_t rotation = kRotations.at(round % 8);
    x = x + y;
    y = (y << rotation | y >> (32 - rotation)) ^ x;
    if (round % 4 != 3) continue;
    const std::uint32_t injection = round / 4 + 1;
    x = x + keys.at(injection % 3);
    y = y + keys.at((injection + 1) % 3) + injection;
  }
  return (y.resized(64) << 32U | x.resized(64)).value();
}

}  // namespace jitkeep::codegen
