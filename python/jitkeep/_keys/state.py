"""What an object consists of, as other objects."""

import contextlib
import copyreg
import functools
import io
import mmap
import queue
import types
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .packages import cache_by_class, is_installed_class

_PICKLING = ("__reduce_ex__", "__reduce__", "__getstate__")

# What a function can see of another library's array, beside its elements.
_TRAITS_OF_AN_ARRAY = ("dtype", "device", "sharding", "committed", "weak_type", "requires_grad")

# These have a plain state, but cannot be pickled or would be pickled by name.
PARTS: dict[type, Callable[[Any], Any]] = {
    types.MethodType: lambda method: (method.__func__, method.__self__),
    types.MappingProxyType: dict,
    type({}.keys()): list,
    type({}.values()): list,
    type({}.items()): list,
    memoryview: lambda view: (view.format, view.shape, view.strides, view.tobytes()),
    weakref.ReferenceType: lambda reference: reference(),
    weakref.ProxyType: lambda proxy: proxy.__init__.__self__,
    property: lambda found: (found.fget, found.fset, found.fdel),
    functools.cached_property: lambda found: found.func,
    staticmethod: lambda found: found.__func__,
    classmethod: lambda found: found.__func__,
}


@cache_by_class
def has_own_pickling(kind: type) -> bool:
    return any(getattr(kind, name) is not getattr(object, name) for name in _PICKLING)


@cache_by_class
def is_only_attributes(kind: type) -> bool:
    """An ordinary class of the user's, with no base that could keep state elsewhere."""
    is_the_users = not any(map(is_installed_class, kind.__mro__[:-1] or [kind]))
    return is_the_users and not has_own_pickling(kind) and not hasattr(kind, "__dlpack__")


def is_what_it_pickles(kind: type) -> bool:
    """A library's class that says how to pickle itself is trusted to include all its state."""
    return is_installed_class(kind) and has_own_pickling(kind)


def has_own_equality(kind: Any) -> bool:
    return kind.__eq__ is not object.__eq__


def is_compared_by_identity(kind: type) -> bool:
    return not has_own_equality(kind) and not is_what_it_pickles(kind)


def attributes_of(value: Any) -> dict[str, Any]:
    """Its __dict__ and its slots, whatever its class says of them."""
    state: Any = object.__getstate__(value)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, {})
    return {**(in_dict or {}), **in_slots}


def attributes_left_out(value: Any, reduced: tuple[Any, ...] | str) -> dict[str, Any]:
    """Those that somebody has set on a library's object, such as a frame's `unit`."""
    state = reduced[2] if isinstance(reduced, tuple) and len(reduced) > 2 else None
    if not isinstance(state, dict):
        return {}
    attributes = getattr(value, "__dict__", {}).items()
    return {name: one for name, one in attributes if name not in state and name[0] != "_"}


def visible_state(handle: Any) -> Any:
    """What the standard library's own handles show of their state."""
    with contextlib.suppress(OSError, ValueError):  # It is closed, or a terminal.
        if isinstance(handle, mmap.mmap):
            return handle.tell(), _core.digest(handle)
        if isinstance(handle, io.IOBase):
            return handle.tell()
    if type(handle).__module__ in ("_hashlib", "_blake2"):
        return handle.digest(32) if handle.digest_size == 0 else handle.digest()
    return handle.qsize() if isinstance(handle, queue.SimpleQueue) else None


def extras_of_array(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    """What a subclass adds, such as a mask or a unit."""
    extras = attributes_of(array)
    extras.pop("_mmap", None)  # The elements stand for it.
    # Merely reading a masked array changes these two.
    extras.pop("_sharedmask", None)
    if "_fill_value" in extras:
        extras["_fill_value"] = getattr(array, "fill_value", None)
    return extras


def reduce(value: Any) -> tuple[Any, ...] | str | None:
    """What pickle would store of it: its parts, or its global name. None if it would fail."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return reduced
        return (*reduced[:3], *(list(items or ()) for items in reduced[3:5]))
    except RecursionError:
        raise
    except Exception:
        return None


def is_foreign_array(value: Any) -> bool:
    """Arrow's arrays have DLPack too, but their nulls and texts do not pass through it."""
    kind = type(value)
    return hasattr(kind, "__dlpack__") and (hasattr(kind, "dtype") or not has_own_pickling(kind))


def parts_of_foreign_array(array: Any) -> tuple[Any, ...] | None:
    """None if its elements cannot be read."""
    try:
        elements = np.asarray(array) if hasattr(array, "__array__") else np.from_dlpack(array)
    except (BufferError, RuntimeError, TypeError):
        return None
    return elements, [str(getattr(array, trait, None)) for trait in _TRAITS_OF_AN_ARRAY]


def parts_of_wrapper(value: Any) -> tuple[Any, ...] | None:
    """The function and the options of a library's decorator, without what it has cached."""
    attributes = getattr(value, "__dict__", {})
    if "__wrapped__" not in attributes or not is_installed_class(type(value)):
        return None
    plain = (bool, int, float, str, tuple, dict, set, types.FunctionType, np.dtype)
    options = {
        name: option
        for name, option in attributes.items()
        if not name.startswith("_") and type(option) in plain
    }
    return attributes["__wrapped__"], options
