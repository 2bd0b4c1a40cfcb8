"""Installs each adapter when its framework is imported, and reports at exit.

This runs as Python starts, so it stands outside jitkeep and imports nothing large. Scripts set the
variables of NumPy and JAX before they import them, and nothing may be imported ahead of that.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

VARIABLE = "JITKEEP_ADAPTERS"
_OUTERMOST = "_JITKEEP_OUTERMOST_PYTHON"  # Its pid. Helpers that compile nothing stay silent.
_ACTIVITY = ("compiles", "_hits")  # How the names of such statistics end.

# As in support/text/units.cpp.
_ON = ("on", "true", "yes", "y", "enable", "enabled", "1")
_OFF = ("off", "false", "no", "n", "none", "null", "nil", "never", "disable", "disabled", "0")

with open(os.path.join(os.path.dirname(__file__), "frameworks.json"), encoding="utf-8") as _file:
    FRAMEWORKS: dict[str, dict[str, str]] = json.load(_file)

_wanted: set[str] = set()  # An adapter has the name of its framework's module.
_waiting: dict[str, Callable[[], None]] = {}  # For the import of that module.
_failures: dict[str, str | None] = {}  # Of each adapter that was tried. None if it runs.
_reporting_pid: int | None = None


def start() -> None:
    """For jitkeep.pth."""
    try:
        names = parse(os.environ[VARIABLE])
    except ValueError as error:
        _say(f"no adapter will run: {error}")
    else:
        install(names)


def parse(text: str) -> list[str]:
    """The names of the adapters that a value of the variable asks for."""
    value = _plain(text)
    if value in ("all", *_ON):
        return list(FRAMEWORKS)
    if value in _OFF:
        return []
    words = value.replace(",", " ").replace(";", " ").split()
    if set(words) - set(FRAMEWORKS):
        raise ValueError(
            f"{VARIABLE} cannot be {text!r}; write all, off, or some of {','.join(FRAMEWORKS)}"
        )
    return words


def _plain(value: str) -> str:
    return value.strip().strip("\"'").strip().lower()


def install(names: Sequence[str]) -> None:
    global _reporting_pid
    if names and _reporting_pid is None:
        _reporting_pid = os.getpid()
        os.environ.setdefault(_OUTERMOST, str(_reporting_pid))
        atexit.register(_report)
    _wanted.update(names)
    for name in names:
        after_import(name, functools.partial(run_adapter, name))


def after_import(module: str, action: Callable[[], None]) -> None:
    """Runs the action when the module has been imported, which may be now."""
    if sys.modules.get(module):
        action()
        return
    _waiting[module] = action
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def run_adapter(name: str) -> None:
    """Its framework must have been imported. A failure leaves the framework as it is."""
    if name in _failures:
        return
    _failures[name] = None
    try:
        importlib.import_module(f"jitkeep.adapters.{name.replace('.', '_')}").install()
    except Exception as error:
        _failures[name] = f"the adapter for {FRAMEWORKS[name]['title']} failed: {error}"
        _say(f"{_failures[name]}; the program runs without it")


def program_name() -> str:
    """The script, or the module after -m. Empty if there is neither."""
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    if spec is not None:
        return str(spec.name).removesuffix(".__main__")
    script = sys.argv[0] if getattr(sys, "argv", None) else ""
    return "" if script.startswith("-") else os.path.basename(script)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = spec.loader and _Loader(name, spec.loader)  # type: ignore[assignment]
                return spec
        return None


_finder = _Finder()


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name = name
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = module.__spec__.loader = self._loader  # type: ignore[union-attr]
        self._loader.exec_module(module)
        if action := _waiting.pop(self._name, None):
            action()


def _report() -> None:
    if _reporting_pid != os.getpid():
        return
    program = program_name() or "python"
    is_outermost = os.environ.get(_OUTERMOST) == str(os.getpid())
    if None in _failures.values():
        core = sys.modules["jitkeep._core"]
        counts = [count for name, count in core.stats().items() if name.endswith(_ACTIVITY)]
        if is_outermost or any(counts):
            for line in core.summary().splitlines():
                _say(f"{program}: {line}")
    elif _failures:
        _say(f"no adapter ran, as {' and '.join(map(str, _failures.values()))}")
    elif is_outermost:
        titles = ", ".join(row["title"] for name, row in FRAMEWORKS.items() if name in _wanted)
        _say(f"no adapter ran in {program} itself, as it imported none of {titles}")


def _say(message: str) -> None:
    if _plain(os.environ.get("JITKEEP_LOG", "")) in ("err", "error", "critical", *_OFF):
        return
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)
    with contextlib.suppress(AttributeError, OSError, ValueError):  # It may be gone or closed.
        sys.stderr.write(f"jitkeep: {text}\n")
