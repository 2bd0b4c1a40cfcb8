"""For a JAX that has changed: its persistent cache in our store, and clear_caches() when over.

Sizes are unknown here, so it goes by how far the process has grown since it last cleared.
"""

from pathlib import Path
from typing import Any

import jax

from ... import _core
from ..._entries import Key
from .._common import note_fault, processor

_COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"  # Also for a load.

_adapter = _core.Adapter("jax")
_resident_at_clear: int | None = None


class _Storage:
    _path = Path("jitkeep")  # JAX puts it in messages.

    def get(self, name: str) -> bytes | None:
        return _core.get_blob(self._key(name))

    def put(self, name: str, value: bytes) -> None:
        _core.put_blob(self._key(name), value, 0)

    def _key(self, name: str) -> Key:
        function = name.rpartition("-")[0].removeprefix("jit_")
        return Key("jax cache 2", name.encode(), {"target": processor()}, function)


def install() -> None:
    jax.monitoring.register_event_duration_secs_listener(_clear_if_over)
    if jax.config.values["jax_compilation_cache_dir"]:
        return
    try:
        from jax._src import compilation_cache

        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        compilation_cache.reset_cache()
        vars(compilation_cache).update(_cache=_Storage(), _cache_initialized=True)
    except (ImportError, AttributeError) as error:
        note_fault("store JAX's executables", error)


def _clear_if_over(event: str, *_: Any, **__: Any) -> None:
    global _resident_at_clear
    if event != _COMPILE_EVENT:
        return
    if _resident_at_clear is None:
        _resident_at_clear = _core.stats()["resident_bytes"]
    elif _core.stats()["resident_bytes"] - _resident_at_clear > _adapter.limit():
        jax.clear_caches()
        _core.return_free_memory()
        _resident_at_clear = _core.stats()["resident_bytes"]
