"""Makes JAX let go of what the cache has evicted, and bounds what is kept beside the entries.

JAX's own caches hold executables and MLIR modules, and its C++ path hides calls from us. So they
are emptied each time that enough has piled up in them: a sweep. What must outlast that is in our
records, from which JAX refills its caches at the next call. That tells which records are in use.
"""

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

from ... import _core, _release
from .._common import note_fault
from . import private, sizes
from .fingerprints import Fingerprints
from .jaxprs import Parts

_LARGEST_INTERVAL = 64 << 20
_COMPILE_SECONDS_BETWEEN_TRIMS = 0.5

adapter = _core.Adapter("jax")


class Table(dict[Hashable, Any]):
    """The records of one function or jaxpr. They die with it."""

    __slots__ = ("__weakref__", "fingerprints")

    def __init__(self) -> None:
        self.fingerprints = Fingerprints()

    def leave_all_fingerprints(self) -> Fingerprints:
        for key, record in list(self.items()):
            record.leave_fingerprint(self, key)
        return self.fingerprints


class Record:
    """Something that is kept so that a later call gets the same executable."""

    __slots__ = ("__weakref__", "_key", "_table", "is_users", "last_used", "parts")

    def __init__(self, parts: Parts, is_users: bool) -> None:
        self.parts = parts | {id(self): sizes.RECORD}
        self.is_users = is_users  # Else it is of JAX's own pure functions, and is safe to drop.
        self.last_used = next(_clock)

    def keep_in(self, table: Table, key: Hashable) -> None:
        self._table, self._key = weakref.ref(table), key
        table[key] = self
        _records.add(weakref.ref(self, _records.discard))
        size = sum(size for part, size in self.parts.items() if part not in _state.counted)
        _state.counted.update(self.parts)
        _state.kept += size
        adapter.expect(size)
        pile_up(size)

    def touch(self) -> None:
        self.last_used = next(_clock)

    def release_evicted(self) -> None:
        """For a record that holds an executable."""

    def leave_fingerprint(self, table: Table, key: Hashable) -> None:
        """For a record that might not come out the same again."""

    def drop(self) -> None:
        if (table := self._table()) is not None and table.pop(self._key, None) is not None:
            self.leave_fingerprint(table, self._key)


class _State:
    piled_up = 0  # Bytes since the last sweep.
    most_piled_up = 0
    compile_seconds = 0.0  # Since the heap was trimmed.
    kept = 0  # Bytes of records. Between sweeps, of dead ones too.
    counted: set[int] = set()  # noqa: RUF012 (There is one instance.)
    sweep_times = (0, 0)  # Of the last two, on the clock.
    misses = 0  # Under way.
    was_evicted_from_outside = False
    may_drop_records = True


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


def keep_all_records() -> None:
    _state.may_drop_records = False


def pile_up(size: int) -> None:
    """Counts memory that a sweep may free."""
    _state.piled_up += size


def note_compile(seconds: float) -> None:
    """The compiler leaves several times the executable's size free in the heap."""
    _state.compile_seconds += seconds


def note_eviction(size: int) -> None:
    """Any thread may call this, at any moment."""
    pile_up(size)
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
        if _state.piled_up > _interval():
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
    _state.most_piled_up = min(max(_state.most_piled_up, _state.piled_up), _interval())
    adapter.reserve(min(_state.kept, adapter.limit() // 2) + _state.most_piled_up)


def _sweep_after_trim() -> None:
    if _state.was_evicted_from_outside and _state.misses == 0:
        with miss():
            _sweep()
            _state.most_piled_up = 0


def _clear() -> None:
    with miss():
        adapter.clear()
        _state.piled_up = _state.most_piled_up = _state.kept = 0
        _state.counted = set()


def _sweep() -> None:
    if not _sweeping.acquire(blocking=False):
        return
    try:
        _shrink_if_short_of_mappings()
        _state.piled_up, _state.was_evicted_from_outside = 0, False
        in_use_since = _state.sweep_times[0]
        _state.sweep_times = (_state.sweep_times[1], next(_clock))
        _release_evicted()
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


def _release_evicted() -> None:
    for record in _live_records():
        record.release_evicted()


def _drop_records(in_use_since: int) -> None:
    """Keeps what is in use, then the latest of users' records, then those of JAX's functions."""
    limit = adapter.limit()
    records = _live_records()
    records.sort(key=lambda r: (r.last_used > in_use_since, r.is_users, r.last_used), reverse=True)
    counted: set[int] = set()
    kept = {True: 0, False: 0}  # By is_users.
    has_kept_a_large_one = False
    for record in records:
        size = sum(size for part, size in record.parts.items() if part not in counted)
        if record.is_users and size > limit // 2 and not has_kept_a_large_one:
            # Most likely it captures a model's weights, which the program holds anyway.
            has_kept_a_large_one, size = True, 0
        total, own = sum(kept.values()) + size, kept[record.is_users] + size
        if record.is_users:
            fits = total <= limit // 2
        else:
            fits = own <= limit // 16 or (own <= limit // 4 and total <= limit // 2)
        if fits or record.last_used > in_use_since:
            counted.update(record.parts)
            kept[record.is_users] = own
        else:
            record.drop()
    _state.kept, _state.counted = sum(kept.values()), counted


def _shrink_if_short_of_mappings() -> None:
    """XLA's code takes several mappings for each kernel, and Linux allows a process 65,530."""
    with contextlib.suppress(OSError):
        allowed = int(Path("/proc/sys/vm/max_map_count").read_text())
        if Path("/proc/self/maps").read_bytes().count(b"\n") > allowed * 3 // 4:
            adapter.shrink()
