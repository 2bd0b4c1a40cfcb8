"""What the cache keeps of an argument that is not an array."""

import gc
import weakref

import numpy as np
import pytest

import jitkeep

X = np.ones(3, np.float32)


class Model:
    def __init__(self):
        self.weights = np.ones(1 << 20, np.uint8)

    def apply(self):
        pass


class ModelWithEquality(Model):
    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0


@pytest.mark.parametrize("wrap", [jitkeep.jit, jitkeep.memoize])
@pytest.mark.parametrize("part", [lambda m: m, lambda m: m.apply, lambda m: lambda: m])
def test_what_equals_only_itself_is_not_kept_alive(wrap, part):
    traces = []
    twice = wrap(lambda _, x: traces.append(1) or x * 2)
    for made in (1, 2):
        model = Model()
        static, weights = part(model), weakref.ref(model.weights)
        twice(static, X)
        twice(static, X)
        assert len(traces) == made
        del model, static
        gc.collect()
        assert weights() is None


@pytest.mark.parametrize("wrap", [jitkeep.jit, jitkeep.memoize])
def test_what_is_compared_by_content_is_not_kept_alive(wrap):
    traces = []
    twice, model = wrap(lambda _, x: traces.append(1) or x * 2), ModelWithEquality()
    twice(model, X)
    weights = weakref.ref(model.weights)
    del model
    assert weights() is None
    twice(ModelWithEquality(), X)
    assert len(traces) == 1


class Slotted:
    """It cannot be weakly referred to."""

    __slots__ = ("weights",)


SLOTTED = Slotted()
SLOTTED.weights = np.ones(1 << 20, np.uint8)


@pytest.mark.parametrize(
    "wrap",
    [jitkeep.jit, jitkeep.memoize, lambda f: jitkeep.jax.jit(f, static_argnums=0)],
    ids=["jit", "memoize", "jax"],
)
def test_what_is_kept_counts_as_memory(wrap):
    traces = []
    twice = wrap(lambda _, x: traces.append(1) or x * 2)
    twice(SLOTTED, X)
    twice(SLOTTED, X)
    assert len(traces) == 1
    assert jitkeep.stats().memory_bytes > 1 << 20


@pytest.mark.parametrize("static", [1, Model()], ids=["a number", "an object"])
@pytest.mark.parametrize("first", [2.0, np.full(30, 2.0)], ids=["baked in", "captured"])
def test_an_eviction_changes_no_answer(first, static):
    scale = first
    scaled = jitkeep.jit(lambda _, x: x * scale)
    assert scaled(static, np.ones(30))[0] == 2
    scale = first + 1
    jitkeep.configure(memory_limit="1MiB")
    fill = jitkeep.memoize(lambda n: bytes(1000))
    for n in range(100_000):
        if n % 500 == 0 and not scaled.is_ready(static, np.ones(30)):
            break
        fill(n), fill(n)
    assert not scaled.is_ready(static, np.ones(30))
    assert scaled(static, np.ones(30))[0] == 2
    scaled.clear()
    assert scaled(static, np.ones(30))[0] == 3
