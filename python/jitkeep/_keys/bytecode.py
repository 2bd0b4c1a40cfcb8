"""What a function's code refers to outside itself."""

import dis
import functools
import re
import types
from dataclasses import dataclass

_LOADS_OF_A_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


@dataclass(frozen=True)
class Import:
    module: str  # With its leading dots.
    names: tuple[str, ...]  # Those after `from module import`.


@dataclass(frozen=True)
class References:
    paths: list[tuple[str, ...]]  # A global, and the attributes that are taken of it in turn.
    imports: list[Import]
    names: frozenset[str]  # Of all its globals and attributes.


@functools.lru_cache(maxsize=1024)
def references_of(code: types.CodeType) -> References:
    """With those of the functions, classes and comprehensions within it."""
    paths: list[tuple[str, ...]] = []
    imports, names = [], set(code.co_names)
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    is_in_path = False
    for at, step in enumerate(steps):
        if step.opname in _LOADS_OF_A_GLOBAL:
            paths.append((step.argval,))
            is_in_path = True
        elif is_in_path and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            paths[-1] += (step.argval,)
        else:
            is_in_path = False
        if step.opname == "IMPORT_NAME":
            level, taken = steps[at - 2].argval, steps[at - 1].argval
            imports.append(Import("." * level + step.argval, taken or ()))
    for constant in code.co_consts:
        if isinstance(constant, str):  # As in pandas' query("x > @limit").
            paths += [(name,) for name in re.findall(r"(?<!\w)@(\w+)", constant)]
        elif isinstance(constant, types.CodeType):
            paths += references_of(constant).paths
            imports += references_of(constant).imports
            names |= references_of(constant).names
    return References(list(dict.fromkeys(paths)), imports, frozenset(names))
