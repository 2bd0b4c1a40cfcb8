"""How fast the compiled code runs, beside XLA's. Both are called from Python, on every core."""

import os
import statistics
from functools import partial
from typing import Any

import jax
import numpy as np

import jitkeep
import models
from measure import in_new_process, layer_inputs, times_in_turns
from models import arrays
from rows import Row


def _cases() -> list[tuple[str, Any, list[Any], float]]:
    """Each with the most that it may take, beside JAX."""
    return [
        *((f"layer, n = {n}", models.layer, layer_inputs(n), 1) for n in (64, 1024, 16384)),
        ("softmax, 512 x 1024", models.softmax, arrays((512, 1024)), 1),
        ("layer norm, 512 x 1024", models.layer_norm, arrays((512, 1024), 1024, 1024), 1),
        ("LSTM step", models.lstm_step, models.lstm_inputs(24), 1),
        *((f"matmul, {n} x {n}", models.matmul, arrays((n, n), (n, n)), 1) for n in (512, 1024)),
        ("CNN step", models.cnn_step, models.cnn_inputs(32, 24, 24), 2),
    ]


def _measure(async_dispatch: bool) -> list[Row]:
    os.environ |= {"JITKEEP_DISK_LIMIT": "0", "JITKEEP_AUTO_DYNAMIC": "off"}
    jax.config.update("jax_cpu_enable_async_dispatch", async_dispatch)
    rows = []
    for name, model, inputs, most in _cases():
        ours, peer = jitkeep.jit(partial(model, jitkeep)), jax.jit(partial(model, models.JAX))
        names = {"ours": ours, "peer": peer, "inputs": inputs, "placed": jax.device_put(inputs)}
        results = ours(*inputs)
        jax.tree.map(partial(np.testing.assert_allclose, atol=1e-4), results, peer(*inputs))
        first = "[0]" if isinstance(results, list) else ""
        statements = {"ours": "ours(*inputs)", "peer": f"peer(*placed){first}.block_until_ready()"}
        times = times_in_turns(statements, names)
        rows.append(Row(f"run of {name}", times["ours"], times["peer"], most))
    return rows


def run_time_rows() -> list[Row]:
    """Each is from the kind of dispatch that makes JAX faster."""
    both = zip(in_new_process(_measure, True), in_new_process(_measure, False), strict=True)
    rows = [min(pair, key=lambda row: statistics.median(row.peer)) for pair in both]
    on_par = [row for row in rows if "matmul" not in row.name and "CNN" not in row.name]

    def mean(sides: list[list[float]]) -> list[float]:
        return [statistics.geometric_mean(map(statistics.median, sides))]

    overall = mean([row.ours for row in on_par]), mean([row.peer for row in on_par])
    rows.insert(len(on_par), Row("  their geometric mean", *overall, 0.7))
    return rows
