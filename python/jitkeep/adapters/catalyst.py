"""Catalyst's shared objects in the store, and an end to its leak of ctypes classes."""

import ctypes
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catalyst
from catalyst import compiler
from catalyst.compiled_functions import CompiledFunction

from .._entries import Key, Recipe
from .._keys.stable import digest_of
from ._common import Adapter, note_fault, processor, wrap

_adapter = Adapter("catalyst")


def install() -> None:
    wrap(CompiledFunction, "__call__", _call)
    wrap(compiler.Compiler, "run_from_ir", _compile)


def _call(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Each call defines new structures, and up to Python 3.13 ctypes keeps them for ever."""
    try:
        return original(*args, **kwargs)
    finally:
        pointer_types = vars(ctypes).get("_pointer_type_cache")
        if isinstance(pointer_types, dict):
            for target in filter(_is_defined_for_one_call, list(pointer_types)):
                pointer_types.pop(target, None)


def _is_defined_for_one_call(target: object) -> bool:
    return (
        isinstance(target, type)
        and "<locals>" in target.__qualname__
        and target.__module__.startswith(("catalyst.", "mlir_quantum."))
    )


def _key(ir: str, name: str, options: Any) -> Key:
    flags = [
        compiler._options_to_cli_flags(options),
        # They hold paths. Asking for them also tells Catalyst's runtime where its libraries are.
        compiler.LinkerDriver.get_default_flags(options),
        os.environ.get("CATALYST_CC"),
    ]
    plugins = sorted(map(Path, [*options.pass_plugins, *options.dialect_plugins]))
    content = digest_of(name, ir, *map(Path.read_bytes, plugins))
    variant = {
        "compiler": f"Catalyst {catalyst.__version__} {catalyst.__revision__}",
        "target": processor(),
        "options": digest_of(flags).hex(),
    }
    return Key("catalyst shared object 1", content, variant, function=name)


def _compile(
    original: Callable[..., Any], self: Any, ir: str, module_name: str, workspace: Any
) -> Any:
    options = self.options
    wants_by_products = options.keep_intermediate or options.verbose or not options.link
    if wants_by_products or os.environ.get("ENABLE_DIAGNOSTICS"):
        return original(self, ir, module_name, workspace)
    try:
        key = _key(ir, module_name, options)
    except Exception as error:
        note_fault("make a key for Catalyst's code", error)
        return original(self, ir, module_name, workspace)

    def build() -> tuple[Any, int]:
        path, llvm_ir = original(self, ir, module_name, workspace)
        return (Path(path).read_bytes(), llvm_ir), 0

    recipe = Recipe(key, build, pickle.dumps, lambda stored: (pickle.loads(stored), 0), lambda: ir)
    (code, llvm_ir), key_in_memory = _adapter.obtain(recipe)
    if key_in_memory:  # Catalyst loads the file, and unloads it with its function.
        _adapter.erase(key_in_memory)
    path = Path(str(workspace), f"{module_name}.so").absolute()
    path.unlink(missing_ok=True)  # An earlier one may still be mapped.
    path.write_bytes(code)
    return str(path), llvm_ir
