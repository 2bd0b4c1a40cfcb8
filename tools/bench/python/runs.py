"""Runs a program of programs/, and reads its steps and what Linux counted."""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import resident

PROGRAMS = Path(__file__).parent / "programs"


@dataclass
class Run:
    steps: list[dict[str, Any]]
    seconds: float  # Of CPU time, with the store's.
    peak: int  # At any moment, so with the compiler's working memory.
    store: int
    wall_time: float
    obtaining: float  # The seconds in which JAX compiled code or took it from a cache.

    def results(self) -> list[Any]:
        return sorted(map(repr, (step["result"] for step in self.steps)))

    def series(self, name: str = "resident") -> list[int]:
        return [step[name] for step in self.steps]

    def rise_in_last_quarter(self, name: str = "resident") -> int:
        values = self.series(name)
        quarter = len(values) // 4
        return max(values[-quarter:]) - max(values[-2 * quarter : -quarter])


def stores_of(folder: str) -> Iterator[Path]:
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes()
        except OSError:
            continue
        if b"jitkeep-store" in words and folder.encode() in words:
            yield process


def cpu_seconds(process: Path) -> float:
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(command: Sequence[str | Path], folder: str, **variables: str) -> Run:
    while any(stores_of(folder)):  # The last run's, which must not count again.
        time.sleep(0.5)
    steps = Path(folder, "steps.json")
    variables |= {"STEPS_FILE": str(steps), "PYTHONHASHSEED": "0", "JITKEEP_LOG": "error"}
    variables = {"JITKEEP_DIR": f"{folder}/jitkeep", "JITKEEP_MEMORY_LIMIT": "128MiB"} | variables
    start = time.monotonic()
    process = subprocess.Popen(
        command, cwd=PROGRAMS, env=os.environ | variables, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    wall_time = time.monotonic() - start
    if os.waitstatus_to_exitcode(status) != 0:
        raise RuntimeError(f"{command} failed")
    stores = list(stores_of(folder))
    seconds = usage.ru_utime + usage.ru_stime + sum(map(cpu_seconds, stores))
    store = sum(resident(store.name) for store in stores)
    noted = json.loads(steps.read_text())
    peak = usage.ru_maxrss * 1024
    return Run(noted["steps"], seconds, peak, store, wall_time, noted["obtaining"])
