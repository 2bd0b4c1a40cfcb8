"""What is timed. Each model is written once, over the operations `xp` of either framework."""

from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

HIDDEN = 16
CLASSES = 4

JAX = SimpleNamespace(
    concatenate=jax.numpy.concatenate,
    maximum=jax.numpy.maximum,
    sqrt=jax.numpy.sqrt,
    tanh=jax.numpy.tanh,
    zeros=jax.numpy.zeros,
    logsumexp=jax.nn.logsumexp,
    sigmoid=jax.nn.sigmoid,
    softmax=jax.nn.softmax,
    scan=jax.lax.scan,
    grad=jax.grad,
    conv2d=lambda images, filters, padding: jax.lax.conv_general_dilated(
        images,
        filters,
        (1, 1),
        [(padding, padding)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    ),
    max_pool=lambda images, side: jax.lax.reduce_window(
        images, -np.inf, jax.lax.max, (1, side, side, 1), (1, side, side, 1), "VALID"
    ),
)


def arrays(*shapes: Any) -> list[Any]:
    random = np.random.default_rng(0)
    return [0.3 * random.standard_normal(shape, np.float32) for shape in shapes]


def lstm_inputs(steps: int) -> list[Any]:
    parameters = arrays((1 + HIDDEN, 4 * HIDDEN), 4 * HIDDEN, (HIDDEN, 1))
    return [parameters, *arrays((steps + 1, 32, 1))]


def cnn_inputs(images: int, height: int, width: int) -> list[Any]:
    parameters = arrays((3, 3, 1, 8), 8, (3, 3, 8, 16), 16, (16, CLASSES))
    one_hot = np.eye(CLASSES, dtype=np.float32)[np.arange(images) % CLASSES]
    return [parameters, *arrays((images, height, width, 1)), one_hot]


def layer(xp: Any, x: Any, w: Any, b: Any) -> Any:
    h = xp.tanh(x @ w + b)
    return (h * xp.sigmoid(h)).sum(axis=1)


def softmax(xp: Any, x: Any) -> Any:
    return xp.softmax(x)


def layer_norm(xp: Any, x: Any, gain: Any, bias: Any) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    variance = (centred * centred).mean(axis=1, keepdims=True)
    return centred * (1 / xp.sqrt(variance + 1e-5)) * gain + bias


def matmul(xp: Any, a: Any, b: Any) -> Any:
    return a @ b


def _descend(xp: Any, loss: Any, parameters: list[Any]) -> list[Any]:
    return [p - 0.01 * g for p, g in zip(parameters, xp.grad(loss)(parameters), strict=True)]


def lstm_step(xp: Any, parameters: list[Any], waves: Any) -> list[Any]:
    """The network of examples/workloads/lstm.cpp."""

    def loss(p: list[Any]) -> Any:
        def cell(state: tuple[Any, Any], x: Any) -> Any:
            gates = xp.concatenate([x, state[0]], 1) @ p[0] + p[1]
            forget, admit, news, show = (gates[:, i * HIDDEN : (i + 1) * HIDDEN] for i in range(4))
            memory = xp.sigmoid(forget + 1) * state[1] + xp.sigmoid(admit) * xp.tanh(news)
            return (xp.sigmoid(show) * xp.tanh(memory), memory), None

        zeros = xp.zeros((waves.shape[1], HIDDEN), np.float32)
        (last, _), _ = xp.scan(cell, (zeros, zeros), waves[:-1])
        error = last @ p[2] - waves[-1]
        return (error * error).mean()

    return _descend(xp, loss, parameters)


def cnn_step(xp: Any, parameters: list[Any], images: Any, one_hot: Any) -> list[Any]:
    """The network of examples/workloads/cnn.cpp."""

    def loss(p: list[Any]) -> Any:
        x = xp.max_pool(xp.maximum(xp.conv2d(images, p[0], padding=1) + p[1], 0), 2)
        x = xp.maximum(xp.conv2d(x, p[2], padding=1) + p[3], 0)
        logits = x.mean(axis=(1, 2)) @ p[4]
        return (xp.logsumexp(logits, 1) - (logits * one_hot).sum(axis=1)).mean()

    return _descend(xp, loss, parameters)
