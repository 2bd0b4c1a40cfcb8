from pathlib import Path

from matplotlib.figure import Figure

from measure import MB
from rows import Row

_OURS, _PEER, _MISSED = "#1f6fb2", "#777777", "#c8402f"


def plot_memory(lines: dict[str, dict[int, int]], title: str, xlabel: str, file: Path) -> None:
    """Each line has the bytes after some steps. The peer's comes first, and then ours."""
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for (name, sizes), colour in zip(lines.items(), (_PEER, _OURS), strict=True):
        megabytes = [size / MB for size in sizes.values()]
        axes.plot(list(sizes), megabytes, color=colour, linewidth=2)
        label, end = f"{name}: {max(megabytes):,.0f} MB at the peak", (max(sizes), megabytes[-1])
        axes.annotate(label, end, (0, 8), textcoords="offset points", ha="right", color=colour)
    axes.set(xlabel=xlabel, ylabel="resident MB", ylim=(0, 1.1 * axes.get_ylim()[1]))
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
