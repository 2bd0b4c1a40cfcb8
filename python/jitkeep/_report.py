"""The statistics of the cache, and its limits."""

from __future__ import annotations

from dataclasses import dataclass

from . import _core, _release


@dataclass(frozen=True)
class Stats:
    """As jitkeep/stats.h explains them. Sizes are in bytes, and times in seconds."""

    compiles: int
    memory_hits: int
    disk_hits: int
    bundle_hits: int
    remote_hits: int
    evictions: int
    idle_evictions: int
    traces: int
    failed_compiles: int
    forbidden_compiles: int
    compiles_in_flight: int
    stale_calls: int
    entries: int
    signatures: int
    pinned_entries: int
    memory_bytes: int
    peak_memory_bytes: int
    memory_limit: int
    memory_soft_limit: int
    overshoot_bytes: int
    history_bytes: int
    array_bytes: int
    resident_bytes: int
    worker_bytes: int
    store_bytes: int
    workers_started: int
    disk_writes: int
    disk_faults: int
    bundle_faults: int
    remote_writes: int
    remote_faults: int
    device_entries: int
    device_bytes: int
    device_limit: int
    device_evictions: int
    device_array_bytes: int
    module_loads: int
    module_unloads: int
    module_bytes: int
    trace_time: float
    compile_time: float
    load_time: float
    saved_time: float


@dataclass(frozen=True)
class Miss:
    signature: str
    cause: str
    reason: str
    origin: str
    failed: bool
    time: float


@dataclass(frozen=True)
class Tally:
    cause: str
    misses: int
    time: float
    latest_reason: str
    advice: str


@dataclass(frozen=True)
class FunctionHistory:
    name: str
    variants: int
    compiles: int
    loads: int
    compile_time: float
    causes: list[Tally]
    misses: list[Miss]


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why functions missed, and what to do. It prints as `cachectl explain` does."""

    functions: list[FunctionHistory]
    text: str

    def __repr__(self) -> str:
        return self.text.rstrip()


def stats() -> Stats:
    counters = _core.stats()
    steps = ("trace", "compile", "load", "saved")
    times = {f"{step}_time": counters.pop(f"{step}_ns") / 1e9 for step in steps}
    return Stats(**counters, **times)


def explain() -> Explanation:
    return _core.explain()


def clear() -> None:
    """Empties the memory tier, and returns its memory to the system. The disk is left alone."""
    _core.clear()
    _release.release()
    _core.return_free_memory()  # Python's objects have gone only now.


def configure(
    *,
    memory_limit: int | str | None = None,
    memory_soft_limit: int | str | None = None,
    device_limit: int | str | None = None,
    disk_limit: int | str | None = None,
    max_entries: int | str | None = None,
    policy: str | None = None,
    on_compile: str | None = None,
) -> None:
    """Changes the settings that are given. Values are as for their variables, such as "64MiB"."""
    given = {name: value for name, value in locals().items() if value is not None}
    _core.configure({f"JITKEEP_{name.upper()}": str(value) for name, value in given.items()})
    _release.release()
