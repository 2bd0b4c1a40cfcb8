"""What a trace keeps alive, and whether two traces are the same."""

import enum
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from ..._sizes import SHARED, own_size, walk
from . import sizes
from .private import JAXPR_TYPES, core, open_jaxpr

# Bytes, by the id of what takes them. Memory that several records share then counts once.
Parts = dict[int, int]

_MAX_OBJECTS_MEASURED = 2000  # A static argument may lead to all of the program's data.
_SMALLEST_PART = 4096
_UNMEASURED = (*SHARED, int, float, type(None), core.AbstractValue, core.DebugInfo)
_PLAIN = (int, float, complex, str, np.dtype, np.generic, type(None))

# Where JAX's own pure functions are. Its transformations are elsewhere, and run users' code.
_LIBRARY = re.compile(
    r"/jax/_src/(numpy/|nn/|scipy/|ops/|image/|random|prng|dispatch|lax/(?!control_flow))"
)


class Author(enum.Enum):
    """Whose code a trace is of."""

    USER = enum.auto()  # Tracing it again may give something else.
    JAX = enum.auto()
    JAX_AROUND_USER = enum.auto()  # Such as an eager scan. Its body is often never seen again.


def among(values: Iterable[Any]) -> Iterator[Any]:
    """The jaxprs among the values, and in tuples of them."""
    for value in values:
        if isinstance(value, JAXPR_TYPES):
            yield value
        elif isinstance(value, tuple):
            yield from among(value)


def with_nested(jaxprs: Iterable[Any]) -> Iterator[Any]:
    pending, seen = list(jaxprs), set()
    while pending:
        jaxpr = pending.pop()
        if id(jaxpr) not in seen:
            seen.add(id(jaxpr))
            yield jaxpr
            for equation in jaxpr.eqns:
                if equation.params:
                    pending += among(equation.params.values())


def source_of(jaxpr: Any) -> str:
    """Such as "step at /home/me/train.py:37"."""
    return str(open_jaxpr(jaxpr).debug_info.func_src_info)


def is_from_library(jaxpr: Any) -> bool:
    return _LIBRARY.search(source_of(jaxpr)) is not None


def author_of(jaxpr: Any) -> Author:
    if not is_from_library(jaxpr):
        return Author.USER
    return author_of_operation(jaxpr.eqns[0].params) if len(jaxpr.eqns) == 1 else Author.JAX


def author_of_operation(params: dict[str, Any]) -> Author:
    is_all_jax = all(map(is_from_library, among(params.values())))
    return Author.JAX if is_all_jax else Author.JAX_AROUND_USER


def count_arrays(jaxpr: Any) -> int:
    return len(open_jaxpr(jaxpr).invars) + len(open_jaxpr(jaxpr).outvars)


def parts_of_objects(objects: Any) -> Parts:
    """The large ones that these Python objects lead to."""
    found = itertools.islice(walk(objects, _UNMEASURED), _MAX_OBJECTS_MEASURED)
    return {id(part): size for part in found if (size := own_size(part)) >= _SMALLEST_PART}


def parts_of(jaxprs: Iterable[Any]) -> Parts:
    parts, callbacks = {}, []
    for jaxpr in with_nested(jaxprs):
        parts[id(open_jaxpr(jaxpr))] = (
            sizes.JAXPR + sizes.EQUATION * len(jaxpr.eqns) + sizes.VARIABLE * count_arrays(jaxpr)
        )
        parts |= parts_of_arrays(getattr(jaxpr, "consts", ()))
        callbacks += [e.params["callback"] for e in jaxpr.eqns if "callback" in e.params]
    return parts | parts_of_objects(callbacks) if callbacks else parts


def parts_of_arrays(arrays: Iterable[Any]) -> Parts:
    return {id(_owner_of(a)): a.nbytes for a in arrays if _is_on_host(a) or is_concrete(a)}


def _owner_of(array: Any) -> Any:
    """JAX makes its own view of a NumPy array for each trace."""
    while isinstance(base := getattr(array, "base", None), np.ndarray) and base.size == array.size:
        array = base
    return array


def is_concrete(value: Any) -> bool:
    return isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)


def _is_on_host(value: Any) -> bool:
    return isinstance(value, np.ndarray) or type(value).__name__ == "TypedNdArray"


def _checksum(array: Any) -> int:
    return zlib.crc32(np.asarray(array).tobytes())


def _constants(jaxprs: Iterable[Any]) -> Iterator[Any]:
    for jaxpr in jaxprs:
        yield from getattr(jaxpr, "consts", ())
        for equation in jaxpr.eqns:
            yield from (v.val for v in equation.invars if type(v) is core.Literal)
        yield from (v.val for v in open_jaxpr(jaxpr).outvars if type(v) is core.Literal)


def checksum_of_mutable_arrays(arrays: Iterable[Any]) -> int:
    return sum(_checksum(array) for array in arrays if _is_on_host(array))


def checksum_of_constants(jaxprs: Iterable[Any], others: Iterable[Any] = ()) -> int:
    """Whatever their order."""
    with jax.transfer_guard("allow"):
        return sum(map(_checksum_of_constant, [*others, *_constants(with_nested(jaxprs))]))


def _checksum_of_constant(value: Any) -> int:
    """Zero for what cannot be read."""
    value = getattr(value, "_base_array", value)  # Of a random key.
    if is_concrete(value):
        is_readable = not value.is_deleted() and value.is_fully_addressable
    else:
        is_readable = _is_on_host(value) or isinstance(value, (np.generic, int, float, complex))
    return _checksum(value) if is_readable else 0


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)


def fingerprint(jaxprs: list[Any], constants: Iterable[Any]) -> int:
    """Equal for two traces of a function that computes the same."""
    steps = [_hash_of_steps(root, {}) for root in jaxprs]
    return hash((checksum_of_constants(jaxprs, constants), *steps))


def _hash_of_steps(jaxpr: Any, known: dict[int, int]) -> int:
    jaxpr = open_jaxpr(jaxpr)
    if id(jaxpr) not in known:
        numbers: dict[Any, int] = {}

        def numbered(variables: Iterable[Any]) -> tuple[int, ...]:
            return tuple(
                -1 if type(v) is core.Literal else numbers.setdefault(v, len(numbers))
                for v in variables
            )

        steps: list[Any] = [numbered(jaxpr.invars)]
        for equation in jaxpr.eqns:
            values = equation.params.values()
            steps += [equation.primitive.name, numbered(equation.invars + equation.outvars)]
            steps += [repr(value) for value in values if _is_plain(value)]
            steps += [_hash_of_steps(nested, known) for nested in among(values)]
        known[id(jaxpr)] = hash((*steps, numbered(jaxpr.outvars)))
    return known[id(jaxpr)]
