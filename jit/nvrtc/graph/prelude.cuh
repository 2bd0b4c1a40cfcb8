// What generated kernels are made of: the scalar meaning of each operation, and three ways to
// spread a loop nest over a grid. It includes nothing, so that NVRTC reads it quickly.
//
// Every block has kThreads threads. A grid may be of any size.
#pragma once

using boolean = bool;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
// Only bits: these are converted to f32 for any arithmetic.
enum class f16 : unsigned short {};
enum class bf16 : unsigned short {};

namespace jk {

// Enumerators, as constants would become variables of every module.
enum : int {
  kThreads = 256,
  kWarp = 32,
  kSide = 16,  ///< Threads along each side of a matmul's tile, and the tile's depth.
};

template <class T>
constexpr bool kIsBool = false;
template <>
constexpr bool kIsBool<bool> = true;
template <class T>
constexpr bool kIsReal = T(0.5) != T(0) && !kIsBool<T>;

/// Integers wrap around, which only unsigned ones may do in C++.
template <class T>
__device__ T wrapping(T x) {
  return x;
}
__device__ inline unsigned wrapping(i32 x) { return x; }
__device__ inline unsigned long long wrapping(i64 x) { return x; }

template <class T>
__device__ T from_bits(unsigned long long bits) {
  if constexpr (!kIsReal<T>)
    return T(bits);
  else if constexpr (sizeof(T) == 4)
    return __int_as_float(i32(bits));
  else
    return __longlong_as_double(i64(bits));
}

/// A float out of range becomes the lowest integer, as in NumPy on x86. A GPU would saturate.
template <class To, class T>
__device__ To astype(T x) {
  if constexpr (kIsReal<T> && !kIsReal<To> && !kIsBool<To>) {
    constexpr unsigned long long kBound = 1ULL << (8 * sizeof(To) - 1);
    return ::fabs(x) < T(kBound) ? To(x) : To(kBound);
  } else {
    return To(x);
  }
}

// These four follow jitkeep/half.h.
__device__ inline f32 to_f32(bf16 x) { return __int_as_float(i32(unsigned(x) << 16)); }

__device__ inline f32 to_f32(f16 x) {
  const unsigned size = unsigned(x) & 0x7FFF;
  const unsigned normal = (size << 13) + (size < 0x7C00 ? 0x38000000 : 0x70000000);
  const unsigned wide = size < 0x400 ? __float_as_uint(f32(size) * 0x1p-24F) : normal;
  return __int_as_float(i32((unsigned(x) & 0x8000) << 16 | wide));
}

__device__ inline bf16 to_bf16(f32 x) {
  const unsigned all = __float_as_uint(x);
  return bf16((x != x ? all | 0x400000 : all + 0x7FFF + (all >> 16 & 1)) >> 16);
}

__device__ inline f16 to_f16(f32 x) {
  const unsigned all = __float_as_uint(x);
  const unsigned size = all & 0x7FFFFFFF;
  unsigned rounded = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  if (size < 0x38800000) rounded = __float_as_uint(::fabs(x) + 0.5F) - 0x3F000000;
  if (size >= 0x47800000) rounded = x != x ? 0x7E00 : 0x7C00;
  return f16((all >> 16 & 0x8000) | rounded);
}

/// Through an f32 that is rounded to odd, so that only the second rounding counts.
__device__ inline f16 to_f16(f64 x) {
  const f32 nearest = f32(x);
  const unsigned towards_zero = __float_as_uint(nearest) - (::fabs(nearest) > ::fabs(x));
  return to_f16(__int_as_float(i32(towards_zero | (nearest != x))));
}

__device__ inline i64 shift_right(i64 x, i64 bits) { return i64(wrapping(x) >> bits); }

__device__ inline i64 threefry(i64 key, i64 counter) {
  const unsigned rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const unsigned low = unsigned(key);
  const unsigned high = unsigned(wrapping(key) >> 32);
  const unsigned keys[] = {low, high, low ^ high ^ 0x1BD11BDA};
  unsigned x = unsigned(counter) + low;
  unsigned y = unsigned(wrapping(counter) >> 32) + high;
#pragma unroll
  for (unsigned round = 0; round < 20; ++round) {
    x += y;
    y = (y << rotations[round % 8] | y >> (32 - rotations[round % 8])) ^ x;
    if (round % 4 != 3) continue;
    const unsigned injection = round / 4 + 1;
    x += keys[injection % 3];
    y += keys[(injection + 1) % 3] + injection;
  }
  return i64(wrapping(i64(y)) << 32 | x);
}

// For bools, `add` is logical or and `multiply` is logical and.
template <class T>
__device__ T add(T x, T y) {
  return T(wrapping(x) + wrapping(y));
}
template <class T>
__device__ T subtract(T x, T y) {
  return T(wrapping(x) - wrapping(y));
}
template <class T>
__device__ T multiply(T x, T y) {
  return T(wrapping(x) * wrapping(y));
}
template <class T>
__device__ T divide(T x, T y) {
  return x / y;
}
template <class T>
__device__ T negative(T x) {
  return T(-wrapping(x));
}

// These two are NumPy's. The quotient of floats comes from the exact remainder, as `floor(x / y)`
// would make 1 // 0.1 ten.
template <class T>
__device__ T floor_divide(T x, T y) {
  if constexpr (kIsReal<T>) {
    if (y == 0) return x / y;
    const T rest = ::fmod(x, y);
    const T nearly_whole = (x - rest) / y - T(rest != 0 && (rest < 0) != (y < 0));
    const T below = ::floor(nearly_whole);
    return ::copysign(nearly_whole - below > T(0.5) ? below + 1 : below, x / y);
  } else {
    if (y == 0 || y == -1) return multiply(x, y);
    return x / y - T(x % y != 0 && (x < 0) != (y < 0));
  }
}
template <class T>
__device__ T remainder(T x, T y) {
  if constexpr (kIsReal<T>) {
    const T rest = ::fmod(x, y);
    return ::copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y);
  } else {
    return y == 0 ? 0 : subtract(x, multiply(floor_divide(x, y), y));
  }
}

