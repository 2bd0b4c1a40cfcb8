"""What a warm call costs from Python, beside jax.jit and Numba."""

import os
import sys
from functools import partial
from statistics import median
from typing import Any

import jax
import numba
import numpy as np

import jitkeep
from measure import Results, layer_inputs, times_in_turns
from models import JAX, layer


def tiny(x: Any) -> Any:
    return x * 2 + 1


def tiny_loop(out: Any, x: Any) -> None:
    for i in range(len(x)):
        out[i] = x[i] * 2 + 1


def main() -> int:
    os.environ["JITKEEP_DISK_LIMIT"] = "0"
    x = np.ones(4, np.float32)
    names = {
        "x": x,
        "out": np.empty_like(x),
        "on_device": jax.device_put(x),
        "inputs": jax.device_put(layer_inputs(64)),
        "ours": jitkeep.jit(tiny),
        "numbas": numba.njit(tiny_loop),
        "jax_tiny": jax.jit(tiny),
        "bounded_tiny": jitkeep.jax.jit(tiny),
        "jax_layer": jax.jit(partial(layer, JAX)),
        "bounded_layer": jitkeep.jax.jit(partial(layer, JAX)),
    }
    statements = {
        "jitkeep.jit, tiny": "ours(x)",
        "jitkeep.jit, tiny, into a buffer": "ours.call_into(out, x)",
        "Numba, tiny, into a buffer": "numbas(out, x)",
        "jax.jit, tiny": "jax_tiny(on_device).block_until_ready()",
        "jitkeep.jax.jit, tiny": "bounded_tiny(on_device).block_until_ready()",
        "jax.jit, layer": "jax_layer(*inputs).block_until_ready()",
        "jitkeep.jax.jit, layer": "bounded_layer(*inputs).block_until_ready()",
    }
    times = {name: median(turns) for name, turns in times_in_turns(statements, names).items()}
    board = Results()
    for name, seconds in times.items():
        board.note(name, f"{seconds * 1e6:.2f} us")
    for ours, peer, bound in [
        ("jitkeep.jit, tiny", "jax.jit, tiny", 0.2),
        ("jitkeep.jit, tiny, into a buffer", "Numba, tiny, into a buffer", 1),
        ("jitkeep.jax.jit, tiny", "jax.jit, tiny", 1.05),
        ("jitkeep.jax.jit, layer", "jax.jit, layer", 1.05),
    ]:
        board.at_most(f"{ours} / {peer.partition(',')[0]}", times[ours] / times[peer], bound)
    return 0 if board.all_met else 1


if __name__ == "__main__":
    sys.exit(main())
