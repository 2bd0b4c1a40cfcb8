"""All that we use of JAX beyond its public API, in JAX 0.7 to 0.12.

Importing this raises ImportError or AttributeError if something is missing, before any change.
Never call a cache's `cache_keys()`: it crashes in JAX 0.10, and hangs among threads in 0.7.
"""

import importlib
import itertools
import operator
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax


def _module(name: str, *needed: str) -> Any:
    module = importlib.import_module(f"jax._src.{name}")
    for path in needed:
        operator.attrgetter(path)(module)
    return module


ad_checkpoint = _module("ad_checkpoint", "_trace_to_jaxpr")
api = _module("api", "jit")
cache_key = _module(
    "cache_key", "_hash_serialized_compile_options", "_hash_accelerator_config", "custom_hook"
)
compiler = _module("compiler", "compile_or_get_cached", "backend_compile_and_load")
config = _module(
    "config",
    "trace_context",
    "no_tracing",
    "check_tracer_leaks",
    "default_device",
    "share_binary_between_hosts",
    "compilation_cache_include_metadata_in_key",
)
core = _module("core", "AbstractValue", "DebugInfo", "Literal", "Jaxpr", "eval_jaxpr")
dispatch = _module("dispatch", "xla_primitive_callable.__wrapped__")
mlir = _module("interpreters.mlir", "make_ir_context", "ir.Module")
pjit = _module(
    "pjit",
    "_infer_params",
    "_infer_params_cached.cache_clear",
    "_pjit_call_impl_python",
    "_pjit_lower.cache_clear",
    "_cpp_pjit_cache_fun_only",
    "_cpp_pjit_cache_explicit_attributes",
)
pxla = _module(
    "interpreters.pxla",
    "_cached_compilation.cache_clear",
    "_cached_lowering_to_hlo.cache_clear",
    "UnloadedMeshExecutable.load",
    "MeshExecutable._unloaded_executable",
)
util = _module("util", "_caches", "cache", "register_cache")
jaxlib = _module("lib", "_jax.PjitFunctionCache.clear_all", "_jax.LoadedExecutable")._jax
PassManager = _module("lib.mlir", "passmanager.PassManager").passmanager.PassManager
UNSPECIFIED = _module("sharding_impls", "UNSPECIFIED").UNSPECIFIED
_api_util = _module("api_util", "donation_vector.cache_clear")
fun_sourceinfo = _api_util.fun_sourceinfo
_source_info = _module("source_info_util", "register_exclusion")
user_frames = _source_info.user_frames
_traceback = _module("traceback_util", "register_exclusion")
_partial_eval = _module("interpreters.partial_eval")
_control_flow = _module("lax.control_flow.common")

JAXPR_TYPES = (core.Jaxpr, getattr(core, "ClosedJaxpr", core.Jaxpr))  # Later they are one type.

# The caches that run users' functions. Each is keyed weakly on its first argument.
TRACE_CACHES = [
    (module, name)
    for module, name in (
        (_partial_eval, "trace_to_jaxpr"),
        (pjit, "_create_pjit_jaxpr"),  # Older JAX.
        (_control_flow, "_initial_style_open_jaxpr"),  # Older JAX.
        (ad_checkpoint, "_trace_to_jaxpr"),
        (sys.modules.get("jax._src.pmap"), "_cached_shard_map"),
        (pxla, "parallel_callable"),  # An older pmap. Its value holds the executable.
    )
    if hasattr(getattr(module, name, None), "cache_clear")
]
if not {"trace_to_jaxpr", "_create_pjit_jaxpr"} & {name for _, name in TRACE_CACHES}:
    raise AttributeError("jax._src.interpreters.partial_eval has no cache 'trace_to_jaxpr'")

# JAX's weak caches follow the life of a jaxpr and can stay, except these. They hold modules and
# executables, or would hide from us that a trace is used.
_CACHES_TO_CLEAR = [
    pjit._infer_params_cached,
    pjit._pjit_lower,
    pxla._cached_compilation,
    pxla._cached_lowering_to_hlo,
    getattr(_partial_eval, "_cached_abstract_eval", None),
    getattr(_control_flow, "_initial_style_jaxpr", None),
    _api_util.donation_vector,  # Not weak, but missing from some versions' list of caches.
]
# Its other caches are cleared, except those that run users' functions or that start back ends.
_OTHER_CACHES_TO_KEEP = ("_reduction_jaxpr", "_closure_convert", "get_backend", "local_devices")
_MODULES_FOR_EACH_CONTEXT = 10


def clear_short_term_caches() -> None:
    """Afterwards each call goes through Python once, but nothing is traced or lowered again."""
    pjit._cpp_pjit_cache_fun_only.clear()
    pjit._cpp_pjit_cache_explicit_attributes.clear()
    jaxlib.PjitFunctionCache.clear_all()
    for pmapped in list(getattr(api, "_pmap_cache_clears", ())):
        pmapped._cache_clear()
    for cache in filter(None, _CACHES_TO_CLEAR):
        cache.cache_clear()
    for reference in util._caches.keyrefs():
        cache = reference()
        is_plain = hasattr(cache, "cache_info") and hasattr(cache, "__wrapped__")
        if is_plain and not any(kept in util._caches[cache] for kept in _OTHER_CACHES_TO_KEEP):
            cache.cache_clear()


def call_on_clear_caches(callback: Callable[[], None]) -> None:
    """It must stay alive. clear_backends() calls it too."""
    callback.cache_clear = callback  # type: ignore[attr-defined]
    util.register_cache(callback, "jitkeep")


def hide_frames_in(folder: str) -> None:
    """Else JAX would take them for the user's, in locations and tracebacks."""
    _source_info.register_exclusion(folder)
    _traceback.register_exclusion(folder)


def open_jaxpr(jaxpr: Any) -> Any:
    """The part that has the variables."""
    return jaxpr if isinstance(jaxpr, core.Jaxpr) else jaxpr.jaxpr


def share_mlir_contexts() -> Callable[[], None]:
    """As JAX does from 0.11. A context takes 1.2 MB and 3 ms, and each module had its own.

    Gives what lets go of those in use, which keep all the constants of their modules.
    """
    make = mlir.make_ir_context
    uses_left: dict[int, Iterator[Any]] = {}  # By thread.

    def make_ir_context() -> Any:
        thread = threading.get_ident()
        if (context := next(uses_left.get(thread, iter(())), None)) is None:
            context = make()
            uses_left[thread] = itertools.repeat(context, _MODULES_FOR_EACH_CONTEXT - 1)
        return context

    if jax.__version_info__ < (0, 11):
        mlir.make_ir_context = make_ir_context
    return uses_left.clear
