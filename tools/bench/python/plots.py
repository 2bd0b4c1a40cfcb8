from pathlib import Path

from matplotlib.figure import Figure

from measure import MB
from rows import Row
from serving import Run

_OURS, _PEER, _MISSED = "#1f6fb2", "#777777", "#c8402f"


def plot_memory(ours: Run, peer: Run, file: Path) -> None:
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, run, colour in [("jax.jit", peer, _PEER), ("jitkeep and its helpers", ours, _OURS)]:
        megabytes = [sum(parts) / MB for parts in run.memory.values()]
        axes.plot(list(run.memory), megabytes, color=colour, linewidth=2)
        label = f"{name}: {run.peak_memory() / MB:,.0f} MB at the peak"
        end = (len(run.calls), megabytes[-1])
        axes.annotate(label, end, (0, 6), textcoords="offset points", ha="right", color=colour)
    axes.set(xlabel="requests", ylabel="resident MB", ylim=(0, 1.12 * peer.peak_memory() / MB))
    axes.set_title(f"One function over {len(set(ours.lengths)):,} shapes", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)


def plot_steps(lines: dict[str, list[int]], title: str, file: Path) -> None:
    """The peer's bytes after each step, and then ours."""
    figure = Figure(figsize=(8, 3), layout="constrained")
    axes = figure.subplots()
    for (name, sizes), colour in zip(lines.items(), (_PEER, _OURS), strict=True):
        axes.plot(range(1, len(sizes) + 1), [n / MB for n in sizes], color=colour, linewidth=2)
        label, end = f"{name}: {sizes[-1] / MB:,.0f} MB", (len(sizes), sizes[-1] / MB)
        axes.annotate(label, end, (0, 8), textcoords="offset points", ha="right", color=colour)
    highest = max(map(max, lines.values())) / MB
    axes.set(xlabel="datasets", ylabel="resident MB", ylim=(0, 1.15 * highest))
    axes.set_title(title, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110)


def plot_ratios(rows: list[Row], file: Path) -> None:
    figure = Figure(figsize=(8, 1 + len(rows) / 4), layout="constrained")
    axes = figure.subplots()
    for row in reversed(rows):
        axes.barh(row.name.strip(), row.ratio, color=_OURS if row.is_met else _MISSED)
        if row.most:
            axes.plot(row.most, row.name.strip(), "k|", markersize=14)
    axes.set(xscale="log", xlabel="ours / the peer's; the mark is the target")
    figure.savefig(file, dpi=110)
