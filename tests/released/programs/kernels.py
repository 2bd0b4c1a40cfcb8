"""A traced function at two shapes, MLIR and CUDA C++."""

import numpy as np

import jitkeep

MLIR = """
func.func @next(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %y = arith.addi %x, %one : i32
  return %y : i32
}
"""

CUDA = 'extern "C" __global__ void fill(float* x, float value) { x[threadIdx.x] = value; }'


@jitkeep.jit
def affine(x):
    return x * x + x


for length in (3, 4, 3):
    x = np.arange(length, dtype=np.float32)
    assert (affine(x) == x * x + x).all()

assert jitkeep.MlirModule(MLIR, "next.mlir").function()(np.int32(41)) == 42

binary = jitkeep.cuda.Program(CUDA, name="fill.cu").compile("sm_80")
assert binary.kernels == ["fill"]
assert binary.code.startswith(b"\x7fELF")

stats = jitkeep.stats()
print(
    stats.compiles, "compiled,", stats.disk_hits + stats.bundle_hits + stats.remote_hits, "loaded"
)
