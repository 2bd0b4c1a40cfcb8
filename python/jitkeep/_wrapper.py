import functools
import types
from collections.abc import Callable
from typing import Any

from ._keys.packages import find_global


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


class Wrapper:
    """Makes a callable object behave as the function that it wraps."""

    __wrapped__: Callable[..., Any]
    _remake: Callable[[Callable[..., Any]], Any]

    def _wrap(
        self, function: Callable[..., Any], remake: Callable[[Callable[..., Any]], Any]
    ) -> None:
        """`remake(function)` gives another such wrapper, in a process that unpickles this one."""
        if not callable(function):
            raise TypeError(f"expected a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._remake = remake

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)  # type: ignore[arg-type]

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        is_global = find_global(self.__module__, name) is self
        return name if is_global else (self._remake, (self.__wrapped__,))

    def __repr__(self) -> str:
        return f"<jitkeep {type(self).__name__} {name_of(self.__wrapped__)}>"
