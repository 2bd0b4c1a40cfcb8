"""A request trace through `layer`, in fresh processes of either framework.

A server reads one line of lengths. After each call it prints when that began and ended, in
nanoseconds of the monotonic clock. It exits when its input ends.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from measure import BIN, resident
from rows import Row

_CALLS_BETWEEN_SAMPLES = 32
_CALLS_WITHOUT_CACHE = 300
_STARTS = 7


@dataclass
class Run:
    lengths: list[int]
    calls: list[tuple[float, float]] = field(default_factory=list)  # Seconds since its start.
    memory: dict[int, tuple[int, int]] = field(default_factory=dict)  # Its own, and its helpers'.

    def new_shapes(self) -> list[float]:
        """The time of the first call with each length."""
        times: dict[int, float] = {}
        for length, (start, end) in zip(self.lengths, self.calls, strict=True):
            times.setdefault(length, end - start)
        return list(times.values())

    def wall_time(self) -> float:
        return self.calls[-1][1]

    def total_memory(self) -> dict[int, int]:
        return {calls: sum(parts) for calls, parts in self.memory.items()}

    def peak_memory(self) -> int:
        return max(self.total_memory().values())

    def memory_for_each_shape(self) -> float:
        growth = self.total_memory()[len(self.calls)] - self.total_memory()[1]
        return growth / max(len(set(self.lengths)) - 1, 1)


def _helpers(cache: str) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_helper = (process / "exe").readlink().parent == BIN.parent / "libexec" / "jitkeep"
            if is_helper and cache.encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def _memory_of(pids: list[int]) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            total += resident(pid)
    return total


def _serve(command: list[str], settings: dict[str, str], cache: str, lengths: list[int]) -> Run:
    run = Run(lengths)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JITKEEP_")} | settings
    started = time.monotonic_ns()
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdin
        assert server.stdout
        print(*lengths, file=server.stdin, flush=True)
        for done in range(1, len(lengths) + 1):
            start, end = ((int(word) - started) / 1e9 for word in server.stdout.readline().split())
            run.calls.append((start, end))
            if done % _CALLS_BETWEEN_SAMPLES == 1 or done == len(lengths):
                run.memory[done] = resident(server.pid), _memory_of(_helpers(cache))
    while helpers := _helpers(cache):  # The next run must start its own store.
        for pid in helpers:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
    return run


def _with_jitkeep(cache: str, lengths: list[int], auto_dynamic: str = "off") -> Run:
    settings = {"JITKEEP_DIR": f"{cache}/{auto_dynamic}", "JITKEEP_LOG": "error"}
    settings["JITKEEP_AUTO_DYNAMIC"] = auto_dynamic
    return _serve([str(BIN / "jitkeep-bench-serve")], settings, cache, lengths)


def _with_jax(cache: str, lengths: list[int], *, stores: bool = True) -> Run:
    settings = {"JAX_PLATFORMS": "cpu", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "false"}
    if stores:
        settings["JAX_COMPILATION_CACHE_DIR"] = f"{cache}/jax"
        settings["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    command = [sys.executable, str(Path(__file__).with_name("jax_serve.py"))]
    return _serve(command, settings, cache, lengths)


def serving_rows(lengths: list[int]) -> tuple[list[Row], list[Run]]:
    """Also gives the cold runs with a kernel for each shape: ours, then JAX's."""
    sides = (_with_jitkeep, _with_jax)
    with tempfile.TemporaryDirectory() as cache:
        cold = [serve(cache, lengths) for serve in sides]
        warm = [serve(cache, lengths) for serve in sides]
        general_cold, general_warm = (_with_jitkeep(cache, lengths, "on") for _ in range(2))
        starts = [
            [serve(cache, lengths[:1]).wall_time() for _ in range(_STARTS)] for serve in sides
        ]
        # JAX compiles faster when it stores nothing.
        unstored = _with_jax(cache, lengths[:_CALLS_WITHOUT_CACHE], stores=False)
    ours, peer = cold[0].new_shapes(), unstored.new_shapes()

    def totals(runs: list[Run], figure: str) -> tuple[list[float], list[float]]:
        return [getattr(runs[0], figure)()], [getattr(runs[1], figure)()]

    return [
        Row("whole trace, cold", *totals([general_cold, cold[1]], "wall_time"), 0.02),
        Row("whole trace, warm", *totals([general_warm, warm[1]], "wall_time"), 0.1),
        Row(
            "peak memory of all processes",
            *totals([general_cold, cold[1]], "peak_memory"),
            0.1,
            "B",
        ),
        Row("off: disk hit", warm[0].new_shapes()[1:], warm[1].new_shapes()[1:], 1 / 100),
        Row("off: compile of layer", ours[1:], peer[1:], 0.4),
        Row("  the first miss", ours[:1], peer[:1], None),
        Row("process start to first result, warm disk", starts[0], starts[1], 1 / 20),
        Row(
            "off: memory for each kernel, with helpers",
            *totals(cold, "memory_for_each_shape"),
            1 / 100,
            "B",
        ),
        Row("off: peak memory of all processes", *totals(cold, "peak_memory"), 1 / 10, "B"),
        Row("off: whole trace, cold", *totals(cold, "wall_time"), 0.6),
        Row("off: whole trace, warm", *totals(warm, "wall_time"), 0.1),
    ], cold
