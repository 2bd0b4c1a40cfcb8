"""Python values as keys: two get the same digest only if a function cannot tell them apart."""

import enum
import io
import struct
import types
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from . import _core, _state, _tokens
from ._packages import is_importable, is_installed_class


class Encoder:
    """Reads types, bits, order, layout and all state. Its digests hold in this process only.

    An object that equals only itself counts by its identity and by its state, as either can show.
    """

    def __init__(self) -> None:
        self.tokens: list[_tokens.Token] = []  # The digest comes again only while these live.
        self._parts: list[bytes] = []
        self._seen: dict[int, tuple[int, Any]] = {}

    def digest(self, value: Any) -> bytes:
        self._add(value)
        return _core.digest(b"".join(self._parts))

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind is int:
            self._parts.append(b"i%x;" % value)
        elif kind is str:
            self._add_text(value)
        elif kind is float:
            self._parts.append(struct.pack("=cd", b"f", value))
        elif kind is bool or value is None:
            self._parts.append(b"%r;" % value)
        elif kind is tuple:
            self._add_all(b"(", value)
        elif kind is bytes:
            self._parts.append(b"b" + _core.digest(value))
        elif kind is complex:
            self._parts.append(struct.pack("=cdd", b"c", value.real, value.imag))
        elif isinstance(value, np.dtype):
            form = value.str if value.isbuiltin == 1 else repr(value)  # repr is slow.
            self._add_all(b"d", (form, value.char, dict(value.metadata or {}) or None))
        elif isinstance(value, np.generic) and is_installed_class(kind):
            self._parts.append(b"g")
            self._add_elements(np.asarray(value))
        elif seen := self._seen.get(id(value)):
            self._parts.append(b"@%x;" % seen[0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value)

    def _add_text(self, text: str) -> None:
        encoded = text.encode(errors="surrogatepass")
        self._parts.append(b"s%x;%b" % (len(encoded), encoded))

    def _add_all(self, tag: bytes, values: Collection[Any]) -> None:
        self._parts.append(tag)
        for value in values:
            self._add(value)
        self._parts.append(b")")

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind is list:
            self._add_all(b"[", value)
        elif kind is dict:
            self._add_all(b"{", list(value.items()))
        elif kind is set or kind is frozenset:
            self._add_all(b"S" if kind is set else b"z", self._members_of(value))
        elif kind is np.ndarray:
            self._add_array(value)
        elif kind is types.FunctionType:
            self._add_function(value)
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, types.ModuleType):
            self._add_module(value)
        else:
            self._parts.append(b"<")
            self._add(kind)
            self._add_instance(value)
            self._parts.append(b">")

    def _add_instance(self, value: Any) -> None:
        kind = type(value)
        if _state.is_only_attributes(kind):
            if not _state.has_own_equality(kind):
                self._add_identity(value)
            self._add_all(b"{", list(self._attributes_of(value).items()))
        elif kind in _state.PARTS:
            self._add(_state.PARTS[kind](value))
        elif isinstance(value, np.ndarray):
            self._add_array(np.ndarray.view(value, np.ndarray))
            self._add(_state.extras_of_array(value))
        elif _state.is_foreign_array(value):
            self._add_foreign_array(value)
        elif callable(value) and is_importable(value):
            self._add_global(value, value.__qualname__)
        elif wrapped := _state.parts_of_wrapper(value):
            self._add_identity(value)
            self._add(wrapped)
        else:
            self._add_state(value)

    def _add_state(self, value: Any) -> None:
        kind = type(value)
        if _state.is_compared_by_identity(kind):
            self._add_identity(value)
        reduced = _state.reduce(value)
        if reduced is None:
            self._add_opaque(value)
        elif isinstance(reduced, str):
            self._add_global(value, reduced)
        elif not _state.has_own_pickling(kind):
            self._add((reduced[1][1:], reduced[3:]))  # What a built-in base class holds.
        else:
            self._add(reduced)
        if reduced is None or not _state.is_what_it_pickles(kind):
            self._add(self._attributes_of(value))

    def _attributes_of(self, value: Any) -> dict[str, Any]:
        return _state.attributes_of(value)

    def _add_array(self, array: np.ndarray[Any, Any]) -> None:
        self._parts.append(b"a%r%r%d" % (array.shape, array.strides, array.flags.writeable))
        self._add_elements(array)

    def _add_elements(self, array: np.ndarray[Any, Any]) -> None:
        self._add(array.dtype)
        if array.dtype.hasobject:
            self._add(array.tolist())
        else:
            # By the order in memory, which the strides give, most layouts need no copy.
            self._parts.append(_core.digest(array.ravel("K").view(np.uint8)))

    def _add_foreign_array(self, array: Any) -> None:
        if parts := _state.parts_of_foreign_array(array):
            self._add(parts)
        else:
            self._refuse(array, "its elements cannot be read")
        if not is_installed_class(type(array)):
            self._add(self._attributes_of(array))

    # The rest is done in another way for a key that is stored.

    def _members_of(self, members: Collection[Any]) -> Collection[Any]:
        return list(members)

    def _add_identity(self, value: Any) -> None:
        if type(value).__weakrefoffset__:
            self._parts.append(b"#%x;" % _tokens.serial_of(value))
        else:
            self._add_token(value, id(value))

    def _add_token(self, value: Any, key: object) -> None:
        self.tokens.append(_tokens.token_of(value, key))
        self._parts.append(b"#%x;" % self.tokens[-1].serial)

    def _add_global(self, value: Any, name: str) -> None:
        self._add_identity(value)

    def _add_module(self, module: types.ModuleType) -> None:
        self._add_identity(module)

    def _add_function(self, function: types.FunctionType) -> None:
        self._add_identity(function)
        if not is_importable(function):
            self._add(bindings_of(function))

    def _add_class(self, kind: type) -> None:
        self._add_identity(kind)
        if is_installed_class(kind) or issubclass(kind, enum.Enum):
            return
        data = [
            (name, value)
            for name, value in vars(kind).items()
            if not name[0] == "_" == name[-1] and name != "_abc_impl"
            if not hasattr(type(value), "__get__") and not isinstance(value, Iterator)
        ]
        self._add_all(b"{", [*data, *(base for base in kind.__bases__ if base is not object)])

    def _add_opaque(self, value: Any) -> None:
        """Something of a C library's, such as a lock or a connection."""
        kind = type(value)
        if isinstance(value, Iterator) and not is_output_stream(value):
            self._refuse(value, "it is used up as it is read; pass its items")
        elif not _state.has_own_equality(kind):
            self._add_identity(value)
        elif kind.__hash__ is None:
            self._refuse(value, "it can be neither pickled nor hashed")
        else:
            self._add_token(value, (kind, value, repr(value)))

    def _refuse(self, value: Any, why: str) -> None:
        raise TypeError(f"an object of type {type(value).__name__} cannot be in a key, as {why}")


class Watcher(Encoder):
    """For noticing a change. What it cannot read, it takes to stay as it is."""

    def _refuse(self, value: Any, why: str) -> None:
        self._add_identity(value)

    def _add_class(self, kind: type) -> None:
        self._add_identity(kind)


def is_output_stream(value: Any) -> bool:
    return isinstance(value, io.IOBase) and (value.closed or value.writable())


def bindings_of(function: types.FunctionType) -> tuple[Any, ...]:
    """What a function brings along, but for its code and its globals."""
    captured: list[tuple[Any, ...]] = []
    for cell in function.__closure__ or ():
        try:
            captured.append((cell.cell_contents,))
        except ValueError:  # It has not been assigned yet.
            captured.append(())
    return captured, function.__defaults__, function.__kwdefaults__, function.__dict__


def describe_static(value: Any) -> tuple[bytes, list[_tokens.Token], str]:
    """For the native code: of a static argument of a jitted function."""
    encoder = Encoder()
    digest = encoder.digest(value)
    return digest, encoder.tokens, without_value(value, digest)


def without_value(value: Any, digest: bytes) -> str:
    """These words go to the store and the log, and a value may be a secret."""
    return f"{type(value).__name__.encode(errors='replace').decode()} #{digest[:2].hex()}"
