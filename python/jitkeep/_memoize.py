import functools
import operator
import pickle
import sys
import uuid
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from . import _core, _dtypes, _release
from ._content import Encoder
from ._entries import Key, Recipe
from ._sizes import size_of
from ._wrapper import Wrapper, name_of

P = ParamSpec("P")
T = TypeVar("T")

_BYTES_OF_A_SIGNATURE = 400


class Memoized(Wrapper, Generic[P, T]):
    """A function whose results stay under jitkeep's limits; `memoize` makes one."""

    def __init__(
        self,
        function: Callable[P, T],
        *,
        size: Callable[[T], int] = size_of,
        persist: bool = False,
        version: str = "",
        dumps: Callable[[T], bytes] = pickle.dumps,
        loads: Callable[[bytes], T] = pickle.loads,
    ) -> None:
        options: dict[str, Any] = {"persist": persist, "version": version}
        options |= {"size": size, "dumps": dumps, "loads": loads}
        self._stand_for(function, functools.partial(Memoized, **options))
        self._size, self._dumps, self._loads = size, dumps, loads
        self._persist = persist
        self._version = f"{version} on {sys.implementation.cache_tag}"
        self._identity = uuid.uuid4().bytes
        self._table = _core.Table(name_of(function))

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        encoder = Encoder(lasting=self._persist)
        signature = encoder.encode((args, dict(sorted(kwargs.items()))))
        if found := self._table.find(signature):
            return found[0][0]  # type: ignore[no-any-return]

        def sized(value: T) -> tuple[Any, int]:
            size = operator.index(self._size(value))
            if size < 0:
                raise ValueError(f"`size` gave {size} bytes")
            # The entry keeps the tokens, or an equal argument would come to have another.
            return (value, encoder.tokens), size + sum(token.size for token in encoder.tokens)

        identity = encoder.encode(self.__wrapped__) if self._persist else self._identity
        key = Key(
            "memoize 1",
            identity + signature,
            {"version": self._version},
            function=name_of(self.__wrapped__),
            arguments=[_dtypes.value_in_words(argument) for argument in (*args, *kwargs.values())],
        )
        recipe = Recipe(
            key,
            build=lambda: sized(self.__wrapped__(*args, **kwargs)),
            serialize=(lambda entry: bytes(self._dumps(entry[0]))) if self._persist else None,
            deserialize=lambda stored: sized(self._loads(stored)),
        )
        _release.start()
        return self._table.learn(signature, None, _BYTES_OF_A_SIGNATURE, recipe)[0]  # type: ignore[no-any-return]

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
    persist: also stores results on disk and in the remote tier, for other processes.
    version: whatever else stored results depend on, such as globals or a library's version.
    dumps, loads: turn a result into bytes and back. The default is pickle.
    """
    return (
        functools.partial(Memoized, **options)
        if function is None
        else Memoized(function, **options)
    )
