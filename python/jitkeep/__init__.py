"""A JIT compilation cache whose memory stays under a limit. See docs/python.md."""

import importlib
import os
from typing import TYPE_CHECKING, Any

import _jitkeep_startup as _startup

try:
    from . import _core
except ImportError as error:
    from ._installation import advice_on_missing_libraries

    raise ImportError(advice_on_missing_libraries() or str(error)) from error

from . import _operations, cuda
from ._control import cond, fori_loop, scan, while_loop
from ._errors import Error
from ._gradients import grad, value_and_grad
from ._jit import Jitted, WarmUp, dynamic, jit
from ._memoize import Memoized, memoize
from ._mlir import MlirModule, Writable
from ._operations import *  # noqa: F403
from ._provenance import Provenance
from ._report import Explanation, Stats, clear, configure, explain, stats
from ._tracing import numpy_functions  # noqa: F401 (It gives operators their meaning.)
from ._tracing.tensor import Length, Tensor

_core.set_program_name(_startup.program_name())

__version__ = _core.version
__all__ = [
    "Error",
    "Explanation",
    "Jitted",
    "Length",
    "Memoized",
    "MlirModule",
    "Provenance",
    "Stats",
    "Tensor",
    "WarmUp",
    "Writable",
    "bucket",
    "clear",
    "cond",
    "configure",
    "cuda",
    "dynamic",
    "explain",
    "fori_loop",
    "grad",
    "install",
    "jit",
    "memoize",
    "scan",
    "stats",
    "value_and_grad",
    "while_loop",
]
__all__ += _operations.__all__


def install(adapters: str | None = None) -> None:
    """Puts what frameworks compile under jitkeep's limits, whether they are imported yet or not.

    `adapters` is "all", "off" or a list such as "jax,torch". The default is JITKEEP_ADAPTERS, or
    else all of them.
    """
    _startup.install(_startup.parse(adapters or os.environ.get(_startup.VARIABLE) or "all"))


def bucket(length: int, steps: int = 1) -> int:
    """Rounds up to one of `steps` evenly spaced lengths in each doubling."""
    return _core.bucket(length, steps)


if TYPE_CHECKING:
    from . import cuda_core as cuda_core
    from . import jax as jax
    from . import triton as triton
else:

    def __getattr__(name: str) -> Any:
        """The adapters import their frameworks, so they wait until they are used."""
        if name in ("cuda_core", "jax", "triton"):
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module 'jitkeep' has no attribute {name!r}")
