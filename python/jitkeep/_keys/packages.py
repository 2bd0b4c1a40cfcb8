"""Which code is installed, and so is named by a version, and which is the user's own."""

import functools
import operator
import re
import sys
import sysconfig
import types
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import _core

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def cache_by_class(test: Callable[[type], bool]) -> Callable[[type], bool]:
    """Like functools.cache, but it keeps no class alive."""
    answers: weakref.WeakKeyDictionary[type, bool] = weakref.WeakKeyDictionary()

    @functools.wraps(test)
    def cached(kind: type) -> bool:
        answer = answers.get(kind)
        return answers.setdefault(kind, test(kind)) if answer is None else answer

    return cached


def top_level(module: str) -> str:
    return module.partition(".")[0]


@functools.cache
def _folders_with(package: str) -> list[Path]:
    """The entries of the import path that it comes from. This does not import it."""
    import importlib.util

    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):  # Such as __main__.
        return []
    if spec is None:
        return []
    file = [spec.origin] if spec.has_location and spec.origin else []
    return [Path(place).parent for place in spec.submodule_search_locations or file]


def _is_standard(package: str) -> bool:
    library = sysconfig.get_path("stdlib")
    is_shadowed = any(not folder.is_relative_to(library) for folder in _folders_with(package))
    return package in sys.stdlib_module_names and not is_shadowed


@functools.cache
def _distributions_of(package: str) -> list[Path]:
    """Their folders of metadata. An editable one lists no module, so it counts as the user's."""
    listed = re.compile(rb"^%b([/.]|$)" % re.escape(package.encode()), re.MULTILINE)
    lists: list[Path] = []
    for folder in _folders_with(package):
        lists += folder.glob("*.dist-info/RECORD")
        if folder.name in ("site-packages", "dist-packages"):
            lists += folder.glob("*.egg-info/top_level.txt")
    return sorted(path.parent for path in lists if listed.search(path.read_bytes()))


@functools.lru_cache(maxsize=4096)
def is_installed(module: str) -> bool:
    package = top_level(module)
    if package in ("", "__main__", "__mp_main__"):
        return False
    return package == "jitkeep" or _is_standard(package) or bool(_distributions_of(package))


def find_global(module: str, qualified_name: str) -> Any:
    """None if there is none. Unlike pkgutil.resolve_name, it imports nothing."""
    try:
        return operator.attrgetter(qualified_name)(sys.modules.get(module))
    except AttributeError:
        return None


def is_importable(thing: Any) -> bool:
    """Whether an installed module has this very function or class under its own name."""
    module, name = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str) and is_installed(module)):
        return False
    return find_global(module, name) is thing


@cache_by_class
def is_installed_class(kind: type) -> bool:
    """Not one that a library made at the user's request, such as a named tuple."""
    is_native = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) != _HEAP_TYPE
    return is_native or is_importable(kind)


def module_of(thing: Any, name: str) -> str:
    """The module of something that has a global name, such as a ufunc."""
    if isinstance(module := getattr(thing, "__module__", None), str):
        return module
    owners = [
        owner
        for owner, module in list(sys.modules.items())
        if isinstance(module, types.ModuleType) and vars(module).get(name) is thing
    ]
    return min(filter(is_installed, owners), default=type(thing).__module__)


def versions_of(package: str) -> dict[str, str]:
    """Those of an installed package, and of all that it requires."""
    from importlib import metadata

    if package == "jitkeep":
        return {package: _core.version}
    pending: list[metadata.Distribution] = [
        metadata.PathDistribution(folder) for folder in _distributions_of(package)
    ]
    versions = {"": sys.version.partition(" ")[0]}
    while pending:
        distribution = pending.pop()
        about = distribution.metadata
        if about["Name"] in versions:
            continue
        versions[about["Name"]] = about["Version"]
        # One that came from a folder or a repository can change and keep its version.
        if re.search('"(dir|vcs)_info"', distribution.read_text("direct_url.json") or ""):
            versions[about["Name"]] += distribution.read_text("RECORD") or ""
        for requirement in distribution.requires or ():
            if not re.search(r"\bextra *==", requirement):
                pending += metadata.distributions(name=re.split(r"[^\w.-]", requirement)[0])
    # It may have been upgraded since it was imported.
    loaded = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    if isinstance(loaded, str) and loaded not in versions.values():
        versions["loaded"] = loaded
    return dict(sorted(versions.items()))
