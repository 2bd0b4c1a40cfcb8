import functools
from collections.abc import Callable
from typing import Any, overload

import jax

from _jitkeep_startup import run_adapter

from .._wrapper import Wrapper, name_of
from ..adapters.jax import passing_captures

_jax_jit = jax.jit  # A program may put ours in its place.


class Jitted(Wrapper, functools.partial[Any]):
    """What jax.jit returns, but it can be pickled. As a partial, it adds no Python to a call."""

    def __new__(cls, function: Callable[..., Any], /, **options: Any) -> "Jitted":
        run_adapter("jax")

        # JAX shares traces by function, and jax.jit of the same one must keep its constants.
        @functools.wraps(function, updated=())
        def forward(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        forward.__name__ = name_of(function)
        passing_captures.add(forward)
        self = super().__new__(cls, _jax_jit(forward, **options))
        self._wrap(function, functools.partial(Jitted, **options))
        return self

    def __getattr__(self, name: str) -> Any:
        """Such as lower, trace, eval_shape and clear_cache."""
        return getattr(self.func, name)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """As jax.jit, but closures that differ only in their arrays share one compile.

    It turns on the adapter for JAX, for the whole process.
    """
    return functools.partial(Jitted, **options) if function is None else Jitted(function, **options)
