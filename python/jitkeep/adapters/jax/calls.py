"""What leads from a trace to its executable once JAX has freed the MLIR module.

A call is never lowered again while its record lasts. That saves time, and a NumPy array that the
function captured may have been written to since.
"""

import dataclasses
import threading
import weakref
from collections.abc import Callable
from typing import Any

from .._common import note_fault, wrap
from . import (
    captures,
    collector,
    descriptions,
    executables,
    jaxprs,
    passing_captures,
    private,
    sizes,
)
from .collector import Record, Table
from .fingerprints import ChangedError


class Call(Record):
    """Replaces JAX's MeshComputation."""

    __slots__ = ("_compilation", "_loaded", "_unloaded", "const_args")

    def __init__(self, jaxpr: Any, const_args: Any, wrapper: Any) -> None:
        executable = executables.by_wrapper[wrapper]
        self.const_args = const_args
        self._compilation = executable.compilation
        self._loaded: tuple[executables.Executable, Any] | None = (executable, wrapper)
        self._unloaded = dataclasses.replace(wrapper._unloaded_executable, xla_executable=None)

        size = sizes.CALL + sizes.ARRAY_OF_A_CALL * jaxprs.count_arrays(jaxpr)
        parts = {id(self._unloaded): size}
        if self._compilation is None:
            parts[id(executable)] = executable.size
        else:
            parts[id(self._compilation)] = len(self._compilation.bytecode)
        super().__init__(parts, jaxprs.author_of(jaxpr))

    def compile(self) -> Any:
        self.touch()
        if (loaded := self._loaded) is not None:
            loaded[0].touch()
            return loaded[1]
        assert self._compilation is not None
        executable = executables.reload(self._compilation)
        wrapper = dataclasses.replace(self._unloaded, xla_executable=executable.loaded).load()
        self._loaded = (executable, wrapper)
        return wrapper

    def update(self) -> None:
        """Lets go of an executable that was evicted."""
        if (loaded := self._loaded) is not None and loaded[0].is_evicted:
            self._loaded = None

    def fingerprint(self) -> bytes | None:
        return self._compilation.key.content if self._compilation else None

    def erase_executable(self) -> None:
        if (loaded := self._loaded) is not None:
            loaded[0].erase()


class _Thread(threading.local):
    called: Any = None  # The jaxpr that JAX is about to lower and run.


_thread = _Thread()
_tables: weakref.WeakKeyDictionary[Any, Table] = weakref.WeakKeyDictionary()


def install() -> None:
    wrap(private.pjit, "_infer_params", _infer_params)
    wrap(private.pjit, "_pjit_call_impl_python", _call)
    cache = private.pjit._pjit_lower
    wrap(private.pjit, "_pjit_lower", _lower)
    vars(private.pjit._pjit_lower).update(
        cache_info=cache.cache_info, cache_clear=cache.cache_clear
    )
    private.call_on_clear_caches(_clear)


def erase_executables_of(jaxpr: Any) -> None:
    for call in list(_tables.get(jaxpr, {}).values()):
        call.erase_executable()


def _clear() -> None:
    _tables.clear()


def _infer_params(
    original: Callable[..., Any], function: Any, options: Any, args: Any, kwargs: Any
) -> Any:
    inferred = original(function, options, args, kwargs)
    try:
        if options.static_argnums or options.static_argnames:
            descriptions.note_statics(inferred[0].params["jaxpr"], options, args, kwargs)
        if function in passing_captures:
            captures.mark(inferred[0].params["jaxpr"])
    except Exception as error:
        note_fault("read the arguments of a JAX function", error)
    return inferred


def _call(original: Callable[..., Any], *args: Any, **params: Any) -> Any:
    jaxpr = params["jaxpr"]
    arrays, params = captures.as_arguments(args, params)
    _thread.called = jaxpr
    try:
        results, wrapper, profiler, const_args = original(*arrays, *args, **params)
    finally:
        _thread.called = None
    return results, wrapper, profiler, [*const_args, *arrays]


def _lower(original: Callable[..., Any], jaxpr: Any, *args: Any, **kwargs: Any) -> Any:
    """`jaxpr` may be a pruned copy of the one that is called, and live less long."""
    called, _thread.called = _thread.called, None
    table = None
    if called is not None and kwargs.get("pgle_profiler") is None:
        table = _tables.setdefault(called, Table())
        key = (private.config.trace_context(), args, *kwargs.items())
        if (call := table.get(key)) is not None:
            return call

    computation = original(jaxpr, *args, **kwargs)
    source = jaxpr if called is None else called
    executables.jaxpr_by_module[computation.stablehlo()] = weakref.ref(source)
    collector.note_garbage(sizes.EMPTY_MODULE)
    if table is not None and (wrapper := computation.compile()) in executables.by_wrapper:
        try:
            call = Call(called, computation.const_args, wrapper)
            call.keep_in(table, key)
            if table.fingerprints.take(key) not in (None, call.fingerprint()):
                raise ChangedError(descriptions.name_of(called))
        except ChangedError:
            raise
        except Exception as error:
            note_fault("keep a call of JAX's", error)
    return computation
