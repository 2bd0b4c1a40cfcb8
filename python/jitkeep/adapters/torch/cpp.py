"""Inductor's C++: its kernels, and its probes of the compiler."""

import functools
import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from ... import _core
from ..._entries import Key
from ..._keys.stable import digest_of
from .. import _blobs
from .._common import note_fault, wrap_all
from . import host

_written: set[str] = set()  # Inductor asks for each library twice.
_thread = threading.local()


class _Header(str):
    """A header's own name, which serves as it is. Precompiling it waits for the first miss."""

    precompile: Callable[[], str]


def store_kernels(module: Any) -> None:
    from torch._inductor.cpp_builder import run_compile_cmd  # noqa: F401 (It must be there.)

    wrap_all((module, "_precompile_header", _defer), (module, "_worker_compile_cpp", _build))


def store_probes(module: Any) -> None:
    from torch._inductor.cpp_builder import CppBuilder
    from torch._inductor.cpu_vec_isa import VecISA

    wrap_all((VecISA, "check_build", _probe), (CppBuilder, "get_target_file_path", _path_of))
    if hasattr(VecISA, "_probe_load"):
        wrap_all((VecISA, "_probe_load", _try_probe))


def _defer(original: Callable[..., Any], header: str, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("aot_mode"):  # AOTInductor runs its builders itself.
        return original(header, *args, **kwargs)
    deferred = _Header(header)
    deferred.precompile = functools.partial(original, header, *args, **kwargs)
    return deferred


def _is_in_place(library: str) -> bool:
    if not os.path.exists(library):
        return False
    precompiled = sys.modules.get("torch.compiler._runtime_cache")
    is_shipped = getattr(precompiled, "has_frozen_cpp_kernels", bool)()
    return library in _written or host.has_chosen_folder() or is_shipped


def _build(original: Callable[..., Any], lock_path: str, cpp_builders: Sequence[Any]) -> None:
    output = cpp_builders[-1].get_target_file_path()
    if not output.endswith(".so"):
        original(lock_path, cpp_builders)
    elif _is_in_place(output):
        original(lock_path, cpp_builders[-1:])  # Only to wait for another process that writes it.
    else:
        _write_library(cpp_builders, "inductor kernel")


def _write_library(builders: Sequence[Any], title: str) -> None:
    from torch._inductor.codecache import write_atomic

    try:
        key, source = _describe(builders, title)
    except Exception as error:
        note_fault("make a key for Inductor's code", error)
        key, source = None, ""
    build = functools.partial(_compile, builders)
    library = builders[-1].get_target_file_path()
    write_atomic(library, _blobs.obtain(key, build, source) if key else build())
    _written.add(library)


def _describe(builders: Sequence[Any], title: str) -> tuple[Key | None, str]:
    """The key has the commands, with the content of the files that they name. And the sources."""
    if torch.compiler.config.force_disable_caches:
        return None, ""
    outputs = [builder.get_target_file_path() for builder in builders]
    words: list[Any] = []
    sources: list[str] = []
    for builder in builders:
        compiler, *arguments = shlex.split(builder.get_command_line())
        words.append(compiler)
        for word in arguments:
            if word in outputs:
                words.append(outputs.index(word))
            elif not os.path.isfile(word):
                words.append(word)
            elif word.endswith(".cpp"):
                sources.append(Path(word).read_text(errors="surrogateescape"))
                words.append(len(sources))
            else:
                words.append((word, _core.digest(Path(word).read_bytes())))
    key = _blobs.code_key("inductor library 1", digest_of(words, sources), title, **host.variant())
    return key, "\n".join(sources)


def _compile(builders: Sequence[Any]) -> bytes:
    """Not in Inductor's folder, where another process may be loading a library of that name."""
    from torch._inductor.cpp_builder import run_compile_cmd

    with tempfile.TemporaryDirectory() as folder:
        paths = [builder.get_target_file_path() for builder in builders]
        moved = {path: os.path.join(folder, os.path.basename(path)) for path in paths}
        for builder in builders:
            header = builder._build_option.precompiled_header
            changes = moved | ({header: header.precompile()} if isinstance(header, _Header) else {})
            words = shlex.split(builder.get_command_line())
            run_compile_cmd(shlex.join(changes.get(word, word) for word in words), cwd=folder)
        return Path(moved[paths[-1]]).read_bytes()


def _probe(original: Callable[..., Any], self: Any, code: str) -> Any:
    _thread.is_probing = True
    try:
        return original(self, code)
    finally:
        _thread.is_probing = False


def _path_of(original: Callable[..., Any], self: Any) -> Any:
    """A probe asks for its library's path, builds that if it is missing, and then tries it."""
    if vars(_thread).pop("is_probing", False) and not _is_in_place(original(self)):
        _write_library([self], "inductor probe")
    return original(self)


def _try_probe(original: Callable[..., Any], self: Any, output_path: str) -> Any:
    """That takes a process of its own. A failure may be a passing one, so it is not stored."""
    content = _core.digest(Path(output_path).read_bytes())
    key = _blobs.code_key("inductor probe 1", content, "inductor probe", **host.variant())
    if _blobs.load(key, may_claim=False):
        return True
    if loads := original(self, output_path):
        _blobs.save(key, b"it loads")
    return loads
