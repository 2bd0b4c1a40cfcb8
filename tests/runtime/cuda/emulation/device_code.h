// Lets a host compiler build CUDA C++. It includes nothing, so that each build is quick.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the names are CUDA's.
namespace emulation {

struct Triple {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;
};

/// What the running thread of a grid can see and do.
struct Machine {
  Triple grid;
  Triple block;
  Triple block_index;
  Triple thread_index;
  void (*wait_for_block)() = nullptr;
  unsigned long long (*exchange_in_warp)(unsigned long long mine, unsigned lane_mask) = nullptr;
};

/// Runs one thread.
using Kernel = void (*)(const Machine& machine, void* const* parameters);

}  // namespace emulation

#ifdef JITKEEP_EMULATED_SOURCE

namespace emulation {

static const Machine* machine;

/// Takes the parameters from `values` one by one.
template <class... Parameters>
struct Caller {
  template <class Function, class... Taken>
  static void call(Function kernel, void* const* /*values*/, Taken&... taken) {
    kernel(taken...);
  }
};

template <class First, class... Rest>
struct Caller<First, Rest...> {
  template <class Function, class... Taken>
  static void call(Function kernel, void* const* values, Taken&... taken) {
    Caller<Rest...>::call(kernel, values + 1, taken..., *static_cast<First*>(*values));
  }
};

template <class... Parameters>
void call(void (*kernel)(Parameters...), const Machine& running, void* const* values) {
  machine = &running;
  Caller<Parameters...>::call(kernel, values);
}

}  // namespace emulation

#define __global__
#define __device__
#define __constant__
#define __managed__
#define __shared__ static
#define __launch_bounds__(threads)
#define gridDim (emulation::machine->grid)
#define blockDim (emulation::machine->block)
#define blockIdx (emulation::machine->block_index)
#define threadIdx (emulation::machine->thread_index)

inline void __syncthreads() { emulation::machine->wait_for_block(); }

template <class T>
T __shfl_xor_sync(unsigned members, T value, int lane_mask) {
  if (members != 0xFFFFFFFFU) __builtin_trap();
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = emulation::machine->exchange_in_warp(bits, lane_mask);
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

/// Threads run one at a time.
template <class T>
void atomicAdd(T* total, T term) {
  *total += term;
}

inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline bool signbit(double x) { return __builtin_signbit(x); }

#define JITKEEP_MATH(name)                  \
  template <class... More>                  \
  float name(float x, More... more) {       \
    return __builtin_##name##f(x, more...); \
  }                                         \
  template <class... More>                  \
  double name(double x, More... more) {     \
    return __builtin_##name(x, more...);    \
  }
JITKEEP_MATH(copysign)
JITKEEP_MATH(cos)
JITKEEP_MATH(erf)
JITKEEP_MATH(exp)
JITKEEP_MATH(fabs)
JITKEEP_MATH(floor)
JITKEEP_MATH(fma)
JITKEEP_MATH(fmod)
JITKEEP_MATH(log)
JITKEEP_MATH(log1p)
JITKEEP_MATH(pow)
JITKEEP_MATH(sin)
JITKEEP_MATH(sqrt)
JITKEEP_MATH(tanh)

#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
