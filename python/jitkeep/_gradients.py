import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core
from ._control import fill, values_of
from ._jit import Jitted
from ._tracing import tree
from ._tracing.scope import is_tracing


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Gives a function that returns the result of `function`, and its gradient by those arguments.

    The result is of rank 0; or with `has_aux`, a pair that starts with such. Outside a jitted
    function, the new function is jitted itself.
    """
    chosen = [argnums] if isinstance(argnums, int) else list(argnums)

    def with_chosen(args: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        changed = list(args)
        for position, value in zip(chosen, values, strict=True):
            changed[position] = value
        return changed

    @functools.wraps(function)
    def differentiate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        point = tuple(args[position] for position in chosen)
        form = tree.Form(point)
        result_forms = []

        def evaluate(values: list[_core.Value]) -> list[Any]:
            result = function(*with_chosen(args, fill(form, values)), **kwargs)
            is_pair = isinstance(result, (tuple, list)) and len(result) == 2
            value = result[0] if has_aux and is_pair else result
            if (has_aux and not is_pair) or tree.Form(value).fastest_fill() is not None:
                raise TypeError("a gradient is of one tensor; with has_aux, of a pair's first")
            result_forms.append(tree.Form(result))
            return values_of(result)

        results, gradients = _core.gradient(evaluate, values_of(point))
        gradient = fill(form, gradients)
        return fill(result_forms[-1], results), gradient[0] if isinstance(
            argnums, int
        ) else gradient

    jitted = Jitted(differentiate)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not all(-len(args) <= position < len(args) for position in chosen):
            raise TypeError(f"argnums is {argnums}, but there are {len(args)} positional arguments")
        if is_tracing():
            return differentiate(*args, **kwargs)
        # A float would be static, and each new point a new kernel.
        point = tree.map_leaves(
            lambda leaf: np.float64(leaf) if type(leaf) is float else leaf,
            [args[position] for position in chosen],
        )
        return jitted(*with_chosen(args, point), **kwargs)

    return call


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, with the gradient alone; or with `has_aux`, the gradient and the aux."""
    both = value_and_grad(function, argnums, has_aux=has_aux)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        result, gradient = both(*args, **kwargs)
        return (gradient, result[1]) if has_aux else gradient

    return call
