from dataclasses import dataclass


@dataclass(frozen=True)
class Provenance:
    digest: str  # As `cachectl list` shows it.
    target: str
    origin: str  # "compiled", "memory", "bundle", "disk" or "remote"
