"""What stands for arrays and for dynamic lengths while a function is traced."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _dtypes
from ._errors import Error

Operand: TypeAlias = "Tensor | Length | bool | int | float | np.generic | np.ndarray[Any, Any]"
Shape: TypeAlias = "int | Length | Sequence[int | Length]"
Axes: TypeAlias = "int | Sequence[int] | None"

# What NumPy's functions of these names do when they are given a tensor.
NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {}


def unwrap(operand: Any) -> Any:
    """For the native code. An array becomes a constant."""
    if isinstance(operand, (Tensor, Length)):
        return operand._value
    if isinstance(operand, (bool, int, float)) and not isinstance(operand, np.generic):
        return operand
    return _core.constant(np.array(operand) if isinstance(operand, (list, tuple)) else operand)


def unwrap_shape(shape: Any) -> Any:
    if isinstance(shape, (Sequence, np.ndarray)):
        return [unwrap_shape(length) for length in shape]
    return shape._value if isinstance(shape, Length) else shape


def apply(name: str, *operands: Any) -> Tensor:
    """The operands are unwrapped already."""
    return Tensor(_core.apply(name, operands))


def as_tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else apply("tensor", unwrap(operand))


def _operator(name: str, *, reflected: bool = False) -> Callable[[Any, Operand], Tensor]:
    def method(self: Operand, other: Operand) -> Tensor:
        a, b = (other, self) if reflected else (self, other)
        return apply(name, unwrap(a), unwrap(b))

    return method


def _numpy_function(name: str) -> Callable[..., Any]:
    if name not in NUMPY_FUNCTIONS:
        raise TypeError(f"jitkeep cannot trace numpy.{name}")
    return NUMPY_FUNCTIONS[name]


def _method(name: str) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: NUMPY_FUNCTIONS[name](*args, **kwargs)


class _Traced:
    __slots__ = ()
    _is_traced = True  # The native code looks for this.

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return apply("equal", unwrap(self), unwrap(other))

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return apply("not_equal", unwrap(self), unwrap(other))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:
            raise TypeError("a tensor cannot be written into a NumPy array; write a = a + b")
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return _numpy_function(name)(*args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _numpy_function(function.__name__)(*args, **kwargs)


class Length(_Traced):
    """The length of a dynamic axis. It can stand in shapes and bounds, and beside tensors."""

    __slots__ = ("_value",)

    def __init__(self, value: _core.Length) -> None:
        self._value = value

    def _combine(self, sign: str, name: str, a: Any, b: Any) -> Any:
        if not all(isinstance(side, (int, Length)) for side in (a, b)):
            return apply(name, unwrap(a), unwrap(b))
        return _wrap_length(_core.combine_lengths(unwrap(a), sign, unwrap(b)))

    def __add__(self, other: Any) -> Any:
        return self._combine("+", "add", self, other)

    def __sub__(self, other: Any) -> Any:
        return self._combine("-", "subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine("-", "subtract", other, self)

    def __mul__(self, other: Any) -> Any:
        return self._combine("*", "multiply", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __index__(self) -> int:
        return self._value.__index__()

    def __bool__(self) -> bool:
        return bool(self.__index__())

    def __repr__(self) -> str:
        return "?"


def _wrap_length(length: int | _core.Length) -> int | Length:
    return length if isinstance(length, int) else Length(length)


class Tensor(_Traced):
    """Stands for an array while a function is traced. It has a dtype and a shape, but no values."""

    __slots__ = ("_value",)

    def __init__(self, value: _core.Value) -> None:
        self._value = value

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.named(self._value.dtype())

    @property
    def shape(self) -> tuple[Any, ...]:
        """Of ints, and of a Length for each dynamic axis."""
        return tuple(map(_wrap_length, self._value.shape()))

    @property
    def ndim(self) -> int:
        return len(self._value.shape())

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:  # noqa: N802
        return self.transpose()

    def astype(self, dtype: DTypeLike) -> Tensor:
        return apply("astype", self._value, _dtypes.name_of(dtype))

    def reshape(self, *shape: Shape) -> Tensor:
        return apply("reshape", self._value, unwrap_shape(shape[0] if len(shape) == 1 else shape))

    def transpose(self, *axes: Axes) -> Tensor:
        order = axes[0] if len(axes) == 1 else axes or None
        return apply("transpose", self._value, range(self.ndim)[::-1] if order is None else order)

    sum, mean, max, min = _method("sum"), _method("mean"), _method("max"), _method("min")
    argmax, argmin = _method("argmax"), _method("argmin")

    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", reflected=True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")

    def __neg__(self) -> Tensor:
        return apply("negative", self._value)

    def __pos__(self) -> Tensor:
        return self

    def __abs__(self) -> Tensor:
        return apply("abs", self._value)

    def __invert__(self) -> Tensor:
        if self.dtype != bool:
            raise Error(f"~ is only for bools, not for {self!r}", "wrong_dtype")
        return apply("logical_not", self._value)

    def __getitem__(self, index: Any) -> Tensor:
        from ._indexing import select

        return select(self, index if isinstance(index, tuple) else (index,))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("a tensor cannot be changed; use dynamic_update_slice or where")

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def _has_no_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            f"{self!r} has no value while it is traced. To branch or loop on it, use "
            "jitkeep.where, cond or while_loop; or pass a plain Python number, which is static"
        )

    __bool__ = __int__ = __float__ = __index__ = __array__ = item = _has_no_value

    def __repr__(self) -> str:
        return f"Tensor({_dtypes.in_words(self._value.dtype(), self.shape)})"
