"""Numbers for hashable values, so that they can stand in keys."""

import itertools
import reprlib
import weakref


class Token:
    __slots__ = ("__weakref__", "serial", "words")

    def __init__(self, value: object) -> None:
        self.serial = next(_serials)
        self.words = reprlib.repr(value).encode(errors="replace").decode()


_serials = itertools.count()
_tokens: weakref.WeakValueDictionary[object, Token] = weakref.WeakValueDictionary()


def token_of(value: object) -> Token:
    """Equal values of one type get the same token while anybody keeps it."""
    key = (type(value), value)
    try:
        token = _tokens.get(key)
    except TypeError:
        raise TypeError(
            f"an argument of type {type(value).__name__} is not an array, a tuple, a list or a "
            "dict, so it must be hashable"
        ) from None
    return token or _tokens.setdefault(key, Token(value))
