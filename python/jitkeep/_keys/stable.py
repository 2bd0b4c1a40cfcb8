"""Stored keys: they mean the same in any process, and cover the code that a call reaches."""

import builtins
import functools
import importlib
import importlib.util
import os
import pathlib
import re
import sys
import threading
import types
from collections.abc import Collection
from typing import Any

from . import bytecode, inputs, packages
from .encoder import Encoder, bindings_of, is_output_stream

# All that bears on a result. Where the code stands in its file does not.
_PARTS_OF_CODE = (
    "name",
    "code",
    "consts",
    "names",
    "varnames",
    "freevars",
    "cellvars",
    "argcount",
    "posonlyargcount",
    "kwonlyargcount",
    "flags",
    "exceptiontable",
)

# Attributes of a class that follow from the rest of it. Pydantic's have addresses in them.
_NOT_OF_A_CLASS = {
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__pydantic_core_schema__",
    "__pydantic_parent_namespace__",
    "__pydantic_serializer__",
    "__pydantic_setattr_handlers__",
    "__pydantic_validator__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}

_LOCKS = (type(threading.Lock()), type(threading.RLock()))

# By these, code reaches code that it does not name.
_REFLECTION = {
    id(globals): "globals()",
    id(eval): "eval",
    id(exec): "exec",
    id(__import__): "__import__",
    id(importlib.import_module): "import_module",
    id(sys.modules): "sys.modules",
}
_REFLECTIVE_NAMES = {"__subclasses__", "spec_from_file_location"}

# Python has no audit event for these.
_NAMES_THAT_STAT = {"exists", "isfile", "is_file", "getsize", "getmtime", "st_size", "st_mtime"}


def _stable(module: str) -> str:
    """A script has another name in the processes that multiprocessing spawns."""
    return "__main__" if module == "__mp_main__" else module


@functools.lru_cache(maxsize=4096)
def _digest_of_versions(package: str) -> bytes:
    return digest_of(packages.versions_of(package))


def _is_environment(value: Any) -> bool:
    return value is os.environ or value is os.getenv


def _is_unversioned(value: Any) -> bool:
    """Whether it is installed, and yet no version says what it gives."""
    return _is_environment(value) or value is sys.argv or id(value) in _REFLECTION


class StableEncoder(Encoder):
    """The user's own code counts by its content, and installed code by its name and version."""

    def __init__(self, *, has_version: bool) -> None:
        """With a version, the user is responsible for what the code reaches that cannot be read."""
        super().__init__()
        self._has_version = has_version
        self.caches: list[Any] = []  # The functions in reach that a library has decorated.
        self._texts: set[str] = set()
        self._reads_environment = self._looks_at_files = False

    def digest_of_call(self, name: str, code: Any, arguments: Any) -> bytes:
        self._add_within(name, code)
        self._read_all()
        self._add(arguments)
        self._read_all()
        # The name of a variable or of a file is nearly always a constant or an argument.
        files = sorted(filter(os.path.isfile, self._texts)) if self._looks_at_files else []
        variables = [(name, os.environ[name]) for name in sorted(self._variables_named())]
        return self.digest((variables, [(file, inputs.stamp_of(file)) for file in files]))

    def _variables_named(self) -> set[str]:
        expanded = [text for text in self._texts if "$" in text]
        named = {name for text in expanded for name in re.findall(r"\$\{?(\w+)", text)}
        if self._reads_environment:
            prefixes = tuple(text for text in self._texts if len(text) > 2 and text[-1] == "_")
            named |= self._texts | {name for name in os.environ if name.startswith(prefixes)}
        return {name for name in os.environ if name in named} if named else set()

    def _add_within(self, place: str, value: Any) -> None:
        outer, self._place = self._place, place
        self._add(value)
        self._place = outer

    def _add_text(self, text: str) -> None:
        self._texts.add(text)
        super()._add_text(text)

    def _add_object(self, value: Any) -> None:
        if _is_environment(value):
            self._reads_environment = True
            self._parts.append(b"environment")
        elif id(value) in _REFLECTION:
            self._need_version(f"it uses {_REFLECTION[id(value)]}")
            self._add(_REFLECTION[id(value)])
        elif isinstance(value, pathlib.PurePath) and packages.is_installed_class(type(value)):
            self._add((type(value), str(value)))
        elif isinstance(value, types.CodeType):
            self._add_all(b"C", [getattr(value, f"co_{part}") for part in _PARTS_OF_CODE])
        else:
            super()._add_object(value)

    def _members_of(self, members: Collection[Any]) -> Collection[Any]:
        """Their order is another in each run, but for numbers. So code cannot depend on it."""
        is_of_numbers = all(isinstance(member, (int, float)) for member in members)
        return sorted(members, key=repr) if self._place and not is_of_numbers else list(members)

    def _add_identity(self, value: Any) -> None:
        if type(value) is object and not self._place:
            self._refuse(value, "it is nothing but its identity")

    def _add_wrapper(self, wrapper: Any) -> None:
        is_stored = getattr(wrapper, "persist", False) is True  # Then it is never out of date.
        if type(wrapper).__weakrefoffset__ and not is_stored:
            self.caches.append(wrapper)

    def _add_global(self, value: Any, name: str) -> None:
        self._add_name(packages.module_of(value, name), name)

    def _add_name(self, module: str, name: str) -> None:
        if packages.is_installed(module):
            origin: Any = _digest_of_versions(packages.top_level(module))
        else:
            file = getattr(sys.modules.get(module), "__file__", None) or ""
            origin = inputs.content_of(file) if file.endswith(".so") else None
        self._add_all(b"n", (_stable(module), name, origin))

    def _add_module(self, module: types.ModuleType) -> None:
        self._add_name(module.__name__, "")
        if not packages.is_installed(module.__name__):
            # It is passed around, so any of it may be used.
            for name, value in list(vars(module).items()):
                if name == "__getattr__" or not name.startswith("__"):
                    self._add_within(f"{module.__name__}.{name}", (name, value))

    def _add_class(self, kind: type) -> None:
        self._add_name(str(kind.__module__), kind.__qualname__)
        if not packages.is_installed_class(kind):
            members = [item for item in vars(kind).items() if item[0] not in _NOT_OF_A_CLASS]
            self._add_within(kind.__name__, (type(kind), kind.__bases__, members))

    def _add_function(self, function: types.FunctionType) -> None:
        module = function.__globals__.get("__name__", "")
        self._add_name(module, function.__qualname__)
        if packages.is_installed(module) and packages.is_importable(function):
            return
        self._add_within(function.__name__, (function.__code__, bindings_of(function)))
        if packages.is_installed(module):
            return
        references = bytecode.references_of(function.__code__)
        self._looks_at_files |= not references.names.isdisjoint(_NAMES_THAT_STAT)
        for name in references.names & _REFLECTIVE_NAMES:
            self._need_version(f"it uses {name}")
        scope = function.__globals__
        for name, *attributes in references.paths:
            found = scope[name] if name in scope else vars(builtins).get(name)
            self._add_reached(name, found, attributes)
        for statement in references.imports:
            self._add_import(statement, scope.get("__package__"))

    def _add_reached(self, name: str, value: Any, attributes: list[str]) -> None:
        """Of a module, only the attribute that the code takes."""
        if isinstance(value, types.ModuleType) and attributes and attributes[0] in vars(value):
            taken = vars(value)[attributes[0]]
            if _is_unversioned(taken) or not packages.is_installed(value.__name__):
                self._add_reached(attributes[0], taken, attributes[1:])
                return
        module = str(type(value).__module__)
        is_exported = getattr(sys.modules.get(module), "__dict__", {}).get(name) is value
        if is_exported and packages.is_installed(module) and not _is_unversioned(value):
            self._add_name(module, name)  # Such as scipy.stats.norm.
        else:
            self._add_within(name, value)

    def _add_import(self, statement: bytecode.Import, package: str | None) -> None:
        """An installed module is not imported, as that may take seconds."""
        name = importlib.util.resolve_name(statement.module, package)
        if packages.is_installed(name):
            self._add_name(name, "")
            self._reads_environment |= name == "os"
            if name == "importlib":
                self._need_version("it uses importlib")
            return
        try:
            module = importlib.__import__(name, fromlist=statement.names)
        except ImportError:
            self._add(None)
            return
        for attributes in [[taken] for taken in statement.names] or [[]]:
            self._add_reached(name, module, attributes)

    def _add_opaque(self, value: Any) -> None:
        if not (isinstance(value, _LOCKS) or (self._place and is_output_stream(value))):
            self._refuse(value, "it cannot be pickled")

    def _refuse(self, value: Any, why: str) -> None:
        kind = type(value).__name__
        if not self._place:
            raise TypeError(f"an argument of type {kind} cannot be in a stored key, as {why}")
        self._need_version(f"`{self._place}` has an object of type {kind}, and {why}")

    def _need_version(self, why: str) -> None:
        if not self._has_version:
            raise TypeError(
                f"persist=True cannot tell what the result depends on: {why}. "
                "Give `version`, and change it whenever that changes."
            )


def digest_of_code(code: Any) -> bytes:
    """Of all that it reaches, as far as that can be read."""
    return StableEncoder(has_version=True).digest_of_call("code", code, ())


def digest_of(*values: Any) -> bytes:
    """The same in every process."""
    return StableEncoder(has_version=False).digest(values)
