"""Triton's cache, kept in jitkeep's disk and remote tiers.

    TRITON_CACHE_MANAGER=jitkeep.triton:CacheManager

Triton reads its files by path, so those in use are copied to a folder of this process.
"""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

from triton.runtime import cache

from . import _core
from ._entries import Key
from .adapters import _scratch

# Triton stores these alone. Any other file is a stage of a kernel, and waits for its group.
_STANDALONE = (".so", ".autotune.json")


def _pack(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, path in files.items():
            archive.writestr(zipfile.ZipInfo(name), Path(path).read_bytes())
    return packed.getvalue()


class CacheManager(cache.CacheManager):  # type: ignore[misc]
    """Triton makes one for each kernel. Its files are one entry, so none is evicted alone."""

    def __new__(cls, key: str, override: bool = False, dump: bool = False) -> Any:
        if override or dump:  # Those folders are for people to read and edit.
            return cache.FileCacheManager(key, override, dump)
        return super().__new__(cls)

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key
        self._folder = _scratch.Folder()
        self._started = time.monotonic_ns()

    def get_file(self, filename: str) -> str | None:
        if path := self._folder.find(filename):
            return path
        content = _core.get_blob(self._entry("file", filename))
        return None if content is None else self._folder.write(filename, content)

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        content = data if isinstance(data, bytes) else str(data).encode()
        if filename.endswith(_STANDALONE):
            self._store("file", filename, content)
        return self._folder.write(filename, content)

    def get_group(self, filename: str) -> dict[str, str] | None:
        packed = _core.get_blob(self._entry("group", filename))
        if packed is None:
            return None
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return {
                name: self._folder.write(name, archive.read(name)) for name in archive.namelist()
            }

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        self._store("group", filename, _pack(group))

    def _entry(self, kind: str, filename: str) -> Key:
        content = f"{self.key}/{filename}".encode()
        return Key(f"triton {kind} 1", content, function=filename.partition(".")[0])

    def _store(self, kind: str, filename: str, content: bytes) -> None:
        _core.put_blob(self._entry(kind, filename), content, time.monotonic_ns() - self._started)
