"""Makes all that JAX compiles an entry of the cache. docs/compilers.md explains how."""

import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from ... import _core

# The functions whose captured arrays become arguments.
passing_captures: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()


def install() -> None:
    try:
        from . import private
    except (ImportError, AttributeError) as error:
        from . import fallback

        fallback.install()
        _core.warn(
            f"JAX {jax.__version__} lacks something that jitkeep needs ({error}). Its memory is "
            "bounded by jax.clear_caches() instead, so functions may be traced again."
        )
        return

    from . import calls, collector, executables, prefetch, primitives, traces

    private.hide_frames_in(str(Path(__file__).parents[2]))
    for part in (collector, executables, prefetch, calls, traces, primitives):
        part.install()
