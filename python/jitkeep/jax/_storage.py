"""JAX's persistent cache, kept in jitkeep's disk and remote tiers."""

from pathlib import Path

import jax

from .. import _core
from .._entries import Key
from . import _internals


def _key_of(name: str) -> Key:
    return Key("jax cache 1", name.encode(), function=name.rpartition("-")[0].removeprefix("jit_"))


class _Storage:
    _path = Path("jitkeep")  # JAX puts it in messages.

    def get(self, key: str) -> bytes | None:
        return _core.get_blob(_key_of(key))

    def put(self, key: str, value: bytes) -> None:
        _core.put_blob(_key_of(key), value, 0)


def use_persistent_cache(*, min_compile_seconds: float = 0) -> None:
    """Has jax.jit store its executables in jitkeep. This does not bound JAX's memory."""
    jax.config.update("jax_enable_compilation_cache", True)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", min_compile_seconds)
    _internals.set_persistent_cache(_Storage())
