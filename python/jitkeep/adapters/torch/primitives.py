"""Gives oneDNN, ideep and cuDNN a share of the limit.

They count entries, not bytes. Each reads its capacity from the environment once, at its first use.
"""

import os
from dataclasses import dataclass

import torch

from .._common import Adapter

_adapter = Adapter("torch")


@dataclass(frozen=True)
class _Cache:
    variables: tuple[str, ...]  # Any of them sets it. We take the first, which the others override.
    default: int
    entry_bytes: int
    share: float


# With the heap that a primitive keeps from being reused, which is most of its cost.
_ONEDNN = _Cache(
    ("DNNL_PRIMITIVE_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"), 1024, 256 << 10, 3 / 8
)
# It has one for each kind of operation, which keeps primitives that oneDNN has dropped.
_IDEEP = _Cache(("LRU_CACHE_CAPACITY",), 1024, 128 << 10, 1 / 8)
# PyTorch's estimate of a plan, twice: the forward and the backward thread each have a cache.
_CUDNN = _Cache(("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT",), 10_000, 400 << 10, 1 / 4)


def bound() -> None:
    limit = _adapter.explicit_limit()
    caches = [_ONEDNN, _IDEEP] if torch.backends.mkldnn.is_available() else []
    caches += [_CUDNN] if torch.backends.cudnn.is_available() else []
    reserved = 0
    for cache in caches:
        if limit is not None and not any(map(_is_set_by_user, cache.variables)):
            capacity = max(1, min(cache.default, int(limit * cache.share) // cache.entry_bytes))
            _set(cache.variables[0], str(capacity))
            reserved += capacity * cache.entry_bytes
    if limit is not None:
        _adapter.reserve(min(reserved, limit))


def _is_set_by_user(variable: str) -> bool:
    return os.environ.get(variable) not in (None, os.environ.get(f"_JITKEEP_{variable}"))


def _set(variable: str, value: str) -> None:
    """os.environ does not see it, so a script's later setdefault still counts."""
    os.environ.pop(variable, None)
    os.putenv(variable, value)
    os.putenv(f"_JITKEEP_{variable}", value)  # A child with another limit chooses its own.
