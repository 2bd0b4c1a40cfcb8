"""Programs that know nothing of jitkeep: stock, with jax.clear_caches(), and under cachectl run.

usage: unedited_jax.py OUTPUT_FOLDER CATALYST_PYTHON [NAME...]
"""

import sys
import tempfile
from pathlib import Path

from measure import BIN, MB, Results
from plots import plot_memory
from runs import Run, run

OPTAX = ["losses", "transforms", "tree_utils", "schedules", "projections"]
SUITE = f"-m pytest -q -p steps -p no:cacheprovider --pyargs optax.{' optax.'.join(OPTAX)}"

# The words after `python`, and the steps between two calls of jax.clear_caches().
LOOPS = {
    "svi": ("numpyro_fits.py 24", 4),
    "mcmc": ("numpyro_mcmc.py 16", 4),
    "flax-jit": ("flax_lengths.py 60 jit", 4),
    "flax-eager": ("flax_lengths.py 16 eager", 2),
}


def compare(
    board: Results, words: str, clear_every: int, most_megabytes: int, most_warm: float
) -> dict[str, Run]:
    command = [sys.executable, *words.split()]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        clearing = {"CLEAR_EVERY": str(clear_every), "JAX_COMPILATION_CACHE_DIR": f"{folder}/jax"}
        clearing["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        runs = {"stock": run(command, folder)}
        for state in ("cold", "warm"):
            runs[state] = run([BIN / "cachectl", "run", *command], folder)
            runs[f"clear_caches, {state}"] = run(command, folder, **clearing)
    for name, one in runs.items():
        memory = f"{max(one.series()) / MB:.0f} MB (at any moment {one.peak / MB:.0f}"
        store = f"; the store {one.store / MB:.0f}" if one.store else ""
        board.note(f"{name}: {memory}{store})", f"{one.seconds:.1f} s")
    stock, cold, warm = runs["stock"], runs["cold"], runs["warm"]
    differing = sum(one.results() != stock.results() for one in (cold, warm))
    board.at_most(f"runs whose {len(stock.steps)} results differ from stock's", differing, 0)
    board.at_most("memory", max(cold.series() + warm.series()) / MB, most_megabytes, " MB")
    board.at_most("CPU time, cold / stock", cold.seconds / stock.seconds, 1.15)
    board.at_most("CPU time, warm / stock", warm.seconds / stock.seconds, most_warm)
    ratio = warm.seconds / runs["clear_caches, warm"].seconds
    board.at_most("CPU time, warm / clear_caches, warm", ratio, 1)
    return runs


def measure_loop(board: Results, name: str, output: Path) -> None:
    runs = compare(board, *LOOPS[name], most_megabytes=600, most_warm=0.3)
    ours = [runs["cold"], runs["warm"]]
    rise = max(one.rise_in_last_quarter() for one in ours)
    board.at_most("the last quarter's peak, less the third's", rise / MB, 25, " MB")
    rise = max(one.rise_in_last_quarter("mappings") for one in ours)
    share = rise / runs["stock"].rise_in_last_quarter("mappings")
    board.at_most(f"the same for mappings ({rise}), beside stock's", share, 0.25)
    if name == "mcmc":
        shown = {"stock JAX": runs["stock"], "cachectl run, with its store": runs["cold"]}
        lines = {
            name: {step: size + one.store for step, size in enumerate(one.series(), 1)}
            for name, one in shown.items()
        }
        title = "NumPyro: one NUTS run for each dataset"
        plot_memory(lines, title, "datasets", output / "numpyro.png")


def measure_catalyst(board: Results, python: str, form: str) -> None:
    command = [python, "catalyst_qlstm.py", "80", form]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        stock, ours = run(command, folder), run([BIN / "cachectl", "run", *command], folder)
    stocks, our = ((one.series()[-1] - one.series()[39]) / 40 / MB for one in (stock, ours))
    board.note(f"stock: {stocks:.2f} MB a step in the second half", f"{stock.seconds:.1f} s")
    board.note(f"cachectl run: {max(ours.series()) / MB:.0f} MB", f"{ours.seconds:.1f} s")
    board.at_most("a step in the second half", our, 0.15, " MB")
    board.at_most("whether the losses differ", ours.results() != stock.results(), 0)


def measure_hot_calls(board: Results) -> None:
    command = [sys.executable, "hot_calls.py"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        both = (command, [str(BIN / "cachectl"), "run", *command])
        turns = [[run(one, folder, JITKEEP_DISK_LIMIT="0") for one in both] for _ in range(8)]
    for name in turns[0][0].steps[0]["result"]:
        stock, ours = (min(t[at].steps[0]["result"][name] for t in turns) for at in (0, 1))
        board.at_most(f"{name}: {ours:.2f} us / {stock:.2f} us", ours / stock, 1.05)


def main(output: str, catalyst_python: str, *names: str) -> int:
    board = Results()
    Path(output).mkdir(parents=True, exist_ok=True)
    for name in names or [*LOOPS, "optax", "catalyst-jit", "catalyst-eager", "hot"]:
        print(f"-- {name}", flush=True)
        if name in LOOPS:
            measure_loop(board, name, Path(output))
        elif name == "optax":
            compare(board, SUITE, clear_every=50, most_megabytes=550, most_warm=0.25)
        elif name == "hot":
            measure_hot_calls(board)
        else:
            measure_catalyst(board, catalyst_python, name.removeprefix("catalyst-"))
    return 0 if board.all_met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
