"""Kernels in CUDA C++, and arrays on GPUs. All work goes to CUDA's default stream."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from . import _core, _dtypes, _release
from ._core import DeviceArray, device_count, synchronize, to_device
from ._provenance import Provenance

__all__ = [
    "Binary",
    "DeviceArray",
    "Kernel",
    "Program",
    "device_count",
    "empty",
    "synchronize",
    "to_device",
]


def empty(shape: int | Sequence[int], dtype: DTypeLike, device: int | None = None) -> DeviceArray:
    return _core.empty(shape, _dtypes.name_of(dtype), device)


@dataclass(frozen=True)
class Binary:
    provenance: Provenance
    code: bytes  # A cubin, or as the options ask.
    lowered_names: dict[str, str]
    kernels: list[str]
    log: str


def _as_argument(position: int, value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.tobytes(), value.dtype
    if isinstance(value, (int, float, complex)):
        raise TypeError(
            f"argument {position} needs a width: pass a NumPy scalar of its parameter's type, "
            "such as numpy.int32 or numpy.float32"
        )
    if isinstance(value, tuple):
        raise TypeError(f"argument {position} is a tuple; pass a struct as its bytes")
    return value


@dataclass(frozen=True)
class Kernel:
    program: "Program"
    name: str

    def launch(
        self,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        *args: Any,
        shared_bytes: int = 0,
    ) -> None:
        """An argument is an array on the GPU, a NumPy scalar, or the bytes of a struct."""
        _release.start()
        values = [_as_argument(position, value) for position, value in enumerate(args)]
        self.program._native.launch(self.name, grid, block, shared_bytes, values)


def _as_list(name: str, values: Sequence[Any]) -> list[Any]:
    if isinstance(values, (str, bytes, os.PathLike)):
        raise TypeError(f"`{name}` must be a list")
    return list(values)


def _integer_literal(macro: str, value: int) -> str:
    if not -(2**63) <= value < 2**64:
        raise ValueError(f"the value of the macro {macro} does not fit 64 bits")
    if value == -(2**63):  # Without its sign, it would be unsigned.
        return f"({value + 1} - 1)"
    return f"{value}U" if value >= 2**63 else str(value)


def _real_literal(value: float, suffix: str) -> str:
    if math.isfinite(value):
        return f"{value!r}{suffix}"
    return f"({0.0 if math.isnan(value) else math.copysign(1, value)}{suffix} / 0.0{suffix})"


def _macro_text(macro: str, value: Any) -> str:
    """A string is source text, and a number becomes a literal of that value."""
    if isinstance(value, str):
        return str.__str__(value)  # Of an enum, its value.
    if isinstance(value, (int, np.integer, np.bool_)):
        return _integer_literal(macro, int(value))
    if isinstance(value, (float, np.float32, np.float16)):
        return _real_literal(float(value), "" if isinstance(value, float) else "f")
    raise TypeError(
        f"the macro {macro} must be a string, a bool, an int or a float, not {type(value).__name__}"
    )


class Program:
    """A source, compiled by NVRTC when it is first needed for each architecture."""

    def __init__(
        self,
        code: str | bytes,
        *,
        name: str = "kernel.cu",
        options: Sequence[str] = (),
        defines: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        include_paths: Sequence[str | os.PathLike[str]] = (),
        name_expressions: Sequence[str] = (),
        folder: str | os.PathLike[str] = "",
        file: str | os.PathLike[str] = "",
    ) -> None:
        self.__setstate__(
            {
                "code": code,
                "name": name,
                "options": _as_list("options", options),
                "defines": {
                    macro: _macro_text(macro, value) for macro, value in (defines or {}).items()
                },
                "headers": dict(headers or {}),
                "include_paths": [*map(os.fsencode, _as_list("include_paths", include_paths))],
                "name_expressions": _as_list("name_expressions", name_expressions),
                "folder": os.fsencode(folder),
                "file": os.fsencode(file),
            }
        )

    @classmethod
    def from_file(cls, file: str | os.PathLike[str], **options: Any) -> Self:
        path = Path(file).absolute()
        places = {"name": path.name, "folder": path.parent, "file": file}
        return cls(path.read_bytes(), **{**places, **options})

    @classmethod
    def link(
        cls,
        programs: Sequence["Program"],
        *,
        libraries: Sequence[str | os.PathLike[str]] = (),
        options: Sequence[str] = (),
    ) -> Self:
        """One program of sources that call each other. The options are nvJitLink's."""
        programs = _as_list("programs", programs)
        if not all(isinstance(one, Program) and "code" in one._source for one in programs):
            raise TypeError("`programs` must be a list of Programs that each have one source")
        linked = cls.__new__(cls)
        linked.__setstate__(
            {
                "sources": [one._source for one in programs],
                "libraries": [*map(os.fsencode, _as_list("libraries", libraries))],
                "options": _as_list("options", options),
            }
        )
        return linked

    def kernel(self, name: str) -> Kernel:
        """Such as "saxpy" or "scale<float, 4>"."""
        return Kernel(self, name)

    def compile(self, architecture: str = "") -> Binary:
        """With an architecture, such as "sm_90", it needs no GPU."""
        provenance, *rest = self._native.compile(architecture)
        return Binary(Provenance(*provenance), *rest)

    def clear(self) -> None:
        self._native.clear()

    def __getstate__(self) -> dict[str, Any]:
        return self._source

    def __setstate__(self, source: dict[str, Any]) -> None:
        self._source = source
        self._native = _core.Program(source)
