"""`tensor[...]`, as in NumPy."""

from typing import Any

import numpy as np

from ._tensor import Tensor, apply, as_tensor, unwrap


def _with_every_axis(index: tuple[Any, ...], rank: int) -> list[Any]:
    named = sum(part is not None and part is not ... for part in index)
    dots = [at for at, part in enumerate(index) if part is ...]
    if named > rank or len(dots) > 1:
        raise IndexError(f"too many indices for a tensor of rank {rank}")
    at = dots[0] if dots else len(index)
    return [*index[:at], *[slice(None)] * (rank - named), *index[at + 1 :]]


def _check_lookups(parts: list[Any]) -> None:
    """With several, NumPy pairs them up or moves axes. Those cases are refused."""
    lookups = {
        at: as_tensor(part)
        for at, part in enumerate(parts)
        if part is not None and not isinstance(part, slice)
    }
    if any(lookup.dtype.kind != "i" for lookup in lookups.values()):
        raise IndexError("an index must be of integers; for a mask, use jitkeep.where")
    arrays = sum(lookup.ndim > 0 for lookup in lookups.values())
    if arrays > 1 or (arrays == 1 and max(lookups) - min(lookups) >= len(lookups)):
        raise IndexError("only one index may be an array, and any integers must stand beside it")


def _select_on_axis(x: Tensor, axis: int, part: Any) -> Tensor:
    before, after = x.shape[:axis], x.shape[axis:]
    if part is None:
        return x.reshape((*before, 1, *after))
    if isinstance(part, slice):
        return apply("slice", unwrap(x), [slice(None)] * axis + [part])
    if not isinstance(part, (int, np.integer)) or not isinstance(after[0], int):
        return apply("take", unwrap(x), unwrap(part), axis)
    if not -after[0] <= part < after[0]:
        raise IndexError(f"index {part} is out of range for an axis of length {after[0]}")
    row = _select_on_axis(x, axis, slice(part, int(part) + 1 or None))
    return row.reshape((*before, *after[1:]))


def select(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    parts = _with_every_axis(index, x.ndim)
    _check_lookups(parts)
    axis = x.ndim
    for part in reversed(parts):  # So that the axes still to come keep their numbers.
        axis -= part is not None
        x = _select_on_axis(x, axis, part)
    return x