template <class T>
__device__ T exp(T x) {
  return ::exp(x);
}
template <class T>
__device__ T log(T x) {
  return ::log(x);
}
template <class T>
__device__ T log1p(T x) {
  return ::log1p(x);
}
template <class T>
__device__ T sqrt(T x) {
  return ::sqrt(x);
}
template <class T>
__device__ T sin(T x) {
  return ::sin(x);
}
template <class T>
__device__ T cos(T x) {
  return ::cos(x);
}
template <class T>
__device__ T tanh(T x) {
  return ::tanh(x);
}
template <class T>
__device__ T erf(T x) {
  return ::erf(x);
}
template <class T>
__device__ T sigmoid(T x) {
  return T(1) / (T(1) + ::exp(-x));
}

template <class T>
__device__ bool equal(T x, T y) {
  return x == y;
}
template <class T>
__device__ bool not_equal(T x, T y) {
  return x != y;
}
template <class T>
__device__ bool less(T x, T y) {
  return x < y;
}
template <class T>
__device__ bool less_equal(T x, T y) {
  return x <= y;
}

template <class T>
__device__ T where(bool condition, T x, T y) {
  // Hidden, or NVRTC would turn `x < 0 ? x : 0` into a minimum, which gives -0 for -0.
  int hidden = condition;
  if constexpr (kIsReal<T>) asm("" : "+r"(hidden));
  return hidden ? x : y;
}

template <class T>
__device__ T abs(T x) {
  if constexpr (kIsReal<T>)
    return ::fabs(x);
  else
    return x < T(0) ? negative(x) : x;
}

// A NaN wins, and -0 is below +0.
template <class T>
__device__ T minimum(T x, T y) {
  if constexpr (kIsReal<T>) {
    if (x != x || (x == y && ::signbit(x))) return x;
  }
  return x < y ? x : y;
}

template <class T>
__device__ T maximum(T x, T y) {
  if constexpr (kIsReal<T>) {
    if (x != x || (x == y && !::signbit(x))) return x;
  }
  return x > y ? x : y;
}

/// An integer to a negative power is rounded towards zero.
template <class T>
__device__ T pow(T base, T exponent) {
  if constexpr (kIsReal<T>) {
    return ::pow(base, exponent);
  } else {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T product = 1;
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1) {
      if (bits & 1) product = multiply(product, base);
      base = multiply(base, base);
    }
    return product;
  }
}

/// The one place where a product may skip its rounding, as in every BLAS.
template <class T>
__device__ T multiply_add(T x, T y, T total) {
  if constexpr (kIsReal<T>)
    return ::fma(x, y, total);
  else
    return add(multiply(x, y), total);
}

/// One step of Kahan's method. `lost` is what rounding has cost the total so far.
template <class T>
__device__ void add_compensated(T& total, T& lost, T term) {
  const T due = term + lost;
  const T next = total + due;
  const T rest = due - (next - total);
  lost = rest - rest == 0 ? rest : T(0);  // Or an infinite total would become a NaN.
  total = next;
}

/// Neighbouring threads take neighbouring points, so that their loads and stores coalesce.
template <class Index, class Body>
__device__ void for_each(Index points, Body body) {
  const Index stride = Index(gridDim.x) * kThreads;
  for (Index p = Index(blockIdx.x) * kThreads + Index(threadIdx.x); p < points; p += stride)
    body(p);
}

/// Folds the totals of each kTeam neighbouring threads: part of a warp, a warp, or the block.
/// The whole block must call it. The first of a team gets the result.
template <int kTeam, class Total, class Fold>
__device__ Total fold_team(Total total, Fold fold) {
  for (int distance = (kTeam < kWarp ? kTeam : kWarp) / 2; distance > 0; distance /= 2) {
    total = fold(total, Total(__shfl_xor_sync(0xFFFFFFFFU, total, distance)));
  }
  if constexpr (kTeam > kWarp) {
    constexpr int kWarps = kThreads / kWarp;
    __shared__ Total of_warp[kWarps];
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = total;
    __syncthreads();
    total = fold_team<kWarps>(of_warp[threadIdx.x % kWarps], fold);
    __syncthreads();
  }
  return total;
}

