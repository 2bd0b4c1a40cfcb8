"""The Python around NumPy's operations: handlers, type tests, error modes and side effects."""

import collections
import collections.abc
import copy
import functools
import logging
import math
import numbers
import random
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitkeep
from jitkeep import jit

X = np.array([1.0, 2, 4])


def with_fallback(attempt):
    def function(x):
        try:
            return attempt(x)
        except Exception:
            return x

    return function


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda x: x / float(x.max()), "no value"),
        (lambda x: x * len(range(x.argmax())), "no value"),
        (lambda x: x * {x.max(): 2}[4], "no value"),
        (np.asarray, "no value"),
        (np.linalg.norm, "numpy.linalg.norm"),
        (np.arctan, "numpy.arctan"),
        (lambda x: x.cumsum(), "ndarray.cumsum"),
        (lambda x: x.max().is_integer(), "float64.is_integer"),
        (lambda x: x * getattr(x, "nbytes", 1), "ndarray.nbytes"),
        (lambda x: x[x > 1], "mask"),
        (lambda x: x[True], "an index"),
        (lambda x: x.astype("u1"), "uint8"),
        (lambda x: x.copy(order="F"), "order"),
        (lambda x: x.argmax() << 1, "<<"),
        (lambda x: round(x.max()), "round"),
        (lambda x: f"{x.max():.2f}", "format"),
        (lambda x: x * math.sqrt(x.shape[0]), "dynamic axis"),
        (lambda x: x * -x.shape[0], "dynamic axis"),
        (lambda x: x * (x.shape[0] in {3}), "dynamic axis"),
        (lambda x: jit(lambda found: found.append(1))([x]), "changed a list"),
    ],
)
def test_a_refusal_that_is_caught_still_fails_the_trace(attempt, words):
    function = with_fallback(attempt)
    in_a_loop = functools.partial(jitkeep.fori_loop, 0, 2, lambda _, x: function(x))
    for traced in (function, in_a_loop):
        with pytest.raises(TypeError, match=f"caught an error.*{words}"):
            jit(traced)(jitkeep.dynamic(X))


@pytest.mark.parametrize(
    "attempt",
    [
        lambda x: x[7],
        lambda x: x * len(x.sum()),
        lambda x: x * len([*x.sum()]),
        lambda x: x * [1, 2][x[0]],
        lambda x: x.values,
        lambda x: jit(lambda x: x * {}["absent"])(x),
    ],
)
def test_an_error_that_numpy_raises_too_can_be_caught(attempt):
    function = with_fallback(attempt)
    assert_array_equal(jit(function)(X), function(X))


def test_a_refusal_of_another_trace_can_be_caught():
    function = with_fallback(lambda x: x * jit(float)(X))
    assert_array_equal(jit(function)(X), X)


def test_questions_about_types_have_numpys_answers():
    kinds = [np.ndarray, np.generic, np.floating, np.float32, np.integer, np.bool_, float, int]
    kinds += [numbers.Real, numbers.Integral, collections.abc.Iterable]
    names = ["shape", "ravel", "tolist", "is_integer", "mro", "__len__", "__iter__"]
    kind_of = functools.singledispatch(lambda _: "other")
    kind_of.register(np.ndarray, lambda _: "array")
    answers = []

    def ask(x, scalar):
        arrays = [x, x * 2, x[0, ...], np.where(scalar, 1, 2)]
        scalars = [scalar, x.sum(), x[0].astype("f4"), x.argmax(), x[0] > 0]
        for value in [*arrays, *scalars, x.shape[0], copy.deepcopy(x.size)]:
            answers.append([isinstance(value, kind) for kind in kinds])
            answers.append([hasattr(value, name) for name in names])
            answers.append([np.isscalar(value), kind_of(value)])
        return x

    ask(X, np.int32(1))
    expected, answers = answers, []
    jit(ask)(jitkeep.dynamic(X), np.int32(1))
    assert answers == expected


def test_jitkeep_still_tells_a_tensor_from_an_array():
    kept = []
    jit(lambda x: kept.append((x, isinstance(x, jitkeep.Tensor))) or x)(X)
    [(tensor, is_tensor)] = kept
    assert is_tensor
    assert not isinstance(tensor, np.ndarray)
    with pytest.raises(TypeError, match="Tensor cannot be in a key"):
        jit(jitkeep.memoize(lambda x: x))(X)


