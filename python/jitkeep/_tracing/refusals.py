"""Errors that only a trace has. A body that catches one goes on where NumPy would not."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

_Error = TypeVar("_Error", bound=Exception)


class _Thread(threading.local):
    refusals: list[Exception] | None = None


_thread = _Thread()


def refusal(error: _Error) -> _Error:
    """Notes it for the trace that is under way."""
    if _thread.refusals is not None:
        _thread.refusals[:] = [error]
    return error


def noting_refusals(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what NumPy code calls. An IndexError is NumPy's too, unless it was noted as it arose."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except IndexError:
            raise
        except Exception as error:
            refusal(error)
            raise

    return call


@contextlib.contextmanager
def forbid_catching() -> Iterator[None]:
    refusals: list[Exception] = []
    outer, _thread.refusals = _thread.refusals, refusals
    try:
        yield
        if refusals:
            raise TypeError(
                "the function caught an error that NumPy might not have raised, so what it did "
                f"instead cannot be traced: {refusals[0]}"
            ) from refusals[0]
    finally:
        _thread.refusals = outer
        refusals.clear()  # Its traceback holds the body's variables.


def check_errstate() -> None:
    for kind, mode in np.geterr().items():
        if mode in ("raise", "call", "log"):
            raise TypeError(
                f"jitkeep cannot trace or call under numpy.errstate({kind}={mode!r}), as a kernel "
                "reports no floating-point errors; use 'ignore', and test the result"
            )
