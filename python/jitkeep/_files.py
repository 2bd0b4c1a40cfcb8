"""The files that a function reads, as far as Python opens them."""

import contextlib
import functools
import hashlib
import os
import stat
import sys
import time
from collections.abc import Iterator
from typing import Any

_LARGEST_READ = 64 << 20
_SETTLING_NS = 2_000_000_000  # A file can change again within one tick of its filesystem's clock.


def state_of(path: str) -> str:
    """It changes when the file or the folder's list of names does. Empty if there is neither."""
    try:
        about = os.stat(path)
        if stat.S_ISDIR(about.st_mode):
            return hashlib.sha256(repr(sorted(os.listdir(path))).encode()).hexdigest()
        if not stat.S_ISREG(about.st_mode):
            return ""
        if about.st_size > _LARGEST_READ:
            return f"{about.st_size} {about.st_mtime_ns}"
        is_settled = time.time_ns() - about.st_ctime_ns > _SETTLING_NS
        checksum = _checksum if is_settled else _checksum.__wrapped__
        return checksum(path, (about.st_dev, about.st_ino, about.st_size, about.st_ctime_ns))
    except (OSError, ValueError):
        return ""


@functools.lru_cache(maxsize=4096)
def _checksum(path: str, _stamp: object) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Recording:
    def __init__(self) -> None:
        self.read: dict[str, str] = {}
        self.made: set[str] = set()


# Of all threads, as a function may read through a pool.
_recordings: list[_Recording] = []


def note_read(path: str) -> None:
    new_to = [one for one in _recordings if path not in one.read and path not in one.made]
    for recording in new_to:
        recording.read[path] = ""  # First, as state_of opens it too.
    state = state_of(path) if new_to else ""
    for recording in new_to:
        recording.read[path] = state


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _recordings or event not in ("open", "os.listdir", "os.scandir"):
        return
    given = "." if arguments[0] is None else arguments[0]
    if isinstance(given, int):
        return
    path = os.fsdecode(given)
    caller = sys._getframe().f_back
    is_import = caller is not None and caller.f_code.co_filename.startswith("<frozen importlib")
    if is_import or path.startswith(("/proc/", "/sys/", "/dev/")) or "-packages/" in path:
        return
    flags = arguments[2] if event == "open" else os.O_RDONLY
    if flags & (os.O_TRUNC | os.O_EXCL):
        for recording in _recordings:
            recording.made.add(path)
    elif not flags & os.O_WRONLY:
        note_read(path)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_audit)  # It cannot be taken back.


@contextlib.contextmanager
def recording_reads() -> Iterator[dict[str, str]]:
    """At its end, the dict has each file's state from when it was first read."""
    _listen()
    recording = _Recording()
    _recordings.append(recording)
    inputs: dict[str, str] = {}
    try:
        yield inputs
    finally:
        _recordings.remove(recording)
    for path, state in recording.read.copy().items():
        was_temporary = state and not os.path.exists(path)
        if not was_temporary:
            inputs[path] = state
