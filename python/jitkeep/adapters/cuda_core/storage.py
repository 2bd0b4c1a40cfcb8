"""cuda.core's program cache, kept in jitkeep's disk and remote tiers."""

from pathlib import Path

from cuda.core import ObjectCode
from cuda.core.utils import ProgramCacheResource

from ... import _core
from ..._entries import Key
from .. import _blobs

_KIND = "cuda.core 1"


def key_of(key: bytes | str, function: str = "cuda.core") -> Key:
    if not isinstance(key, (bytes, bytearray, str)):
        raise TypeError(f"a key is bytes or a str, not {type(key).__name__}")
    return _blobs.code_key(_KIND, key.encode() if isinstance(key, str) else bytes(key), function)


def _bytes_of(value: object) -> bytes:
    if isinstance(value, ObjectCode):
        return Path(value.code).read_bytes() if isinstance(value.code, str) else bytes(value.code)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    raise TypeError(f"a value is bytes or an ObjectCode, not {type(value).__name__}")


class ProgramCache(ProgramCacheResource):  # type: ignore[misc]
    """For `program.compile("cubin", cache=ProgramCache())`. All instances share their entries.

    `del`, `len` and `clear` see the disk tier alone.
    """

    def __getitem__(self, key: bytes | str) -> bytes:
        value = _blobs.load(key_of(key))
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: bytes | str, value: object) -> None:
        _blobs.save(key_of(key), _bytes_of(value))

    def __delitem__(self, key: bytes | str) -> None:
        if not _core.erase_blob(key_of(key)):
            raise KeyError(key)

    def __len__(self) -> int:
        return _core.count_blobs(_KIND)

    def clear(self) -> None:
        _core.erase_blobs(_KIND)
