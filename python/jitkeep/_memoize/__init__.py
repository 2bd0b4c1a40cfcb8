import functools
import os
import pickle
from collections.abc import Callable
from contextlib import closing
from typing import Any, Generic, ParamSpec, TypeVar, overload

from .. import _core
from .._keys.encoder import Encoder
from .._keys.stable import StableEncoder
from .._wrapper import Wrapper, name_of
from . import recording
from .call import BYTES_OF_A_SIGNATURE, Call, Inputs, Result

P = ParamSpec("P")
T = TypeVar("T")


def _pickled(value: Any) -> bytes:
    return pickle.dumps(value, protocol=5)  # Earlier ones copy an array once more.


class Memoized(Wrapper, Generic[P, T]):
    """A function whose results stay under jitkeep's limits; `memoize` makes one."""

    def __init__(
        self,
        function: Callable[P, T],
        *,
        size: Callable[[T], int] | None = None,
        share: bool = False,
        persist: bool = False,
        version: str = "",
        dumps: Callable[[T], bytes] = _pickled,
        loads: Callable[[bytes], T] = pickle.loads,
    ) -> None:
        # Public attributes are part of the stored keys of its callers.
        self.size, self.share, self.persist, self.version = size, share, persist, version
        self.dumps, self.loads = dumps, loads
        self._wrap(function, functools.partial(Memoized, **vars(self)))
        self._table = _core.Table(name_of(function))
        self._instance = b"" if persist else os.urandom(16)  # Sets its entries in memory apart.
        self._has_warned = False
        if persist:
            recording.listen()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        encoder = StableEncoder(has_version=bool(self.version)) if self.persist else Encoder()
        if isinstance(encoder, StableEncoder):
            code = (self.__wrapped__, self.dumps, self.loads)
            signature = encoder.digest_of_call(name_of(self.__wrapped__), code, (args, kwargs))
        else:
            signature = encoder.digest((args, kwargs) if kwargs else (args,))
        entry = self._table.find(signature)
        if type(entry) is Result and entry.snapshot is None:
            return entry.value  # type: ignore[no-any-return]

        # The function runs only two frames from here, as a recursive one has few to spare.
        with closing(Call(self, args, kwargs, encoder)) as call:
            while True:
                entry = entry or self._table.install(
                    signature, BYTES_OF_A_SIGNATURE, call.recipe(signature)
                )
                if not isinstance(entry, Inputs):
                    return call.answer(signature, entry)  # type: ignore[no-any-return]
                signature = call.with_inputs(signature, entry.sources)
                entry = self._table.find(signature)

    def clear(self) -> None:
        """Removes its results from memory."""
        self._table.clear()


@overload
def memoize(function: Callable[P, T], /, **options: Any) -> Memoized[P, T]: ...
@overload
def memoize(**options: Any) -> Callable[[Callable[P, T]], Memoized[P, T]]: ...
def memoize(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Keeps the function's results in the memory tier, under the same limit as kernels.

    Threads that want one result wait for one call. The options:

    size: gives the bytes that a result keeps. The default cannot see the memory of C libraries.
    share: gives every caller the very same result, with no copy and no check for changes.
    persist: also stores results on disk and in the remote tier, for other processes.
    version: whatever stored results depend on that Python cannot see, such as a database.
    dumps, loads: turn a result into bytes and back. The default is pickle.
    """
    return (
        functools.partial(Memoized, **options)
        if function is None
        else Memoized(function, **options)
    )
