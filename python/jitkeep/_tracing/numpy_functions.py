"""What NumPy's own functions do when they are given a tensor: the same, or they refuse."""

import functools
import inspect
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _operations as operations
from .._errors import Error
from .indexing import as_indices, as_int64, take_checked
from .tensor import NUMPY_FUNCTIONS, Axes, Length, Operand, Tensor, as_tensor

_signature_of = functools.cache(inspect.signature)


def call_function(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}"
    if function not in NUMPY_FUNCTIONS:
        raise TypeError(f"jitkeep cannot trace {name}")
    traced = NUMPY_FUNCTIONS[function]
    kwargs = {key: value for key, value in kwargs.items() if key != "out" or value is not None}
    try:
        _signature_of(traced).bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"jitkeep cannot trace this call of {name}: {error}") from None
    return traced(*args, **kwargs)


def call_ufunc(ufunc: np.ufunc, method: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        name = f"numpy.{name}"
    traced = NUMPY_FUNCTIONS.get(ufunc) or _of_scipy(ufunc)
    if traced is None or method != "__call__":
        raise TypeError(f"jitkeep cannot trace {name}.{method}".removesuffix(".__call__"))
    outs = kwargs.pop("out", [None] * ufunc.nout)
    if kwargs:
        raise TypeError(f"jitkeep cannot trace {name} with {', '.join(map(repr, kwargs))}")
    results = traced(*args) if ufunc.nout > 1 else [traced(*args)]
    # Even of a length or a loop's index, the result has a dtype.
    stored = [_store(x.astype(x.dtype), out) for x, out in zip(results, outs, strict=True)]
    return tuple(stored) if ufunc.nout > 1 else stored[0]


def _of_scipy(ufunc: np.ufunc) -> Callable[[Tensor], Tensor] | None:
    name = ufunc.__name__
    traced = {"erf": operations.erf, "expit": operations.sigmoid, "log1p": operations.log1p}
    if name not in traced or getattr(sys.modules.get("scipy.special"), name, None) is not ufunc:
        return None
    return lambda x: traced[name](
        operations.astype(x, ufunc.resolve_dtypes((as_tensor(x).dtype, None))[-1])
    )


def _store(result: Tensor, out: Any) -> Tensor:
    if out is None:
        return result
    if not isinstance(out, Tensor):
        raise TypeError("a tensor cannot be written into a NumPy array; write a = a + b")
    return out._assign(result, "out=")


def _is_scalar(operand: Any) -> bool:
    if isinstance(operand, Tensor):
        return operand._is_scalar
    return isinstance(operand, (int, float, np.generic, Length))


def _times_operator(a: Any, b: Any) -> Tensor:
    if any(isinstance(x, (list, tuple)) and _is_scalar(y) for x, y in [(a, b), (b, a)]):
        raise TypeError("a list or tuple cannot be repeated a number of times that is traced")
    return operations.multiply(a, b)


def _power_operator(a: Any, b: Any, modulus: Any = None) -> Tensor:
    """`**` takes shortcuts for arrays that numpy.power does not, and none for scalars."""
    if modulus is not None:
        raise TypeError("jitkeep cannot trace pow with a modulus")
    if _is_scalar(a) and _is_scalar(b):
        return operations.power_of_each(a, b)
    if type(b) is int and b == 2:
        return _square(a)
    if type(b) is float and b == 0.5 and a.dtype.kind == "f":
        return operations.sqrt(a)
    return operations.pow(a, b)


def _square(x: Any) -> Tensor:
    if isinstance(x, Tensor) and x.dtype == bool:
        raise Error("the square of a bool is an int8; convert with astype", "wrong_dtype")
    return operations.multiply(x, x)


def _positive(x: Operand) -> Tensor:
    if as_tensor(x).dtype == bool:
        raise Error("+ is not defined for bool; convert with astype", "wrong_dtype")
    return as_tensor(x)._as_result()


def _invert(x: Operand) -> Tensor:
    if as_tensor(x).dtype != bool:
        raise Error(f"~ is only for bools, not for {x!r}", "wrong_dtype")
    return operations.logical_not(x)


# From here on, parameters have NumPy's names and order, as far as they are traced.


def _sum(a: Tensor, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    if dtype is None:
        return operations.sum(a, axis, keepdims=keepdims)
    return operations.sum(operations.astype(a, dtype), axis, keepdims=keepdims).astype(dtype)


def _widened(a: Tensor, dtype: Any) -> Tensor:
    if dtype is None:
        return a
    if np.dtype(dtype) not in (np.float32, np.float64) or not np.can_cast(
        as_tensor(a).dtype, dtype
    ):
        raise TypeError(f"jitkeep cannot trace dtype={np.dtype(dtype)} for {a!r}; use astype")
    return operations.astype(a, dtype)


def _mean(a: Tensor, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return operations.mean(_widened(a, dtype), axis, keepdims=keepdims)


def _spread(measure: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, dtype=None, *, ddof=0, keepdims=False: measure(
        _widened(a, dtype), axis, ddof=ddof, keepdims=keepdims
    )


def _along(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda a, axis=None, *, keepdims=False: reduce(a, axis, keepdims=keepdims)


def _clip(
    a: Operand,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Tensor:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    return _store(operations.clip(a, low, high), out)


def _take(a: Operand, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Tensor:
    x = as_tensor(a)
    if axis is None:
        x, axis = x.reshape(x.size), 0
    axis = np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    indices = as_indices(indices)
    if mode == "raise":
        return take_checked(x, indices, axis)
    if mode not in ("clip", "wrap"):
        raise ValueError(f"mode must be 'raise', 'clip' or 'wrap', not {mode!r}")
    wide = as_int64(indices)
    moved = operations.maximum(wide, 0) if mode == "clip" else wide % x.shape[axis]
    return operations.take(x, moved, axis)


def _concatenate(arrays: Sequence[Operand], /, axis: int | None = 0) -> Tensor:
    if axis is None:
        return operations.concatenate([x.reshape(x.size) for x in map(as_tensor, arrays)])
    return operations.concatenate(arrays, axis)


def _like(fill: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def like(a: Operand, dtype: DTypeLike | None = None) -> Tensor:
        return fill(as_tensor(a).shape, as_tensor(a).dtype if dtype is None else dtype)

    return like


_SAME = """abs add cos divide divmod dot equal exp floor_divide greater greater_equal less
    less_equal log log1p logical_and logical_not logical_or matmul maximum minimum multiply negative
    not_equal ones pow remainder sin sqrt subtract tanh where zeros"""

NUMPY_FUNCTIONS.update({getattr(np, name): getattr(operations, name) for name in _SAME.split()})
NUMPY_FUNCTIONS.update(
    {
        operator.mul: _times_operator,
        operator.pow: _power_operator,
        np.amax: _along(operations.max),
        np.amin: _along(operations.min),
        np.argmax: _along(operations.argmax),
        np.argmin: _along(operations.argmin),
        np.astype: lambda x, dtype, /, *, copy=True: x.astype(dtype, copy=copy),
        np.bitwise_and: operations._binary("bitwise_and"),
        np.bitwise_or: operations._binary("bitwise_or"),
        np.broadcast_to: lambda array, shape: operations.broadcast_to(array, shape),
        np.clip: _clip,
        np.concatenate: _concatenate,
        np.copy: lambda a: as_tensor(a)._as_array(),
        np.invert: _invert,
        np.linalg.matmul: operations.matmul,
        np.max: _along(operations.max),
        np.mean: _mean,
        np.min: _along(operations.min),
        np.ones_like: _like(operations.ones),
        np.positive: _positive,
        np.reshape: lambda a, /, shape: operations.reshape(a, shape),
        np.square: _square,
        np.stack: lambda arrays, axis=0: operations.stack(arrays, axis),
        np.std: _spread(operations.std),
        np.sum: _sum,
        np.take: _take,
        np.transpose: lambda a, axes=None: operations.transpose(a, axes),
        np.var: _spread(operations.var),
        np.zeros_like: _like(operations.zeros),
    }
)
