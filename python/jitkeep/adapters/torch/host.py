"""What Inductor's keys leave out, as its folder is meant to stay on one machine."""

import functools
import os
import sys

import torch

from ..._keys.stable import digest_of
from .._common import processor

_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


def variant() -> dict[str, str]:
    from torch._inductor import cpp_builder, exc

    try:
        compiler = cpp_builder.get_compiler_version_info(cpp_builder.get_cpp_compiler())
    except exc.InvalidCxxCompiler:  # Programs for GPUs need none.
        compiler = ""
    toolchain = digest_of(_versions(), compiler, list(map(os.environ.get, _SEARCH_PATHS)))
    return {
        "compiler": f"PyTorch {torch.__version__} {toolchain.hex()}",
        "target": f"{processor()} {os.environ.get('ATEN_CPU_CAPABILITY', '')}".strip(),
    }


@functools.cache
def _versions() -> list[str | None]:
    libc = os.confstr("CS_GNU_LIBC_VERSION")
    return [torch.version.git_version, torch.__file__, sys.version, libc]


def has_chosen_folder() -> bool:
    """The default one is not read: it may hold another processor's code, and would hide hits."""
    from torch._inductor.runtime.cache_dir_utils import cache_dir, default_cache_dir

    return bool(cache_dir() != os.path.abspath(default_cache_dir()))
