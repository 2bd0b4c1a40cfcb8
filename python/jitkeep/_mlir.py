import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from . import _core
from ._provenance import Provenance


@dataclass(frozen=True)
class Writable:
    """Marks an array for a memref that an MLIR function writes to."""

    array: Any


class MlirModule:
    """Functions in MLIR's upstream dialects. One compile serves them all, at any shape."""

    def __init__(self, code: str | bytes, name: str = "module.mlir") -> None:
        self._made_from = (code, name)
        self._native = _core.MlirModule(name, code)

    @classmethod
    def from_file(cls, file: str | os.PathLike[str]) -> Self:
        return cls(Path(file).read_bytes(), Path(file).name)

    def function(self, name: str = "") -> Callable[..., Any]:
        """It returns None, one array or a tuple. With no name: the only public one, or `main`."""

        def call(*args: Any) -> Any:
            marked = [
                (arg.array, True) if isinstance(arg, Writable) else (arg, False) for arg in args
            ]
            results = self._native.call(name, marked)
            return results[0] if len(results) == 1 else tuple(results) or None

        return call

    def compile(self, target: str = "") -> Provenance:
        return Provenance(*self._native.compile(target))

    def clear(self) -> None:
        self._native.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._made_from
