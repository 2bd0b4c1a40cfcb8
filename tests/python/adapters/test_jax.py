"""jitkeep.jax.jit beside jax.jit."""

import dataclasses
import functools
import gc
import pickle
import re
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jitkeep
from jitkeep.adapters.jax import collector, executables
from jitkeep.jax import jit

jax.config.update("jax_num_cpu_devices", 2)
jitkeep.jax.use_persistent_cache()
X = jnp.arange(24.0).reshape(4, 6)


def assert_same(found, expected):
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (jax.typeof(ours), ours.sharding) == (jax.typeof(theirs), theirs.sharding)
        assert ours.committed == theirs.committed
        assert (ours == theirs).all()


def check(function, *calls, **options):
    """One wrapper takes every call: cold, warm and from disk."""
    ours, theirs = jit(function, **options), jax.jit(function, **options)
    for round_ in range(3):
        if round_ == 2:
            jitkeep.clear()
        for call in calls:
            assert_same(call(ours), call(theirs))


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Scaled:
    value: jax.Array
    scale: int = dataclasses.field(metadata={"static": True})


def test_types_of_leaves():
    leaves = [
        X,
        X.astype(jnp.bfloat16),
        np.ones(3),
        np.ones(3, np.int8),
        np.float32(2),
        2,
        2.0,
        3.0,
    ]
    leaves += [
        True,
        1j,
        jnp.asarray(2.0),
        jnp.float32(2),
        X[:0],
        jax.device_put(X, jax.devices()[1]),
    ]
    check(lambda x: x * jnp.float16(2), *(lambda f, x=x: f(x) for x in leaves))


def test_pytrees_keywords_and_unused_arguments():
    def function(tree, unused=None, *, scaled):
        return {"a": [tree["p"][0] + 1, None], "b": Scaled(scaled.value * scaled.scale, 1), "c": 5}

    check(
        function,
        lambda f: f({"p": (X,)}, scaled=Scaled(X, 2)),
        lambda f: f({"p": [X]}, X, scaled=Scaled(X, 3)),
        lambda f: f(tree={"p": [X, X]}, scaled=Scaled(1.0, 3)),
    )
    check(lambda: None, lambda f: f())


def test_the_same_code_on_other_arguments_is_not_confused():
    assert [int(jit(f)(1, 2)) for f in (lambda a, b: -a, lambda a, b: -b)] == [-1, -2]


@pytest.mark.parametrize("options", [{"static_argnums": 1}, {"static_argnames": ["n"]}])
def test_static_arguments(options):
    calls = [
        lambda f: f(X, 2),
        lambda f: f(X, 2.5),
        lambda f: f(X, n=3),
        lambda f: f(n=2, x=X),
        lambda f: f(X),
    ]
    check(lambda x, n=7: x * len(str(n)) + n, *calls, **options)
    with pytest.raises(ValueError, match="hashable"):
        jit(lambda x, n: x, **options)(X, [])


def test_random_keys_and_settings():
    def under(setting, f):
        with setting:
            return f(jax.random.key(1), 1.0)

    check(
        lambda key, x: (jax.random.split(key), jax.random.normal(key, (3,)) + x),
        lambda f: f(jax.random.key(1), 1.0),
        lambda f: f(jax.random.key(2), 1.0),
        lambda f: f(jax.random.PRNGKey(2), 1.0),
        lambda f: under(jax.default_device(jax.devices()[1]), f),
        lambda f: under(jax.threefry_partitionable(False), f),
    )
    half = jit(lambda x: x / 2)
    assert half(1.0).dtype == np.float32
    with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
        assert half(1.0).dtype == np.float64


def test_shardings():
    mesh = jax.sharding.Mesh(jax.devices(), ["d"])
    rows, columns = (jax.NamedSharding(mesh, jax.P(*spec)) for spec in (["d"], [None, "d"]))
    shift = np.ones((4, 6), np.float32)
    check(lambda x: x + shift, *(lambda f, s=s: f(jax.device_put(X, s)) for s in (rows, columns)))
    check(
        lambda pair, y: {"a": (pair[0] + shift, pair[1]), "b": y},
        lambda f: f((X, X), X),
        in_shardings=(rows, None),
        out_shardings={"a": columns, "b": rows},
    )


def test_donation():
    shift = jnp.ones(100)
    step = jit(
        lambda kept, n, state: state["x"] + kept + shift, static_argnums=1, donate_argnames="state"
    )
    for _ in range(2):
        kept, given = jnp.ones(100), jnp.ones(100)
        assert step(kept, 0, {"x": given})[0] == 3
        assert (given.is_deleted(), kept.is_deleted(), shift.is_deleted()) == (True, False, False)
        jitkeep.clear()


