"""JAX with bounded memory. See docs/python.md."""

from ._jit import Jitted, jit
from ._storage import use_persistent_cache

__all__ = ["Jitted", "jit", "use_persistent_cache"]