@pytest.mark.parametrize("mode", ["raise", "call"])
def test_an_errstate_that_a_kernel_would_ignore_is_refused(mode):
    def guarded(x):
        with np.errstate(divide=mode):
            return x / (x - 1)

    words = rf"errstate\(divide='{mode}'\)"
    for traced in (guarded, with_fallback(guarded)):
        with pytest.raises(TypeError, match=words):
            jit(traced)(X)

    inverse = jit(lambda x: 1 / x)
    with np.errstate(all="ignore"):
        assert inverse(X - 1)[0] == np.inf
        with np.errstate(divide=mode), pytest.raises(TypeError, match=words):
            inverse(X - 1)
        assert inverse(X - 1)[0] == np.inf


GENERATOR = np.random.default_rng(0)


class Noisy:
    def __init__(self):
        self.generator = random.Random(0)

    def add(self, x):
        return x + self.generator.random()


@pytest.mark.parametrize(
    ("noisy", "source"),
    [
        (lambda x: x + np.random.rand(3), "numpy.random"),
        (lambda x: x + np.random.randn(), "numpy.random"),
        (lambda x: x if random.random() < 0.5 else -x, "the module random"),
        (lambda x: x + GENERATOR.normal(size=3), "a generator that it captures"),
        (Noisy().add, "a generator that it captures"),
    ],
)
def test_a_draw_that_a_kernel_would_repeat_is_refused(noisy, source):
    with pytest.raises(TypeError, match=f"drew from {source}"):
        jit(noisy)(X)


def test_a_seeded_generator_of_the_bodys_own_is_traced():
    def noisy(x):
        return x + np.random.default_rng(1).normal(size=3)

    assert_array_equal(jit(noisy)(X), noisy(X))


def test_another_threads_draw_is_no_reason_to_refuse():
    threads = [threading.Thread(target=draw) for draw in (np.random.rand, random.random)]
    weights = np.arange(300.0).reshape(100, 3)

    def interrupted(x):
        if threads:
            threads[-1].start()
            threads.pop().join()
        return (weights * len(threads) + weights) @ x

    assert_array_equal(jit(interrupted)(jitkeep.dynamic(X)), weights @ X)


def test_numpys_generator_is_watched_from_its_import(host):
    said = host.run("""
        import jitkeep, numpy as np
        try:
            jitkeep.jit(lambda x: x + np.random.rand())(np.ones(3))
        except TypeError as error:
            print(error)
    """)
    assert "drew from numpy.random" in said


class Model:
    def __init__(self):
        self.weights, self.steps, self.log = np.ones(3), 0, logging.getLogger("model")

    @functools.cached_property
    def doubled(self):
        return self.weights * 2

    def predict(self, x):
        self.log.debug("predicting")
        return x * self.doubled

    def learn(self, x):
        self.weights = self.weights + x

    def remember(self, x):
        self.total = x.sum(), x.shape

    def count(self, x):
        self.steps += 1

    def decay(self, x):
        self.weights *= 0.5


@pytest.mark.parametrize("change", [Model.learn, Model.remember, Model.count, Model.decay])
def test_a_change_to_a_static_argument_is_refused(change):
    with pytest.raises(TypeError, match="changed its argument of type Model"):
        jit(lambda models, x: change(models["first"], x))({"first": Model()}, jitkeep.dynamic(X))


def test_a_draw_from_an_argument_is_refused():
    with pytest.raises(TypeError, match="changed its argument of type Generator"):
        jit(lambda x, generator: x + generator.normal())(X, np.random.default_rng(0))


def test_a_static_argument_may_fill_its_caches():
    assert_array_equal(jit(Model.predict)(Model(), X), X * 2)


def test_exp_keeps_subnormal_results():
    x = np.linspace(-110, -80, 3001, dtype="f4")
    assert_allclose(jit(np.exp)(x), np.exp(x.astype("f8")).astype("f4"), 3e-7, 1.5e-45)


@pytest.mark.parametrize(
    ("first", "second", "is_refused"),
    [
        (lambda y: {"a": y}, lambda y: {"b": y}, True),
        (lambda y: [y], lambda y: y, True),
        (lambda y: (y, None), lambda y: (None, y), True),
        (*[lambda y: collections.namedtuple("Total", "value")(y)] * 2, False),
    ],
)
def test_an_eviction_changes_no_results_form(first, second, is_refused):
    form, ones = first, np.ones(100_000, "f4")  # Too large for the trace to be kept whole.
    total, x = jit(lambda x: form((x * ones).sum())), np.float32(1)
    jitkeep.configure(memory_limit="8MiB")
    before = total(x)
    form = second
    jitkeep.configure(memory_limit="1MiB")
    fill = jitkeep.memoize(lambda n: bytes(10_000))
    for n in range(10_000):
        if n % 100 == 0 and not total.is_ready(x):
            break
        fill(n), fill(n)
    assert not total.is_ready(x)
    if is_refused:
        with pytest.raises(jitkeep.Error, match="another answer"):
            total(x)
    else:
        assert total(x) == before
