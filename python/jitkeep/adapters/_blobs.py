"""Bytes in the store, for a framework that looks one up, compiles it, and then saves it."""

import contextlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from .. import _core
from .._entries import Key
from ._common import surviving_faults


class _Thread(threading.local):
    def __init__(self) -> None:
        self.is_compiling = False
        self.claims: dict[Hashable, _core.BlobRequest] = {}
        self.missed_at: tuple[Hashable, int] | None = None


_thread = _Thread()


def code_key(kind: str, content: bytes, function: str, **variant: str) -> Key:
    """For code whose captures, if any, the framework has looked after."""
    return Key(kind, content, variant, function, content_title="code")


def _identity(key: Key) -> Hashable:
    return key.kind, key.content, *key.variant.items()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Within it, a miss makes other processes wait for this thread's save, or for its end."""
    was_compiling, earlier = _thread.is_compiling, set(_thread.claims)
    _thread.is_compiling = True
    try:
        yield
    finally:
        _thread.is_compiling = was_compiling
        for unsaved in set(_thread.claims) - earlier:
            _thread.claims.pop(unsaved).abandon()


def is_compiling() -> bool:
    return _thread.is_compiling


def call_compiling(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for the function that has both the lookup and the save."""
    with compiling():
        return original(*args, **kwargs)


def load(key: Key, may_claim: bool = True) -> bytes | None:
    identity, content = _identity(key), None
    with surviving_faults():
        if not (may_claim and _thread.is_compiling):
            content = _core.get_blob(key)
        elif identity not in _thread.claims:
            request = _core.BlobRequest(key)
            if (content := request.load_or_claim()) is None:
                _thread.claims[identity] = request
    if content is None:
        _thread.missed_at = identity, time.monotonic_ns()
    return content


def has_claimed(key: Key) -> bool:
    return _identity(key) in _thread.claims


def save(key: Key, content: bytes, compile_ns: int | None = None, source: str = "") -> None:
    """The cost is by default the time since this thread missed it."""
    identity = _identity(key)
    if compile_ns is None:
        missed, at = _thread.missed_at or (None, 0)
        compile_ns = time.monotonic_ns() - at if missed == identity else 0
    with surviving_faults():
        if request := _thread.claims.pop(identity, None):
            request.store(content, compile_ns, source)
        else:
            _core.put_blob(key, content, compile_ns)


def obtain(key: Key, build: Callable[[], bytes], source: str = "") -> bytes:
    with compiling():
        if (content := load(key)) is None:
            content = build()
            save(key, content, source=source)
        return content
