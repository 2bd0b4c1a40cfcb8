"""What cuda.core compiles, in the store. Its Program is immutable, so we subclass it."""

import copy
import os
from typing import Any

from cuda import core
from cuda.core import ObjectCode, ProgramOptions, utils

from .. import _blobs
from .._cuda_source import digest_of_headers, kernel_name
from .storage import ProgramCache, key_of

_OwnProgram: Any = core.Program
_OwnFolder: Any = utils.FileStreamProgramCache

# With these, a compile prints or leaves files, or reads more than headers.
_NOT_WITH = ("no_cache", "debug", "lineinfo", "pch", "use_pch", "pch_dir", "fdevice_syntax_only")


def install() -> None:
    core.Program = Program
    utils.FileStreamProgramCache = FileStreamProgramCache


class FileStreamProgramCache(_OwnFolder):  # type: ignore[misc]
    """With neither a folder nor a size, it is the store."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        is_default = all(value is None for value in (*args, *kwargs.values()))
        return (
            ProgramCache() if is_default and cls is FileStreamProgramCache else super().__new__(cls)
        )


FileStreamProgramCache.register(ProgramCache)


class Program(_OwnProgram):  # type: ignore[misc]
    def __init__(self, code: Any, code_type: str, options: Any = None) -> None:
        options = ProgramOptions(**options) if isinstance(options, dict) else options
        super().__init__(code, code_type, options)
        self.__source = code if str(code_type).lower() == "c++" else None
        self.__options = options or ProgramOptions()
        self.__first_options = copy.deepcopy(self.__options)
        self.__skipped: str | None = None

    @property
    def handle(self) -> Any:
        """Its user may ask NVRTC for the results, so a compile that the store saved is made up."""
        if self.__skipped and not self.is_closed:
            super().compile(self.__skipped)
            self.__skipped = None
        return super().handle

    def compile(
        self, target_type: str, name_expressions: Any = (), logs: Any = None, *, cache: Any = None
    ) -> Any:
        self.__skipped = None
        is_plain = cache is None and logs is None and not name_expressions and not self.is_closed
        key = self.__key(target_type) if is_plain else None
        with _blobs.compiling():
            if key and (stored := _blobs.load(key)) is not None:
                self.__skipped = target_type
                return getattr(ObjectCode, f"from_{target_type}")(stored, name=self.__options.name)
            built = super().compile(target_type, name_expressions, logs, cache=cache)
            if key and key == self.__key(target_type):  # Else a header changed meanwhile.
                _blobs.save(key, bytes(built.code), source=self.__source or "")
            return built

    def __key(self, target_type: str) -> Any:
        source, options = self.__source, self.__options
        if source is None or any(getattr(options, name, None) for name in _NOT_WITH):
            return None
        if options != self.__first_options:  # Which of them count depends on cuda.core's version.
            return None
        flags = [os.fsdecode(flag) for flag in options.as_bytes("nvrtc")]
        headers = digest_of_headers(source, ["-I", os.path.dirname(options.name or ""), *flags])
        if headers is None or target_type not in ("cubin", "ptx", "ltoir"):
            return None
        try:
            key = utils.make_program_cache_key(
                code=source,
                code_type="c++",
                options=options,
                target_type=target_type,
                extra_digest=headers,
            )
        except ValueError:  # An option has a side effect.
            return None
        return key_of(key, kernel_name(source))
