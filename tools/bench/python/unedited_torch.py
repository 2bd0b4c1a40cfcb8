"""A PyTorch program that knows nothing of jitkeep: stock, and under cachectl run.

usage: unedited_torch.py TORCH_PYTHON
"""

import sys
import tempfile
from statistics import median

from measure import BIN, MB, Results
from runs import Run, run

TURNS = 5
COVERED = [str(BIN / "cachectl"), "run"]


def growth(one: Run) -> float:
    return (max(one.series()) - one.series()[0]) / MB


def measure_eager(board: Results, python: str) -> None:
    command = [python, "torch_cnn.py", "600", "eager"]
    stock, limited, unlimited = [], [], []
    for _ in range(TURNS):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            stock.append(run(command, folder))
            unlimited.append(run([*COVERED, *command], folder, JITKEEP_MEMORY_LIMIT=""))
            limited.append(run([*COVERED, *command], folder, JITKEEP_MEMORY_LIMIT="32MiB"))
    seconds = median(one.seconds for one in stock)
    board.note(f"stock: grows by {median(map(growth, stock)):.0f} MB", f"{seconds:.1f} s")
    board.note("the store, under a limit", f"{limited[0].store / MB:.0f} MB")
    differing = sum(one.results() != stock[0].results() for one in limited + unlimited)
    board.at_most("runs whose losses differ from stock's", differing, 0)
    board.at_most("growth under 32 MiB, at worst", max(map(growth, limited)), 48, " MB")
    for name, runs, most in (("32 MiB", limited, 1.15), ("no limit", unlimited, 1.03)):
        ratio = median(one.seconds for one in runs) / seconds
        board.at_most(f"CPU time, {name} / stock", ratio, most)


def measure_compiled(board: Results, python: str) -> None:
    command = [python, "torch_cnn.py", "1", "compiled"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        own_folder = tempfile.mkdtemp(dir=folder)

        def first_step(prefix: list[str], temporary: str) -> float:
            return float(run([*prefix, *command], folder, TMPDIR=temporary).steps[0]["result"])

        turns = [
            (first_step([], own_folder), first_step(COVERED, tempfile.mkdtemp(dir=folder)))
            for _ in range(1 + TURNS)
        ]
    board.note(f"first compiled step, cold: stock {turns[0][0]:.1f} s", f"{turns[0][1]:.1f} s")
    stock, ours = map(median, zip(*turns[1:], strict=True))
    board.at_most(f"a new container / Inductor's folder warm ({stock:.2f} s)", ours / stock, 1.2)


def main(python: str) -> int:
    board = Results()
    measure_eager(board, python)
    measure_compiled(board, python)
    return 0 if board.all_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
