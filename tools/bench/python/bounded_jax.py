"""Memory over new shapes of `layer`, with jax.jit and with jitkeep.jax.jit."""

import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np

import jitkeep
from measure import MB, Results, in_new_process, layer_inputs, resident
from models import JAX, layer


@dataclass
class Run:
    first_call: int
    peak_growth: int
    results: str
    stats: jitkeep.Stats
    returned: int


def run(bounded: bool, shapes: int) -> Run:
    jit: Any = jitkeep.jax.jit if bounded else jax.jit
    function = jit(partial(layer, JAX))
    jax.devices()
    idle = resident()
    np.asarray(function(*layer_inputs(1)))
    start = peak = resident()
    results = hashlib.sha256()
    for rows in range(2, shapes + 2):
        results.update(np.asarray(function(*layer_inputs(rows))).tobytes())
        peak = max(peak, resident())
    stats, full = jitkeep.stats(), resident()
    jitkeep.clear()
    return Run(start - idle, peak - start, results.hexdigest(), stats, full - resident())


def main(shapes: int = 1000) -> int:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ.update(JITKEEP_DIR=cache, JITKEEP_MEMORY_LIMIT="64MiB", JITKEEP_LOG="error")
        first, second, plain = (
            in_new_process(run, bounded, shapes) for bounded in (True, True, False)
        )
    board = Results()
    board.note(f"jax.jit: peak growth over {shapes} shapes", f"{plain.peak_growth / MB:.0f} MB")
    board.at_most("jitkeep.jax.jit under 64 MiB: the same", first.peak_growth / MB, 90, " MB")
    board.note("  before that, the first call", f"{first.first_call / MB:.0f} MB")
    board.note("  the same with jax.jit", f"{plain.first_call / MB:.0f} MB")
    board.note("  beside it, the store", f"{first.stats.store_bytes / MB:.0f} MB")
    board.note("  charged at the end", f"{first.stats.memory_bytes / MB:.0f} MB")
    board.note("  returned by clear()", f"{first.returned / MB:.0f} MB")
    board.note("a second process: peak growth", f"{second.peak_growth / MB:.0f} MB")
    board.at_most("  its compiles", second.stats.compiles, 0)
    differing = sum(ours.results != plain.results for ours in (first, second))
    board.at_most("processes whose results differ from jax.jit's in any bit", differing, 0)
    return 0 if board.all_met else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
