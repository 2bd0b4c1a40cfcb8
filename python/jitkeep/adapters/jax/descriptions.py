"""What `explain` and `list` say of a compile."""

import collections
import os
import re
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ... import _dtypes
from ..._keys.encoder import Encoder, without_value
from ..._keys.stable import digest_of
from . import jaxprs
from .private import open_jaxpr, user_frames

_MAX_ARGUMENTS = 512  # The last ones, as the data usually follows the parameters.
_MAX_NESTED = 4
_SOURCE = re.compile(r"(.*?) at (.*):(\d+)")

_statics: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


Description = dict[str, Any]  # The fields of a Key that are for people.


def _hash_seed() -> str:
    """This text is stored, and a long seed may be a server's secret."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    if seed.isdigit() and len(seed) <= 4:
        return seed
    return f"a {'set' if seed.isdigit() else 'random'} one ({hash('jitkeep') & 0xFF:02x})"


def place_in(source: str) -> str:
    """Such as "step at train.py:37", or only the name of one of JAX's functions."""
    found = _SOURCE.fullmatch(source)
    return _place(*found.groups()) if found else source


def _place(name: str, file: str, line: object) -> str:
    if "/jax/_src/" in file:
        return name
    # The file's own name is enough, and stays the same on another machine.
    package, _, within = file.rpartition("-packages/")
    return f"{name} at {within if package else os.path.basename(file)}:{line}"


def name_of(jaxpr: Any) -> str:
    """An eager loop and the like get the name of their body too."""
    name = place_in(jaxprs.source_of(jaxpr))
    inner = jaxpr
    for _ in range(0 if " at " in name else _MAX_NESTED):
        nested = [j for e in inner.eqns[:_MAX_NESTED] for j in jaxprs.among(e.params.values())]
        if not nested:
            break
        inner = nested[0]
        if " at " in (place := place_in(jaxprs.source_of(inner))):
            return f"{name} of {place}"
    # pmap and shard_map leave no name of the user's, but each operation knows where it was made.
    if inner is not jaxpr and inner.eqns and not jaxprs.is_from_library(jaxpr):
        frames = list(user_frames(inner.eqns[len(inner.eqns) // 2].source_info.traceback))
        if frames:
            return _place(frames[-1].function_name, frames[-1].file_name, frames[-1].start_line)
    return name


def note_statics(jaxpr: Any, options: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """`options` is what JAX has made of those of jax.jit."""
    if jaxpr in _statics:
        return
    names = list(options.fun_signature.parameters) if options.fun_signature else []
    positions = [at % len(args) for at in options.static_argnums if -len(args) <= at < len(args)]
    given = {names[at] if at < len(names) else str(at): args[at] for at in positions}
    given |= {name: kwargs[name] for name in options.static_argnames if name in kwargs}
    _statics[jaxpr] = {name: _describe_static(value) for name, value in given.items()}


def _describe_static(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_describe_static, value[:16]))})"
    if isinstance(value, (int, float, str, np.number)):
        return without_value(value, Encoder().digest(value))
    return str(value) if value is None or isinstance(value, np.dtype) else type(value).__name__


def _describe_type(aval: Any) -> str:
    return _dtypes.describe(aval.dtype, aval.shape) if hasattr(aval, "shape") else str(aval)


def describe(jaxpr: Any) -> Description:
    inputs, outputs = open_jaxpr(jaxpr).invars, open_jaxpr(jaxpr).outvars
    names = open_jaxpr(jaxpr).debug_info.arg_names or [""] * len(inputs)
    arguments = {
        name or str(at): _describe_type(variable.aval)
        for at, (name, variable) in enumerate(zip(names, inputs, strict=False))
    }
    arguments |= _statics.get(jaxpr, {})
    parts = {f"argument {name}": arguments[name] for name in list(arguments)[-_MAX_ARGUMENTS:]}
    # It is all that tells some eager operations apart.
    hints = {"result": _describe_type(outputs[0].aval)} if len(outputs) == 1 else {}

    # Neither depends on the order of the operations, which a hash seed can change.
    nested = jaxprs.with_nested([jaxpr])
    counts = collections.Counter(e.primitive.name for each in nested for e in each.eqns)
    parts["operations"] = f"{counts.total()} ({digest_of(sorted(counts))[:4].hex()})"
    parts["captured values"] = f"{jaxprs.checksum_of_constants([jaxpr]) % 2**32:08x}"
    hints["hash seed"] = _hash_seed()
    return {
        "function": name_of(jaxpr),
        "arguments": [*arguments.values()],
        "parts": parts,
        "hints": hints,
    }
