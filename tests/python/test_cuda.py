"""Real NVRTC, and the double of the driver. Nothing here runs on a GPU."""

import enum
import fractions
import pickle
import subprocess

import numpy as np
import pytest

import jitkeep
from conftest import BUILD

DOUBLE = BUILD / "tests" / "runtime" / "cuda" / "double"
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


def test_a_program_that_the_first_release_pickled_still_compiles():
    program = jitkeep.cuda.Program.__new__(jitkeep.cuda.Program)
    program.__setstate__(
        {"code": "__global__ void old() {}", "name": "old.cu", "folder": b""}
        | {"options": [], "include_paths": [], "name_expressions": []}
        | {"defines": {}, "headers": {}}
    )
    assert list(program.compile("sm_90").kernels) == ["old"]


def test_links_files_and_knows_their_paths_as_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cu").write_text("__device__ int f(); __global__ void k(int* x) { *x = f(); }")
    (tmp_path / "b.cu").write_text("static_assert(sizeof __FILE__ == 5); int f() { return 1; }")
    parts = [
        jitkeep.cuda.Program.from_file(name, options=["-default-device"])
        for name in ("a.cu", "b.cu")
    ]
    program = jitkeep.cuda.Program.link(parts)
    assert program.compile("sm_90").kernels == ["k"]
    assert pickle.loads(pickle.dumps(program)).compile("sm_90").provenance.origin == "memory"
    with pytest.raises(TypeError, match="each have one source"):
        jitkeep.cuda.Program.link([program])


def test_a_device_limit_in_percent_does_not_start_the_driver(host):
    code = "import jitkeep; jitkeep.stats(); print('libcuda' in open('/proc/self/maps').read())"
    assert host.run(code, JITKEEP_DEVICE_LIMIT="1%", LD_LIBRARY_PATH=DOUBLE) == "False"


def test_an_error_has_the_compilers_words():
    with pytest.raises(jitkeep.Error, match=r"n\.h"):
        jitkeep.cuda.Program(CODE).compile("sm_90")


def test_a_macro_has_the_value_that_it_was_given():
    level = enum.IntEnum("Level", {"HIGH": 7}).HIGH
    word = enum.Enum("Word", {"SUM": "1 + 2"}, type=str).SUM
    truths = [
        (True, "X == 1"),
        (False, "X == 0"),
        (np.True_, "X == 1"),
        (level, "X == 7"),
        (word, "X == 3"),
        (np.int8(-3), "1-X == 4"),
        (-(2**63), "X < 0 && X + 1 == -9223372036854775807"),
        (np.uint64(2**64 - 1), "X == ~0ULL"),
        (0.1, "X == 0.1 && sizeof(X) == 8"),
        (np.float64(1e300), "X == 1e300"),
        (2.0, "1 / X == 0.5"),
        (np.float32(0.1), "X == 0.1f && sizeof(X) == 4"),
        (np.float16(0.1), "X == 0.0999755859375"),
        (float("inf"), "X > 1.7e308"),
        (np.float32("-inf"), "X < -1.7e308 && sizeof(X) == 4"),
        (float("nan"), "X != X"),
    ]
    code = "".join(
        f"static_assert({truth.replace('X', f'X{i}')});\n" for i, (_, truth) in enumerate(truths)
    )
    code += "#if X0 && !X1 && X2\n__global__ void fast() {}\n#endif"
    defines = {f"X{i}": value for i, (value, _) in enumerate(truths)}
    assert jitkeep.cuda.Program(code, defines=defines).compile("compute_80").kernels == ["fast"]


@pytest.mark.parametrize("value", [None, b"1", fractions.Fraction(1, 3), [1], float, 1j, 2**64])
def test_a_value_that_no_literal_has_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="macro TILE"):
        jitkeep.cuda.Program(CODE, defines={"TILE": value})


def test_cachectl_refuses_what_would_mean_something_else(host, capfd):
    file = host.folder / "k.cu"
    file.write_text("#if FAST\n__global__ void fast() {}\n#endif")
    assert "fast" in host.cachectl("compile", file, "--arch=sm_80", "-DFAST")
    for *words, cause in ("--arch=sm_85", "sm_86"), ("--arch=sm_80", "-DFAST=True", "write 1"):
        with pytest.raises(subprocess.CalledProcessError):
            host.cachectl("compile", file, *words)
        assert cause in capfd.readouterr().err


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
