"""What a body may do beside computing. That would happen as it is traced, and never on a hit."""

import contextlib
import functools
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._keys.encoder import ArgumentWatcher, bindings_of
from .._wrapper import Wrapper
from .tensor import Length, Tensor

_Result = TypeVar("_Result")

_ATTEMPTS = 4


class _StaticWatcher(ArgumentWatcher):
    def _add_object(self, value: Any) -> None:
        if isinstance(value, (Tensor, Length)):
            self._add_identity(value)
        else:
            super()._add_object(value)


@contextlib.contextmanager
def statics_unchanged(arguments: list[Any]) -> Iterator[None]:
    tests = [(x, _StaticWatcher.watch(x)) for x in arguments if not isinstance(x, Tensor)]
    yield
    for value, has_changed in tests:
        if has_changed():
            raise TypeError(
                f"the function changed its argument of type {type(value).__name__}, which jitkeep "
                "cannot trace; pass arrays in, and return what changes"
            )


def _references(function: Any) -> Iterator[Any]:
    """What it names or captures itself, and the attributes of its object."""
    if isinstance(function, Wrapper):
        yield from _references(function.__wrapped__)
    elif isinstance(function, functools.partial):
        yield from (*function.args, *function.keywords.values(), *_references(function.func))
    elif isinstance(function, types.MethodType):
        yield from (*_references(function.__self__), *_references(function.__func__))
    elif isinstance(function, types.FunctionType):
        cells, defaults, keyword_defaults, attributes = bindings_of(function)
        yield from (value for cell in cells for value in cell)
        yield from (*(defaults or ()), *(keyword_defaults or {}).values())
        yield from map(function.__globals__.get, function.__code__.co_names)
        if "__wrapped__" in attributes:
            yield from _references(attributes["__wrapped__"])
    else:
        yield from list(getattr(function, "__dict__", {}).values())


def _generator_states(candidates: list[Any]) -> dict[str, Any]:
    states: dict[str, Any] = {"the module random": random.getstate()}
    kinds: tuple[type, ...] = (random.Random,)
    if "numpy.random" in sys.modules:  # It is slow to import, and unused until then.
        states["numpy.random"] = ArgumentWatcher().digest(np.random.get_state(legacy=False))
        kinds += (np.random.Generator, np.random.RandomState)
    generators = [value for value in candidates if issubclass(type(value), kinds)]
    states["a generator that it captures"] = ArgumentWatcher().digest(generators)
    return states


def forbid_random(function: Any, trace: Callable[[], _Result]) -> _Result:
    """Another thread or an import may have drawn, but only the body does so at each attempt."""
    for _ in range(_ATTEMPTS):
        candidates = list(_references(function))
        before = _generator_states(candidates)
        result = trace()
        after = _generator_states(candidates)
        if after == before:
            return result
    source = next(name for name in after if after[name] != before.get(name))
    raise TypeError(
        f"the function drew from {source}, or another thread did at each attempt to trace it, and "
        "a kernel would repeat those numbers; pass them as an argument, or use "
        "jitkeep.random_uniform or random_normal"
    )
