"""Arguments and results of jitkeep.jit."""

import collections
import gc
import json
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jitkeep


@jitkeep.jit
def twice(x):
    return x + x


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize(
    "dtype", ["int32", "int64", "float16", "float32", "float64", ml_dtypes.bfloat16]
)
def test_keeps_each_dtype(dtype):
    result = twice(np.arange(5).astype(dtype))
    assert result.dtype == dtype
    assert result.tolist() == [0, 2, 4, 6, 8]


GRID = np.arange(24.0).reshape(4, 6)


@pytest.mark.parametrize(
    "view",
    [
        GRID.T,
        GRID[::-1, ::2],
        GRID[:0],
        GRID[1, 2],
        GRID.astype(">f8"),
        np.broadcast_to(GRID[0], (3, 6)),
        np.frombuffer(b"." + GRID.tobytes(), offset=1),
    ],
)
def test_reads_any_view(view):
    assert_array_equal(twice(view), view * 2)


def test_reads_and_writes_through_dlpack_in_place():
    out = np.zeros((6, 4))
    twice.call_into(OnlyDlpack(out), OnlyDlpack(GRID.T))
    assert_array_equal(out, GRID.T * 2)


def test_takes_an_argument_without_a_copy(host):
    grown = host.run("""
        import resource, numpy as np, jitkeep
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        x = np.ones(50_000_000, np.float32)
        before = peak()
        assert jitkeep.jit(jitkeep.max)(x) == 1
        print(peak() - before)
    """)
    assert int(grown) < 20_000  # KiB, where a copy takes 195,000.


def test_a_result_outlives_the_cache_and_nothing_else_is_kept(counts):
    x = np.ones(1000)
    references = sys.getrefcount(x)
    result = twice(x)
    jitkeep.clear()
    assert result.sum() == 2000
    del result
    gc.collect()
    assert sys.getrefcount(x) == references
    assert counts.array_bytes <= 0


def test_trees_go_in_and_out():
    pair = collections.namedtuple("pair", "left right")
    swap = jitkeep.jit(lambda p, *, more: {"a": [p.right, None], "b": pair(more["k"], p.left)})
    for _ in range(2):
        result = swap(pair(np.int32(1), np.int32(2)), more={"k": np.int32(3)})
        assert result == {"a": [2, None], "b": pair(3, 1)}
        assert type(result["b"]) is pair


def test_static_values_are_told_apart_by_type_and_bits():
    seen = []
    record = jitkeep.jit(lambda x, value: (seen.append(value), x)[1])
    values = [1, 1.0, True, 0.0, -0.0, "1", b"1", None, (1,), [1], {1: 1}, {"1": 1}, 2**70, len]
    for value in values * 2:
        record(np.ones(1), value)
    assert list(map(repr, seen)) == list(map(repr, values))


def test_fresh_closures_over_new_arrays_share_a_kernel(counts):
    def shifted_by(shift):
        return jitkeep.jit(lambda x: x * 3 + shift)

    for offset in range(5):
        assert shifted_by(np.full(37, offset))(np.ones(37))[0] == 3 + offset
    assert counts.compiles == 1


def test_a_dynamic_axis_compiles_once(counts):
    mean = jitkeep.jit(lambda x: x.sum(axis=0) / x.shape[0])
    for rows in range(1, 9):
        assert mean(jitkeep.dynamic(np.full((rows, 3), 5.0))).tolist() == [5, 5, 5]
    assert counts.compiles == 1
    with pytest.raises(jitkeep.Error, match="dynamic"):
        jitkeep.jit(lambda x: x * len(x))(jitkeep.dynamic(GRID))


def test_a_jitted_function_is_inlined_in_another_and_works_as_a_method():
    class Model:
        scale = 3

        @jitkeep.jit
        def apply(self, x):
            return twice(x) * self.scale

    assert Model().apply(np.float32(1)) == 6