def test_inside_a_transformation():
    square = jit(lambda x: (x * x).sum())
    for transform in (jax.grad, jax.vmap, jax.jit, jit, lambda f: jit(jax.grad(f))):
        assert_same(transform(square)(X), transform(jax.jit(square.__wrapped__))(X))
    assert square.eval_shape(X).shape == ()
    assert square.lower(X).compile()(X) == square(X)


def test_debugging_modes_work_as_in_jax():
    seen = []
    with jax.disable_jit():
        jit(lambda x: seen.append(float(x)))(2.0)
    assert seen == [2]
    with jax.debug_nans(True), pytest.raises(FloatingPointError):
        jit(jnp.log)(-1.0)
    with pytest.raises(TypeError, match="abstract array"):
        jit(lambda x: x)("text")


def test_guards_work_as_in_jax():
    shift = np.ones(100, np.float32)
    shifted = jit(lambda x: x + shift)
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ["d"]), jax.P("d"))
    places = [None, jax.devices()[1], rows]
    with jax.transfer_guard("disallow"):
        for x in [jax.device_put(shift, place) for place in places] * 2:
            assert jax.device_get(shifted(x))[0] == 2
        with pytest.raises(jax.errors.JaxRuntimeError, match="Disallowed host-to-device"):
            shifted(shift)
    with jax.checking_leaks(), pytest.raises(Exception, match="Leaked trace"):
        jit([].append.__call__)(X)
    with jax.numpy_rank_promotion("raise"), pytest.raises(ValueError, match="rank_promotion"):
        jit(jnp.add)(X, X[0])
    key = jax.random.key(0)
    draw = jit(jax.random.normal)
    with jax.debug_key_reuse(True), pytest.raises(jax.errors.KeyReuseError):
        draw(key), draw(key)


def test_no_tracing_allows_a_function_that_was_evicted():
    twice = jit(lambda x: x * 2)
    twice(X)
    jitkeep.clear()
    with jax.no_tracing(True):
        result = twice(X)
        with pytest.raises(RuntimeError, match="no_tracing"):
            twice(np.ones(5))
    assert result[0, 1] == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_takes_every_option_of_jax_and_its_place(monkeypatch):
    assert jit(lambda x, n: x * n, static_argnums=np.int64(1))(2.0, 3) == 6
    first, second = jax.devices()
    check(lambda x: x + 1, lambda f: f(jax.device_put(1.0, second)), device=first)
    monkeypatch.setattr(jax, "jit", jit)
    assert jax.jit(jnp.negative)(1) == -1


@jit
def named(x):
    return x + 1


def test_it_can_be_pickled():
    assert pickle.loads(pickle.dumps(named)) is named
    assert pickle.loads(pickle.dumps(jit(abs)))(-2) == 2


def test_clear_caches_traces_again():
    gain = [1.0]
    scale = jit(lambda x: x * gain[0])
    scale(1.0)
    gain[0] = 5.0
    assert scale(1.0) == 1
    jax.clear_caches()
    assert scale(1.0) == 5


def test_all_shapes_share_one_copy_of_a_capture():
    weights = np.ones(4321, np.float32)
    scale = jit(lambda x: (x.sum() * weights).sum())
    for length in range(1, 5):
        scale(np.ones(length, np.float32))
    assert sum(array.shape == weights.shape for array in jax.live_arrays()) == 1


def test_a_capture_may_be_donated():
    start = jnp.arange(32.0)
    step = jit(lambda w: w + start, donate_argnums=0)
    assert step(step(start))[1] == 3


def test_a_capture_above_the_limit_is_traced_once():
    jitkeep.configure(memory_limit="1MiB")
    weights, traces = jnp.ones((1024, 1024)), []
    predict = jit(lambda x: traces.append(1) or x @ weights)
    for length in range(1, 5):
        assert predict(np.ones(1024, np.float32))[0] == 1024
        jit(jnp.sin)(np.ones(length))
    assert len(traces) == 1


def test_callbacks_are_never_shared_and_die_with_their_function():
    def call(value):
        table = np.float32([value])
        result = jit(lambda x: jax.pure_callback(lambda _: table[0], x, x))(jnp.float32(0))
        return float(result), weakref.ref(table)

    results, tables = zip(*map(call, range(6)), strict=True)
    assert results == tuple(range(6))
    jitkeep.clear()
    gc.collect()
    jax.block_until_ready(jnp.zeros(3) + 1)  # XLA frees Python's objects at its next call.
    gc.collect()
    assert sum(table() is not None for table in tables) <= 1


