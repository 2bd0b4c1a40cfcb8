"""Loops and branches that stay such in the kernel. The names and arguments are JAX's.

A body gets copies, so what it changes in place is its own. Each has one more carry or result: the
fault of its scope.
"""

from collections.abc import Callable
from typing import Any

from . import _core
from ._tracing import tree
from ._tracing.scope import Scope, current_scope
from ._tracing.tensor import Operand, Tensor, unwrap


def values_of(nested: Any) -> list[Any]:
    return [unwrap(leaf) for leaf in tree.leaves(nested)]


def fill(form: tree.Form, values: list[_core.Value]) -> Any:
    return form.fill(map(Tensor, values))


def _carried(form: tree.Form, carry: Any) -> list[Any]:
    return values_of(form.leaves_of(carry, "a loop's body must return its carry in the same form"))


def fori_loop(lo: Operand, hi: Operand, body: Callable[[Tensor, Any], Any], init: Any) -> Any:
    """`for i in range(lo, hi): carry = body(i, carry)`."""
    form, scope = tree.Form(init), Scope(current_scope())

    def step(index: _core.Value, carry: list[_core.Value]) -> list[Any]:
        with scope.entered(carry.pop()):
            return [*_carried(form, body(Tensor(index), fill(form, carry))), scope.fault]

    last = _core.fori_loop(unwrap(lo), unwrap(hi), [*values_of(init), scope.fault], step)
    return fill(form, scope.propagate(last))


def while_loop(condition: Callable[[Any], Operand], body: Callable[[Any], Any], init: Any) -> Any:
    """`while condition(carry): carry = body(carry)`. It has no gradient."""
    form = tree.Form(init)

    def continues(carry: list[Any]) -> Any:
        tensors = [_core.apply("tensor", (value,)) for value in carry]
        holds = unwrap(condition(fill(form, tensors)))
        return current_scope().unless_failed(holds)

    # The condition is traced with the body, so that the fault which that passes on covers both.
    latest = continues(values_of(init))
    scope = Scope(current_scope())

    def step(carry: list[_core.Value]) -> list[Any]:
        nonlocal latest
        with scope.entered(carry.pop()):
            following = _carried(form, body(fill(form, carry)))
            latest = continues(following)
            return [*following, scope.fault]

    last = _core.while_loop(lambda _: [latest], step, [*values_of(init), scope.fault])
    return fill(form, scope.propagate(last))


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any, *, reverse: bool = False
) -> tuple[Any, Any]:
    """`carry, y = body(carry, x)` for each x along axis 0. Gives the carry and the stacked ys."""
    carry_form, x_form = tree.Form(init), tree.Form(xs)
    scope = Scope(current_scope())
    y_forms = []

    def step(carry: list[_core.Value], x: list[_core.Value]) -> tuple[list[Any], list[Any]]:
        with scope.entered(carry.pop()):
            both = body(fill(carry_form, carry), fill(x_form, x))
        if not isinstance(both, (tuple, list)) or len(both) != 2:
            raise TypeError("the body of scan must return the next carry and an output, or None")
        y_forms.append(tree.Form(both[1]))
        return [*_carried(carry_form, both[0]), scope.fault], values_of(both[1])

    last, ys = _core.scan(step, [*values_of(init), scope.fault], values_of(xs), bool(reverse))
    return fill(carry_form, scope.propagate(last)), fill(y_forms[-1], ys)


def _copy_if_traced(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, Tensor) else leaf


def cond(
    predicate: Operand, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """Both are traced, and one runs."""
    scope = Scope(current_scope())
    fault, forms = scope.fault, []

    def trace(branch: Callable[..., Any]) -> list[Any]:
        with scope.entered(fault):
            result = branch(*tree.map_leaves(_copy_if_traced, operands))
        forms.append(tree.Form(result))
        leaves = forms[0].leaves_of(result, "both branches must return the same form")
        return [*values_of(leaves), scope.fault]

    results = _core.cond(unwrap(predicate), lambda: trace(if_true), lambda: trace(if_false))
    return fill(forms[0], scope.propagate(results))
