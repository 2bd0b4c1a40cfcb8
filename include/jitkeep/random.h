// Random numbers with no state: each is a function of a key and of its position in the result. So
// one key gives the same numbers in every call, on the CPU and on a GPU.
//
// A key is an integer, or an integer tensor of rank 0. Any seed will do.
#pragma once

#include <jitkeep/export.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

/// Another key for each value of `data`, such as a step or a chain. The two broadcast.
JITKEEP_API Tensor fold_in(const Operand& key, const Operand& data);

/// i64s. Element i, in row-major order, is Threefry-2x32 with 20 rounds of the key and i.
JITKEEP_API Tensor random_bits(const Operand& key, const Shape& shape = {});

/// In [0, 1).
JITKEEP_API Tensor random_uniform(const Operand& key, const Shape& shape = {},
                                  DType dtype = DType::f32);

/// With mean 0 and variance 1. Back ends agree as far as their `log` and `cos` do.
JITKEEP_API Tensor random_normal(const Operand& key, const Shape& shape = {},
                                 DType dtype = DType::f32);

}  // namespace jitkeep
