"""What the benchmarks in Python share."""

import multiprocessing
import os
import timeit
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

BIN = Path(__file__).resolve().parents[3] / "build" / "release" / "bin"
MB = 1e6
WIDTH = 16


def resident(pid: int | str = "self") -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def layer_inputs(rows: int) -> list[Any]:
    random = np.random.default_rng(rows)
    shapes = [(rows, WIDTH), (WIDTH, WIDTH), (WIDTH,)]
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def times_in_turns(statements: Mapping[str, str], names: dict[str, Any]) -> dict[str, list[float]]:
    """The seconds of each, in 15 interleaved turns of about 50 ms."""
    timers = {name: timeit.Timer(code, globals=names) for name, code in statements.items()}
    counts = {}
    for name, timer in timers.items():
        timer.timeit(20)
        counts[name] = max(1, int(0.05 * 20 / timer.timeit(20)))
    turns = [{n: timers[n].timeit(count) / count for n, count in counts.items()} for _ in range(15)]
    return {name: [turn[name] for turn in turns] for name in timers}


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


class Results:
    def __init__(self) -> None:
        self.all_met = True

    def note(self, what: str, measured: str) -> None:
        print(f"{what:<60}{measured:>12}", flush=True)

    def at_most(self, what: str, value: float, bound: float, unit: str = "") -> None:
        verdict = "met" if value <= bound else "MISSED"
        print(
            f"{what:<60}{f'{value:.3g}{unit}':>12}   {verdict} (at most {bound:g}{unit})",
            flush=True,
        )
        self.all_met &= value <= bound
