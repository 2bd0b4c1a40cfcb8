"""Numbers that stand in keys for objects whose identity matters. None is ever used twice."""

import itertools
import weakref

from .._sizes import size_of

_BYTES_OF_A_TOKEN = 400


class Token:
    """For a value that cannot be weakly referred to. It keeps the value alive."""

    __slots__ = ("__weakref__", "serial", "size", "value")

    def __init__(self, value: object) -> None:
        self.serial = next(_serials)
        self.size = _BYTES_OF_A_TOKEN + size_of(value)
        self.value = value


_serials = itertools.count()
_living: dict[int, tuple[int, weakref.ref[object]]] = {}
_tokens: weakref.WeakValueDictionary[object, Token] = weakref.WeakValueDictionary()


def serial_of(value: object) -> int:
    """The same for as long as the object lives. It must allow weak references."""
    address = id(value)
    if known := _living.get(address):
        return known[0]
    reference = weakref.ref(value, lambda _, forget=_living.pop: forget(address, None))  # type: ignore[misc]
    return _living.setdefault(address, (next(_serials), reference))[0]


def token_of(value: object, key: object) -> Token:
    """Values with equal keys get the same token while anybody keeps it."""
    return _tokens.get(key) or _tokens.setdefault(key, Token(value))
