"""Passes the arrays that a function has captured as arguments, so that closures share a compile."""

import weakref
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from ..._keys.stable import digest_of
from .._common import note_fault
from . import collector, jaxprs
from .private import UNSPECIFIED, config, core, open_jaxpr

_LARGEST_INLINED = 64  # Bytes. XLA may make use of the value of so small a capture.
_ANY_DEVICE = object()


class _Copy:
    """jax.jit keeps the values that it captured, even if their array is written or donated."""

    _by_content: ClassVar = weakref.WeakValueDictionary[Any, "_Copy"]()  # One serves all shapes.

    def __init__(self, values: Any) -> None:
        self._arrays = {_ANY_DEVICE: jax.device_put(values)}

    @classmethod
    def of(cls, capture: Any, dtype: Any) -> "_Copy":
        with jax.transfer_guard("allow"):
            values = np.array(capture, dtype, order="C")
            key = (digest_of(values), config.default_device.value, jax.devices()[0])
            return cls._by_content.get(key) or cls._by_content.setdefault(key, cls(values))

    def on(self, place: Any) -> Any:
        if place not in self._arrays:
            with jax.transfer_guard("allow"):
                self._arrays[place] = jax.device_put(self._arrays[_ANY_DEVICE], place)
        return self._arrays[place]


class _Program:
    """A jaxpr that takes the large captures of another before its arguments."""

    def __init__(self, jaxpr: Any, passed: list[int]) -> None:
        captures = list(jaxpr.consts)
        variables = open_jaxpr(jaxpr).constvars

        def program(*values: Any) -> Any:
            given = dict(zip(passed, values, strict=False))
            consts = [given.get(at, capture) for at, capture in enumerate(captures)]
            return core.eval_jaxpr(open_jaxpr(jaxpr), consts, *values[len(passed) :])

        avals = [variables[at].aval for at in passed] + list(jaxpr.in_avals)
        self.jaxpr = jax.make_jaxpr(program)(*avals)
        self._copies = [_Copy.of(captures[at], variables[at].aval.dtype) for at in passed]

    def arrays_on(self, place: Any) -> list[Any]:
        return [copy.on(place) for copy in self._copies]


# None until its first call, and False if it has nothing to pass.
_programs: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def mark(jaxpr: Any) -> None:
    _programs.setdefault(jaxpr)


def as_arguments(args: Sequence[Any], params: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """What goes before the arguments of a call, and its parameters to match."""
    jaxpr = params["jaxpr"]
    if (program := _programs.get(jaxpr, False)) is False:
        return [], params
    try:
        if (place := _place_of(args, params)) is None:
            return [], params
        if program is None:
            program = _programs[jaxpr] = _make_program(jaxpr)
        arrays = program.arrays_on(place) if program else []
    except Exception as error:
        note_fault("pass captured arrays as arguments", error)
        _programs[jaxpr], arrays = False, []
    if not arrays:
        return [], params
    added = {"in_shardings": UNSPECIFIED, "in_layouts": None, "donated_invars": False}
    longer = {name: (value,) * len(arrays) + tuple(params[name]) for name, value in added.items()}
    return arrays, params | longer | {"jaxpr": program.jaxpr}


def _make_program(jaxpr: Any) -> _Program | bool:
    avals = [*(variable.aval for variable in open_jaxpr(jaxpr).constvars), *jaxpr.in_avals]
    if any(type(aval) is not jax.core.ShapedArray for aval in avals):
        return False  # References and experimental types are JAX's to bind.
    passed = [at for at, capture in enumerate(jaxpr.consts) if _is_passed(capture, avals[at])]
    if not passed:
        return False
    collector.note_garbage(sum(jaxprs.parts_of_arrays(jaxpr.consts).values()))
    return _Program(jaxpr, passed)


def _is_passed(capture: Any, aval: Any) -> bool:
    """A committed array would decide where the program runs, if it were an argument."""
    if not isinstance(aval.dtype, np.dtype) or getattr(capture, "committed", False):
        return False
    return bool(aval.size * aval.dtype.itemsize > _LARGEST_INLINED)


def _place_of(args: Sequence[Any], params: dict[str, Any]) -> Any:
    """Where the call needs its captures, so that JAX moves nothing. None if that is unclear."""
    shardings = [*params["in_shardings"], *params["out_shardings"]]
    shardings += [arg.sharding for arg in args if getattr(arg, "committed", False)]
    sharding = next((s for s in shardings if s is not UNSPECIFIED), None)
    if (mesh := params["ctx_mesh"]) is None or mesh.empty:
        if sharding is None:
            return _ANY_DEVICE
        if (mesh := getattr(sharding, "mesh", None)) is None and len(sharding.device_set) == 1:
            return next(iter(sharding.device_set))
    if isinstance(mesh, jax.sharding.Mesh) and not mesh.is_multi_process:
        return jax.NamedSharding(mesh, jax.sharding.PartitionSpec())
    return None
