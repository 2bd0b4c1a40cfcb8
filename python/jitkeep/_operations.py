"""The operations of a traced function. docs/tracing.md has their rules."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from . import _dtypes
from ._tensor import (
    NUMPY_FUNCTIONS,
    Axes,
    Length,
    Operand,
    Shape,
    Tensor,
    apply,
    as_tensor,
    unwrap,
    unwrap_shape,
)


def _unary(name: str) -> Callable[[Operand], Tensor]:
    return lambda x: apply(name, unwrap(x))


def _binary(name: str) -> Callable[[Operand, Operand], Tensor]:
    return lambda a, b: apply(name, unwrap(a), unwrap(b))


class _Reduction(Protocol):
    def __call__(self, x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor: ...


def _reduction(name: str) -> _Reduction:
    def reduce(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        x = as_tensor(x)
        return apply(name, unwrap(x), range(x.ndim) if axis is None else axis, keepdims)

    return reduce


negative = _unary("negative")
abs = _unary("abs")
exp = _unary("exp")
log = _unary("log")
log1p = _unary("log1p")
sqrt = _unary("sqrt")
sin = _unary("sin")
cos = _unary("cos")
tanh = _unary("tanh")
sigmoid = _unary("sigmoid")
erf = _unary("erf")
logical_not = _unary("logical_not")
stop_gradient = _unary("stop_gradient")

add = _binary("add")
subtract = _binary("subtract")
multiply = _binary("multiply")
divide = _binary("divide")
pow = _binary("pow")
minimum = _binary("minimum")
maximum = _binary("maximum")
equal = _binary("equal")
not_equal = _binary("not_equal")
less = _binary("less")
less_equal = _binary("less_equal")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
matmul = _binary("matmul")
fold_in = _binary("fold_in")

sum = _reduction("sum")
mean = _reduction("mean")
max = _reduction("max")
min = _reduction("min")
logsumexp = _reduction("logsumexp")


def _position_of(name: str, x: Operand, axis: int | None, keepdims: bool) -> Tensor:
    x = as_tensor(x)
    if axis is not None:
        return apply(name, unwrap(x), axis, keepdims)
    return apply(name, unwrap(x.reshape(x.size)), 0, False).reshape([1] * x.ndim * keepdims)


def argmax(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _position_of("argmax", x, axis, keepdims)


def argmin(x: Operand, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return _position_of("argmin", x, axis, keepdims)


def softmax(x: Operand, axis: int | Sequence[int] = -1) -> Tensor:
    return apply("softmax", unwrap(x), axis)


def constant(array: Any) -> Tensor:
    """Captures the array as it is now. An array beside a tensor is captured so too."""
    return as_tensor(array)


def where(condition: Operand, a: Operand, b: Operand) -> Tensor:
    return apply("where", unwrap(condition), unwrap(a), unwrap(b))


def astype(x: Operand, dtype: DTypeLike) -> Tensor:
    return as_tensor(x).astype(dtype)


def reshape(x: Operand, shape: Shape) -> Tensor:
    return as_tensor(x).reshape(shape)


def transpose(x: Operand, axes: Axes = None) -> Tensor:
    return as_tensor(x).transpose(axes)


def broadcast_to(x: Operand, shape: Shape) -> Tensor:
    return apply("broadcast_to", unwrap(x), unwrap_shape(shape))


def zeros(shape: Shape, dtype: DTypeLike = np.float64) -> Tensor:
    return broadcast_to(astype(0, dtype), shape)


def ones(shape: Shape, dtype: DTypeLike = np.float64) -> Tensor:
    return broadcast_to(astype(1, dtype), shape)


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    return apply("concatenate", [*map(unwrap, parts)], axis)


def stack(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    return apply("stack", [*map(unwrap, parts)], axis)


def iota(count: int | Length, dtype: DTypeLike = np.int64) -> Tensor:
    return apply("iota", unwrap_shape(count), _dtypes.name_of(dtype))


def take(x: Operand, indices: Operand, axis: int | None = None) -> Tensor:
    """An index that is out of range is moved into it."""
    x = as_tensor(x)
    return apply(
        "take", unwrap(x.reshape(x.size) if axis is None else x), unwrap(indices), axis or 0
    )


def dynamic_slice(x: Operand, starts: Sequence[Operand], shape: Shape) -> Tensor:
    return apply("dynamic_slice", unwrap(x), [*map(unwrap, starts)], unwrap_shape(shape))


def dynamic_update_slice(x: Operand, update: Operand, starts: Sequence[Operand]) -> Tensor:
    return apply("dynamic_update_slice", unwrap(x), unwrap(update), [*map(unwrap, starts)])


def conv2d(images: Operand, filters: Operand, stride: Shape = 1, padding: Shape = 0) -> Tensor:
    """Images are [batch, height, width, channels], and filters [height, width, in, out]."""
    return apply("conv2d", unwrap(images), unwrap(filters), (stride, padding))


def max_pool(images: Operand, window: Shape, stride: Shape = (), padding: Shape = 0) -> Tensor:
    return apply("max_pool", unwrap(images), window, (stride, padding))


def avg_pool(images: Operand, window: Shape, stride: Shape = (), padding: Shape = 0) -> Tensor:
    return apply("avg_pool", unwrap(images), window, (stride, padding))


def random_bits(key: Operand, shape: Shape = ()) -> Tensor:
    return apply("random_bits", unwrap(key), unwrap_shape(shape))


def random_uniform(key: Operand, shape: Shape = (), dtype: DTypeLike = np.float32) -> Tensor:
    return apply("random_uniform", unwrap(key), unwrap_shape(shape), _dtypes.name_of(dtype))


def random_normal(key: Operand, shape: Shape = (), dtype: DTypeLike = np.float32) -> Tensor:
    return apply("random_normal", unwrap(key), unwrap_shape(shape), _dtypes.name_of(dtype))


__all__ = [
    "abs",
    "add",
    "argmax",
    "argmin",
    "astype",
    "avg_pool",
    "broadcast_to",
    "concatenate",
    "constant",
    "conv2d",
    "cos",
    "divide",
    "dynamic_slice",
    "dynamic_update_slice",
    "equal",
    "erf",
    "exp",
    "fold_in",
    "greater",
    "greater_equal",
    "iota",
    "less",
    "less_equal",
    "log",
    "log1p",
    "logical_and",
    "logical_not",
    "logical_or",
    "logsumexp",
    "matmul",
    "max",
    "max_pool",
    "maximum",
    "mean",
    "min",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "ones",
    "pow",
    "random_bits",
    "random_normal",
    "random_uniform",
    "reshape",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "stack",
    "stop_gradient",
    "subtract",
    "sum",
    "take",
    "tanh",
    "transpose",
    "where",
    "zeros",
]

NUMPY_FUNCTIONS.update(
    {name: globals()[name] for name in __all__},
    absolute=abs,
    power=pow,
    amax=max,
    amin=min,
    expit=sigmoid,
    bitwise_and=_binary("bitwise_and"),
    bitwise_or=_binary("bitwise_or"),
    square=lambda x: x * x,
    zeros_like=lambda x: zeros(x.shape, x.dtype),
    ones_like=lambda x: ones(x.shape, x.dtype),
)
