"""What stands for arrays and for dynamic lengths while a function is traced."""

from __future__ import annotations

import math
import operator
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .. import _core, _dtypes
from .._errors import Error
from .refusals import check_errstate, noting_refusals, refusal
from .scope import current_scope, is_tracing

Operand: TypeAlias = "Tensor | Length | bool | int | float | np.generic | np.ndarray[Any, Any]"
Shape: TypeAlias = "int | Length | Sequence[int | Length]"
Axes: TypeAlias = "int | Sequence[int] | None"

_Class = TypeVar("_Class", bound=type)


def refuse_subclass(operand: Any) -> None:
    """A subclass may give any operation a meaning of its own."""
    if isinstance(operand, np.ndarray) and type(operand) not in (np.ndarray, np.memmap):
        kind = "masked array" if hasattr(operand, "_mask") else type(operand).__name__
        raise TypeError(
            f"jitkeep cannot trace a {kind}, as it is a subclass of ndarray; "
            "numpy.asarray gives its plain elements"
        )


def unwrap(operand: Any) -> Any:
    """For the native code. An array becomes a constant."""
    if isinstance(operand, (Tensor, Length)):
        return operand._value
    if type(operand) in (bool, int, float):  # For NumPy, their subclasses have a dtype.
        return operand
    if operand is None:
        raise TypeError("expected a tensor, an array or a number, not None")
    refuse_subclass(operand)
    is_plain = isinstance(operand, (list, tuple, int, float))
    return _core.constant(np.array(operand) if is_plain else operand)


def unwrap_shape(shape: Any) -> Any:
    if isinstance(shape, (Sequence, np.ndarray)) and not isinstance(shape, str):
        return [unwrap_shape(length) for length in shape]
    return shape._value if isinstance(shape, Length) else shape


def apply(name: str, *operands: Any) -> Tensor:
    """The operands are unwrapped already."""
    check_errstate()
    return Tensor(_core.apply(name, operands))


def as_tensor(operand: Operand) -> Tensor:
    return operand if isinstance(operand, Tensor) else apply("tensor", unwrap(operand))


def check(failed: Tensor, error: type[Exception], message: str) -> None:
    """Makes the call raise if any of these bools turns out true."""
    current_scope().check((failed.sum() > 0 if failed.ndim else failed)._value, error, message)


# Operators and methods mean what NumPy's functions do. Those are made of tensors, so come later.
NUMPY_FUNCTIONS: dict[Any, Callable[..., Any]] = {}


def _operator(function: Any) -> Callable[..., Tensor]:
    return lambda *operands: NUMPY_FUNCTIONS[function](*operands)


def _reflected(function: Any) -> Callable[[Any, Operand], Tensor]:
    return lambda self, other: NUMPY_FUNCTIONS[function](other, self)


def _in_place(function: Any, symbol: str) -> Callable[[Tensor, Operand], Tensor]:
    def method(self: Tensor, other: Operand) -> Tensor:
        result: Tensor = NUMPY_FUNCTIONS[function](self, other)
        if function is np.matmul and str(result.shape) != str(self.shape):  # Never stretched.
            raise TypeError(f"@= cannot store {result!r} in {self!r}, which has another shape")
        return result if self._is_scalar else self._assign(result, symbol)

    return method


def _method(function: Any) -> Callable[..., Tensor]:
    return lambda self, *args, **kwargs: self.__array_function__(
        function, (), (self, *args), kwargs
    )


def _untraced(name: str) -> Callable[..., NoReturn]:
    def method(*args: Any, **kwargs: Any) -> NoReturn:
        raise refusal(TypeError(f"jitkeep cannot trace {name}"))

    return method


# NumPy raises in these too, so they note for themselves what is a refusal.
_ALSO_FAILING_IN_NUMPY = ("__getattr__", "__getattribute__", "__index__", "__iter__", "__len__")


def _note_refusals(kind: _Class) -> _Class:
    """Whatever its operators and public methods raise counts as a refusal."""
    for name, method in list(vars(kind).items()):
        is_public = name.endswith("__") or not name.startswith("_")
        is_exempt = name in (*_ALSO_FAILING_IN_NUMPY, "__init__")
        if isinstance(method, types.FunctionType) and is_public and not is_exempt:
            setattr(kind, name, noting_refusals(method))
    return kind


