"""The function, loop body or branch that is being traced, and what it checks of its values.

A kernel cannot raise. So where NumPy's error depends on values, as for an index out of range, the
kernel computes a *fault*: the number of the first check that failed. That passes through each loop
as one more carry, and leaves the kernel as one more result.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from .. import _core

NO_FAULT = 2**31

_Fill: TypeAlias = Callable[[list[Any]], Any] | None
_Failure: TypeAlias = tuple[type[Exception], str]


class _Thread(threading.local):
    scope: Scope | None = None


_thread = _Thread()


def is_tracing() -> bool:
    return _thread.scope is not None


def current_scope() -> Scope:
    """Outside a trace, one that nothing sees; the operation that follows refuses to run."""
    return _thread.scope or _OUTSIDE


class Scope:
    def __init__(self, outer: Scope | None = None) -> None:
        self._outer = outer
        self._faults: dict[_Failure, int] = outer._faults if outer else {}
        self.has_checks = False
        self.fault: Any = outer.fault if outer else NO_FAULT

    @contextlib.contextmanager
    def entered(self, fault: Any = NO_FAULT) -> Iterator[None]:
        before, _thread.scope = _thread.scope, self
        self.fault = fault
        try:
            yield
        finally:
            _thread.scope = before

    def check(self, failed: _core.Value, error: type[Exception], message: str) -> None:
        """Makes the call raise if `failed`, a bool of rank 0, turns out true."""
        number = self._faults.setdefault((error, message), len(self._faults))
        own = _core.apply("where", (failed, number, NO_FAULT))
        self.fault = _core.apply("minimum", (self.fault, own))
        self.has_checks = True

    def unless_failed(self, condition: Any) -> Any:
        """For a while_loop, which might never end on the values that follow a fault."""
        if not self._faults:
            return condition
        return _core.apply("logical_and", (condition, _core.apply("equal", (self.fault, NO_FAULT))))

    def propagate(self, results: list[_core.Value]) -> list[_core.Value]:
        """Takes the fault from the end of a loop's or branch's results."""
        if self._outer and self.has_checks:
            self._outer.fault, self._outer.has_checks = results[-1], True
        return results[:-1]

    def errors(self) -> list[_Failure]:
        """By the numbers of their faults."""
        return [*self._faults]

    def with_fault(self, outputs: list[Any], fill: _Fill) -> tuple[list[Any], _Fill]:
        """Adds the fault to a function's results, if it can have one."""
        if not self.has_checks:
            return outputs, fill
        return [*outputs, self.fault], functools.partial(_fill_or_raise, self.errors(), fill)


_OUTSIDE = Scope()


def _fill_or_raise(errors: list[_Failure], fill: _Fill, results: list[Any]) -> Any:
    last = results.pop()
    fault = int(last if isinstance(last, np.ndarray) else last.to_host())
    if fault != NO_FAULT:
        error, message = errors[fault]
        raise error(message)
    return fill(results) if fill else results[0]
