"""SVI in NumPyro: batches of varying size, a fresh closure for each, four threads.

It runs once with jax.jit and once with jitkeep.jax.jit, and prints their memory side by side.

    python numpyro_svi.py [BATCHES]
"""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro import distributions
from numpyro.infer import SVI, Trace_ELBO, autoguide

import jitkeep

THREADS, REPORTS, STEPS_ON_A_BATCH = 4, 10, 20
TRUE_WEIGHTS = np.array([1.5, -2.0, 0.5], np.float32)


def model(x: Any, y: Any) -> None:
    weights = numpyro.sample("weights", distributions.Normal(0, 5).expand([3]).to_event())
    numpyro.sample("y", distributions.Normal(x @ weights, 0.5), obs=y)


def make_batch(rows: int) -> tuple[Any, Any]:
    random = np.random.default_rng(rows)
    x = random.standard_normal((rows, 3), np.float32)
    return x, x @ TRUE_WEIGHTS + 0.5 * random.standard_normal(rows, np.float32)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def train(bounded: bool, batches: int) -> tuple[list[float], Any]:
    jit: Any = jitkeep.jax.jit if bounded else jax.jit  # The one line that differs.
    svi = SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.05), Trace_ELBO())
    chains = [svi.init(jax.random.key(seed), *make_batch(16)) for seed in range(THREADS)]

    tracing = threading.Lock()  # NumPyro has one stack of handlers for all threads.

    def advance(state: Any, rows: int) -> Any:
        x, y = make_batch(rows)

        def update(state: Any) -> Any:
            with tracing:
                return svi.update(state, x, y)[0]

        step = jit(update)
        for _ in range(STEPS_ON_A_BATCH):
            state = step(state)
        return state

    memory = []
    with ThreadPoolExecutor(THREADS) as pool:
        for done in range(0, batches, THREADS):
            chains = list(pool.map(advance, chains, range(20 + done, 20 + done + THREADS)))
            memory.append(resident_megabytes())
    return memory, np.mean([svi.get_params(state)["weights_auto_loc"] for state in chains], axis=0)


def main(batches: int = 200) -> None:
    os.environ.setdefault("JITKEEP_MEMORY_LIMIT", "32MiB")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        plain, plain_weights = pool.apply(train, (False, batches))
        bounded, weights = pool.apply(train, (True, batches))
    print(f"{'batches':>8}{'jax.jit':>12}{'jitkeep.jax.jit':>18}")
    for at in sorted({(len(plain) - 1) * report // REPORTS for report in range(REPORTS + 1)}):
        print(f"{(at + 1) * THREADS:>8}{plain[at]:>9.0f} MB{bounded[at]:>15.0f} MB")
    print(f"true weights {TRUE_WEIGHTS}; found {plain_weights.round(2)} and {weights.round(2)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