@_note_refusals
class _Traced:
    __slots__ = ()
    _is_traced = True  # The native code looks for this.

    def _type_in_numpy(self) -> type:
        raise NotImplementedError

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So isinstance takes NumPy's branch, in all code but jitkeep's own.

        Native code reads the true type, and so never takes a tensor for an array.
        """
        depth = 2 if type(self) is _Scalar else 1  # Past its __getattribute__.
        caller = sys._getframe(depth).f_globals.get("__name__", "")
        pretends = is_tracing() and not caller.startswith("jitkeep.")
        return self._type_in_numpy() if pretends else type(self)

    def __getattr__(self, name: str) -> Any:
        """A method is refused only when it is called, so that hasattr gives NumPy's answer."""
        kind = self._type_in_numpy()
        if not any(name in vars(base) for base in kind.__mro__):
            raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")
        full_name = f"{kind.__module__}.{kind.__name__}.{name}".removeprefix("builtins.")
        if callable(getattr(kind, name)):
            return _untraced(full_name)
        raise refusal(AttributeError(f"jitkeep cannot trace {full_name}"))

    def __format__(self, form: str) -> str:
        return _untraced(f"the format {form!r}")() if form else repr(self)

    __xor__ = __rxor__ = _untraced("^")
    __lshift__ = __rlshift__ = _untraced("<<")
    __rshift__ = __rrshift__ = _untraced(">>")
    __round__, __trunc__ = _untraced("round"), _untraced("math.trunc")

    __add__, __radd__ = _operator(np.add), _reflected(np.add)
    __sub__, __rsub__ = _operator(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _operator(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _operator(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _operator(np.remainder), _reflected(np.remainder)
    __divmod__, __rdivmod__ = _operator(np.divmod), _reflected(np.divmod)
    __pow__, __rpow__ = _operator(operator.pow), _reflected(operator.pow)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return apply("equal", unwrap(self), unwrap(other))

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return apply("not_equal", unwrap(self), unwrap(other))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        from .numpy_functions import call_ufunc

        return call_ufunc(ufunc, method, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        from .numpy_functions import call_function

        return call_function(function, args, kwargs)


@_note_refusals
class Length(_Traced):
    """The length of a dynamic axis. It can stand in shapes and bounds, and beside tensors."""

    __slots__ = ("_value",)

    def __init__(self, value: _core.Length) -> None:
        self._value = value

    def _type_in_numpy(self) -> type:
        return int

    def _combine(self, sign: str, function: Any, a: Any, b: Any) -> Any:
        if not all(type(side) in (bool, int, Length) for side in (a, b)):
            return NUMPY_FUNCTIONS[function](a, b)
        return _wrap_length(_core.combine_lengths(unwrap(a), sign, unwrap(b)))

    def __add__(self, other: Any) -> Any:
        return self._combine("+", np.add, self, other)

    def __sub__(self, other: Any) -> Any:
        return self._combine("-", np.subtract, self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine("-", np.subtract, other, self)

    def __mul__(self, other: Any) -> Any:
        return self._combine("*", operator.mul, self, other)

    __radd__, __rmul__ = __add__, __mul__

    def _has_no_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        message = (
            "the length of a dynamic axis has no value as an int while the function is traced; "
            "x.shape[axis] can stand in shapes, bounds of fori_loop and arithmetic"
        )
        raise refusal(Error(message, "dynamic_length"))

    __index__ = __bool__ = __array__ = __hash__ = __reduce__ = _has_no_value
    __neg__ = __pos__ = __abs__ = __invert__ = _has_no_value
    __and__ = __rand__ = __or__ = __ror__ = _has_no_value

    def __deepcopy__(self, memo: Any = None) -> Length:
        return self

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return "?"


def _wrap_length(length: int | _core.Length) -> int | Length:
    return length if isinstance(length, int) else Length(length)


class _Memory:
    """What an array and its views would share in NumPy."""

    __slots__ = ("scope", "writes")

    def __init__(self) -> None:
        self.scope = current_scope()
        self.writes = 0


@_note_refusals
class Tensor(_Traced):
    """Stands for an array while a function is traced. It has a dtype and a shape, but no values.

    A change in place gives it another node of the graph. Its views do not follow, and so refuse to
    be read from then on. At rank 0 it stands for a NumPy scalar, which never changes, unless it is
    marked as an array.
    """

    __slots__ = ("_memory", "_node", "_read_only", "_writes_seen")
    _is_scalar = False

    def __new__(cls, value: _core.Value, *, is_array: bool = False, read_only: str = "") -> Tensor:
        return object.__new__(Tensor if is_array or value.shape() else _Scalar)

    def __init__(self, value: _core.Value, *, is_array: bool = False, read_only: str = "") -> None:
        """`read_only` says what it is, if that forbids a change in place."""
        self._node = value
        self._read_only = read_only
        self._memory = _Memory()
        self._writes_seen = 0

    @property
    def _value(self) -> _core.Value:
        if self._writes_seen != self._memory.writes:
            raise TypeError(
                f"{self!r} shares its elements with a tensor that was changed in place, and "
                "jitkeep cannot trace a change through a view; write a = a + b, or copy() the view"
            )
        return self._node

    def _type_in_numpy(self) -> type:
        return self.dtype.type if self._is_scalar else np.ndarray

    def _as_array(self) -> Tensor:
        return Tensor(self._value, is_array=True)

    def _as_result(self) -> Tensor:
        """A copy, which is a scalar at rank 0."""
        return Tensor(self._value)

    def _viewed(self, part: Tensor, read_only: str = "") -> Tensor:
        """Marks a tensor that was computed from this one as a view of it."""
        if self._is_scalar and not read_only:
            return part
        view = Tensor(part._value, is_array=True, read_only=read_only or self._read_only)
        view._memory, view._writes_seen = self._memory, self._memory.writes
        return view

    def _assign(self, result: Tensor, how: str) -> Tensor:
        """Replaces its elements, by the rules of a ufunc's `out`."""
        kind = self._read_only
        if self._is_scalar:
            kind = "a scalar"
        elif not kind and self._memory.scope is not current_scope():
            kind = "a tensor from outside the loop body or branch"
        if kind:
            raise TypeError(
                f"{how} would change {kind} in place, which jitkeep cannot trace; "
                "write a = a + b instead of a += b, and return the result"
            )
        if not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"{how} cannot store {result.dtype} in a tensor of {self.dtype}")
        converted = result.astype(self.dtype)._value
        self._node = _core.apply("broadcast_to", (converted, self._node.shape()))
        self._writes_seen = self._memory.writes = self._memory.writes + 1
        return self

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtypes.named(self._node.dtype())

    @property
    def shape(self) -> tuple[Any, ...]:
        """Of ints, and of a Length for each dynamic axis."""
        return tuple(map(_wrap_length, self._node.shape()))

    @property
    def ndim(self) -> int:
        return len(self._node.shape())

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def T(self) -> Tensor:  # noqa: N802
        return self.transpose()

    def copy(self) -> Tensor:
        return self._as_result() if self._is_scalar else self._as_array()

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
        converted = apply("astype", self._value, _dtypes.name_of(dtype))
        if self._is_scalar:
            return converted
        return self if not copy and converted.dtype == self.dtype else converted._as_array()

    def reshape(self, *shape: Shape) -> Tensor:
        lengths = unwrap_shape(shape[0] if len(shape) == 1 else shape)
        return self._viewed(apply("reshape", self._value, lengths))

    def transpose(self, *axes: Axes) -> Tensor:
        order = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if order is None else order
        return self._viewed(apply("transpose", self._value, order))

    sum, mean, max, min = _method(np.sum), _method(np.mean), _method(np.max), _method(np.min)
    var, std, clip, dot = _method(np.var), _method(np.std), _method(np.clip), _method(np.dot)
    argmax, argmin, take = _method(np.argmax), _method(np.argmin), _method(np.take)

    __matmul__, __rmatmul__ = _operator(np.matmul), _reflected(np.matmul)
    __and__ = __rand__ = _operator(np.bitwise_and)
    __or__ = __ror__ = _operator(np.bitwise_or)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.invert)

    __iadd__, __isub__ = _in_place(np.add, "+="), _in_place(np.subtract, "-=")
    __imul__, __itruediv__ = _in_place(np.multiply, "*="), _in_place(np.divide, "/=")
    __ifloordiv__, __imod__ = _in_place(np.floor_divide, "//="), _in_place(np.remainder, "%=")
    __iand__, __ior__ = _in_place(np.bitwise_and, "&="), _in_place(np.bitwise_or, "|=")
    __ipow__, __imatmul__ = _in_place(operator.pow, "**="), _in_place(np.matmul, "@=")

    def __getitem__(self, index: Any) -> Tensor:
        from .indexing import select

        return select(self, index if isinstance(index, tuple) else (index,))

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError(
            "jitkeep cannot trace an assignment to items; use dynamic_update_slice or where"
        )

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in range(len(self)))

    def __index__(self) -> NoReturn:
        if self.ndim or self.dtype.kind != "i":
            raise TypeError(f"{self!r} is no integer, and has no value while it is traced")
        self._has_no_value()

    def _has_no_value(self, *args: Any, **kwargs: Any) -> NoReturn:
        message = (
            f"{self!r} has no value while it is traced. To branch or loop on it, use "
            "jitkeep.where, cond or while_loop; or pass a plain Python number, which is static"
        )
        raise refusal(TypeError(message))

    __bool__ = __int__ = __float__ = __array__ = __reduce__ = item = _has_no_value

    def __copy__(self) -> Tensor:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.copy()

    def __repr__(self) -> str:
        return f"Tensor({_dtypes.describe(self._node.dtype(), self.shape)})"


class _Scalar(Tensor):
    """To hasattr and to Iterable, it is no container."""

    __slots__ = ()
    _is_scalar = True

    __iter__ = None  # type: ignore[assignment]
    __hash__ = Tensor._has_no_value

    def __getattribute__(self, name: str) -> Any:
        if name in ("__len__", "__iter__"):
            raise AttributeError(name)
        return object.__getattribute__(self, name)


def argument_tensor(array: Any, value: _core.Value) -> Tensor:
    """For an argument. A change in place could not reach the caller's array."""
    return Tensor(value, is_array=not isinstance(array, np.generic), read_only="an argument")
