"""Triton's cache in jitkeep's tiers: TRITON_CACHE_MANAGER=jitkeep.triton:CacheManager"""

import triton  # noqa: F401 (First, as its import may install the adapter.)

from .adapters.triton.storage import CacheManager

__all__ = ["CacheManager"]
