"""Everything that we use of JAX beyond its public API. A new version of JAX is checked here."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_TESTED = (0, 10)
_ADVICE = f"jitkeep.jax is made for JAX {_TESTED[0]}.{_TESTED[1]}, not for {jax.__version__}"

try:
    from jax._src import compilation_cache, util
    from jax._src.array import ArrayImpl
    from jax._src.config import debug_infs, debug_nans, disable_jit, trace_context
    from jax._src.core import axis_env_state, eval_trace, top_axis_env, trace_state_strong_ref
    from jax._src.interpreters.partial_eval import trace_to_jaxpr
except ImportError as error:
    raise ImportError(f"{_ADVICE}: {error}") from error

if jax.__version_info__[:2] != _TESTED:
    warnings.warn(_ADVICE, stacklevel=2)

__all__ = ["ArrayImpl"]

# What an executable takes from its lowering beside the StableHLO.
_CALLING_CONVENTION = (
    "global_in_avals",
    "global_out_avals",
    "in_shardings",
    "out_shardings",
    "in_layouts",
    "out_layouts",
    "committed",
    "tuple_args",
    "context_mesh",
)
_TIES_TO_THE_PROCESS = (
    "host_callbacks",
    "keepalive",
    "mut",
    "ordered_effects",
    "unordered_effects",
)

# These gain entries with each shape, and lead to no executable.
_TRACING_CACHES = (
    "_cached_abstract_eval",
    "_check_and_canonicalize_out_shardings",
    "_infer_params_cached",
    "_process_in_axis_resources",
    "get_sharding",
)

# A frozenset remembers its hash, and a tuple of fifty settings does not.
_latest_context: tuple[Any, frozenset[Any]] = (None, frozenset())


def eager_context() -> frozenset[Any] | None:
    """The settings that JAX has in the keys of its own traces.

    None inside a transformation, and while debugging, when jax.jit may run the function op by op.
    """
    global _latest_context
    if trace_state_strong_ref.value is not eval_trace or axis_env_state.value is not top_axis_env:
        return None
    if disable_jit.value or debug_nans.value or debug_infs.value:
        return None
    settings, latest = trace_context(), _latest_context
    if settings != latest[0]:
        latest = _latest_context = (settings, frozenset([settings]))
    return latest[1]


def placement_of(array: Any) -> tuple[Any, ...]:
    return (array.aval, array.sharding, array._pjrt_layout)


def snapshot(capture: Any) -> Any:
    """A NumPy array is copied, as jax.jit would have kept the values that it had when traced."""
    if isinstance(capture, jax.Array):
        return capture
    # On the CPU, device_put borrows aligned memory whatever may_alias says.
    return jax.device_put(np.array(capture, order="C", subok=True))  # The subclass has JAX's type.


def is_plain(jaxpr: Any) -> bool:
    """Whether it is over arrays alone, without mutable references or experimental types."""
    avals = [*jaxpr.in_avals, *map(jax.typeof, jaxpr.consts)]
    return not jaxpr.is_high and all(type(aval) is jax.core.ShapedArray for aval in avals)


def calling_convention(lowered: jax.stages.Lowered) -> list[Any]:
    lowering: Any = lowered._lowering
    facts = lowering.compile_args
    kept = sorted(facts["kept_var_idx"])
    return [kept, facts["all_args_info"].in_avals, *(facts[name] for name in _CALLING_CONVENTION)]


def devices_of(lowered: jax.stages.Lowered) -> list[Any]:
    lowering: Any = lowered._lowering
    return list(lowering._device_list)


def is_tied_to_process(lowered: jax.stages.Lowered) -> bool:
    """Whether it refers to objects that its StableHLO does not describe, such as callbacks."""
    lowering: Any = lowered._lowering
    return bool(lowering.const_args) or any(lowering.compile_args[n] for n in _TIES_TO_THE_PROCESS)


def quickest_call(compiled: jax.stages.Compiled) -> Callable[..., Any]:
    """Skips a layer of Python, which costs a fifth of a small call."""
    return compiled._executable.create_cpp_call(compiled._params) or compiled


def forget_library_traces() -> None:
    """Drops what JAX keeps for each shape that its own functions, such as jnp.tanh, have seen.

    jax.clear_caches would also drop the executables of the program's other functions.
    """
    for cache, name in list(util._caches.items()):
        if any(known in name for known in _TRACING_CACHES):
            cache.cache_clear()
    for function, *_ in trace_to_jaxpr.cache_keys():
        if str(getattr(function, "__module__", "")).startswith("jax."):
            trace_to_jaxpr.evict_weakref(function)


def set_persistent_cache(cache: Any) -> None:
    compilation_cache.reset_cache()
    compilation_cache._cache = cache
    compilation_cache._cache_initialized = True
