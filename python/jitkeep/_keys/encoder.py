"""Python values as keys: two get the same digest only if a function cannot tell them apart."""

import enum
import functools
import io
import os
import struct
import sys
import types
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from .. import _core
from . import state, tokens
from .packages import is_importable, is_installed, is_installed_class

_SECRET = os.urandom(16)


class Encoder:
    """Reads types, bits, order, layout and all state. Its digests hold in this process only.

    An object that equals only itself counts by its identity and by its state, as either can show.
    """

    def __init__(self) -> None:
        self.tokens: list[tokens.Token] = []  # The digest comes again only while these live.
        self._parts: list[bytes] = []
        self._seen: dict[int, tuple[int, Any]] = {}
        # Objects are read in turn, not by recursion, as a graph of them may be of any depth.
        self._unread: deque[tuple[Any, str]] = deque()
        self._place = ""  # For a stored key: the name in the code that led here, if any.

    def digest(self, value: Any) -> bytes:
        self._add(value)
        self._read_all()
        return _core.digest(b"".join(self._parts))

    def _read_all(self) -> None:
        while self._unread:
            value, self._place = self._unread.popleft()
            self._parts.append(b"<")
            self._add_object(value)
        self._place = ""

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
        else:
            if id(value) not in self._seen:
                self._seen[id(value)] = len(self._seen), value
                self._unread.append((value, self._place))
            self._parts.append(b"@%x;" % self._seen[id(value)][0])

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
        elif issubclass(kind, type):
            self._add_class(value)
        elif issubclass(kind, types.ModuleType):
            self._add_module(value)
        else:
            self._add(kind)
            self._add_instance(value)

    def _add_instance(self, value: Any) -> None:
        kind = type(value)
        if state.is_only_attributes(kind):
            if not state.has_own_equality(kind):
                self._add_identity(value)
            self._add_all(b"{", list(self._attributes_of(value).items()))
        elif kind in state.PARTS:
            self._add(state.PARTS[kind](value))
        elif isinstance(value, np.ndarray):
            self._add_array(np.ndarray.view(value, np.ndarray))
            self._add(state.extras_of_array(value))
        elif state.is_foreign_array(value):
            self._add_foreign_array(value)
        elif callable(value) and is_importable(value):
            self._add_global(value, value.__qualname__)
        elif wrapped := state.parts_of_wrapper(value):
            self._add_wrapper(value)
            self._add(wrapped)
        else:
            self._add_state(value)

    def _add_state(self, value: Any) -> None:
        kind = type(value)
        if state.is_compared_by_identity(kind):
            self._add_identity(value)
        reduced = state.reduce(value)
        if reduced is None:
            self._add_opaque(value)
        elif isinstance(reduced, str):
            self._add_global(value, reduced)
        elif not state.has_own_pickling(kind):
            self._add((reduced[1][1:], reduced[3:]))  # What a built-in base class holds.
        else:
            self._add(reduced)
        if reduced is None or not state.is_what_it_pickles(kind):
            self._add(self._attributes_of(value))
        else:
            self._add(state.attributes_left_out(value, reduced) or None)

    def _attributes_of(self, value: Any) -> dict[str, Any]:
        return state.attributes_of(value)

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
        if parts := state.parts_of_foreign_array(array):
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
            self._parts.append(b"#%x;" % tokens.serial_of(value))
        else:
            self._add_token(value, id(value))

    def _add_token(self, value: Any, key: object) -> None:
        self.tokens.append(tokens.token_of(value, key))
        self._parts.append(b"#%x;" % self.tokens[-1].serial)

    def _add_global(self, value: Any, name: str) -> None:
        self._add_identity(value)

    def _add_wrapper(self, wrapper: Any) -> None:
        self._add_identity(wrapper)

    def _add_module(self, module: types.ModuleType) -> None:
        self._add_identity(module)
        if not is_installed(module.__name__):
            self._add_namespace(module)

    def _add_function(self, function: types.FunctionType) -> None:
        self._add_identity(function)
        if not is_importable(function):
            self._add(bindings_of(function))

    def _add_class(self, kind: type) -> None:
        self._add_identity(kind)
        if not is_installed_class(kind) and not issubclass(kind, enum.Enum):
            self._add_namespace(kind)
            self._add_all(b"(", [base for base in kind.__bases__ if base is not object])

    def _add_namespace(self, owner: Any) -> None:
        """Its data, and which functions it has."""
        for name, value in list(vars(owner).items()):
            if name[0] == "_" == name[-1] or name == "_abc_impl":
                continue
            self._add_text(name)
            if callable(value) or hasattr(type(value), "__get__"):
                self._add_identity(value)
            else:  # A counter shows its state in its repr.
                self._add(repr(value) if isinstance(value, Iterator) else value)

    def _add_opaque(self, value: Any) -> None:
        """Something of a C library's, such as a lock or a connection."""
        kind = type(value)
        if isinstance(value, Iterator) and not is_output_stream(value):
            self._refuse(value, "it is used up as it is read; pass its items")
        elif not state.has_own_equality(kind):
            self._add_identity(value)
            self._add(state.visible_state(value))
        elif kind.__hash__ is None:
            self._refuse(value, "it can be neither pickled nor hashed")
        else:
            self._add_token(value, (kind, value, repr(value)))

    def _refuse(self, value: Any, why: str) -> None:
        raise TypeError(f"an object of type {type(value).__name__} cannot be in a key, as {why}")


class Watcher(Encoder):
    """For noticing a change. What it cannot read, it takes to stay as it is."""

    @classmethod
    def watch(cls, value: Any) -> Callable[[], bool]:
        """Gives a test of whether the value has changed since now."""
        first = cls()
        digest = first.digest(value)
        return lambda _kept=first.tokens: cls().digest(value) != digest  # type: ignore[misc]

    def _refuse(self, value: Any, why: str) -> None:
        self._add_identity(value)

    def _add_namespace(self, owner: Any) -> None:
        pass


class ArgumentWatcher(Watcher):
    """Ignores what objects cache as they are read."""

    def _attributes_of(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        return {
            name: attribute
            for name, attribute in super()._attributes_of(value).items()
            if not (name.startswith("_") and is_installed_class(kind))
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        }


def is_output_stream(value: Any) -> bool:
    if not isinstance(value, io.IOBase):
        return False
    return value is sys.stdout or value is sys.stderr or value.closed or not value.readable()


def bindings_of(function: types.FunctionType) -> tuple[Any, ...]:
    """What a function brings along, but for its code and its globals."""
    captured: list[tuple[Any, ...]] = []
    for cell in function.__closure__ or ():
        try:
            captured.append((cell.cell_contents,))
        except ValueError:  # It has not been assigned yet.
            captured.append(())
    return captured, function.__defaults__, function.__kwdefaults__, function.__dict__


def describe_static(value: Any) -> tuple[bytes, list[tokens.Token], str]:
    """For the native code: of a static argument of a jitted function."""
    encoder = Encoder()
    digest = encoder.digest(value)
    return digest, encoder.tokens, without_value(value, digest)


def without_value(value: Any, digest: bytes) -> str:
    """As the library's function of this name: the text is stored, and a value may be secret."""
    name = type(value).__name__.encode(errors="replace").decode()
    return f"{name} #{_core.digest(_SECRET)[:1].hex()}{_core.digest(_SECRET + digest)[:2].hex()}"
