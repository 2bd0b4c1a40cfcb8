"""The kernels of each @triton.jit function, as entries of the memory tier.

The tier holds a kernel, and its function only refers to it. Triton would unload a module as soon as
its kernel is freed. So jitkeep takes it over, and unloads it once no launch or graph needs it.
"""

import dataclasses
import itertools
import sys
import weakref
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime.cache import _base32, get_cache_manager

from ... import _core, _release
from ..._errors import Error
from .._common import Adapter, note_fault
from .storage import key_of

_KERNEL_OVERHEAD = 32 << 10  # Its metadata, which has a class of its own, and its launcher.
_EVICTED_REMEMBERED = 1024
_RELOAD_NS = 2_000_000

if not isinstance(getattr(CompiledKernel, "run", None), property):
    raise AttributeError("CompiledKernel.run is no property")

_adapter = Adapter("triton")
_live: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()  # By hash.
_copies = itertools.count()


def create_binder(original: Callable[..., Any], self: Any) -> Any:
    binder = original(self)
    match binder:
        case (dict(), dict() as keys, target, *rest) if target.backend == "cuda" and _can_reload():
            _release.start()
            return _Kernels(keys), keys, target, *rest
    return binder


def _can_reload() -> bool:
    try:
        return _core.can_load_during_capture()
    except Error:  # With no GPU, kernels are only compiled.
        return True


class _Launcher:
    def __init__(self, launch: Any, module: _core.AdoptedModule) -> None:
        self._launch = launch
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launch, name)

    def __call__(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        self._launch(x, y, z, stream, *rest)
        try:
            self._module.note_launch(stream or 0)
        except (Error, TypeError) as error:
            self._module.never_unload()
            note_fault("follow a launch of Triton's", error)


class _Handle:
    """A driver's handle. Code outside Triton that reads it may launch it, or keep it, unseen."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, kernel: Any, handle: int | None) -> None:
        vars(kernel)[self._name] = handle

    def __get__(self, kernel: Any, owner: type) -> Any:
        if kernel is None:
            return self
        if kernel._adopted and not sys._getframe(1).f_globals.get("__name__", "").startswith(
            "triton."
        ):
            kernel._adopted.never_unload()
        return vars(kernel)[self._name]


class _Kernel(CompiledKernel):  # type: ignore[misc]
    function = _Handle()
    module = _Handle()
    _adopted: _core.AdoptedModule | None = None
    _run: Any

    def _init_handles(self) -> None:
        if vars(self)["module"] is not None:
            return
        try:
            _core.run_in_relaxed_capture_mode(super()._init_handles)
            self._adopted = _core.AdoptedModule(vars(self)["module"], len(self.kernel))
        except Error as error:
            note_fault("unload Triton's kernels", error)
            super()._init_handles()
        else:
            self._run = _Launcher(self._run, self._adopted)

    def __del__(self) -> None:
        module, function = vars(self)["module"], vars(self)["function"]
        if self._adopted and (hook := getattr(knobs.runtime, "kernel_unload_hook", None)):
            hook(module, function, self.name, self.metadata_group, self.hash)


@dataclasses.dataclass(slots=True)
class _Slot:
    """What leads back to the same code after an eviction, whatever has been set since."""

    kernel: Callable[[], Any]
    entry: _core.Digest | None = None
    source: Any = None
    hash: str = ""


class _Kernels(MutableMapping[str, Any]):
    """Stands in for one function's dictionary of kernels on one device."""

    def __init__(self, keys: dict[Any, str]) -> None:
        self._slots: dict[str, _Slot] = {}
        self._keys = keys  # Triton's memo of how it wrote them.
        self._size_after_pruning = 0

    def __getitem__(self, key: str) -> Any:
        slot = self._slots[key]
        if (kernel := slot.kernel()) is None:
            return self._reload(key, slot)
        if slot.entry:
            _adapter.touch(slot.entry)
        return kernel

    def __setitem__(self, key: str, kernel: Any) -> None:
        if type(kernel) is not CompiledKernel or kernel.module is not None:
            self._slots[key] = _Slot(lambda: kernel)  # A compile under way, or the program's own.
            return
        kernel.__class__ = _Kernel
        name = key_of(_base32(kernel.hash), "group", _group_of(kernel.src))
        if _live.setdefault(kernel.hash, kernel) is not kernel:  # As on a second device.
            name = dataclasses.replace(name, content=b"%s %d" % (name.content, next(_copies)))
        earlier = self._slots.pop(key, None)
        is_reload = earlier is not None and earlier.kernel() is None
        entry = _adapter.insert(name, kernel, _size_of(kernel), _RELOAD_NS, is_reload)
        self._slots[key] = _Slot(weakref.ref(kernel), entry, kernel.src, kernel.hash)
        self._forget_oldest()

    def __delitem__(self, key: str) -> None:
        if entry := self._slots.pop(key).entry:
            _adapter.erase(entry)

    def __iter__(self) -> Iterator[str]:
        return iter([key for key, slot in list(self._slots.items()) if slot.kernel() is not None])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        for key in list(self._slots):
            del self[key]

    def _reload(self, key: str, slot: _Slot) -> Any:
        files = get_cache_manager(slot.hash).get_group(_group_of(slot.source))
        if not files:
            raise KeyError(key)
        kernel = CompiledKernel(slot.source, files, slot.hash)
        self[key] = kernel
        return kernel

    def _forget_oldest(self) -> None:
        if len(self._slots) < self._size_after_pruning + _EVICTED_REMEMBERED // 4:
            return
        evicted = [key for key, slot in list(self._slots.items()) if slot.kernel() is None]
        for key in evicted[:-_EVICTED_REMEMBERED]:
            self._slots.pop(key, None)
        self._keys.clear()
        self._size_after_pruning = len(self._slots)


def _group_of(source: Any) -> str:
    return f"{source.name[:150]}.json"  # As triton.compile names it.


def _size_of(kernel: Any) -> int:
    """The driver keeps a copy of the binary."""
    return _KERNEL_OVERHEAD + sum(map(len, kernel.asm.values())) + len(kernel.kernel)
