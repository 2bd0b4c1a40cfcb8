"""Replacements for JAX's caches of traces, from which single traces can be dropped."""

import weakref
from typing import Any

from .._common import note_fault
from . import calls, collector, descriptions, executables, jaxprs, private, sizes
from .collector import Record, Table
from .fingerprints import ChangedError
from .jaxprs import Author
from .private import config

_Key = tuple[Any, ...]  # The first is JAX's settings.

_caches: list["TraceCache"] = []


class Trace(Record):
    __slots__ = ("_executable", "_mutable_checksum", "_unmeasured", "stores", "value")

    def __init__(self, function: Any, key: _Key, value: Any, stores: Any) -> None:
        self.value, self.stores = value, stores
        self._executable = None
        self._unmeasured: Any = None
        found = self.jaxprs()
        author = jaxprs.author_of(found[0]) if found else Author.USER
        parts = {id(value): sizes.TRACE} | jaxprs.parts_of(found)
        parts |= jaxprs.parts_of_arrays(self._constants())
        if author is Author.USER:
            # pmap's value leads back to its function, which so never dies by itself.
            self._unmeasured = key[1:] if found else (key[1:], function)
            self._mutable_checksum = jaxprs.checksum_of_mutable_arrays(self._constants())
        if not found and (executable := executables.take_latest()) is not None:
            self._executable = executable
            parts[id(executable)] = executable.size
        super().__init__(parts, author)
        if not collector.is_in_nested_trace():
            self.update()

    def update(self) -> None:
        """Measuring takes time, and most nested traces are gone before the next sweep."""
        unmeasured, self._unmeasured = self._unmeasured, None
        if unmeasured is not None:
            self.parts |= jaxprs.parts_of_objects(unmeasured)

    def touch(self) -> None:
        super().touch()
        if self._executable is not None:
            self._executable.touch()

    def jaxprs(self) -> list[Any]:
        return list(jaxprs.among(self.value[:1])) if type(self.value) is tuple else []

    def _constants(self) -> list[Any]:
        """They are in the jaxpr, or in a list after it."""
        if not (found := self.jaxprs()):
            return []
        beside = self.value[1] if isinstance(self.value[1], (list, tuple)) else ()
        return [*getattr(found[0], "consts", ()), *beside]

    def fingerprint(self) -> Any:
        if self._executable is not None and self._executable.compilation is not None:
            return self._executable.compilation.key.content
        # What pmap caches is a function, whose own traces have the fingerprints.
        if (inner := getattr(self.value, "pmapped", None)) is not None:
            return {cache: cache.table_of(inner).save_fingerprints() for cache in _caches}
        unchanging = list(filter(jaxprs.is_concrete, self._constants()))
        found = [private.open_jaxpr(jaxpr) for jaxpr in self.jaxprs()]
        return self._mutable_checksum + jaxprs.fingerprint(found, unchanging)

    def compare_with(self, earlier: Any, function: Any) -> None:
        if isinstance(earlier, dict):
            for cache, fingerprints in earlier.items():
                cache.table_of(self.value.pmapped).fingerprints = fingerprints
        elif earlier != self.fingerprint():
            if found := self.jaxprs():
                raise ChangedError(descriptions.name_of(found[0]))
            raise ChangedError(descriptions.place_in(private.fun_sourceinfo(function)))


class TraceCache:
    """In place of a weakref_lru_cache. A miss goes through that, which keeps JAX's diagnostics."""

    def __init__(self, original: Any) -> None:
        self._original = original
        self._tables: weakref.WeakKeyDictionary[Any, Table] = weakref.WeakKeyDictionary()
        self._in_original: list[weakref.ref[Any]] = []
        private.util.register_cache(self, "jitkeep")
        collector.at_each_sweep.append(self._empty_original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __call__(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        key = (config.trace_context(), args, *kwargs.items())
        if (record := self._find(function, key)) is not None:
            return record.value
        with collector.tracing():
            value = self._original(function, *args, **kwargs)
            self._keep(function, key, value)
        return value

    def table_of(self, function: Any) -> Table:
        if (table := self._tables.get(function)) is None:
            table = self._tables.setdefault(function, Table())
        return table

    def cache_clear(self) -> None:
        self._tables.clear()
        self._original.cache_clear()

    def evict_weakref(self, function: Any) -> None:
        """For a function's clear_cache()."""
        self._forget_in_original(function)
        for record in self._tables.pop(function, {}).values():
            for jaxpr in record.jaxprs():
                calls.erase_executables_of(jaxpr)

    def _find(self, function: Any, key: _Key) -> Trace | None:
        try:
            record: Trace | None = self.table_of(function).get(key)
        except Exception:
            return None  # JAX has the better message for a key that it cannot take.
        if record is not None:
            record.touch()
        return record

    def _keep(self, function: Any, key: _Key, value: Any, stores: Any = None) -> None:
        try:
            table, record = self.table_of(function), Trace(function, key, value, stores)
            record.keep_in(table, key)
            self._in_original.append(weakref.ref(function))
            if (earlier := table.fingerprints.take(key)) is not None:
                record.compare_with(earlier, function)
        except ChangedError:
            raise
        except Exception as error:
            note_fault("keep a trace of JAX's", error)

    def _empty_original(self) -> None:
        references, self._in_original = self._in_original, []
        for reference in references:
            if (function := reference()) is not None:
                self._forget_in_original(function)

    def _forget_in_original(self, function: Any) -> None:
        """One function's where that is possible, as others may be from before `install`."""
        if hasattr(self._original, "evict_weakref"):
            self._original.evict_weakref(function)
        else:
            self._original.cache_clear()


class WrappedFunctionCache(TraceCache):
    """In place of a linear_util.cache, whose functions give further results through stores."""

    def __call__(self, wrapped: Any, /, *args: Any, **kwargs: Any) -> Any:
        key = (config.trace_context(), args, wrapped.transforms, wrapped.params, wrapped.in_type)
        if (record := self._find(wrapped.f, key)) is not None:
            wrapped.populate_stores(record.stores)
            return record.value
        with collector.tracing():
            value = self._original(wrapped, *args, **kwargs)
            self._keep(wrapped.f, key, value, wrapped.stores)
        return value

    evict_function = TraceCache.evict_weakref

    def _forget_in_original(self, function: Any) -> None:
        self._original.evict_function(function)


class _NoTracing:
    """In place of JAX's setting, which refuses every call that leaves the C++ path.

    After a sweep each function leaves it once, so then only a real trace is refused.
    """

    def __init__(self, setting: Any) -> None:
        self._setting = setting

    def __getattr__(self, name: str) -> Any:
        return getattr(self._setting, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._setting(*args, **kwargs)

    @property
    def value(self) -> bool:
        return bool(self._setting.value) and (collector.is_tracing() or not collector.has_swept())


def install() -> None:
    for module, name in private.TRACE_CACHES:
        original = getattr(module, name)
        kind = WrappedFunctionCache if hasattr(original, "evict_function") else TraceCache
        _caches.append(kind(original))
        setattr(module, name, _caches[-1])
    config.no_tracing = _NoTracing(config.no_tracing)
