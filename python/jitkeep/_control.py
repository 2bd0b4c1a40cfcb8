"""Loops and branches that stay such in the kernel. The names and arguments are JAX's."""

from collections.abc import Callable
from typing import Any

from . import _core, _tree
from ._tensor import Operand, Tensor, unwrap


def values_of(tree: Any) -> list[Any]:
    return [unwrap(leaf) for leaf in _tree.leaves(tree)]


def fill(form: _tree.Form, values: list[_core.Value]) -> Any:
    return form.fill(map(Tensor, values))


def _carried(form: _tree.Form, carry: Any) -> list[Any]:
    return values_of(form.leaves_of(carry, "a loop's body must return its carry in the same form"))


def fori_loop(lo: Operand, hi: Operand, body: Callable[[Tensor, Any], Any], init: Any) -> Any:
    """`for i in range(lo, hi): carry = body(i, carry)`."""
    form = _tree.Form(init)

    def step(index: _core.Value, carry: list[_core.Value]) -> list[Any]:
        return _carried(form, body(Tensor(index), fill(form, carry)))

    return fill(form, _core.fori_loop(unwrap(lo), unwrap(hi), values_of(init), step))


def while_loop(condition: Callable[[Any], Operand], body: Callable[[Any], Any], init: Any) -> Any:
    """`while condition(carry): carry = body(carry)`. It has no gradient."""
    form = _tree.Form(init)
    last = _core.while_loop(
        lambda carry: [unwrap(condition(fill(form, carry)))],
        lambda carry: _carried(form, body(fill(form, carry))),
        values_of(init),
    )
    return fill(form, last)


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any, *, reverse: bool = False
) -> tuple[Any, Any]:
    """`carry, y = body(carry, x)` for each x along axis 0. Gives the carry and the stacked ys."""
    carry_form, x_form = _tree.Form(init), _tree.Form(xs)
    y_forms = []

    def step(carry: list[_core.Value], x: list[_core.Value]) -> tuple[list[Any], list[Any]]:
        both = body(fill(carry_form, carry), fill(x_form, x))
        if not isinstance(both, (tuple, list)) or len(both) != 2:
            raise TypeError("the body of scan must return the next carry and an output, or None")
        y_forms.append(_tree.Form(both[1]))
        return _carried(carry_form, both[0]), values_of(both[1])

    last, ys = _core.scan(step, values_of(init), values_of(xs), reverse)
    return fill(carry_form, last), fill(y_forms[-1], ys)


def cond(
    predicate: Operand, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Both are traced, and one runs."""
    forms = []

    def trace(branch: Callable[..., Any]) -> list[Any]:
        result = branch(*operands)
        forms.append(_tree.Form(result))
        return values_of(forms[0].leaves_of(result, "both branches must return the same form"))

    results = _core.cond(unwrap(predicate), lambda: trace(if_true), lambda: trace(if_false))
    return fill(forms[0], results)
