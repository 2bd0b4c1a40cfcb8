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

/// Neighbouring threads take neighbouring points, so that their loads and stores coalesce.
template <class Index, Index kPoints, class Body>
__device__ void for_each(Body body) {
  const Index stride = Index(gridDim.x) * kThreads;
  for (Index p = Index(blockIdx.x) * kThreads + Index(threadIdx.x); p < kPoints; p += stride)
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

/// Folds `term(p, t)` over all t, for each point p. The terms of a point are dealt into kParts
/// parts, and a team of threads folds each. It calls `store(part * kPoints + p, total)`.
template <class Index, Index kPoints, Index kTerms, Index kParts, int kTeam, class Total,
          class Fold, class Term, class Store>
__device__ void reduce(Total neutral, Fold fold, Term term, Store store) {
  constexpr Index kTasks = kPoints * kParts;
  constexpr Index kTeams = kThreads / kTeam;
  const Index member = Index(threadIdx.x) % kTeam;
  for (Index first = Index(blockIdx.x) * kTeams; first < kTasks;
       first += Index(gridDim.x) * kTeams) {
    const Index task = first + Index(threadIdx.x) / kTeam;
    Total total = neutral;
    // A thread with no task stays for the shuffles and barriers.
    if (task < kTasks) {
      for (Index t = task / kPoints * kTeam + member; t < kTerms; t += kParts * kTeam) {
        total = fold(total, Total(term(task % kPoints, t)));
      }
    }
    total = fold_team<kTeam>(total, fold);
    if (task < kTasks && member == 0) store(task, total);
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
/// of it. It reads `left(batch, row, k)` and `right(batch, column, k)`.
template <class Index, class Total, Index kBatches, Index kRows, Index kColumns, Index kDepth,
          int kEach, bool kLeftAlongDepth, bool kRightAlongDepth, class Left, class Right,
          class Store>
__device__ void multiply_matrices(Left left, Right right, Store store) {
  using T = decltype(left(0, 0, 0));
  constexpr int kTile = kSide * kEach;
  constexpr Index kDown = (kRows + kTile - 1) / kTile;
  constexpr Index kAcross = (kColumns + kTile - 1) / kTile;
  // One more than the tile, so that threads which move along the depth hit different banks.
  __shared__ T rows[kSide][kTile + 1];
  __shared__ T columns[kSide][kTile + 1];
  const int y = threadIdx.x / kSide;
  const int x = threadIdx.x % kSide;

  for (Index tile = blockIdx.x; tile < kBatches * kDown * kAcross; tile += Index(gridDim.x)) {
    const Index batch = tile / (kDown * kAcross);
    const Index top = tile / kAcross % kDown * kTile;
    const Index edge = tile % kAcross * kTile;
    Total totals[kEach][kEach] = {};
    for (Index front = 0; front < kDepth; front += kSide) {
      fill_slab<kLeftAlongDepth>(rows, kRows - top, kDepth - front,
                                 [&](int i, int k) { return left(batch, top + i, front + k); });
      fill_slab<kRightAlongDepth>(columns, kColumns - edge, kDepth - front,
                                  [&](int j, int k) { return right(batch, edge + j, front + k); });
      __syncthreads();
      for (int k = 0; k < kSide; ++k) {
#pragma unroll
        for (int cell = 0; cell < kEach * kEach; ++cell) {
          Total& total = totals[cell / kEach][cell % kEach];
          total = multiply_add(Total(rows[k][y + cell / kEach * kSide]),
                               Total(columns[k][x + cell % kEach * kSide]), total);
        }
      }
      __syncthreads();
    }
#pragma unroll
    for (int cell = 0; cell < kEach * kEach; ++cell) {
      const Index row = top + y + cell / kEach * kSide;
      const Index column = edge + x + cell % kEach * kSide;
      if (row < kRows && column < kColumns)
        store(batch, row, column, totals[cell / kEach][cell % kEach]);
    }
  }
}

}  // namespace jk