/// Folds `term(p, t)` over all t, for each point p. The terms of a point are dealt into `parts`,
/// and a team of threads folds each. It calls `store(part * points + p, total)`. Unless
/// kBlock is 0, the fold is a sum, and blocks of that many terms are added by Kahan's method.
template <class Index, int kTeam, int kBlock, class Total, class Fold, class Term, class Store>
__device__ void reduce(Index points, Index terms, Index parts, Total neutral, Fold fold, Term term,
                       Store store) {
  const Index tasks = points * parts;
  constexpr Index kTeams = kThreads / kTeam;
  const Index member = Index(threadIdx.x) % kTeam;
  for (Index first = Index(blockIdx.x) * kTeams; first < tasks;
       first += Index(gridDim.x) * kTeams) {
    const Index task = first + Index(threadIdx.x) / kTeam;
    Total total = neutral;
    // A thread with no task stays for the shuffles and barriers.
    if (task < tasks) {
      [[maybe_unused]] Total lost = neutral;
      for (Index t = task / points * kTeam + member; t < terms;) {
        Total block = neutral;
        for (int i = 0; t < terms && (kBlock == 0 || i++ < kBlock); t += parts * kTeam) {
          block = fold(block, Total(term(task % points, t)));
        }
        if constexpr (kBlock == 0)
          total = block;
        else
          add_compensated(total, lost, block);
      }
    }
    total = fold_team<kTeam>(total, fold);
    if (task < tasks && member == 0) store(task, total);
  }
}

/// Copies `element(line, k)` into `slab[k][line]`, with zeros beyond the matrix. Neighbouring
/// threads move along whichever index is closer together in memory.
template <bool kAlongDepth, class Index, class T, int kPadded, class Element>
__device__ void fill_slab(T (&slab)[kSide][kPadded], Index lines, Index depth, Element element) {
  constexpr int kLines = kPadded - 1;
  for (int cell = threadIdx.x; cell < kSide * kLines; cell += kThreads) {
    const int line = kAlongDepth ? cell / kSide : cell % kLines;
    const int k = kAlongDepth ? cell % kSide : cell / kLines;
    slab[k][line] = line < lines && k < depth ? element(line, k) : T(0);
  }
}

/// A block takes one square tile of the result at a time, and each thread kEach x kEach elements
/// of it. It reads `left(batch, row, k)` and `right(batch, column, k)`. kBlock is as for
/// `reduce`, and a multiple of kSide.
template <class Index, class Total, int kEach, int kBlock, bool kLeftAlongDepth,
          bool kRightAlongDepth, class Left, class Right, class Store>
__device__ void multiply_matrices(Index batches, Index height, Index width, Index depth, Left left,
                                  Right right, Store store) {
  using T = decltype(left(0, 0, 0));
  constexpr int kTile = kSide * kEach;
  const Index down = (height + kTile - 1) / kTile;
  const Index across = (width + kTile - 1) / kTile;
  // One more than the tile, so that threads which move along the depth hit different banks.
  __shared__ T rows[kSide][kTile + 1];
  __shared__ T columns[kSide][kTile + 1];
  const int y = threadIdx.x / kSide;
  const int x = threadIdx.x % kSide;

  for (Index tile = blockIdx.x; tile < batches * down * across; tile += Index(gridDim.x)) {
    const Index batch = tile / (down * across);
    const Index top = tile / across % down * kTile;
    const Index edge = tile % across * kTile;
    Total totals[kEach * kEach] = {};
    Total of_blocks[kEach * kEach] = {};
    [[maybe_unused]] Total lost[kEach * kEach] = {};
    for (Index front = 0; front < depth; front += kSide) {
      fill_slab<kLeftAlongDepth>(rows, height - top, depth - front,
                                 [&](int i, int k) { return left(batch, top + i, front + k); });
      fill_slab<kRightAlongDepth>(columns, width - edge, depth - front,
                                  [&](int j, int k) { return right(batch, edge + j, front + k); });
      __syncthreads();
      for (int k = 0; k < kSide; ++k) {
#pragma unroll
        for (int cell = 0; cell < kEach * kEach; ++cell) {
          totals[cell] = multiply_add(Total(rows[k][y + cell / kEach * kSide]),
                                      Total(columns[k][x + cell % kEach * kSide]), totals[cell]);
        }
      }
      __syncthreads();
      if constexpr (kBlock > 0) {
        if ((front + kSide) % kBlock != 0) continue;
#pragma unroll
        for (int cell = 0; cell < kEach * kEach; ++cell) {
          add_compensated(of_blocks[cell], lost[cell], totals[cell]);
          totals[cell] = 0;
        }
      }
    }
#pragma unroll
    for (int cell = 0; cell < kEach * kEach; ++cell) {
      const Index row = top + y + cell / kEach * kSide;
      const Index column = edge + x + cell % kEach * kSide;
      // Even with no blocks, so that a product that underflows to -0 gives +0 either way.
      totals[cell] = add(totals[cell], of_blocks[cell]);
      if (row < height && column < width) store(batch, row, column, totals[cell]);
    }
  }
}

}  // namespace jk
