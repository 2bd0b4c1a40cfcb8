"""Numbers for hashable values, so that they can stand in keys."""

import itertools
import types
import weakref

from ._dtypes import value_in_words
from ._sizes import size_of

_BYTES_OF_A_TOKEN = 400


class Token:
    __slots__ = ("__weakref__", "serial", "size", "words")

    def __init__(self, value: object, key: object) -> None:
        self.serial = next(_serials)
        self.size = _BYTES_OF_A_TOKEN + size_of(key)  # The table keeps the key for it.
        self.words = value_in_words(value).encode(errors="replace").decode()


class _Identity:
    """Equals another of the same living object, and does not keep that alive."""

    __slots__ = ("_address", "_reference")

    def __init__(self, value: object) -> None:
        self._address, self._reference = id(value), weakref.ref(value)

    def __hash__(self) -> int:
        return self._address

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self._reference() is other._reference() is not None


_serials = itertools.count()
_tokens: weakref.WeakValueDictionary[object, Token] = weakref.WeakValueDictionary()


def _key_of(value: object) -> object:
    """What equals only itself cannot come again once it has died, so it need not be kept."""
    kind = type(value)
    if isinstance(value, types.MethodType) and type(value.__self__).__weakrefoffset__:
        return _Identity(value.__self__), _key_of(value.__func__)
    if kind.__eq__ is object.__eq__ and kind.__hash__ is not None and kind.__weakrefoffset__:
        return _Identity(value)
    return kind, value


def token_of(value: object) -> Token:
    """Equal values of one type get the same token while anybody keeps it."""
    key = _key_of(value)
    try:
        token = _tokens.get(key)
    except TypeError:
        raise TypeError(
            f"an argument of type {type(value).__name__} is not an array, a tuple, a list or a "
            "dict, so it must be hashable"
        ) from None
    return token or _tokens.setdefault(key, Token(value, key))
