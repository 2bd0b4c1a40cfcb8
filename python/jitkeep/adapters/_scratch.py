"""Temporary files for a framework that reads them by path, some time after it asked for them."""

import collections
import multiprocessing.util
import os
import shutil
import tempfile
from pathlib import Path

_KEPT_AFTER_USE = 256


class _Root:
    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="jitkeep-")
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
        self._path = Path(tempfile.mkdtemp(dir=self._root.path))
        while len(self._root.unused) > _KEPT_AFTER_USE:
            shutil.rmtree(self._root.unused.popleft(), ignore_errors=True)

    def __del__(self) -> None:
        if hasattr(self, "_path"):
            self._root.unused.append(self._path)

    def find(self, name: str) -> str | None:
        return str(self._file(name)) if self._file(name).exists() else None

    def write(self, name: str, content: bytes) -> str:
        self._file(name).unlink(missing_ok=True)  # It may be a loaded library.
        self._file(name).write_bytes(content)
        return str(self._file(name))

    def _file(self, name: str) -> Path:
        if "/" in name or name in ("", ".", ".."):
            raise ValueError(f"{name!r} is not the name of a file")
        return self._path / name