def test_warms_up_in_the_background():
    cube = jitkeep.jit(lambda x: x * x * x)
    assert not cube.is_ready(GRID)
    cube.warm_up(GRID).wait()
    assert cube.is_ready(GRID)
    cube.clear()
    assert not cube.is_ready(GRID)


def test_pickles_by_name():
    assert pickle.loads(pickle.dumps(twice)) is twice


READ_ONLY = np.broadcast_to(GRID, GRID.shape)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: twice(np.ones(2, np.uint8)), TypeError, "uint8"),
        (lambda: twice(np.ma.ones(2)), TypeError, "masked"),
        (lambda: twice(n for n in ()), TypeError, "generator"),
        (lambda: twice.call_into(READ_ONLY, GRID), ValueError, "read-only"),
        (lambda: twice.call_into(np.zeros((6, 4)).T, GRID), ValueError, "contiguous"),
        (lambda: twice.call_into(np.zeros(3), GRID), jitkeep.Error, r"\[4, 6\]"),
        (lambda: jitkeep.jit(lambda x: x @ x)(GRID), jitkeep.Error, "matmul"),
        (lambda: jitkeep.jit(lambda x: x if x > 0 else -x)(GRID), TypeError, "jitkeep.where"),
        (lambda: jitkeep.jit(np.sort)(GRID), TypeError, "numpy.sort"),
        (lambda: jitkeep.jit(lambda x: 1 / 0)(GRID), ZeroDivisionError, "zero"),
        (lambda: jitkeep.configure(memory_limit="much"), jitkeep.Error, "much"),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(RecursionError):
        twice(endless)


def test_keeps_a_limit_and_explains_its_misses(counts):
    jitkeep.configure(memory_limit="64KiB")
    # Its graph grows with the length, so no kernel can serve two.
    halve = jitkeep.jit(lambda x: sum(x[i] / 2 for i in range(len(x))), name="halve")
    for length in range(1, 30):
        halve(np.ones(length))
    assert counts.evictions > 0
    assert jitkeep.stats().memory_bytes <= 64 << 10
    [history] = [function for function in jitkeep.explain().functions if function.name == "halve"]
    assert "changed shape from [28] to [29]" in history.misses[-1].reason
    assert "not generalised" in history.misses[-1].reason
    assert "jitkeep.dynamic" in str(jitkeep.explain())


def test_one_kernel_serves_every_length_of_code_that_reads_its_shape(counts):
    def standardise(x):
        return (x - x.sum(axis=0) / len(x)) / len(x) ** 0.5

    jitted = jitkeep.jit(standardise)
    for rows in range(2, 40):
        x = np.arange(rows * 3.0).reshape(rows, 3)
        np.testing.assert_allclose(jitted(x), standardise(x), atol=1e-12)
    assert counts.compiles <= 3


def test_every_argument_of_configure_is_accepted(host):
    host.run("""
        import jitkeep
        jitkeep.configure(disk_limit="1%")
        jitkeep.configure(
            memory_limit="8MiB", memory_soft_limit="4MiB", device_limit="1GiB", disk_limit="70MiB",
            max_entries=100, policy="lru", on_compile="warn",
        )
        jitkeep.memoize(lambda: 1, persist=True)()
    """)
    assert json.loads(host.cachectl("stats", "--json"))["disk"]["limit"] == 70 << 20


def test_runs_mlir_from_source():
    module = jitkeep.MlirModule("""
        func.func @put(%v: f64, %i: index, %y: memref<?xf64>) -> f64 {
          %old = memref.load %y[%i] : memref<?xf64>
          memref.store %v, %y[%i] : memref<?xf64>
          return %old : f64
        }""")
    y = np.ones(3)
    assert module.function()(7.0, 1, jitkeep.Writable(y)) == 1
    assert y.tolist() == [1, 7, 1]
    assert module.compile().origin == "memory"
    with pytest.raises(jitkeep.Error) as raised:
        jitkeep.MlirModule("nonsense").compile()
    assert raised.value.code == "compile_failed"
