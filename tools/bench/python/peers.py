"""Every row beside its peer. Writes peers.json and the plots.

python peers.py FOLDER [LENGTHS.csv]
"""

import collections
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

from measure import BIN
from plots import plot_memory, plot_ratios
from rows import Row
from run_times import run_time_rows
from serving import serving_rows


def hit_rows(folder: Path) -> tuple[list[Row], bool]:
    """Also says whether jitkeep-bench-speed met its own targets."""
    file = folder / "speed.json"
    file.unlink(missing_ok=True)
    status = subprocess.call([BIN / "jitkeep-bench-speed", f"--benchmark_out={file}"])
    times = collections.defaultdict(list)
    for run in json.loads(file.read_text())["benchmarks"]:
        if run["run_type"] == "iteration":
            times[run["name"].partition("/")[0]].append(1 / run["items_per_second"])
    apart = "LRU lookup, one key, two threads with an LRU each"
    return [
        Row(name, times[ours], times[peer], most)
        for name, ours, peer, most in [
            ("lookup and pin / LRU", "lookup and pin", "LRU lookup", 0.3),
            ("whole warm call / LRU", "warm call", "LRU lookup", 1.0),
            (
                "time for each call, two threads / one",
                "warm call, two threads",
                "warm call",
                1 / 1.8,
            ),
            ("  the same for an LRU in each thread", apart, "LRU lookup, one key", None),
            ("hit among 100,000 / 10", "hit among 100000", "hit among 10", 1.2),
        ]
    ], status == 0


def main(folder: Path, trace: list[str]) -> int:
    listed = subprocess.run(
        [BIN / "jitkeep-bench-serve", "--lengths", *trace], stdout=subprocess.PIPE
    )
    if listed.returncode != 0:
        return 2
    lengths = [int(word) for word in listed.stdout.split()]
    folder.mkdir(parents=True, exist_ok=True)
    hits, others_met = hit_rows(folder)
    serving, (ours, peer) = serving_rows(lengths)
    rows = hits + serving + run_time_rows()

    source = Path(trace[0]).name if trace else "made-up lengths"
    print(f"\n{source}: {len(lengths):,} requests. Medians, ± half the interquartile range.")
    print(Row.HEADING, *rows, sep="\n")
    report = {
        "version": 1,
        "trace": source,
        "cores": len(os.sched_getaffinity(0)),
        "jax": importlib.metadata.version("jax"),
        "rows": [row.as_json() for row in rows],
    }
    (folder / "peers.json").write_text(json.dumps(report, indent=1))
    lines = {"jax.jit": peer.total_memory(), "jitkeep and its helpers": ours.total_memory()}
    title = f"One function over {len(set(lengths)):,} shapes"
    plot_memory(lines, title, "requests", folder / "memory.png")
    plot_ratios(rows, folder / "ratios.png")
    return 0 if others_met and all(row.is_met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]) if len(sys.argv) > 1 else __doc__)
