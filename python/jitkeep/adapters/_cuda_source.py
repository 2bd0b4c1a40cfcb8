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

_HEADER = re.compile(rb'(?:(?:#|%:)\s*include(?:_next)?|__has_include\s*\()\s*["<]([^">\n]+)[">]')
# A header that a macro names, or a macro that differs in each compile.
_UNKNOWABLE = re.compile(rb"^[ \t]*(?:#|%:)[ \t]*include(?:_next)?[ \t]+\w|__(?:DATE|TIME)__", re.M)
_LITERAL_OR_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|//[^\n]*|/\*.*?\*/""", re.S
)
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
    found: list[tuple[str, bytes]] = []
    tried: set[tuple[str, str]] = set()
    seen: set[tuple[int, int]] = set()
    unread = [(name, "") for name in (*first, *names)]
    while unread:
        name, beside = unread.pop()
        for folder in (beside, "", *folders):
            if (folder, name) in tried:
                continue
            tried.add((folder, name))
            if not os.path.isfile(path := os.path.join(folder, name)):
                continue
            try:
                status = os.stat(path)
                if (identity := (status.st_dev, status.st_ino)) in seen:
                    continue
                seen.add(identity)
                if covered and Path(path).resolve().is_relative_to(covered):
                    continue
                digest, names = _read(path, identity, status.st_ctime_ns, status.st_size)
            except OSError:
                return None
            if names is None:
                return None
            found.append((name, digest))
            its_folder = os.path.dirname(path)
            unread += [(inner, its_folder) for inner in names]
    return digest_of(found)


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
    text = re.sub(rb"\\\r?\n", b"", text)
    # With its comments too, as a raw string may only look like the start of one.
    text += b"\n" + _LITERAL_OR_COMMENT.sub(lambda found: found[1] or b" ", text)
    if _UNKNOWABLE.search(text):
        return None
    return list(map(os.fsdecode, dict.fromkeys(_HEADER.findall(text))))


@functools.lru_cache(maxsize=1024)
def _read(path: str, *_stamp: object) -> tuple[bytes, list[str] | None]:
    text = Path(path).read_bytes()
    return _core.digest(text), _names_in(text)
