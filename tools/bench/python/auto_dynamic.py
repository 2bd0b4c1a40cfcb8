"""Programs whose lengths vary, with JITKEEP_AUTO_DYNAMIC on and off, each from a cold start.

python auto_dynamic.py [LENGTHS.csv]
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import jitkeep
import models
from measure import BIN, Results, in_new_process, layer_inputs, times_in_turns

_MODELS: dict[str, Any] = {"layer": models.layer, "LSTM": models.lstm_step, "CNN": models.cnn_step}


@dataclass
class Run:
    times: list[float]
    compiles: int
    in_background: int
    digest: bytes


def _calls(name: str, lengths: list[int]) -> Iterator[list[Any]]:
    random = np.random.default_rng(0)
    if name == "layer":
        x, *weights = layer_inputs(max(lengths))
        yield from ([x[:rows], *weights] for rows in lengths)
    if name == "LSTM":
        yield from (models.lstm_inputs(steps) for steps in random.integers(8, 56, 400).tolist())
    if name == "CNN":
        for step, sides in enumerate(random.integers(12, 32, (40, 2)).tolist()):
            yield models.cnn_inputs(32 if step % 10 != 9 else 13, *sides)


def _start(name: str, setting: str, folder: str) -> Any:
    os.environ |= {"JITKEEP_AUTO_DYNAMIC": setting, "JITKEEP_DIR": folder, "JITKEEP_LOG": "error"}
    return jitkeep.jit(partial(_MODELS[name], jitkeep), name=name)


def _serve(name: str, lengths: list[int], setting: str, folder: str) -> Run:
    function, times, digest = _start(name, setting, folder), [], hashlib.sha256()
    for inputs in _calls(name, lengths):
        start = time.perf_counter()
        results = function(*inputs)
        times.append(time.perf_counter() - start)
        for result in results if isinstance(results, list) else [results]:
            digest.update(result.tobytes())
    misses = jitkeep.explain().functions[0].misses
    hot = sum("is hot" in miss.reason for miss in misses)
    return Run(times, jitkeep.stats().compiles, hot, digest.digest())


def _hot_ratio(name: str, lengths: list[int], folder: str) -> float:
    """A shape that the general kernel served first, beside the kernel that `off` gives it."""
    function = _start(name, "on", folder)
    calls = list(_calls(name, lengths))
    for inputs in calls:
        function(*inputs)
    names = {"function": function, "inputs": calls[len(calls) // 2]}
    until = time.monotonic() + 4
    while time.monotonic() < until:
        function(*names["inputs"])
    # A warm-up gives a shape its own kernel.
    names["own"] = _start(name, "on", folder)
    names["own"].warm_up(*names["inputs"]).wait()
    times = times_in_turns({"hot": "function(*inputs)", "own": "own(*inputs)"}, names)
    return float(np.median(np.divide(times["hot"], times["own"])))


def compare(board: Results, name: str, lengths: list[int]) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        on, off = (in_new_process(_serve, name, lengths, s, f"{folder}/{s}") for s in ("on", "off"))
        hot = in_new_process(_hot_ratio, name, lengths, f"{folder}/on")
    print(f"-- {name}, {len(on.times):,} calls")
    board.note(f"off: {off.compiles:,} compiles", f"{sum(off.times):.2f} s")
    board.note("on", f"{sum(on.times):.2f} s")
    board.at_most("compiles that a call waits for", on.compiles - on.in_background, 8)
    board.at_most("compiles in all", on.compiles, 100)
    if name == "layer":  # The others have too few calls for a percentile.
        slow = float(np.percentile(on.times, 99) / np.percentile(off.times, 99))
        board.at_most("99th percentile of a call, on / off", slow, 0.05)
    board.at_most("a hot shape's run time, on / off", hot, 1.05)
    board.at_most("whether any bit of a result differs", on.digest != off.digest, 0)


def main(trace: list[str]) -> int:
    listed = subprocess.check_output([BIN / "jitkeep-bench-serve", "--lengths", *trace])
    board = Results()
    for name in _MODELS:
        compare(board, name, [int(word) for word in listed.split()])
    return 0 if board.all_met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
