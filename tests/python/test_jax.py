"""jitkeep.jax.jit beside jax.jit."""

import dataclasses
import functools
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jitkeep
from jitkeep.jax import jit

jax.config.update("jax_num_cpu_devices", 2)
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
    with jax.enable_x64(True):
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


def test_defers_inside_a_transformation():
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


def test_callbacks_and_references_are_never_shared():
    def calling(value):
        return jit(lambda x: jax.pure_callback(lambda _: np.float32(value), x, x))

    assert [calling(value)(jnp.float32(0)) for value in (1, 2)] == [1, 2]
    for start in (1, 5):
        ref = jax.new_ref(jnp.float32(start))
        jit(lambda ref=ref: jax.ref.addupdate(ref, (), 1.0))()
        jit(lambda given: jax.ref.addupdate(given, (), 1.0))(ref)
        assert ref[...] == start + 2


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


def test_evicting_drops_the_executable(counts):
    def live():
        return len(jax.devices()[0].client.live_executables())

    jitkeep.configure(memory_limit="1MiB")
    before = live()
    function = jit(lambda x: jnp.tanh(x).sum())
    for length in range(1, 25):
        function(np.ones(length, np.float32))
    assert counts.evictions > 0
    assert live() - before == jitkeep.stats().entries
    function.clear_cache()
    assert live() == before


def test_sweeping_traces_leaves_other_functions_compiled():
    traces = []
    other = jax.jit(lambda x: traces.append(1) or jnp.tanh(x))
    jax.vmap(other)(X)
    for length in range(70):
        jit(lambda x, _: x)(1.0, np.ones(length))
    jax.vmap(other)(X)
    assert len(traces) == 1


def test_a_second_process_compiles_nothing_unless_the_flags_differ(host):
    code = """
        import jax, numpy as np, jitkeep
        compiles = []
        jax.monitoring.register_event_duration_secs_listener(
            lambda event, *_, **__: "backend_compile" in event and compiles.append(event))
        @jitkeep.jax.jit
        def layer(x):
            return jax.numpy.tanh(x).sum()
        print([float(layer(np.zeros(n))) for n in (1, 2)], len(compiles))
    """
    assert host.run(code) == "[0.0, 0.0] 2"
    assert host.run(code) == "[0.0, 0.0] 0"
    assert "layer" in host.cachectl("list")
    assert host.run(code, XLA_FLAGS="--xla_cpu_enable_fast_math=true") == "[0.0, 0.0] 2"


def test_the_numpyro_example_finds_its_weights_both_ways(host):
    example = Path(__file__).parents[2] / "examples" / "python" / "numpyro_svi.py"
    output = subprocess.check_output(
        [sys.executable, example, "4"], env=host.environment, text=True
    )
    true, plain, bounded = (np.array(row.split(), float) for row in re.findall(r"\[(.*?)]", output))
    np.testing.assert_allclose(bounded, plain, atol=0.011)
    assert np.corrcoef(true, bounded)[0, 1] > 0.8
