"""Triton's cache, kept in jitkeep's disk and remote tiers.

Triton reads its files by path, so those in use are copied to a folder of this process.
"""

import io
import os
import zipfile
from pathlib import Path
from typing import Any, cast

from triton.runtime import cache

from ..._entries import Key
from .. import _blobs, _scratch

# Triton stores these alone. Any other file of a compile is a stage, and waits for its group.
_STANDALONE = (".so", ".autotune.json")


def key_of(folder: str, kind: str, filename: str) -> Key:
    content = f"{folder}/{filename}".encode()
    return _blobs.code_key(f"triton {kind} 1", content, filename.partition(".")[0])


def _pack(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, path in files.items():
            archive.writestr(zipfile.ZipInfo(name), Path(path).read_bytes())
    return packed.getvalue()


class CacheManager(cache.CacheManager):  # type: ignore[misc]
    """Triton makes one for each kernel. Its files are one entry, so none is evicted alone."""

    def __new__(cls, key: str, override: bool = False, dump: bool = False) -> Any:
        # Those folders are for people to read and edit, and an edited kernel keeps its key.
        if override or dump or os.environ.get("TRITON_KERNEL_OVERRIDE", "0") != "0":
            return cache.FileCacheManager(key, override, dump)
        return super().__new__(cls)

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        self.key = key
        self._folder = self._open_folder()

    def _open_folder(self) -> "_scratch.Folder | _TritonsFolder":
        return _scratch.Folder()

    @property
    def cache_dir(self) -> str:
        return str(self._folder.path)

    def has_file(self, filename: str) -> bool:
        return self.get_file(filename) is not None

    def get_file(self, filename: str) -> str | None:
        if path := self._folder.find(filename):
            return path
        content = _blobs.load(key_of(self.key, "file", filename))
        return None if content is None else self._folder.write(filename, content)

    def put(self, data: object, filename: str, binary: bool = True) -> str:
        content = data if isinstance(data, bytes) else str(data).encode()
        if filename.endswith(_STANDALONE) or not _blobs.is_compiling():
            _blobs.save(key_of(self.key, "file", filename), content)
        return self._folder.write(filename, content)

    def get_group(self, filename: str) -> dict[str, str] | None:
        packed = _blobs.load(key_of(self.key, "group", filename))
        if packed is None:
            return None
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            return {
                name: self._folder.write(name, archive.read(name)) for name in archive.namelist()
            }

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        _blobs.save(key_of(self.key, "group", filename), _pack(group))


class _TritonsFolder(cache.FileCacheManager):  # type: ignore[misc]
    @property
    def path(self) -> str:
        return cast(str, self.cache_dir)

    def find(self, name: str) -> str | None:
        return cast(str | None, self.get_file(name))

    def write(self, name: str, content: bytes) -> str:
        if "/" in name:
            raise ValueError(f"{name!r} is not the name of a file")
        return cast(str, self.put(content, name))


class CacheManagerBehindFolder(CacheManager):
    """For a folder that was asked for. Inductor asks for one, and reads its kernels from there."""

    _folder: _TritonsFolder

    def _open_folder(self) -> _TritonsFolder:
        return _TritonsFolder(self.key)

    def get_group(self, filename: str) -> dict[str, str] | None:
        group: dict[str, str] | None = self._folder.get_group(filename)
        if group is None and (group := super().get_group(filename)):
            self._folder.put_group(filename, group)
        return group

    def put_group(self, filename: str, group: dict[str, str]) -> None:
        self._folder.put_group(filename, group)
        super().put_group(filename, group)
