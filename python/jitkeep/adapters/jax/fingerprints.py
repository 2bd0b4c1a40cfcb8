"""What stays of a dropped trace, to tell whether the next one for its key is the same."""

import gc
import itertools
import types
import weakref
from collections.abc import Hashable
from typing import Any

from ..._errors import Error
from ..._sizes import walk

_MAX_FOR_A_FUNCTION = 1024
_MAX_OBJECTS_OF_A_KEY = 10_000


class Fingerprints:
    """By the hash of the key, as the key itself may keep much alive."""

    __slots__ = ("_by_hash",)

    def __init__(self) -> None:
        self._by_hash: dict[int, tuple[Any, list[Any], list[weakref.ref[Any]]]] = {}

    def add(self, key: Hashable, fingerprint: Any) -> None:
        # Some objects hash by their address. JAX's are small, and would come back at another one.
        # One of the user's may be followed by a different one at the same address.
        kept, watched = [], []
        parts = walk(key, (type, types.ModuleType), _hashed_parts)
        for part in filter(_hashes_by_address, itertools.islice(parts, _MAX_OBJECTS_OF_A_KEY)):
            is_from_jax = str(getattr(part, "__module__", "")).startswith("jax")
            if not is_from_jax and type(part).__weakrefoffset__:
                watched.append(weakref.ref(part))
            elif not isinstance(part, types.FunctionType):  # JAX compares its closures by content.
                kept.append(part)
        if len(self._by_hash) >= _MAX_FOR_A_FUNCTION:
            del self._by_hash[next(iter(self._by_hash))]
        self._by_hash[hash(key)] = (fingerprint, kept, watched)

    def take(self, key: Hashable) -> Any:
        """None if there is none."""
        if not self._by_hash or (found := self._by_hash.pop(hash(key), None)) is None:
            return None
        fingerprint, _, watched = found
        return fingerprint if all(part() is not None for part in watched) else None


class ChangedError(Error):
    """Its argument names the function. It is the program's fault, not the cache's."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} was traced again, as JITKEEP_MEMORY_LIMIT left no room for its trace, "
            "and now computes something else. It reads a value that has changed since: pass that "
            "as an argument, or raise the limit."
        )


def _hashes_by_address(part: object) -> bool:
    return type(part).__hash__ is object.__hash__


def _hashed_parts(part: Any) -> list[Any]:
    return [] if _hashes_by_address(part) else gc.get_referents(part)
