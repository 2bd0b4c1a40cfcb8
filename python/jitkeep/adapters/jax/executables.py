"""XLA's executables as entries. Every compile of JAX's passes through here."""

import inspect
import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import jax

from ... import _core
from ..._entries import Recipe
from ..._sizes import walk
from .._common import note_fault, warn_once, wrap
from . import collector, descriptions, prefetch, private, sizes
from .collector import adapter
from .compilations import Compilation, text_of
from .descriptions import Description

_MAX_SEARCHED = 1000  # Objects, for the user's function within a callback.


class Executable:
    """One of XLA's, and what the cache knows of it. Without a compilation it is no entry."""

    def __init__(
        self,
        loaded: Any,
        compilation: Compilation | None = None,
        size: int = sizes.UNKNOWN_EXECUTABLE,
        is_deserialized: bool = False,
    ) -> None:
        self.loaded, self.compilation, self.size = loaded, compilation, size
        self.is_deserialized = is_deserialized
        self.key: _core.Digest | None = None
        self.is_evicted = False
        _by_id[id(loaded)] = self

    def touch(self) -> None:
        if self.key is not None:
            adapter.touch(self.key)

    def erase(self) -> None:
        if self.key is not None:
            adapter.erase(self.key)


class _Entry:
    """What the memory tier holds. Its destruction signals the eviction."""

    def __init__(self, executable: Executable, is_shared: bool) -> None:
        self.executable = weakref.ref(executable)
        # One that no other function can use must die with its own, and take its callbacks along.
        self._kept = executable if is_shared else None

    def __del__(self, note_eviction: Callable[[int], None] = collector.note_eviction) -> None:
        if (executable := self.executable()) is not None:
            executable.is_evicted = True
            note_eviction(executable.size)


class _Thread(threading.local):
    has_compiled = False
    latest: Executable | None = None  # Until JAX has wrapped it.


_thread = _Thread()
_by_id: weakref.WeakValueDictionary[int, Executable] = weakref.WeakValueDictionary()
_recent_with_callbacks: deque[bytes] = deque(maxlen=256)
_compile_and_load = private.compiler.backend_compile_and_load
_signature = inspect.signature(private.compiler.compile_or_get_cached)  # It changed in 0.12.

by_wrapper: weakref.WeakKeyDictionary[Any, Executable] = weakref.WeakKeyDictionary()
jaxpr_by_module: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()


def install() -> None:
    collector.at_each_sweep.append(private.share_mlir_contexts())
    wrap(private.compiler, "compile_or_get_cached", _compile_or_get_cached)
    wrap(private.compiler, "backend_compile_and_load", _note_compile)
    wrap(private.pxla.UnloadedMeshExecutable, "load", _note_wrapper)
    wrap(private.jaxlib.Client, "serialize_executable", _serialize_by_client)
    if hasattr(private.jaxlib.LoadedExecutable, "serialize"):
        wrap(private.jaxlib.LoadedExecutable, "serialize", _serialize_by_itself)


def take_latest() -> Executable | None:
    latest, _thread.latest = _thread.latest, None
    return latest


def reload(compilation: Compilation) -> Executable:
    return _Miss(compilation, None).serve()


