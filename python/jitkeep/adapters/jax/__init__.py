"""Makes all that JAX compiles an entry of the cache. docs/architecture.md explains how.

private       all that we use of JAX beyond its public API
compilations  a request to XLA, and its key
executables   the entries
calls         what leads from a trace to its executable, without the MLIR module
traces        stand-ins for JAX's caches of traces
primitives    a stand-in for its cache of eager operations
collector     makes JAX let go of what was evicted, and bounds the traces and calls
captures      passes captured arrays as arguments, for jitkeep.jax.jit
descriptions  names and arguments, for people
jaxprs        what a trace keeps alive, and what it computes
sizes         estimates of what JAX's objects take
fingerprints  what stays of a dropped trace
fallback      for a JAX that lacks something of `private`
"""

import os
import weakref
from collections.abc import Callable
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

    from . import calls, collector, executables, primitives, traces

    private.hide_frames_in(os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
    for part in (collector, executables, calls, traces, primitives):
        part.install()
