"""Results, kept so that no caller's write shows in a later hit.

Values, such as arrays and containers, are copied for each caller. Objects with an identity, such as
plans and handles, cannot be: they are shared, and each hit checks that they have not changed.
"""

import copy
import io
import pickle
import types
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._keys import state
from .._keys.encoder import Watcher
from .._keys.packages import is_installed_class
from .._sizes import size_of

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CONTAINERS = frozenset({tuple, list, dict, set, frozenset})
_LONGEST_PICKLED_TEXT = 256
_BYTES_OF_AN_ARRAY = 200


class UncacheableError(Exception):
    """Its message says why a result cannot be given a second time."""


def _is_array(value: Any) -> bool:
    kind = type(value)
    if isinstance(value, np.ndarray):
        return kind is not np.memmap and not value.dtype.hasobject and is_installed_class(kind)
    return state.is_foreign_array(value) and hasattr(kind, "__deepcopy__")


def _is_value(value: Any) -> bool:
    """Whether pickle makes a copy that can take its place."""
    kind = type(value)
    if state.is_foreign_array(value):
        return kind is np.ndarray  # Of objects, which may have to be shared.
    if callable(value) or hasattr(kind, "__del__") or state.is_compared_by_identity(kind):
        return False
    if is_installed_class(kind):
        reduced = state.reduce(value) if getattr(value, "__dict__", None) else None
        return not (reduced and state.attributes_left_out(value, reduced))
    has_finalizer = weakref.getweakrefcount(value) > 0
    return not state.has_own_pickling(kind) and not has_finalizer


class _Pickler(pickle.Pickler):
    """Sets arrays and shared objects aside, and leaves their place in `aside` in the pickle."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.aside: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        kind = type(value)
        if kind in _CONTAINERS:
            _core.check_stack()
            return None
        if kind in _ATOMS:
            if kind not in (str, bytes) or len(value) <= _LONGEST_PICKLED_TEXT:
                return None
        elif isinstance(value, (Iterator, AsyncIterator, types.CoroutineType)):
            raise UncacheableError(f"its result has a {kind.__name__}, which can be used only once")
        elif not _is_array(value) and _is_value(value):
            return None
        self.aside[id(value)] = value
        return id(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, aside: dict[int, Any]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._aside = aside

    def persistent_load(self, place: int) -> Any:
        return self._aside[place]


class _ResultWatcher(Watcher):
    def _add_instance(self, value: Any) -> None:
        is_its_file = type(value) is np.memmap and value.mode != "c"  # It may be of any size.
        if not is_its_file:
            super()._add_instance(value)


def _never() -> bool:
    return False


class Snapshot:
    """It borrows the result's arrays until `detach`."""

    def __init__(self, value: Any) -> None:
        """Raises UncacheableError."""
        self._pickled: bytes | None = None
        self._arrays: dict[int, Any] = {}
        self._shared = {0: value}
        try:
            self._take_apart(value)
            watched = [part for part in self._shared.values() if type(part) not in _ATOMS]
            self.has_changed = _ResultWatcher.watch(watched) if watched else _never
        except RecursionError:
            raise UncacheableError("its result nests too deep to be copied") from None

    def _take_apart(self, value: Any) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file)
        try:
            pickler.dump(value)
            _Unpickler(file.getvalue(), pickler.aside).load()
        except (UncacheableError, RecursionError):
            raise
        except Exception:
            return  # Then all of it is shared.
        self._pickled = file.getvalue()
        self._arrays = {at: part for at, part in pickler.aside.items() if _is_array(part)}
        self._shared = {at: part for at, part in pickler.aside.items() if at not in self._arrays}

    def _copies(self) -> dict[int, Any]:
        return {at: copy.deepcopy(array) for at, array in self._arrays.items()}

    def detach(self) -> None:
        self._arrays = self._copies()

    def size(self) -> int:
        arrays = sum(_BYTES_OF_AN_ARRAY + _bytes_of(array) for array in self._arrays.values())
        return arrays + size_of((self._pickled, self._shared))

    def restore(self) -> Any:
        if self._pickled is None:
            return self._shared[0]
        return _Unpickler(self._pickled, self._shared | self._copies()).load()


def _bytes_of(array: Any) -> int:
    """Of a copy, which does not keep what a view is of."""
    return size_of(array) if type(array) is not np.ndarray else int(array.nbytes)


def is_immutable(value: Any) -> bool:
    """For the common results that need no snapshot."""
    members = value if type(value) is tuple else (value,)
    return all(type(member) in _ATOMS or isinstance(member, np.number) for member in members)
