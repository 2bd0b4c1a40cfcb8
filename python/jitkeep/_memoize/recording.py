"""Finds a running function's inputs from Python's audit events."""

import contextlib
import functools
import os
import sys
import threading
import time
import types
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from .._keys.inputs import Input, content_of, stamp_of
from .._keys.packages import find_global, is_installed
from .._keys.stable import digest_of_code

_MAX_READS_OF_A_FUNCTION = 1024
_EVENTS = {
    "open",
    "os.listdir",
    "os.scandir",
    "sqlite3.connect",
    "pickle.find_class",
    "tempfile.mkdtemp",
    "_thread.start_new_thread",
    "_thread.start_joinable_thread",
}


def state_of(source: Input) -> str:
    match source.kind:
        case "file":
            return content_of(source.name)
        case "database":
            return stamp_of(source.name) + stamp_of(source.name + "-wal")
        case "directory":
            return os.getcwd()
        case "class":
            return digest_of_code(find_global(*source.name.split(":", 1))).hex()


class Recording:
    def __init__(self) -> None:
        self.inputs: dict[Input, str] = {}  # With their states from when they were first read.
        self.is_out_of_date = False  # Whether a cache below it may have given an old answer.
        # Older Pythons do not tell who starts a thread, so any new one counts unless they do.
        self._other_threads: set[Any] = {*threading.enumerate()} - {threading.current_thread()}
        self._made: set[str] = set()
        self._maybe_temporary: list[Input] = []
        self._start = time.time_ns()

    def note(self, source: Input) -> None:
        is_its_own = not self._made.isdisjoint((source.name, os.path.dirname(source.name)))
        if source in self.inputs or is_its_own:
            return
        self.inputs[source] = state_of(source)
        if source.kind in ("file", "database"):
            with contextlib.suppress(OSError, ValueError):
                if os.stat(source.name).st_ctime_ns >= self._start:
                    self._maybe_temporary.append(source)
                if source.name.startswith(os.getcwd() + os.sep):  # It may have been resolved.
                    self.note(Input("directory"))

    def _finish(self, caches: Iterable[Any]) -> None:
        for source in self._maybe_temporary:
            if not os.path.exists(source.name):
                del self.inputs[source]
        for cache in caches:
            for source, stamp in list(_reads.get(_code_of(cache), {}).items()):
                self.is_out_of_date |= stamp_of(source.name) not in (stamp, "")
                self.note(source)
            now = digest_of_code(cache)
            self.is_out_of_date |= _first_digests.setdefault(cache, now) != now


_recordings: list[Recording] = []

# A function under a cache, such as functools.cache, may have run long before it is called. So these
# keep what each of the user's functions has read, with stamps, and what each cache first stood for.
_reads: weakref.WeakKeyDictionary[Any, dict[Input, str]] = weakref.WeakKeyDictionary()
_first_digests: weakref.WeakKeyDictionary[Any, bytes] = weakref.WeakKeyDictionary()


def _code_of(cache: Any) -> Any:
    return getattr(cache.__wrapped__, "__code__", cache)


def _of_this_thread() -> list[Recording]:
    return [one for one in _recordings if threading.current_thread() not in one._other_threads]


def note(source: Input) -> None:
    for recording in _of_this_thread():
        recording.note(source)


def _note_read(source: Input, frame: types.FrameType | None) -> None:
    note(source)
    stamp = stamp_of(source.name)
    while frame is not None:
        if not is_installed(frame.f_globals.get("__name__", "")):
            reads = _reads.setdefault(frame.f_code, {})
            if len(reads) < _MAX_READS_OF_A_FUNCTION:
                reads.setdefault(source, stamp)
        frame = frame.f_back


def _is_system_read(path: str, frame: types.FrameType | None) -> bool:
    reader = frame.f_globals.get("__name__", "") if frame else ""
    if reader.startswith(("importlib._bootstrap", "_frozen_importlib", content_of.__module__)):
        return True
    is_in_package = "/site-packages/" in path or "/dist-packages/" in path
    return is_in_package or path.startswith(("/proc/", "/sys/"))


def _observe(event: str, subject: Any, details: tuple[Any, ...]) -> None:
    if event.startswith("_thread"):
        for recording in {*_recordings} - {*_of_this_thread()}:
            recording._other_threads.add(getattr(subject, "__self__", None))
    elif event == "pickle.find_class":
        if _recordings and not is_installed(subject):
            note(Input("class", f"{subject}:{details[0]}"))
    elif not isinstance(subject, int):
        path, frame = os.fsdecode(subject or "."), sys._getframe(1).f_back
        flags = details[1] if event == "open" else os.O_RDONLY
        # tempfile opens a folder in this way too, for a file that has no name.
        is_new_file = flags & (os.O_TRUNC | os.O_EXCL) and not os.path.isdir(path)
        if is_new_file or event == "tempfile.mkdtemp":
            for recording in _of_this_thread():
                recording._made.add(path)
        elif event == "sqlite3.connect":
            _note_read(Input("database", path.removeprefix("file:").partition("?")[0]), frame)
        elif not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL) and not _is_system_read(
            path, frame
        ):
            _note_read(Input("file", path), frame)


class _Thread(threading.local):
    is_observing = False


_thread = _Thread()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and not _thread.is_observing:
        _thread.is_observing = True
        try:
            _observe(event, arguments[0], arguments[1:])
        except TypeError:
            pass  # The call has bad arguments, and will say so itself.
        finally:
            _thread.is_observing = False


@functools.cache
def listen() -> None:
    sys.addaudithook(_audit)  # It cannot be taken back.


@contextlib.contextmanager
def recorded(caches: Iterable[Any]) -> Iterator[Recording]:
    """Of this thread and those that it starts. `caches` are the decorated functions in reach."""
    recording = Recording()
    _recordings.append(recording)
    try:
        yield recording
    finally:
        _recordings.remove(recording)
    recording._finish(caches)
