"""Inductor's graphs, AOTAutograd's, and the results of autotuning.

One key of theirs has an entry for each set of guards. Those are numbered from 0, so that no entry
ever changes, and a lookup ends at the first number that is missing.
"""

import functools
import itertools
import json
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from ..._entries import Key
from .. import _blobs, _scratch
from .._common import note_fault, wrap_all
from . import host

_FX, _AUTOGRAD = "inductor graph", "autograd graph"


@dataclass
class _Miss:
    """Its cost is its thread's time until the next lookup or save, so no work counts twice."""

    key: Key
    started: int = field(default_factory=time.thread_time_ns)
    cost_ns: int = 0


_misses: dict[tuple[str, str], _Miss] = {}  # Until they are saved.
_timed = threading.local()


def store_fx_graphs(module: Any) -> None:
    _store(module.FxGraphCache, _FX)


def store_autograd_graphs(module: Any) -> None:
    _store(module.AOTAutogradCache, _AUTOGRAD)


def _store(cache: Any, kind: str) -> None:
    wrap_all(
        (cache, "iterate_over_candidates", functools.partial(_candidates, kind)),
        (cache, "_write_to_local_cache", functools.partial(_save, kind)),
        (cache, "_get_tmp_dir", functools.partial(_folder, kind)),
    )


def compile_each_once(module: Any) -> None:
    wrap_all((module, "_compile_fx_inner", _compile))


def _compile(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # Ranks may talk to each other while they compile a graph, so none may wait for another's.
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return original(*args, **kwargs)
    return _blobs.call_compiling(original, *args, **kwargs)


def _folder(kind: str, original: Callable[..., Any], *args: Any) -> Any:
    return original(*args) if host.has_chosen_folder() else _scratch.path_of(kind)


def _stop_clock() -> None:
    if miss := vars(_timed).pop("miss", None):
        miss.cost_ns = time.thread_time_ns() - miss.started


def _candidates(
    kind: str, original: Callable[..., Any], cls: Any, local: bool, remote_cache: Any, key: str
) -> Iterator[tuple[Any, bytes, bool]]:
    _stop_clock()
    yield from original(cls, local, remote_cache, key)
    if not local:
        return
    try:
        variant = host.variant() | {"threads": str(torch.get_num_threads())}
    except Exception as error:
        note_fault("make a key for Inductor's code", error)
        return
    for number in itertools.count():
        entry = _blobs.code_key(f"{kind} 1", f"{key} {number}".encode(), kind, **variant)
        # AOTAutograd saves after the first backward pass, which may never come.
        content = _blobs.load(entry, may_claim=kind == _FX)
        if content is None:
            _timed.miss = _misses[kind, key] = _Miss(entry)
            return
        try:
            graph = pickle.loads(content)
        except Exception as error:
            note_fault("read a graph of Inductor's", error)
        else:
            yield graph, content, True


def _save(kind: str, original: Callable[..., Any], key: str, content: bytes) -> None:
    _stop_clock()
    # With no miss it comes from load_cache_artifacts, and may be for another processor.
    if miss := _misses.pop((kind, key), None):
        _blobs.save(miss.key, content, miss.cost_ns)
    original(key, content)


def store_autotuning(module: Any) -> None:
    backend = module.LocalCacheBackend
    wrap_all((backend, "_get", _load_tuning), (backend, "_put", _save_tuning))


def _tuning_key(path: str) -> Key | None:
    """The file's name is a hash of the kernel's source, which describes the GPU."""
    name = os.path.basename(path)
    is_tuning = name.endswith(".best_config") and not torch.compiler.config.force_disable_caches
    return (
        _blobs.code_key("inductor tuning 1", name.encode(), "inductor tuning")
        if is_tuning
        else None
    )


def _load_tuning(original: Callable[..., Any], self: Any, key: str) -> Any:
    entry = _tuning_key(key)
    return original(self, key) or (entry and _blobs.load(entry, may_claim=False))


def _save_tuning(original: Callable[..., Any], self: Any, key: str, data: bytes) -> None:
    original(self, key, data)
    if entry := _tuning_key(key):
        _blobs.save(entry, data, int(json.loads(data).get("time_taken_ms", 0) * 1e6))
