"""How Python's own objects are described to the cache. The native code reads these fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_MAX_LISTED = 16


@dataclass(frozen=True)
class Key:
    kind: str  # Names the format of the stored bytes, with its version.
    content: bytes
    variant: Mapping[str, str] = field(default_factory=dict)

    # For people. These are not hashed.
    function: str = ""
    arguments: Sequence[str] = ()
    parts: Mapping[str, str] | None = None  # What explains a miss, if not the numbered arguments.
    hints: Mapping[str, str] = field(default_factory=dict)  # Named only if no part differs.
    content_title: str = "captures or code"  # What has changed if only `content` differs.

    def signature(self) -> str:
        more = ["..."] if len(self.arguments) > _MAX_LISTED else []
        return f"({', '.join([*self.arguments[:_MAX_LISTED], *more])})"

    def request(self) -> Mapping[str, str]:
        if self.parts is not None:
            return self.parts
        return {f"argument {i}": text for i, text in enumerate(self.arguments)}


@dataclass(frozen=True)
class Recipe:
    """As jitkeep/detail/object_recipe.h. `build` and `deserialize` give a value and its bytes."""

    key: Key
    build: Callable[[], tuple[Any, int]]
    serialize: Callable[[Any], bytes | None] | None = None
    deserialize: Callable[[bytes], tuple[Any, int]] | None = None
    print_ir: Callable[[], str] | None = None
    instance: str = ""
