"""Loads on another core the executables that this program loaded next in its last run.

It only saves time. Each request still goes to the cache, and gets a prefetched executable only if
that was made of the very bytes that the cache has given.
"""

import atexit
import contextlib
import os
import struct
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from _jitkeep_startup import program_name

from ... import _core
from ..._entries import Key
from ..._keys.stable import digest_of
from . import collector, private
from .compilations import Compilation

_ITEM = struct.Struct("<32sQ")  # Of a load order: a Compilation's `name`, and the loaded size.
_FEWEST_ITEMS, _MOST_ITEMS = 16, 1 << 15
_FIRST_DEPTH, _MOST_DEPTH = 2, 32  # It doubles with each right guess, as a file's readahead does.
_IDLE_SECONDS = 5
_FOLDER = os.environ.get("PWD", "")  # Tells the test suites of two projects apart.

_exiting = threading.Event()


@dataclass
class _Job:
    name: bytes
    size: int
    like: Compilation  # It has the back end and the devices.
    result: Future[tuple[bytes, Any] | None] = field(default_factory=Future)

    def run(self) -> None:
        found = None
        with contextlib.suppress(Exception):  # The request will meet the fault, and report it.
            if (stored := _core.peek_blob(self.like.key_of(self.name))) is not None:
                found = stored, self.like.load_other(stored)
        self.result.set_result(found)


class _Prefetcher:
    def __init__(self, first: Compilation) -> None:
        program = program_name() or "python"
        content = digest_of(program, _FOLDER)
        variant = {"compiler": first.key.variant["compiler"]}
        self._key = Key("xla load order 1", content, variant, function=f"load order of {program}")
        self._last_order = _core.peek_blob(self._key) or b""
        self._order = bytearray()
        self._next = 0  # An offset in the last order.
        self._depth = _FIRST_DEPTH
        self._window: dict[bytes, _Job] = {}
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None

    def take(self, compilation: Compilation) -> _Job | None:
        """Also moves the window to what followed it."""
        with self._changed:
            job = self._window.pop(compilation.name, None)
            at = self._last_order.find(compilation.name, self._next)
            if at < 0:
                at = self._last_order.find(compilation.name)
            if at >= 0 and _can_overlap():
                self._depth = min(2 * self._depth, _MOST_DEPTH) if job else _FIRST_DEPTH
                self._next = at + _ITEM.size
                self._move_window(compilation)
            return None if job is None or job.result.cancel() else job

    def note(self, compilation: Compilation, size: int) -> None:
        if len(self._order) < _MOST_ITEMS * _ITEM.size:
            self._order += _ITEM.pack(compilation.name, size)

    def clear(self) -> None:
        with self._changed:
            self._window = {}
            collector.note_prefetched(0)

    def end(self) -> None:
        """Python ends a daemon thread by unwinding it, which aborts if it is in XLA."""
        with self._changed:
            self._window, thread = {}, self._thread
            self._changed.notify()
        if thread is not None and thread.is_alive():
            thread.join()
        if len(self._order) >= _FEWEST_ITEMS * _ITEM.size and self._order != self._last_order:
            _core.offer_blob(self._key, bytes(self._order))

    def _move_window(self, like: Compilation) -> None:
        coming = self._last_order[self._next : self._next + self._depth * _ITEM.size]
        window, room = {}, collector.room_to_prefetch()
        for name, size in _ITEM.iter_unpack(coming):
            if size <= room:
                room -= size
                window[name] = self._window.get(name) or _Job(name, size, like)
        self._window = window
        collector.note_prefetched(sum(job.size for job in window.values()))
        self._changed.notify()
        if window and self._thread is None and not _exiting.is_set():
            self._start()

    def _start(self) -> None:
        self._thread = threading.Thread(target=self._serve, name="jitkeep-prefetch", daemon=True)
        with contextlib.suppress(RuntimeError):  # With no room for it, requests load by themselves.
            self._thread.start()

    def _serve(self) -> None:
        while job := self._claim_job():
            job.run()
            del job  # Else it would keep its executable while the thread waits.

    def _claim_job(self) -> _Job | None:
        with self._changed:
            while not _exiting.is_set():
                if job := self._first_waiting():
                    job.result.set_running_or_notify_cancel()
                    return job
                if not self._changed.wait(_IDLE_SECONDS):
                    break
            self.clear()
            self._thread = None
            return None

    def _first_waiting(self) -> _Job | None:
        return next((job for job in self._window.values() if not job.result.done()), None)


_prefetchers: dict[int, _Prefetcher] = {}  # By process, as a fork leaves the thread behind.


def install() -> None:
    private.call_on_clear_caches(_clear)
    atexit.register(_end)


def load(compilation: Compilation, stored: bytes) -> Any:
    job = _prefetcher(compilation).take(compilation) if compilation.can_load_early else None
    if job is not None and job.like.has_devices_of(compilation):
        found = job.result.result()
        if found is not None and found[0] == stored:
            return found[1]
    return compilation.load(stored)


def note(compilation: Compilation, size: int) -> None:
    """For the next run: this one has loaded or compiled it."""
    if compilation.can_load_early:
        _prefetcher(compilation).note(compilation, size)


def _prefetcher(first: Compilation) -> _Prefetcher:
    pid = os.getpid()
    return _prefetchers.get(pid) or _prefetchers.setdefault(pid, _Prefetcher(first))


def _can_overlap() -> bool:
    return len(os.sched_getaffinity(0)) > 1


def _clear() -> None:
    if prefetcher := _prefetchers.get(os.getpid()):
        prefetcher.clear()


def _end() -> None:
    _exiting.set()
    if prefetcher := _prefetchers.get(os.getpid()):
        prefetcher.end()
