"""Triton's kernels in the store, and those that it has loaded under the limit."""

import os
import sys
from typing import Any

import triton

from .. import _blobs
from .._common import wrap_all
from .storage import CacheManager, CacheManagerBehindFolder


def install() -> None:
    from triton import knobs
    from triton.compiler import compiler
    from triton.runtime import build, jit

    from . import kernels

    knob = vars(type(knobs.cache))["manager_class"]
    users_choice = knob.get
    # Older versions build their launchers in the latter.
    launchers = "_compile_so" if hasattr(build, "_compile_so") else "compile_module_from_src"
    wrap_all(
        (compiler, "compile", _blobs.call_compiling),
        (build, launchers, _blobs.call_compiling),
        (jit.JITFunction, "create_binder", kernels.create_binder),
    )
    triton.compile = triton.compiler.compile = compiler.compile
    # Only the knob's default, so a manager that the program sets later still counts.
    knob.get = lambda: users_choice() or _manager()


def _manager() -> Any:
    if getattr(sys.modules.get("torch.compiler.config"), "force_disable_caches", False):
        return None
    if "torch.compiler._triton_runtime_cache" in sys.modules:  # It ships Triton's own folder.
        return None
    has_folder = "TRITON_CACHE_DIR" in os.environ or "TRITON_HOME" in os.environ
    return CacheManagerBehindFolder if has_folder else CacheManager
