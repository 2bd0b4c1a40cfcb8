"""Turns a traced call into a program over a flat list of arrays.

Functions that differ only in names, in pytrees or in the arrays that they capture then have the
same StableHLO, and share an executable.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from . import _internals

_LARGEST_BAKED = 64  # Bytes. XLA may make use of the value of so small a capture.


@dataclass(frozen=True, slots=True)
class Binding:
    """What one signature adds to a shared executable."""

    captures: tuple[Any, ...]  # They go before the arguments.
    results: Any  # A PyTreeDef.


def _is_passed(capture: Any) -> bool:
    """A committed array would decide where the program runs, if it were an argument."""
    if isinstance(capture, jax.Array):
        return not capture.committed and (capture.nbytes > _LARGEST_BAKED)
    return np.asarray(capture).nbytes > _LARGEST_BAKED


def _for_each_leaf(prefix: Any, tree: Any) -> tuple[Any, ...]:
    top: Any
    entries, top = jax.tree.flatten(prefix, is_leaf=lambda entry: entry is None)
    parts = zip(entries, top.flatten_up_to(tree), strict=True)
    return tuple(entry for entry, part in parts for _ in jax.tree.leaves(part))


def lower_flat(
    traced: jax.stages.Traced, leaves: Sequence[Any], options: Mapping[str, Any]
) -> tuple[jax.stages.Lowered, Binding]:
    """`options` are those of jax.jit that do not name arguments."""
    jaxpr, baked = traced.jaxpr.jaxpr, traced.jaxpr.consts
    passed = [at for at, capture in enumerate(baked) if _is_passed(capture)]

    def program(*values: Any) -> tuple[Any, ...]:
        captures = list(baked)
        for at, value in zip(passed, values, strict=False):
            captures[at] = value
        return tuple(jax.core.eval_jaxpr(jaxpr, captures, *values[len(passed) :]))

    flat = dict(options)
    if "in_shardings" in flat:
        given = flat["in_shardings"]
        prefix = tuple(given) if isinstance(given, list) else given
        flat["in_shardings"] = (None,) * len(passed) + _for_each_leaf(prefix, traced.args_info[0])
    if "out_shardings" in flat:
        flat["out_shardings"] = _for_each_leaf(flat["out_shardings"], traced.out_info)
    donated = [len(passed) + at for at in traced.donate_argnums]

    captures = tuple(_internals.snapshot(baked[at]) for at in passed)
    lowered = jax.jit(program, donate_argnums=donated, **flat).lower(*captures, *leaves)
    return lowered, Binding(captures, traced.out_tree)
