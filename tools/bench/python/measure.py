"""What the benchmarks in Python share."""

import os
import statistics
import timeit
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

MB = 1e6
WIDTH = 16


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def layer_inputs(rows: int) -> list[Any]:
    random = np.random.default_rng(rows)
    shapes = [(rows, WIDTH), (WIDTH, WIDTH), (WIDTH,)]
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def jax_layer(x: Any, w: Any, b: Any) -> Any:
    import jax

    h = jax.numpy.tanh(x @ w + b)
    return (h * jax.nn.sigmoid(h)).sum(axis=1)


def time_in_turns(statements: Mapping[str, str], names: dict[str, Any]) -> dict[str, float]:
    """The median seconds of each, over 15 interleaved turns of about 50 ms."""
    timers = {name: timeit.Timer(code, globals=names) for name, code in statements.items()}
    counts = {}
    for name, timer in timers.items():
        timer.timeit(20)
        counts[name] = max(1, int(0.05 * 20 / timer.timeit(20)))
    turns = [{n: timers[n].timeit(count) / count for n, count in counts.items()} for _ in range(15)]
    return {name: statistics.median(turn[name] for turn in turns) for name in timers}


class Scoreboard:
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
