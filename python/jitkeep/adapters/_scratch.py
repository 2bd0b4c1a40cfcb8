"""Temporary files for a framework that reads them by path, some time after it asked for them."""

import collections
import contextlib
import fcntl
import multiprocessing.util
import os
import shutil
import tempfile
from pathlib import Path

_KEPT_AFTER_USE = 256
_PREFIX = "jitkeep-scratch-"
_LOCK = "in-use"


def _remove_abandoned() -> None:
    """A process that a signal ends leaves its folder, but not its lock."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError), lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)


class _Root:
    def __init__(self) -> None:
        _remove_abandoned()
        self.path = tempfile.mkdtemp(prefix=_PREFIX)
        # It gets its name only once it is locked.
        lock, unnamed = tempfile.mkstemp(dir=self.path)
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
            os.rename(unnamed, os.path.join(self.path, _LOCK))
        self.unused: collections.deque[Path] = collections.deque()
        # Unlike atexit, this also runs in multiprocessing's children, and never in a plain fork.
        multiprocessing.util.Finalize(None, shutil.rmtree, (self.path, True), exitpriority=0)


_roots: dict[int, _Root] = {}  # By process.


def _root() -> _Root:
    root = _roots.get(os.getpid())
    if root is None or not Path(root.path).is_dir():  # A cleaner of /tmp may have removed it.
        root = _roots[os.getpid()] = _Root()
    return root


def path_of(name: str) -> str:
    """For a folder that lasts as long as this process."""
    return os.path.join(_root().path, name)


class Folder:
    """Its files last while it lives, and until 256 newer folders have gone out of use."""

    def __init__(self) -> None:
        self._root = _root()
        self.path = Path(tempfile.mkdtemp(dir=self._root.path))
        while len(self._root.unused) > _KEPT_AFTER_USE:
            shutil.rmtree(self._root.unused.popleft(), ignore_errors=True)

    def __del__(self) -> None:
        if hasattr(self, "path"):
            self._root.unused.append(self.path)

    def find(self, name: str) -> str | None:
        return str(self._file(name)) if self._file(name).exists() else None

    def write(self, name: str, content: bytes) -> str:
        self._file(name).unlink(missing_ok=True)  # It may be a loaded library.
        self._file(name).write_bytes(content)
        return str(self._file(name))

    def _file(self, name: str) -> Path:
        if "/" in name or name in ("", ".", ".."):
            raise ValueError(f"{name!r} is not the name of a file")
        return self.path / name
