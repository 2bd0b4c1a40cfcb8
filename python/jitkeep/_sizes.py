import gc
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

# The rest of the program keeps these alive anyway.
SHARED = (type, types.ModuleType, types.CodeType, types.BuiltinFunctionType, types.FrameType)


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, types.FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if isinstance(value, np.ndarray):
        return [value.base, *(value.flat if value.dtype == object else ())]
    if isinstance(value, dict):
        return [*gc.get_referents(value), *dict.keys(value)]  # It leaves out keys that are strings.
    return gc.get_referents(value)


def own_size(value: Any) -> int:
    size = sys.getsizeof(value, 0)
    if isinstance(value, np.ndarray):
        base = value.base
        is_counted = base is None or isinstance(base, (np.ndarray, bytes, bytearray))
        return size if is_counted else size + value.nbytes
    if hasattr(type(value), "__dlpack__"):
        return max(size, getattr(value, "nbytes", 0))
    return size


def walk(
    root: Any, skipped: tuple[type, ...] = SHARED, parts_of: Callable[[Any], list[Any]] = _parts_of
) -> Iterator[Any]:
    """An object and all that it refers to, the nearest first."""
    seen: dict[int, Any] = {}
    pending = deque([root])
    while pending:
        part = pending.popleft()
        if id(part) not in seen and not isinstance(part, skipped):
            seen[id(part)] = part
            yield part
            pending += parts_of(part)


def size_of(value: Any) -> int:
    """The bytes of an object and of all that it refers to, as far as Python can tell."""
    return sum(map(own_size, walk(value)))
