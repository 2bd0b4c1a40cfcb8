"""The jitted function that JAX makes for each eager operation and its parameters.

JAX keeps 4,096 of them, and those of loops hold the loops' whole traces.
"""

from typing import Any

from . import collector, jaxprs, private, sizes
from .collector import Record, Table
from .private import config, dispatch

_table = Table()
_make = dispatch.xla_primitive_callable.__wrapped__


class _Jitted(Record):
    __slots__ = ("function",)

    def __init__(self, function: Any, params: dict[str, Any]) -> None:
        self.function = function
        parts = jaxprs.parts_of(jaxprs.among(params.values()))
        if "callback" in params:
            parts |= jaxprs.parts_of_objects(params["callback"])
        super().__init__(
            parts | {id(function): sizes.JITTED_FUNCTION}, jaxprs.author_of_operation(params)
        )


def install() -> None:
    # Behind a short-term cache of JAX's own kind, so that a hot operation costs no more.
    dispatch.xla_primitive_callable = private.util.cache()(_xla_primitive_callable)
    private.call_on_clear_caches(_clear)


def _clear() -> None:
    _table.clear()


def _xla_primitive_callable(primitive: Any, /, **params: Any) -> Any:
    if config.check_tracer_leaks.value:
        return _make(primitive, **params)
    key = (config.trace_context(), primitive, *params.items())
    if (record := _table.get(key)) is not None:
        record.touch()
        return record.function
    with collector.tracing():
        record = _Jitted(_make(primitive, **params), params)
        record.keep_in(_table, key)
    return record.function
