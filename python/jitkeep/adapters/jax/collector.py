"""Makes JAX let go of what the cache has evicted, and bounds what is kept beside the entries.

JAX's own caches hold executables and MLIR modules, and its C++ path hides calls from us. So they
are emptied each time that they hold enough garbage: a sweep. What must outlast that is in our
records, from which JAX refills its caches at the next call. That tells which records are in use.
"""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import _core, _release
from .._common import Adapter, note_fault
from . import private, sizes
from .fingerprints import Fingerprints
from .jaxprs import Author, Parts

_LARGEST_INTERVAL = 64 << 20
_COMPILE_SECONDS_BETWEEN_TRIMS = 0.5
_BYTES_BETWEEN_COUNTS_OF_MAPPINGS = 128 << 20
# Of the limit: for all records, and the least and the most for those of each author.
_SHARE = 1 / 2
_SHARES = {
    Author.USER: (0, _SHARE),
    Author.JAX: (1 / 16, 1 / 4),
    Author.JAX_AROUND_USER: (0, 1 / 10),
}

adapter = Adapter("jax")


class Table(dict[Hashable, Any]):
    """The records of one function or jaxpr. They die with it."""

    __slots__ = ("__weakref__", "fingerprints")

    def __init__(self) -> None:
        self.fingerprints = Fingerprints()

    def save_fingerprints(self) -> Fingerprints:
        for key, record in list(self.items()):
            record.save_fingerprint(self, key)
        return self.fingerprints


class Record:
    """Something that is kept so that a later call gets the same executable."""

    __slots__ = ("__weakref__", "_key", "_table", "author", "last_used", "parts")

    def __init__(self, parts: Parts, author: Author) -> None:
        self.parts = parts | {id(self): sizes.RECORD}
        self.author = author
        self.last_used = next(_clock)

    def keep_in(self, table: Table, key: Hashable) -> None:
        self._table, self._key = weakref.ref(table), key
        table[key] = self
        _records.add(weakref.ref(self, _records.discard))
        size = self.size_without(_state.counted)
        _state.counted.update(self.parts)
        _state.kept += size
        adapter.expect(size)
        note_garbage(size)

    def size_without(self, counted: set[int]) -> int:
        return sum(size for part, size in self.parts.items() if part not in counted)

    def touch(self) -> None:
        self.last_used = next(_clock)

    def update(self) -> None:
        """At each sweep."""

    def fingerprint(self) -> Any:
        """Tells whether a later record for the same key computes the same."""

    def save_fingerprint(self, table: Table, key: Hashable) -> None:
        if self.author is Author.USER:
            table.fingerprints.add(key, self.fingerprint())

    def drop(self) -> None:
        if (table := self._table()) is not None and table.pop(self._key, None) is not None:
            self.save_fingerprint(table, self._key)


@dataclass
class _State:
    garbage: int = 0  # Bytes since the last sweep.
    peak_garbage: int = 0
    compile_seconds: float = 0  # Since the heap was trimmed.
    loaded: int = 0  # Bytes of executables, since mappings were counted.
    prefetched: int = 0  # Bytes of executables that are no entries yet.
    kept: int = 0  # Bytes of records. Between sweeps, of dead ones too.
    counted: set[int] = field(default_factory=set)  # Their parts.
    sweep_times: tuple[int, int] = (0, 0)  # Of the last two, on the clock.
    misses: int = 0  # Under way.
    was_evicted_from_outside: bool = False
    may_drop_records: bool = True


class _Thread(threading.local):
    traces = 0  # Under way.


_clock = itertools.count(1)
_records: set[weakref.ref[Record]] = set()
_state = _State()
_sweeping = threading.Lock()
_thread = _Thread()

at_each_sweep: list[Callable[[], None]] = []


def install() -> None:
    private.call_on_clear_caches(_clear)
    _release.listeners.append(_sweep_after_trim)


def has_swept() -> bool:
    return _state.sweep_times[1] > 0


def is_tracing() -> bool:
    return _thread.traces > 0


def is_in_nested_trace() -> bool:
    return _thread.traces > 1


def keep_all_records() -> None:
    _state.may_drop_records = False


def note_garbage(size: int) -> None:
    """Counts memory that a sweep may free."""
    _state.garbage += size


def note_compile(seconds: float) -> None:
    """The compiler leaves several times the executable's size free in the heap."""
    _state.compile_seconds += seconds