@pytest.mark.skipif(jax.__version_info__ < (0, 8), reason="jaxlib 0.7 itself never frees it")
def test_the_metadata_of_a_pytree_counts_as_memory():
    jitkeep.configure(memory_limit="8MiB")
    apply = jit(lambda function, x: function(x))

    def call():
        table = np.ones(1 << 18, np.float32)
        apply(jax.tree_util.Partial(lambda x: x + float(table[0])), 1.0)
        return weakref.ref(table)

    tables = [call() for _ in range(30)]
    gc.collect()
    assert sum(table() is not None for table in tables) <= 8


NEEDS_REFERENCES = pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="this JAX has no new_ref")


@NEEDS_REFERENCES
def test_references_are_never_shared():
    for start in (1, 5):
        ref = jax.new_ref(jnp.float32(start))
        jit(lambda ref=ref: jax.ref.addupdate(ref, (), 1.0))()
        jit(lambda given: jax.ref.addupdate(given, (), 1.0))(ref)
        assert ref[...] == start + 2


@NEEDS_REFERENCES
def test_a_function_over_a_reference_is_not_traced_for_every_call():
    ref, traces = jax.new_ref(jnp.float32(0)), []
    bump = jit(lambda: traces.append(jax.ref.addupdate(ref, (), 1.0)))
    for _ in range(20):
        bump()
    assert ref[...] == 20
    assert len(traces) <= 4


def test_fresh_closures_on_threads_share_one_compile(counts):
    def run(offset):
        data = np.full(77, offset, np.float32)
        return float(jit(lambda x: (x * data).sum())(2.0))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(12))) == [154 * offset for offset in range(12)]
    assert counts.compiles == 1


def test_closures_over_several_devices_share_one_compile(counts):
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ["d"]), jax.P("d"))
    x = jax.device_put(np.ones(78, np.float32), rows)
    for data in np.full((3, 78), [[1], [2], [3]], np.float32):
        assert np.asarray(jit(lambda x, data=data: x * data)(x))[-1] == data[0]
    assert counts.compiles == 1


def ones_past_a_cache_line(length, offset):
    memory = np.ones(length + 16, np.float32)
    start = (offset - memory.ctypes.data) % 64 // memory.itemsize
    return memory[start : start + length]


@pytest.mark.parametrize("length", [4, 4096])
@pytest.mark.parametrize("offset", [0, 16])  # XLA borrows only aligned memory.
@pytest.mark.parametrize("convert", [np.asarray, jnp.asarray, jnp.array, jax.device_put])
def test_a_capture_keeps_the_value_that_it_was_traced_with(length, offset, convert):
    data = ones_past_a_cache_line(length, offset)
    shifted = jit(lambda x: x + convert(data))
    shifted(0.0).block_until_ready()
    data[:] = 5
    assert shifted(0.0)[0] == 1


def test_a_method_and_a_partial():
    class Model:
        @jit(static_argnums=0)
        def apply(self, x):
            return x + 1

    assert Model().apply(1) == jit(functools.partial(jnp.add, 1))(1) == 2


def test_evicting_frees_the_executable(counts):
    def live():
        return len(jax.devices()[0].client.live_executables())

    jitkeep.configure(memory_limit="2MiB")
    before = live()
    function = jit(lambda x: jnp.tanh(x).sum())
    for transform in (lambda f: f, jax.grad, jax.vmap):
        for length in range(1, 12):
            transform(function)(np.ones(length, np.float32))
    assert counts.evictions > 10
    assert live() - before <= jitkeep.stats().entries + 2
    jitkeep.clear()
    assert live() <= before


def test_an_eviction_that_arrives_during_a_sweep_is_swept_too(monkeypatch):
    first, second = jit(lambda x: x + 4), jit(lambda x: x - 4)
    first(X), second(X)
    loaded = [weakref.ref(one) for one in executables._by_id.values() if not one.is_evicted]
    steps = [lambda: steps.clear() or jitkeep._core.clear()]
    monkeypatch.setattr(collector, "at_each_sweep", steps)
    first.clear_cache()
    jitkeep.configure()
    assert not steps
    assert [one() for one in loaded[-2:]] == [None, None]


def test_clear_cache_drops_only_its_own_entries():
    first, second = jit(lambda x: x + 3), jit(lambda x: x - 3)
    first(X), second(X)
    assert jitkeep.stats().entries == 2
    first.clear_cache()
    assert jitkeep.stats().entries == 1


def test_the_numpyro_example_finds_its_weights_both_ways(host):
    pytest.importorskip("numpyro", reason="only the suite's own environment has NumPyro")
    example = Path(__file__).parents[3] / "examples" / "python" / "numpyro_svi.py"
    output = subprocess.check_output(
        [sys.executable, example, "4"], env=host.environment, text=True
    )
    true, plain, bounded = (np.array(row.split(), float) for row in re.findall(r"\[(.*?)]", output))
    np.testing.assert_allclose(bounded, plain, atol=0.011)
    assert np.corrcoef(true, bounded)[0, 1] > 0.8
