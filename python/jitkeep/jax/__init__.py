"""JAX with bounded memory, as names in a program. See docs/jax.md."""

from _jitkeep_startup import run_adapter

from ._jit import Jitted, jit

__all__ = ["Jitted", "jit", "use_persistent_cache"]


def use_persistent_cache() -> None:
    """Turns on the adapter for JAX, which keeps executables on disk and bounds their memory."""
    run_adapter("jax")