def note_load(size: int) -> None:
    _state.loaded += size
    if _state.loaded > _BYTES_BETWEEN_COUNTS_OF_MAPPINGS:
        _state.loaded = 0
        if _is_short_of_mappings():
            adapter.shrink()


def room_to_prefetch() -> int:
    return _interval() // 2


def note_prefetched(size: int) -> None:
    _state.prefetched = size


def note_eviction(size: int) -> None:
    """Any thread may call this, at any moment."""
    note_garbage(size)
    if _state.misses == 0:
        _state.was_evicted_from_outside = True


@contextlib.contextmanager
def miss() -> Iterator[None]:
    """Around whatever adds an entry or a record."""
    _state.misses += 1
    try:
        _release.start()
        yield
        _reserve()
        if _state.garbage > _interval():
            _sweep()
        elif _state.compile_seconds > _COMPILE_SECONDS_BETWEEN_TRIMS:
            _trim_heap()
    finally:
        _state.misses -= 1


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """A miss whose nested traces wait for its end to be charged and swept."""
    with contextlib.nullcontext() if is_tracing() else miss():
        _thread.traces += 1
        try:
            yield
        finally:
            _thread.traces -= 1


def _interval() -> int:
    return min(adapter.limit() // 8, _LARGEST_INTERVAL)


def _reserve() -> None:
    # The highest level, since entries would else take the room that each sweep frees.
    _state.peak_garbage = min(max(_state.peak_garbage, _state.garbage), _interval())
    records = min(_state.kept, int(adapter.limit() * _SHARE))
    adapter.reserve(records + _state.peak_garbage + _state.prefetched)


def _sweep_after_trim() -> None:
    is_due = _state.was_evicted_from_outside
    while is_due and _state.misses == 0:
        with miss():
            _sweep()
            _state.peak_garbage = 0
        is_due = _state.garbage > 0  # More of the trim's evictions may have arrived meanwhile.


def _clear() -> None:
    with miss():
        adapter.clear()
        _release.release()  # Else its thread might still be at it when the caller goes on.
        _state.garbage = _state.peak_garbage = _state.kept = 0
        _state.counted = set()


def _sweep() -> None:
    if not _sweeping.acquire(blocking=False):
        return
    try:
        _state.garbage, _state.was_evicted_from_outside = 0, False
        in_use_since = _state.sweep_times[0]
        _state.sweep_times = (_state.sweep_times[1], next(_clock))
        _update_records()
        private.clear_short_term_caches()
        for step in at_each_sweep:
            step()
        # A library function that was traced twice for one program would change its module.
        if _state.may_drop_records and not is_tracing():
            _drop_records(in_use_since)
        _trim_heap()
    except Exception as error:
        note_fault("free JAX's memory", error)
    finally:
        _sweeping.release()


def _trim_heap() -> None:
    _state.compile_seconds = 0
    _core.return_free_memory()


def _live_records() -> list[Record]:
    return [record for reference in _records.copy() if (record := reference()) is not None]


def _update_records() -> None:
    for record in _live_records():
        record.update()


def _drop_records(in_use_since: int) -> None:
    """Keeps what is in use, then the latest of users' records, then the latest of the others."""
    limit = adapter.limit()
    records = _live_records()
    records.sort(
        key=lambda r: (r.last_used > in_use_since, r.author is Author.USER, r.last_used),
        reverse=True,
    )
    counted: set[int] = set()
    kept = dict.fromkeys(Author, 0)
    has_kept_a_large_one = False
    for record in records:
        size = record.size_without(counted)
        if record.author is Author.USER and size > limit * _SHARE and not has_kept_a_large_one:
            # Most likely it captures a model's weights, which the program holds anyway.
            has_kept_a_large_one, size = True, 0
        least, most = _SHARES[record.author]
        room_left = limit * _SHARE - sum(kept.values())
        own = kept[record.author] + size
        fits = own <= limit * least or (own <= limit * most and size <= room_left)
        if fits or record.last_used > in_use_since:
            counted.update(record.parts)
            kept[record.author] = own
        else:
            record.drop()
    _state.kept, _state.counted = sum(kept.values()), counted


def _is_short_of_mappings() -> bool:
    """XLA's code takes a mapping for about each 50 kB, and Linux allows a process 65,530."""
    try:
        allowed = int(Path("/proc/sys/vm/max_map_count").read_text())
        return Path("/proc/self/maps").read_bytes().count(b"\n") > allowed * 3 // 4
    except OSError:
        return False
