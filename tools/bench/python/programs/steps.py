"""Notes each step of a program, or of pytest as a plugin, in the file that STEPS_FILE names.

With CLEAR_EVERY=N it also calls jax.clear_caches() after every N steps, as users do today.
"""

import atexit
import json
import os
import sys
from pathlib import Path
from typing import Any

_steps: list[dict[str, Any]] = []
_noted: dict[str, Any] = {"steps": _steps, "obtaining": 0.0}
_clear_every = int(os.environ.get("CLEAR_EVERY", 0))


def note(result: object) -> None:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    step = {"result": result, "resident": pages * os.sysconf("SC_PAGE_SIZE")}
    if not isinstance(result, str):  # Too slow to read after each test.
        step["mappings"] = Path("/proc/self/maps").read_bytes().count(b"\n")
    _steps.append(step)
    if _clear_every and len(_steps) % _clear_every == 0:
        sys.modules["jax"].clear_caches()


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call":
        note(f"{report.nodeid} {report.outcome}")


def _note_duration(event: str, seconds: float, **_: object) -> None:
    if event.endswith("/backend_compile_duration"):
        _noted["obtaining"] += seconds


def _listen() -> None:
    sys.modules["jax"].monitoring.register_event_duration_secs_listener(_note_duration)


def pytest_collection_finish() -> None:
    _listen()


if "jax" in sys.modules and "_pytest" not in sys.modules:
    _listen()
atexit.register(lambda: Path(os.environ["STEPS_FILE"]).write_text(json.dumps(_noted)))
