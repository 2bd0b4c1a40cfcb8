"""One call of a memoised function: running it, and turning what it gave into an entry and back."""

import contextlib
import json
import operator
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core, _dtypes, _release
from .._entries import Key, Recipe
from .._keys.encoder import ArgumentWatcher, Encoder, without_value
from .._keys.inputs import Input
from .._keys.stable import StableEncoder, digest_of
from .._keys.tokens import Token
from .._sizes import size_of
from .._wrapper import name_of
from . import recording
from .snapshots import Snapshot, UncacheableError, is_immutable

if TYPE_CHECKING:
    from . import Memoized

BYTES_OF_A_SIGNATURE = 400
_START_OF_INPUTS = b"jitkeep: the result depends on these inputs\n"


# An entry is one of the next three.


@dataclass(slots=True)
class Result:
    value: Any  # What every caller may have, unless there is a snapshot.
    snapshot: Snapshot | None
    tokens: list[Token]
    size: int  # What is charged for it.


@dataclass(slots=True)
class Inputs:
    """The call reads these, so its result is under a key that has their states too."""

    sources: list[Input]


@dataclass(slots=True)
class Uncacheable:
    """Each call has to run the function."""

    why: str


class Call:
    def __init__(
        self, owner: "Memoized[Any, Any]", args: Any, kwargs: dict[str, Any], encoder: Encoder
    ) -> None:
        self._owner, self._args, self._kwargs, self._encoder = owner, args, kwargs, encoder
        self._in_key: set[Input] = set()
        self._borrowing: Snapshot | None = None
        # From the function, once it has run.
        self._has_run = False
        self._why_uncacheable = ""
        self._value: Any = None
        self._read: dict[Input, str] = {}

    def close(self) -> None:
        if self._borrowing:  # Any sooner, and a large array would be there thrice as it is stored.
            self._borrowing.detach()

    def recipe(self, signature: bytes) -> Recipe:
        owner = self._owner
        key = Key(
            "memoize 2",
            owner._instance + signature,
            {"version": f"{owner.version} on {sys.implementation.cache_tag}"},
            function=name_of(owner.__wrapped__),
            arguments=[self._describe(value) for value in (*self._args, *self._kwargs.values())],
        )
        _release.start()
        return Recipe(key, self._build, self._dump if owner.persist else None, self._load)

    def with_inputs(self, signature: bytes, sources: list[Input]) -> bytes:
        self._in_key.update(sources)
        for source in sources:
            recording.note(source)  # For a memoised caller.
        states = [self._read.get(source) or recording.state_of(source) for source in sources]
        return digest_of(signature, *states)

    def answer(self, signature: bytes, entry: Result | Uncacheable) -> Any:
        if self._has_run:
            return self._value
        if isinstance(entry, Uncacheable):
            self._warn_once(entry.why)
            return self._owner.__wrapped__(*self._args, **self._kwargs)
        if entry.snapshot is None:
            return entry.value
        if not entry.snapshot.has_changed():
            return entry.snapshot.restore()
        self._warn_once("an object in its result has changed. If that is harmless, give share=True")
        fresh, size = self._build()
        if isinstance(fresh, Result) and self._charge(signature, entry, size):
            entry.value, entry.snapshot = fresh.value, fresh.snapshot
        return self._value

    def _charge(self, signature: bytes, entry: Result, size: int) -> bool:
        """An entry's size is fixed, so one more signature carries its growth, if that fits."""
        if size > entry.size:
            table, grown = self._owner._table, digest_of(signature, size)
            table.install(grown, size - entry.size, self.recipe(signature))
            if table.find(grown) is not entry:
                return False
            entry.size = size
        return True

    def _build(self) -> tuple[Any, int]:
        if not self._has_run:
            with self._observing():
                self._value = self._owner.__wrapped__(*self._args, **self._kwargs)
        if self._why_uncacheable:
            return self._uncacheable(self._why_uncacheable)
        if sources := [source for source in self._read if source not in self._in_key]:
            return Inputs(sources), size_of(sources)
        entry, size = self._entry_for(self._value)
        self._borrowing = entry.snapshot if isinstance(entry, Result) else None
        return entry, size

    @contextlib.contextmanager
    def _observing(self) -> Iterator[None]:
        has_changed = ArgumentWatcher.watch((self._args, self._kwargs))
        if isinstance(self._encoder, StableEncoder):
            with recording.recorded(self._encoder.caches) as recorded:
                yield
            self._read = recorded.inputs
            if recorded.is_out_of_date:
                self._why_uncacheable = "it calls a function whose cache may be out of date"
        else:
            yield
        self._has_run = True
        if has_changed():
            self._why_uncacheable = "it changes its arguments"

    def _entry_for(self, value: Any) -> tuple[Result | Uncacheable, int]:
        owner = self._owner
        try:
            snapshot = None if owner.share or is_immutable(value) else Snapshot(value)
        except UncacheableError as error:
            return self._uncacheable(str(error))
        if owner.size is None:
            size = snapshot.size() if snapshot else size_of(value)
        elif (size := operator.index(owner.size(value))) < 0:
            raise ValueError(f"`size` gave {size} bytes")
        tokens = self._encoder.tokens
        size += sum(token.size for token in tokens)
        return Result(None if snapshot else value, snapshot, tokens, size), size

    def _uncacheable(self, why: str) -> tuple[Uncacheable, int]:
        if self._owner.persist:  # The next call may be in another process.
            self._warn_once(why)
        return Uncacheable(why), size_of(why)

    def _dump(self, entry: Result | Inputs | Uncacheable) -> bytes | None:
        if isinstance(entry, Inputs):
            return _START_OF_INPUTS + json.dumps(entry.sources).encode()
        return bytes(self._owner.dumps(self._value)) if isinstance(entry, Result) else None

    def _load(self, stored: bytes) -> tuple[Any, int]:
        if stored.startswith(_START_OF_INPUTS):
            sources = [Input(*one) for one in json.loads(stored.removeprefix(_START_OF_INPUTS))]
            return Inputs(sources), size_of(sources)
        return self._entry_for(self._owner.loads(stored))

    def _describe(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            return _dtypes.describe(value.dtype, value.shape)
        if not is_immutable(value):
            return type(value).__name__
        return without_value(value, Encoder().digest(value))

    def _warn_once(self, why: str) -> None:
        if not self._owner._has_warned:
            self._owner._has_warned = True
            _core.warn(f"{name_of(self._owner.__wrapped__)} is memoised, but runs again: {why}")
