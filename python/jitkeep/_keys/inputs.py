"""What a stored result depends on that only running its function shows: files, mostly."""

import functools
import hashlib
import os
import stat
import time
from typing import Literal, NamedTuple

_LARGEST_READ = 64 << 20
_SETTLING_NS = 2_000_000_000  # A file can change again within one tick of its filesystem's clock.


class Input(NamedTuple):
    # A database is never opened: closing it would release the locks of the process's connections.
    kind: Literal["file", "database", "directory", "class"]
    name: str = ""  # A path, or "module:name". The working directory has none.


def stamp_of(path: str) -> str:
    """Any write changes it, and so does a copy. Empty if there is no such file."""
    try:
        about = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{about.st_ino} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"


def content_of(path: str) -> str:
    """The file's checksum, or the names in the folder. Empty if there is neither."""
    try:
        about = os.stat(path)
        if stat.S_ISDIR(about.st_mode):
            return "/".join([".", *sorted(os.listdir(path))])
        if not stat.S_ISREG(about.st_mode):
            return ""
        if about.st_size > _LARGEST_READ:
            return stamp_of(path)
        is_settled = time.time_ns() - about.st_ctime_ns > _SETTLING_NS
        return (_checksum if is_settled else _checksum.__wrapped__)(path, stamp_of(path))
    except (OSError, ValueError):
        return ""


@functools.lru_cache(maxsize=4096)
def _checksum(path: str, _stamp: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
