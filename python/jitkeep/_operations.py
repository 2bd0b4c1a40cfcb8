"""The operations of a traced function. docs/tracing.md has their rules."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from . import _dtypes
from ._tracing.tensor import (
    Axes,
    Length,
    Operand,
    Shape,
    Tensor,
    apply,
    as_tensor,
    check,
    unwrap,
    unwrap_shape,
)

_Function = TypeVar("_Function", bound=Callable[..., Tensor])


def _named(name: str, function: _Function) -> _Function:
    function.__name__ = function.__qualname__ = name
    return function


def _unary(name: str) -> Callable[[Operand], Tensor]:
    return _named(name, lambda x: apply(name, unwrap(x)))


def _binary(name: str) -> Callable[[Operand, Operand], Tensor]:
    return _named(name, lambda a, b: apply(name, unwrap(a), unwrap(b)))


class _Reduction(Protocol):
    def __call__(self, x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor: ...


def _reduction(name: str) -> _Reduction:
    def reduce(x: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
        x = as_tensor(x)
        result = apply(name, unwrap(x), range(x.ndim) if axis is None else axis, keepdims)
        # A sum starts from +0, even that of one term.
        is_of_one = type(x.size) is int and x.size == result.size
        return result + 0 if is_of_one and name in ("sum", "mean") else result

    return _named(name, reduce)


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
floor_divide = _binary("floor_divide")
remainder = _binary("remainder")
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


def divmod(a: Operand, b: Operand) -> tuple[Tensor, Tensor]:
    return floor_divide(a, b), remainder(a, b)


def power_of_each(a: Operand, b: Operand) -> Tensor:
    """As `pow`, but 0.5 is an exponent like any other."""
    result = apply("pow", unwrap(a), unwrap(b))
    if result.dtype.kind == "i" and (_is_traced(b) or np.any(np.less(b, 0))):
        negative = broadcast_to(less(b, 0), result.shape)
        check(negative, ValueError, "an integer has no negative power; convert with astype")
    return result


def pow(a: Operand, b: Operand) -> Tensor:
    """As in NumPy, a single exponent of 0.5 takes the root, which differs at -inf and -0."""
    result = power_of_each(a, b)
    if result.dtype not in (np.float32, np.float64) or not _may_be_one_half(b):
        return result
    base = broadcast_to(astype(a, result.dtype), result.shape)
    if not _is_traced(b):
        return sqrt(base)
    has_sign = (base < 0) | (1 / base < 0)
    return where(equal(b, 0.5) & has_sign, stop_gradient(sqrt(base)), result)._as_result()


def _is_traced(x: Operand) -> bool:
    return not isinstance(x, (int, float, list, tuple, np.generic, np.ndarray))


def _may_be_one_half(x: Operand) -> bool:
    if not _is_traced(x):
        return np.size(x) == 1 and bool(np.equal(x, 0.5))
    x = as_tensor(x)
    return x.dtype.kind != "i" and type(x.size) is int and x.size == 1


def clip(x: Operand, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    """A NaN wins, and so does `max` if it is below `min`."""
    x = as_tensor(x)
    if x.dtype.kind == "i":  # A number that the dtype cannot reach is no bound.
        limits = np.iinfo(x.dtype)
        min = None if type(min) is int and min <= limits.min else min
        max = None if type(max) is int and max >= limits.max else max
    if max is not None and type(max) not in (bool, int, float):  # Then `min` yields to both.
        x = x.astype(minimum(x, max).dtype)
    x = x._as_result() if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def dot(a: Operand, b: Operand) -> Tensor:
    """Sums over the last axis of `a` and the last but one, or the only one, of `b`."""
    a, b = as_tensor(a), as_tensor(b)
    if a.ndim == 0 or b.ndim == 0:
        return a.astype(a.dtype) * b.astype(b.dtype)
    if a.ndim == 1 or b.ndim <= 2:
        return matmul(a, b)
    *batch, depth, width = b.shape
    columns = b.transpose(-2, *range(len(batch)), -1).reshape(depth, math.prod(batch) * width)
    return matmul(a, columns).reshape(*a.shape[:-1], *batch, width)


def var(x: Operand, axis: Axes = None, *, ddof: Operand = 0, keepdims: bool = False) -> Tensor:
    """The sum of squared distances from the mean, divided by their number less `ddof`."""
    x = as_tensor(x)
    x = x.astype(np.float64 if x.dtype.kind in "bi" else x.dtype)
    total = sum(x, axis, keepdims=True)
    axes = range(x.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, x.ndim)
    count = math.prod(x.shape[axis] for axis in axes)
    distance = x - (total.astype(np.float64) / count).astype(x.dtype)
    squares = sum(distance * distance, axis, keepdims=keepdims)
    return (squares.astype(np.float64) / maximum(subtract(count, ddof), 0)).astype(x.dtype)


def std(x: Operand, axis: Axes = None, *, ddof: Operand = 0, keepdims: bool = False) -> Tensor:
    return sqrt(var(x, axis, ddof=ddof, keepdims=keepdims))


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
    return apply("where", unwrap(condition), unwrap(a), unwrap(b))._as_array()


def astype(x: Operand, dtype: DTypeLike) -> Tensor:
    return as_tensor(x).astype(dtype)


def reshape(x: Operand, shape: Shape) -> Tensor:
    return as_tensor(x).reshape(shape)


def transpose(x: Operand, axes: Axes = None) -> Tensor:
    return as_tensor(x).transpose(axes)


def broadcast_to(x: Operand, shape: Shape) -> Tensor:
    x = as_tensor(x)
    return x._viewed(apply("broadcast_to", unwrap(x), unwrap_shape(shape)), "a broadcast view")


def zeros(shape: Shape, dtype: DTypeLike = np.float64) -> Tensor:
    return broadcast_to(astype(0, dtype), shape).copy()


def ones(shape: Shape, dtype: DTypeLike = np.float64) -> Tensor:
    return broadcast_to(astype(1, dtype), shape).copy()


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    return apply("concatenate", [*map(unwrap, parts)], axis)


def stack(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    return apply("stack", [*map(unwrap, parts)], axis)


def iota(count: int | Length, dtype: DTypeLike = np.int64) -> Tensor:
    return apply("iota", unwrap_shape(count), _dtypes.name_of(dtype))


def take(x: Operand, indices: Operand, axis: int | None = None) -> Tensor:
    """An index that is out of range is moved into it, where `x[i]` and numpy.take raise."""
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
    "clip",
    "concatenate",
    "constant",
    "conv2d",
    "cos",
    "divide",
    "divmod",
    "dot",
    "dynamic_slice",
    "dynamic_update_slice",
    "equal",
    "erf",
    "exp",
    "floor_divide",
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
    "remainder",
    "reshape",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "stack",
    "std",
    "stop_gradient",
    "subtract",
    "sum",
    "take",
    "tanh",
    "transpose",
    "var",
    "where",
    "zeros",
]
