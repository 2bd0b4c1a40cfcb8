"""`tensor[...]`, as in NumPy."""

import math
import operator
from typing import Any

import numpy as np

from .refusals import refusal
from .tensor import Length, Tensor, apply, as_tensor, check, refuse_subclass, unwrap


def as_indices(given: Any) -> Any:
    """An int, an array of ints or bools, or a tensor of ints."""
    refuse_subclass(given)
    is_foreign = hasattr(type(given), "__dlpack__") and not isinstance(given, np.ndarray)
    if is_foreign or isinstance(given, Length):
        given = as_tensor(given)
    if isinstance(given, Tensor):
        if given.dtype.kind != "i":
            raise refusal(IndexError("an index must be of integers; for a mask, use jitkeep.where"))
        return given
    array = np.asarray(given)
    if array.size == 0 and not isinstance(given, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in ("iub" if array.ndim else "iu"):
        message = f"an index must be of integers, or an array of bools, not {given!r}"
        raise refusal(IndexError(message))
    return array if isinstance(given, np.ndarray) or array.ndim else operator.index(given)


def as_int64(indices: Any) -> Tensor:
    if isinstance(indices, Tensor):
        return indices.astype(np.int64)
    return as_tensor(np.asarray(indices, np.int64))


def _checked(indices: Any, length: int | Length, axis: int) -> Any:
    """Raises now if it can tell, and else makes the call raise."""
    if isinstance(indices, Tensor) or isinstance(length, Length):
        wide = as_int64(indices)
        size = "" if isinstance(length, Length) else f", of length {length}"
        message = f"an index is out of range for axis {axis}{size}"
        check((wide >= length) | (wide < 0 - length), IndexError, message)
        return wide
    array = np.asarray(indices)
    if (beyond := array[(array >= length) | (array < -length)]).size:
        raise IndexError(f"index {beyond[0]} is out of range for axis {axis}, of length {length}")
    return array.astype(np.int64)


def take_checked(x: Tensor, indices: Any, axis: int) -> Tensor:
    return apply("take", unwrap(x), unwrap(_checked(indices, x.shape[axis], axis)), axis)


def _axes_of(part: Any) -> int:
    if part is None or part is ...:
        return 0
    return int(part.ndim) if isinstance(part, np.ndarray) and part.dtype == bool else 1


def _by_axis(parts: list[Any], shape: tuple[Any, ...]) -> list[Any]:
    """One part for each axis, and the Nones. A mask becomes the positions that it chooses."""
    missing = len(shape) - sum(map(_axes_of, parts))
    dots = sum(part is ... for part in parts)
    if missing < 0 or dots > 1:
        raise IndexError(f"too many indices for a tensor of rank {len(shape)}")
    spread: list[Any] = []
    for part in parts if dots else [*parts, ...]:
        if part is ...:
            spread += [slice(None)] * missing
        elif isinstance(part, np.ndarray) and part.dtype == bool:
            axis = sum(map(_axes_of, spread))
            lengths = tuple(map(int, shape[axis : axis + part.ndim]))
            if part.shape != lengths:
                raise IndexError(f"a mask of shape {part.shape} does not fit axes of {lengths}")
            spread += part.nonzero()
        else:
            spread.append(part)
    return spread


def _take_one(x: Tensor, axis: int, index: Any) -> Tensor:
    length = x.shape[axis]
    if isinstance(index, Tensor):
        return take_checked(x, index, axis)
    if isinstance(length, Length):  # Each call checks a number against it.
        return apply("take", unwrap(x), int(index), axis)
    start = int(_checked(index, length, axis)) % length
    row = apply("slice", unwrap(x), [slice(None)] * axis + [slice(start, start + 1)])
    return row.reshape((*x.shape[:axis], *x.shape[axis + 1 :]))


def _take_together(x: Tensor, arrays: dict[int, Any], place: int) -> Tensor:
    """The arrays broadcast, and their axes stand at `place` among those that are not indexed."""
    others = [axis for axis in range(x.ndim) if axis not in arrays]
    before, after = others[:place], others[place:]
    lengths = x.shape
    merged = x.transpose([*before, *arrays, *after]).reshape(
        [lengths[axis] for axis in before]
        + [math.prod(lengths[axis] for axis in arrays)]
        + [lengths[axis] for axis in after]
    )
    position: Any = 0
    for axis, array in arrays.items():
        indices = as_tensor(array)
        position = (position + (indices < 0)) * lengths[axis] + indices
    return apply("take", unwrap(merged), unwrap(position), place)


def _is_lookup(part: Any) -> bool:
    return part is not None and part is not ... and not isinstance(part, slice)


def _is_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) or (isinstance(part, Tensor) and not part._is_scalar)


def select(x: Tensor, index: tuple[Any, ...]) -> Tensor:
    given = [as_indices(part) if _is_lookup(part) else part for part in index]
    parts = _by_axis(given, x.shape)

    # First each single index, from the last, so that the axes still to come keep their numbers.
    result, axis, rest = x.copy(), x.ndim, list[Any]()
    for part in reversed(parts):
        axis -= part is not None
        if not _is_lookup(part):
            rest.insert(0, part)
        elif _is_array(part) and part.ndim > 0:
            rest.insert(0, _checked(part, x.shape[axis], axis))
        else:
            result = _take_one(result, axis, part)

    slices = [part if isinstance(part, slice) else slice(None) for part in rest if part is not None]
    result = apply("slice", unwrap(result), slices)
    lengths = iter(result.shape)
    result = result.reshape([1 if part is None else next(lengths) for part in rest])

    if arrays := {axis: part for axis, part in enumerate(rest) if _is_lookup(part)}:
        # NumPy puts their axes first if anything stands between the arrays and single indices.
        lookups = [at for at, part in enumerate(given) if _is_lookup(part)]
        are_adjacent = lookups[-1] - lookups[0] < len(lookups)
        return _take_together(result, arrays, min(arrays) if are_adjacent else 0)
    if result.ndim == 0 and all(map(_is_lookup, given)):
        return result._as_result()
    array = result._as_array()
    return array if any(map(_is_array, given)) else x._viewed(array)
