"""Frees the Python objects that the cache drops while no call is there to do it.

`cachectl trim` and the soft limit evict on threads that must not wait for the GIL.
"""

import contextlib
import os
import threading
import time

from . import _core

_WORTH_RETURNING = 2 << 20
_started_in: dict[int, threading.Thread] = {}  # By process, as a fork leaves threads behind.


def _serve() -> None:
    released = 0
    while True:
        released += _core.wait_for_drops()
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
