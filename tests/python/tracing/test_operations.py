"""A traced function gives what the same code gives on NumPy's arrays."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jitkeep

RANDOM = np.random.default_rng(1)
A = RANDOM.uniform(0.5, 2, (4, 6))
B = RANDOM.uniform(0.5, 2, (4, 6))
IMAGES = RANDOM.normal(size=(1, 4, 4, 2))

SAME_CODE = [
    lambda a, b: (a + b, a - 1, 2 - a, a * b, a / b, 2 / a, a**b, 2**a, a**2, -a, +a, abs(a - b)),
    lambda a, b: (
        a < b,
        a <= 1,
        a > b,
        a >= b,
        a == b,
        a != b,
        (a > 1) & (b > 1),
        ~(a > 1) | (b > 1),
    ),
    lambda a, b: [
        f(a) for f in (np.exp, np.log, np.log1p, np.sqrt, np.sin, np.cos, np.tanh, np.square)
    ],
    lambda a, b: (
        np.minimum(a, b),
        np.maximum(a, 1),
        np.where(a > b, a, 0),
        A * b,
        np.float64(2) * a,
    ),
    lambda a, b: (
        a.sum(),
        a.sum(0),
        a.mean(axis=-1, keepdims=True),
        np.max(a, axis=(0, 1)),
        a.min(1),
    ),
    lambda a, b: (a.argmax(), a.argmin(axis=1), np.argmax(a, axis=0, keepdims=True), (a > 1).sum()),
    lambda a, b: (
        a @ b.T,
        a[0] @ b[1],
        A @ b.T,
        a.reshape(2, -1),
        a.reshape((2, 2, 6)).transpose(1, 2, 0),
    ),
    lambda a, b: (np.concatenate([a, b], axis=1), np.stack([a, b]), np.broadcast_to(a, (2, 4, 6))),
    lambda a, b: (a[1], a[-1, 2], a[1:, ::2], a[..., None], a[::-1], a[:, [3, 0]], a[None, :, -2:]),
    lambda a, b: (
        np.take(a, [5, 7]),
        np.take(a, [1], axis=1),
        a.astype(np.int32),
        np.zeros_like(a),
        *a,
    ),
]


@pytest.mark.parametrize("function", SAME_CODE)
def test_agrees_with_numpy(function):
    for found, expected in zip(jitkeep.jit(function)(A, B), function(A, B), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("traced", "expected"),
    [
        (jitkeep.sigmoid, 1 / (1 + np.exp(-A))),
        (jitkeep.erf, np.vectorize(math.erf)(A)),
        (jitkeep.softmax, np.exp(A) / np.exp(A).sum(1, keepdims=True)),
        (lambda a: jitkeep.logsumexp(a, 0), np.log(np.exp(A).sum(0))),
        (lambda a: a + jitkeep.iota(6), A + np.arange(6)),
        (lambda a: jitkeep.dynamic_slice(a, [1, 2], (2, 3)), A[1:3, 2:5]),
        (lambda a: jitkeep.dynamic_update_slice(a, a[:1], [3, 0]), A[[0, 1, 2, 0]]),
        (lambda _: jitkeep.max_pool(IMAGES, 2), IMAGES.reshape(1, 2, 2, 2, 2, 2).max((2, 4))),
        (lambda _: jitkeep.avg_pool(IMAGES, 2), IMAGES.reshape(1, 2, 2, 2, 2, 2).mean((2, 4))),
        (
            lambda a: jitkeep.conv2d(IMAGES, a[:2].reshape(1, 1, 2, 6), 2),
            IMAGES[:, ::2, ::2] @ A[:2],
        ),
        (lambda a: jitkeep.fori_loop(0, 3, lambda i, c: {"x": c["x"] + i}, {"x": a})["x"], A + 3),
        (lambda a: jitkeep.scan(lambda c, x: (c + x, c + x), a[0] * 0, a)[1], A.cumsum(0)),
        (lambda a: jitkeep.while_loop(lambda c: c.min() < 2, lambda c: c * 2, a), A * 4),
        (lambda a: jitkeep.cond(a.sum() < 0, lambda x: x, lambda x: -x, a), -A),
    ],
)
def test_agrees_with_its_definition(traced, expected):
    assert_allclose(jitkeep.jit(traced)(A), expected, rtol=1e-12)


def test_random_numbers_follow_their_key():
    draw = jitkeep.jit(lambda key: jitkeep.random_normal(jitkeep.fold_in(key, 1), 10_000))
    first = draw(np.int64(1))
    assert abs(first.mean()) < 0.05
    assert abs(first.std() - 1) < 0.05
    assert (first == draw(np.int64(1))).all()
    assert (first != draw(np.int64(2))).all()


def test_gradients_have_the_form_of_their_argument():
    def loss(weights, x):
        h = np.tanh(x * weights["scale"] + weights["shift"][0])
        return h.sum(), h

    both = jitkeep.value_and_grad(loss, has_aux=True)
    for function in (both, jitkeep.jit(both)):
        (value, h), gradient = function({"scale": A, "shift": [np.float64(0.5)]}, B)
        assert_allclose(value, np.tanh(A * B + 0.5).sum())
        assert_allclose(gradient["scale"], (1 - h**2) * B)
        assert_allclose(gradient["shift"], [(1 - h**2).sum()])


def test_a_gradient_at_new_floats_compiles_once(counts):
    second = jitkeep.grad(jitkeep.grad(lambda x: x * x * x))
    assert [second(x) for x in (1.0, 2.0, 3.0)] == [6, 12, 18]
    assert counts.compiles == 1


@pytest.mark.parametrize(
    ("traced", "error", "words"),
    [
        (lambda a: a[9], IndexError, "out of range"),
        (lambda a: a[a > 1], IndexError, "mask"),
        (lambda a: a[[0], [6]], IndexError, "index 6 is out of range for axis 1"),
        (lambda a: jitkeep.fori_loop(0, 2, lambda i, c: (c, c), a), jitkeep.Error, "same form"),
        (jitkeep.grad(lambda a: a), jitkeep.Error, "rank 0"),
    ],
)
def test_what_cannot_be_traced_says_why(traced, error, words):
    with pytest.raises(error, match=words):
        jitkeep.jit(traced)(A)
