"""Python values as the bytes of a key."""

import dataclasses
import enum
import functools
import hashlib
import pathlib
import struct
import types
from typing import Any

import numpy as np

from ._tokens import Token, token_of
from ._wrapper import Wrapper

# All that bears on a result. Where the code stands in its file does not.
_PARTS_OF_CODE = (
    "code",
    "consts",
    "names",
    "varnames",
    "argcount",
    "posonlyargcount",
    "kwonlyargcount",
    "flags",
    "exceptiontable",
)


def _path_of(thing: Any) -> str:
    # A script has another name in the processes that multiprocessing spawns.
    module = "__main__" if thing.__module__ == "__mp_main__" else thing.__module__
    return f"{module}.{thing.__qualname__}"


def _elements_of(array: Any) -> np.ndarray[Any, Any]:
    """Of another library's array."""
    try:
        return np.asarray(array) if hasattr(array, "__array__") else np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(f"an argument's elements cannot be read for its key: {error}") from error


def _digest(parts: list[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


class Encoder:
    """Tells values apart by type and by bits, so 1, 1.0 and True differ, as do 0.0 and -0.0."""

    def __init__(self, *, lasting: bool) -> None:
        """A lasting key must mean the same in another process. Any other may have tokens."""
        self._lasting = lasting
        self._open_functions: list[types.FunctionType] = []
        self.tokens: list[Token] = []

    def encode(self, value: Any) -> bytes:
        tag, body = self._describe(value)
        return b"%b %d %b" % (tag.encode(), len(body), body)

    def _describe(self, value: Any) -> tuple[str, bytes]:
        kind = type(value)
        if kind is int:
            return "int", b"%x" % value
        if kind is str:
            return "str", value.encode(errors="surrogatepass")
        if kind is float or kind is complex:
            return kind.__name__, struct.pack("dd", value.real, value.imag)
        if kind is bool or value is None or value is ...:
            return str(value), b""
        if kind is bytes or kind is bytearray:
            return kind.__name__, hashlib.sha256(value).digest()
        if kind is tuple or kind is list:
            return kind.__name__, self._all(value)
        if kind is dict:
            return "dict", self._all(value.items())
        if kind is set or kind is frozenset:
            return kind.__name__, _digest(sorted(map(self.encode, value)))
        # Other subclasses may mean more than their elements, by a mask or a unit.
        is_numpy = kind in (np.ndarray, np.memmap) or isinstance(value, np.generic)
        if is_numpy and not value.dtype.hasobject:
            elements = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
            return kind.__name__, self._all((value.dtype, value.shape)) + elements.digest()
        if hasattr(kind, "__dlpack__") and not isinstance(value, np.ndarray):
            device = str(getattr(value, "device", ""))
            return "array", self._all((_path_of(kind), device, _elements_of(value)))
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> tuple[str, bytes]:
        kind = type(value)
        if isinstance(value, (np.dtype, pathlib.PurePath, range, slice)):
            return "repr", self.encode(repr(value))
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return "record", self._all((kind, *value))
        if dataclasses.is_dataclass(kind):
            fields = [getattr(value, field.name) for field in dataclasses.fields(kind)]
            if self._lasting or kind.__eq__ is not object.__eq__:
                return "record", self._all((kind, *fields))
        if not self._lasting:
            self.tokens.append(token_of(value))
            return "token", b"%x" % self.tokens[-1].serial
        if isinstance(value, enum.Enum):
            return "record", self._all((kind, value.name, value.value))
        if isinstance(value, (type, types.ModuleType)):
            return "name", (_path_of(value) if isinstance(value, type) else value.__name__).encode()
        if kind is types.CodeType:
            return "code", self._all(getattr(value, f"co_{part}") for part in _PARTS_OF_CODE)
        if isinstance(value, Wrapper):
            return self._describe(value.__wrapped__)
        if kind is functools.partial:
            return "partial", self._all((value.func, value.args, value.keywords))
        if kind is types.MethodType:
            return "method", self._all((value.__func__, value.__self__))
        if kind is types.FunctionType:
            return "function", self._describe_function(value)
        raise TypeError(
            f"an object of type {kind.__name__} cannot be in a stored key; use Python functions, "
            "numbers, strings, arrays, enums, dataclasses and containers of them"
        )

    def _describe_function(self, function: types.FunctionType) -> bytes:
        if function in self._open_functions:
            return _path_of(function).encode()
        self._open_functions.append(function)
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = (function.__defaults__, function.__kwdefaults__)
        described = self._all((_path_of(function), function.__code__, captured, defaults))
        self._open_functions.pop()
        return described

    def _all(self, values: Any) -> bytes:
        return _digest([self.encode(value) for value in values])
