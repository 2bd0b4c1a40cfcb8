"""Frees the Python objects that the cache drops while no call is there to do it.

`cachectl trim` and the soft limit evict on threads that must not wait for the GIL.
"""

import atexit
import contextlib
import os
import threading
import time
from collections.abc import Callable

from . import _core

_MIN_BYTES_TO_RETURN = 2 << 20
_LONGEST_WAIT_AT_EXIT = 5
_started_in: dict[int, threading.Thread] = {}  # By process, as a fork leaves threads behind.
_releasing: dict[int, threading.RLock] = {}

# Called after the cache has dropped objects, by which a framework may have more to let go of.
listeners: list[Callable[[], None]] = []


def _lock() -> threading.RLock:
    return _releasing.setdefault(os.getpid(), threading.RLock())


def release() -> int:
    """Gives the bytes released since the last time. It waits for the thread's round, if any."""
    with _lock():
        released = _core.release_drops()
        for listener in listeners:
            listener()
    return released


@atexit.register
def _stop() -> None:
    """Python ends a daemon thread by unwinding it, which aborts if it is in a framework's C++."""
    _lock().acquire(timeout=_LONGEST_WAIT_AT_EXIT)


def _serve() -> None:
    _core.become_release_thread()
    released = 0
    while True:
        _core.wait_for_drops()
        released += release()
        if released >= _MIN_BYTES_TO_RETURN:
            released = 0
            start = time.monotonic()
            _core.return_free_memory()
            time.sleep(min(10 * (time.monotonic() - start), 1))  # It holds up malloc meanwhile.


def start() -> None:
    if os.getpid() not in _started_in:
        thread = threading.Thread(target=_serve, name="jitkeep-release", daemon=True)
        if _started_in.setdefault(os.getpid(), thread) is thread:
            # At exit, or with no room for a thread, the next call frees them.
            with contextlib.suppress(RuntimeError):
                thread.start()
