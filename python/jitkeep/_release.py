"""Frees the Python objects that the cache drops while no call is there to do it.

`cachectl trim` and the soft limit evict on threads that must not wait for the GIL.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable

from . import _core

_WORTH_RETURNING = 2 << 20
_started_in: dict[int, threading.Thread] = {}  # By process, as a fork leaves threads behind.
_releasing: dict[int, threading.RLock] = {}

# Called after the cache has dropped objects, by which a framework may have more to let go of.
listeners: list[Callable[[], None]] = []


def release() -> int:
    """Gives the bytes released since the last time. It waits for the thread's round, if any."""
    with _releasing.setdefault(os.getpid(), threading.RLock()):
        released = _core.release_drops()
        for listener in listeners:
            listener()
    return released


def _serve() -> None:
    released = 0
    while True:
        _core.wait_for_drops()
        released += release()
        if released >= _WORTH_RETURNING:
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
