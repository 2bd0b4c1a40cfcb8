"""The wall time of a warm run under cachectl run, beside stock JAX with its persistent cache warm.

usage: warm_start.py [NAME...]
"""

import statistics
import sys
import tempfile

from measure import BIN, Results
from runs import run
from unedited_jax import LOOPS, SUITE

# The words after `python`, and the most that the ratio may be.
_PROGRAMS = {"optax": (SUITE, 0.5), "svi": (LOOPS["svi"][0], 0.7), "mcmc": (LOOPS["mcmc"][0], 0.7)}
_TURNS = 5


def compare(board: Results, name: str) -> None:
    words, most = _PROGRAMS[name]
    command = [sys.executable, *words.split()]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        stock = {
            "JAX_COMPILATION_CACHE_DIR": f"{folder}/jax",
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
        }
        ours = [str(BIN / "cachectl"), "run", *command]
        turns = [
            (run(ours, folder, JITKEEP_MEMORY_LIMIT=""), run(command, folder, **stock))
            for _ in range(1 + _TURNS)
        ]
    our, stocks = (statistics.median(turn[at].wall_time for turn in turns[1:]) for at in (0, 1))
    # No cache can save the rest: imports, tracing, lowering and the program itself.
    share = statistics.median(one.obtaining / one.wall_time for _, one in turns[1:])
    board.note(f"{name}: the share of stock's time that goes to its cache", f"{share:.2f}")
    board.at_most(f"{name}: {our:.1f} s / {stocks:.1f} s", our / stocks, most)


if __name__ == "__main__":
    results = Results()
    for program in sys.argv[1:] or _PROGRAMS:
        compare(results, program)
    sys.exit(0 if results.all_met else 1)
