"""A tree is a leaf, None, or a tuple, named tuple, list or dict of trees."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._errors import Error
from .refusals import refusal

_LEAF = object()


def _is_sequence(tree: Any) -> bool:
    return type(tree) in (tuple, list) or (isinstance(tree, tuple) and hasattr(tree, "_fields"))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if tree is None:
        return None
    if type(tree) is dict:
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if _is_sequence(tree):
        members = [map_leaves(function, member) for member in tree]
        return getattr(type(tree), "_make", type(tree))(members)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def outline(tree: Any) -> Any:
    """Its form in plain values. A named tuple counts by its names, as a body may define it anew."""
    if type(tree) is dict:
        return {key: outline(value) for key, value in tree.items()}
    if _is_sequence(tree):
        return type(tree).__name__, getattr(tree, "_fields", ()), [*map(outline, tree)]
    return tree is not None


@contextlib.contextmanager
def kept_unchanged(tree: Any) -> Iterator[None]:
    """For the copy that a body gets of its arguments: a change would never reach the caller."""
    form, before = Form(tree), leaves(tree)
    yield
    if form._skeleton != Form(tree)._skeleton or any(map(operator.is_not, before, leaves(tree))):
        message = (
            "the function changed a list or dict that is its argument, which jitkeep cannot trace; "
            "change a copy, and return that"
        )
        raise refusal(TypeError(message))


class Form:
    """A tree without its leaves."""

    def __init__(self, tree: Any) -> None:
        self._skeleton = map_leaves(lambda _: _LEAF, tree)

    def fill(self, values: Iterable[Any]) -> Any:
        remaining = iter(values)
        return map_leaves(lambda _: next(remaining), self._skeleton)

    def fastest_fill(self) -> Callable[[list[Any]], Any] | None:
        """None stands for taking the only leaf."""
        if self._skeleton is _LEAF:
            return None
        kind = type(self._skeleton)
        is_flat = kind in (tuple, list) and all(member is _LEAF for member in self._skeleton)
        return kind if is_flat else self.fill

    def leaves_of(self, tree: Any, message: str) -> list[Any]:
        """In this form's order, whatever the order of the tree's keys."""

        def collect(skeleton: Any, node: Any) -> list[Any]:
            if type(skeleton) is dict and type(node) is dict and skeleton.keys() == node.keys():
                return [leaf for key in skeleton for leaf in collect(skeleton[key], node[key])]
            if _is_sequence(skeleton) and _is_sequence(node) and len(skeleton) == len(node):
                return [
                    leaf for pair in zip(skeleton, node, strict=True) for leaf in collect(*pair)
                ]
            if skeleton is Form(node)._skeleton:
                return leaves(node)
            raise Error(f"{message}: expected {self}, but got {Form(tree)}", "shape_mismatch")

        return collect(self._skeleton, tree)

    def __str__(self) -> str:
        return repr(map_leaves(lambda _: ..., self._skeleton)).replace("Ellipsis", "tensor")
