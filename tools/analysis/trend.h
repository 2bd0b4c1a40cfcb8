#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace jitkeep::cachectl {

struct Point {
  double seconds = 0;
  double bytes = 0;
};

/// How an amount of memory moved. It goes by the troughs, as what a program frees again is no
/// growth.
struct Trend {
  enum class Kind : std::uint8_t { flat, step, steady };

  Kind kind = Kind::flat;
  double growth = 0;
  double rate = 0;           ///< Bytes a second, without any step. If it is steady.
  double step_at = 0;        ///< In seconds. If it is a step.
  double swing = 0;          ///< The largest fall.
  double resolution = 0;     ///< Less growth would have gone unseen.
  std::string_view doubt{};  ///< Why watching for longer might tell otherwise.
};

/// The points are evenly spaced, or nearly. Growth of up to `negligible` bytes is none.
Trend trend_of(std::span<const Point> points, double negligible);

}  // namespace jitkeep::cachectl
