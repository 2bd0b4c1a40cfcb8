"""What the keys of CuPy and cuda.core leave out: the headers that a source includes.

Their own caches die with a container. The store does not, and would serve code from before an edit.
"""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path

from .. import _core
from .._keys.stable import digest_of

_HEADER = re.compile(rb'(?:#\s*include(?:_next)?|__has_include\s*\()\s*["<]([^">\n]+)[">]')
# A header that a macro names, or a macro that differs in each compile.
_UNKNOWABLE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w|\b__(?:DATE|TIME)__\b", re.M)
_OPTION = re.compile(r"(-I|--include-path|-isystem|-include|--pre-include)[= ]?\s*(.*)")
_KERNEL = re.compile(r"__global__\s+void\s+(?:__\w+__\s*\(.*?\)\s*)?(\w+)")


def kernel_name(source: str) -> str:
    found = _KERNEL.search(source)
    return found[1] if found else "kernel"


def digest_of_headers(source: str, options: Iterable[str], covered: str = "") -> bytes | None:
    """Of every file that an #include might find. None if the text does not tell.

    It reads the branches that are not taken too. Files under the folder `covered` are left out.
    """
    folders, first = _folders_and_headers(options)
    names = _names_in(source.encode(errors="surrogatepass"))
    if names is None:
        return None
    found: dict[str, tuple[str, bytes]] = {}
    unread = [(name, "") for name in (*first, *names)]
    while unread:
        name, beside = unread.pop()
        for folder in (beside, "", *folders):
            path = os.path.realpath(os.path.join(folder, name))
            if path in found or not os.path.isfile(path):
                continue
            if covered and Path(path).is_relative_to(covered):
                continue
            try:
                status = os.stat(path)
                digest, names = _read(path, status.st_ino, status.st_ctime_ns, status.st_size)
            except OSError:
                return None
            if names is None:
                return None
            found[path] = name, digest
            unread += [(inner, os.path.dirname(os.path.join(folder, name))) for inner in names]
    return digest_of(list(found.values()))


def _folders_and_headers(options: Iterable[str]) -> tuple[list[str], list[str]]:
    folders: list[str] = []
    headers: list[str] = []
    words = iter(options)
    for word in words:
        if option := _OPTION.fullmatch(word.strip()):
            value = (option[2] or next(words, "")).strip("\"'")
            # nvcc takes lists.
            (headers if option[1].endswith("include") else folders).extend(
                dict.fromkeys([value, *value.split(",")])
            )
    return folders, headers


def _names_in(text: bytes) -> list[str] | None:
    return None if _UNKNOWABLE.search(text) else list(map(os.fsdecode, _HEADER.findall(text)))


@functools.lru_cache(maxsize=1024)
def _read(path: str, *_stamp: int) -> tuple[bytes, list[str] | None]:
    text = Path(path).read_bytes()
    return _core.digest(text), _names_in(text)
