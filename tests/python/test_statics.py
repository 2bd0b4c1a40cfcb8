"""What the cache keeps of an argument that is not an array."""

import gc
import weakref

import numpy as np
import pytest

import jitkeep

EVERY_WRAPPER = pytest.mark.parametrize(
    "wrap",
    [jitkeep.jit, jitkeep.memoize, lambda f: jitkeep.jax.jit(f, static_argnums=0)],
    ids=["jit", "memoize", "jax"],
)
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


@EVERY_WRAPPER
def test_what_is_kept_counts_as_memory(wrap):
    traces = []
    twice = wrap(lambda _, x: traces.append(1) or x * 2)
    twice(ModelWithEquality(), X)
    twice(ModelWithEquality(), X)
    assert len(traces) == 1
    assert jitkeep.stats().memory_bytes > 1 << 20
