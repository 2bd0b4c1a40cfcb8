"""PyTorch's caches of primitives and plans under the limit, and Inductor's work in the store."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from _jitkeep_startup import after_import

from .._common import warn_once
from . import cpp, graphs, primitives

# Inductor takes seconds to import, so each part waits for its module. Each is sound alone.
_PARTS: dict[str, list[Callable[[Any], None]]] = {
    "torch._inductor.codecache": [graphs.store_fx_graphs, cpp.store_kernels, cpp.store_probes],
    "torch._inductor.compile_fx": [graphs.compile_each_once],
    "torch._inductor.remote_cache": [graphs.store_autotuning],
    "torch._functorch._aot_autograd.autograd_cache": [graphs.store_autograd_graphs],
}


def install() -> None:
    primitives.bound()
    for module in _PARTS:
        after_import(module, functools.partial(_install_parts, module))


def _install_parts(module: str) -> None:
    for part in _PARTS[module]:
        try:
            part(sys.modules[module])
        except Exception as error:
            warn_once(
                "inductor",
                f"PyTorch {torch.__version__} lacks something that jitkeep needs ({error}). "
                "Some of what torch.compile builds stays in Inductor's own folder.",
            )
