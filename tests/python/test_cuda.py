"""Real NVRTC, and the double of the driver. Nothing here runs on a GPU."""

import pickle

import pytest

import jitkeep
from conftest import BUILD

DOUBLE = BUILD / "tests" / "gpu" / "double"
pytestmark = pytest.mark.skipif(not DOUBLE.exists(), reason="there is no CUDA toolkit")

CODE = '#include "n.h"\ntemplate <class T> __global__ void fill(T* x) { *x = N + M; }'


def test_compiles_for_a_named_architecture():
    program = jitkeep.cuda.Program(
        CODE, headers={"n.h": "#define N 1"}, defines={"M": 2}, name_expressions=["fill<int>"]
    )
    binary = program.compile("sm_90")
    assert binary.code.startswith(b"\x7fELF")
    assert binary.lowered_names == {"fill<int>": "_Z4fillIiEvPT_"}
    assert pickle.loads(pickle.dumps(program)).compile("sm_90").provenance.origin == "memory"


def test_an_error_has_the_compilers_words():
    with pytest.raises(jitkeep.Error, match=r"n\.h"):
        jitkeep.cuda.Program(CODE).compile("sm_90")


def test_arrays_move_and_launches_are_checked(host):
    code = """
        import os, numpy as np, pytest, jitkeep
        class OnlyDlpack:
            def __dlpack__(self, **options):
                return x.__dlpack__(**options)
        x = jitkeep.cuda.to_device(np.arange(6, dtype=np.float32).reshape(2, 3))
        assert (x.shape, x.dtype, x.__dlpack_device__()) == ((2, 3), np.float32, (2, 0))
        assert x.to_host().tolist() == [[0, 1, 2], [3, 4, 5]]
        kernel = jitkeep.cuda.Program('extern "C" __global__ void k(float*, int) {}').kernel("k")
        with pytest.raises(TypeError, match="width"):
            kernel.launch(1, 1, x, 6)
        with pytest.raises(jitkeep.Error, match="4 bytes"):
            kernel.launch(1, 1, x, np.int64(6))
        kernel.launch(1, (2, 3), OnlyDlpack(), np.int32(6))
        y = jitkeep.jit(lambda v: v + 1)(x)
        print(type(y).__name__, y.shape, jitkeep.stats().module_loads, flush=True)
        os._exit(0)  # The double would run the kernels at exit, and has no host's build of them.
    """
    assert host.run(code, LD_LIBRARY_PATH=DOUBLE) == "DeviceArray (2, 3) 2"
