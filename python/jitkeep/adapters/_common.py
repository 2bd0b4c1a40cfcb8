"""What more than one adapter needs."""

import contextlib
import dataclasses
import functools
import inspect
import platform
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import _core
from .._entries import Recipe
from .._errors import Error
from .._keys.stable import digest_of

_warned: set[str] = set()


def warn_once(topic: str, message: str) -> None:
    if topic not in _warned:
        _warned.add(topic)
        _core.warn(message)


def note_fault(task: str, error: Exception) -> None:
    """For a fault of jitkeep's, which must not become the program's."""
    warn_once(task, f"could not {task}, and goes on without: {error!r}")


@contextlib.contextmanager
def surviving_faults() -> Iterator[None]:
    try:
        yield
    except Error as error:
        if error.code == "compile_forbidden":
            raise
        note_fault("use the cache", error)


class Adapter(_core.Adapter):
    """One framework's entries, as jitkeep/detail/adapter.h explains them."""

    def obtain(
        self, recipe: Recipe, callback: str = "", is_reload: bool = False
    ) -> tuple[Any, _core.Digest | None]:
        """The value, and its key in memory. After a fault of the cache, it is built with no key."""
        build = functools.cache(recipe.build)
        with surviving_faults():
            return super().obtain(dataclasses.replace(recipe, build=build), callback, is_reload)
        return build()[0], None


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replaces a function or method by `wrapper`, which gets the original as its first argument."""
    original, decorator = _undecorated(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, decorator(wrapped))


def wrap_all(*replacements: tuple[Any, str, Callable[..., Any]]) -> None:
    """Raises before any change, unless each original takes the parameters of its wrapper."""
    for owner, name, wrapper in replacements:
        theirs = list(inspect.signature(_undecorated(owner, name)[0]).parameters)
        ours = list(inspect.signature(wrapper).parameters.values())[1:]
        named = [one.name for one in ours if one.kind is one.POSITIONAL_OR_KEYWORD]
        if named != (theirs if len(named) == len(ours) else theirs[: len(named)]):
            raise TypeError(f"{name} takes ({', '.join(theirs)})")
    for replacement in replacements:
        wrap(*replacement)


def _undecorated(owner: Any, name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    found = inspect.getattr_static(owner, name, None)
    if isinstance(found, (staticmethod, classmethod)):
        return found.__func__, type(found)
    return getattr(owner, name), lambda function: function


@functools.cache
def processor() -> str:
    """For compilers that use every feature that the host has."""
    listed = re.search(rb"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_bytes(), re.M)
    return f"{platform.machine()} {digest_of(listed and listed[1]).hex()}"