def _compile_or_get_cached(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    arguments = _signature.bind(*args, **kwargs).arguments
    module, compilation = arguments.get("computation"), None
    try:
        if _can_be_an_entry(arguments):
            compilation = Compilation(original, arguments, _describe(module))
    except Exception as error:
        note_fault("make a key for JAX's code", error)
    if compilation is None:
        _thread.latest = Executable(original(*args, **kwargs))
    else:
        collector.note_garbage(sizes.of_module(compilation.bytecode))
        _thread.latest = _Miss(compilation, module).serve()
    return _thread.latest.loaded


def _can_be_an_entry(arguments: dict[str, Any]) -> bool:
    backend, devices = arguments["backend"], arguments["executable_devices"]
    if type(backend) is not private.jaxlib.Client or arguments.get("pgle_profiler"):
        return False  # It only compiles, or will compile again from a profile.
    shares_binary = private.config.share_binary_between_hosts.value
    if devices.is_fully_addressable or (backend.platform == "cpu" and not shares_binary):
        return True
    # They tune and compile together, so one that did so alone would wait for ever.
    collector.keep_all_records()
    warn_once(
        "processes",
        "JAX's processes compile together what spans their accelerators, so that code and all "
        "traces stay outside the limit",
    )
    return False


def _describe(module: Any) -> Description:
    if (jaxpr := jaxpr_by_module.get(module, lambda: None)()) is not None:
        try:
            return descriptions.describe(jaxpr)
        except Exception as error:
            note_fault("describe a function of JAX's", error)
    return {"function": module.operation.attributes["sym_name"].value.removeprefix("jit_")}


class _Miss:
    """One request to the cache. `module` is None if JAX has had this executable before."""

    def __init__(self, compilation: Compilation, module: Any) -> None:
        self._compilation, self._module = compilation, module
        self._made: Executable | None = None
        self._stored: bytes | None = None

    def serve(self) -> Executable:
        compilation, is_reload = self._compilation, self._module is None
        recipe = Recipe(
            compilation.key,
            self._build,
            serialize=(lambda _: self._stored) if compilation.is_storable else None,
            deserialize=self._load,
            print_ir=lambda: text_of(self._module),
            instance=compilation.instance,
        )
        callback = "" if is_reload else _unshared_callback(compilation)
        with collector.miss():
            entry, key = adapter.obtain(recipe, callback, is_reload)
            executable = self._made or entry.executable()
            del entry  # If it was too large to keep, that is no eviction from outside.
        if executable is None:
            return Executable(self._compile())
        executable.key = key
        if key is not None and not compilation.is_shared:
            weakref.finalize(executable, adapter.erase, key).atexit = False
        return executable

    def _compile(self) -> Any:
        if self._module is None:
            self._module = self._compilation.module()
        return self._compilation.compile(self._module)

    def _build(self) -> tuple[_Entry, int]:
        _thread.has_compiled = False
        loaded = self._compile()
        if not _thread.has_compiled:  # JAX's own persistent cache had it.
            return self._admit(loaded, None, is_deserialized=True)
        try:
            self._stored = self._compilation.backend.serialize_executable(loaded)
        except jax.errors.JaxRuntimeError as error:
            if self._compilation.is_storable:
                note_fault("store an executable of JAX's", error)
        return self._admit(loaded, self._stored, is_deserialized=False)

    def _load(self, stored: bytes) -> tuple[_Entry, int]:
        loaded = prefetch.load(self._compilation, stored)
        jax.monitoring.record_event("/jax/compilation_cache/cache_hits")
        return self._admit(loaded, stored, is_deserialized=True)

    def _admit(
        self, loaded: Any, stored: bytes | None, is_deserialized: bool
    ) -> tuple[_Entry, int]:
        size = sizes.of_executable(self._compilation.bytecode, stored, is_deserialized)
        collector.note_load(size)
        prefetch.note(self._compilation, size)
        self._made = Executable(loaded, self._compilation, size, is_deserialized)
        return _Entry(self._made, self._compilation.is_shared), size


def _unshared_callback(compilation: Compilation) -> str:
    """Its name, if an equal program has been loaded before."""
    if not compilation.callbacks:
        return ""
    if compilation.key.content not in _recent_with_callbacks:
        _recent_with_callbacks.append(compilation.key.content)
        return ""
    for part in itertools.islice(walk(compilation.callbacks), _MAX_SEARCHED):
        if inspect.isfunction(part) and "/jax/" not in part.__code__.co_filename:
            return descriptions.place_in(private.fun_sourceinfo(part))
    return "of jax.debug"


def _note_compile(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    _thread.has_compiled = True
    start = time.monotonic()
    loaded = original(*args, **kwargs)
    collector.note_compile(time.monotonic() - start)
    return loaded


def _note_wrapper(original: Callable[..., Any], unloaded: Any) -> Any:
    wrapper = original(unloaded)
    if (executable := _by_id.get(id(unloaded.xla_executable))) is not None:
        by_wrapper[wrapper] = executable
    _thread.latest = None
    return wrapper


def _serializable(loaded: Any) -> Any:
    """XLA's serialised form of an executable that it has deserialised is broken."""
    executable = _by_id.get(id(loaded))
    if executable is None or executable.compilation is None or not executable.is_deserialized:
        return loaded
    return executable.compilation.compile_uncached(_compile_and_load)


def _serialize_by_client(original: Callable[..., Any], client: Any, loaded: Any) -> Any:
    return original(client, _serializable(loaded))


def _serialize_by_itself(original: Callable[..., Any], loaded: Any) -> Any:
    return original(_serializable(loaded))
