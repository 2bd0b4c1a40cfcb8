"""One row of the table: our figure beside a peer's."""

import statistics
from dataclasses import dataclass
from typing import Any


def _summary(samples: list[float]) -> dict[str, float]:
    ordered = sorted(samples)
    return {
        "median": statistics.median(ordered),
        "first_quartile": ordered[len(ordered) // 4],
        "third_quartile": ordered[len(ordered) * 3 // 4],
        "samples": len(ordered),
    }


def _describe(samples: list[float], unit: str) -> str:
    summary = _summary(samples)
    median = summary["median"]
    prefixes = [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "u")]
    scale, prefix = next((step for step in prefixes if abs(median) >= step[0]), (1e-9, "n"))
    text = f"{median / scale:.3g} {prefix}{unit}"
    spread = (summary["third_quartile"] - summary["first_quartile"]) / 2
    return f"{text} ±{spread / median:.0%}" if len(samples) > 1 else text


@dataclass(frozen=True)
class Row:
    name: str
    ours: list[float]
    peer: list[float]
    most: float | None  # The target for the ratio.
    unit: str = "s"

    HEADING = f"{'':<48}{'jitkeep':>16}{'beside':>16}{'ratio':>9}"

    @property
    def ratio(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.peer)

    @property
    def is_met(self) -> bool:
        return self.most is None or self.ratio <= self.most

    def __str__(self) -> str:
        figures = "".join(f"{_describe(side, self.unit):>16}" for side in (self.ours, self.peer))
        verdict = f"   {'met' if self.is_met else 'MISSED'} (at most {self.most or 0:.3g})"
        return f"{self.name:<48}{figures}{self.ratio:>9.3g}{verdict if self.most else ''}"

    def as_json(self) -> dict[str, Any]:
        sides = {"ours": _summary(self.ours), "peer": _summary(self.peer)}
        verdict = {"ratio": self.ratio, "at_most": self.most, "met": self.is_met}
        return {"name": self.name, "unit": self.unit, **sides, **verdict}
