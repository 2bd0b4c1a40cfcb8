"""CuPy's kernels in the store, in place of its folder."""

import contextvars
import os
from collections.abc import Callable
from typing import Any

import cupy
from cupy.cuda import compiler
from cupy.cuda._compiler_cache import DiskKernelCacheBackend, KernelCacheBackend

from .._entries import Key
from . import _blobs
from ._common import wrap_all
from ._cuda_source import digest_of_headers, kernel_name

_OWN_HEADERS = os.path.realpath(os.path.dirname(cupy.__file__))  # CuPy's key covers them.
_NVCC_FLAGS = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
_ASK_FOR_FOLDER = ("CUPY_CACHE_DIR", "CUPY_CACHE_SAVE_CUDA_SOURCE")

# The source and the options of the compile under way, which CuPy does not tell its backend.
_request = contextvars.ContextVar[tuple[str, tuple[str, ...]] | None]("request", default=None)


def install() -> None:
    folder = compiler._kernel_cache_backend
    if type(folder) is DiskKernelCacheBackend:
        wrap_all((compiler, "_compile_with_cache_cuda", _compile))
        compiler._set_kernel_cache_backend(_Backend(folder))


def _compile(
    original: Callable[..., Any], source: str, options: Any, *args: Any, **kwargs: Any
) -> Any:
    token = _request.set((source, tuple(options)))
    try:
        with _blobs.compiling():
            return original(source, options, *args, **kwargs)
    finally:
        _request.reset(token)


def _key(name: str) -> Key | None:
    if (request := _request.get()) is None:
        return None
    source, options = request
    flags = " ".join(os.environ.get(variable, "") for variable in _NVCC_FLAGS).split()
    headers = digest_of_headers(source, [*options, *flags], _OWN_HEADERS)
    if headers is None:
        return None
    compiler = " ".join(["CuPy", cupy.__version__, *flags])
    return _blobs.code_key(
        "cupy kernel 1",
        name.encode(),
        kernel_name(source),
        compiler=compiler,
        headers=headers.hex(),
    )


class _Backend(KernelCacheBackend):  # type: ignore[misc]
    """The folder still has what the store cannot key. One that the user asked for has it all."""

    def __init__(self, folder: Any) -> None:
        self._folder = folder
        self._folder_is_wanted = any(map(os.environ.get, _ASK_FOR_FOLDER))

    def load(self, name: str) -> bytes | None:
        key = _key(name)
        content = self._folder.load(name) if self._folder_is_wanted or not key else None
        return content or (_blobs.load(key) if key else None)

    def save(self, name: str, cubin: bytes, source: str) -> None:
        key = _key(name)
        if key and _blobs.has_claimed(key):  # Else a header changed during the compile.
            _blobs.save(key, cubin, source=source)
        if self._folder_is_wanted or not key:
            self._folder.save(name, cubin, source)
