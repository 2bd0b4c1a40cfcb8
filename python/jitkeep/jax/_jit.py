import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import jax
import numpy as np

from .. import _core, _dtypes, _release
from .._tokens import token_of
from .._wrapper import Wrapper, name_of
from . import _internals
from ._executables import recipe_of
from ._internals import ArrayImpl, eager_context, placement_of
from ._lowering import lower_flat

_BYTES_OF_A_SIGNATURE = 1500
_BYTES_OF_A_LEAF = 400
_TRACES_BETWEEN_SWEEPS = 64
_NAMING_ARGUMENTS = ("static_argnums", "static_argnames", "donate_argnums", "donate_argnames")

_flatten = jax.tree_util.default_registry.flatten
_traces = itertools.count(1)
_sweeps = 0


def _type_of(leaf: Any) -> Any:
    """What jax.jit would tell apart, or more. None for what only it should judge."""
    kind = type(leaf)
    if kind is ArrayImpl:
        return placement_of(leaf) if leaf._committed else leaf.aval
    if kind is np.ndarray:
        return leaf.shape, leaf.dtype
    if kind in (float, int, bool, complex) or isinstance(leaf, np.generic):
        return kind
    if isinstance(leaf, jax.Array) and not isinstance(leaf, jax.core.Tracer):  # A random key.
        return jax.typeof(leaf), leaf.committed and leaf.sharding
    try:
        return jax.typeof(leaf) if isinstance(leaf, (np.ndarray, int, float, complex)) else None
    except TypeError:
        return None


def _types_of_plain_arrays(args: tuple[Any, ...]) -> list[Any] | None:
    """Arrays alone need no flattening, which costs a tenth of a small call."""
    types = []
    for arg in args:
        if type(arg) is not ArrayImpl:
            return None
        types.append(placement_of(arg) if arg._committed else arg.aval)
    return types


def _as_tuple(given: Any, kind: type) -> tuple[Any, ...]:
    return () if given is None else (given,) if isinstance(given, kind) else tuple(given)


def _static_parameters(function: Any, numbers: Any, names: Any) -> tuple[Any, Any]:
    """As in jax.jit, either list implies the other if that one is not given."""
    numbers_given, names_given = numbers is not None, names is not None
    numbers, names = _as_tuple(numbers, int), _as_tuple(names, str)
    if numbers_given != names_given:
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            return numbers, names
        either = [
            (at, p.name) for at, p in enumerate(parameters) if p.kind is p.POSITIONAL_OR_KEYWORD
        ]
        numbers += tuple(at for at, name in either if name in names and names_given)
        names += tuple(name for at, name in either if at in numbers and numbers_given)
    return numbers, names


def _count_trace() -> None:
    global _sweeps
    if next(_traces) % _TRACES_BETWEEN_SWEEPS == 0:
        _sweeps += 1
        _internals.forget_library_traces()


class Jitted(Wrapper):
    """Stands in for what jax.jit returns; `jit` makes one."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._stand_for(function, functools.partial(Jitted, **options))
        self._options: dict[str, Any] = {
            name: tuple(value) if name in _NAMING_ARGUMENTS and _is_list(value) else value
            for name, value in options.items()
        }
        self._renew_plain_jit()  # JAX checks the options now.
        self._static_numbers, self._static_names = _static_parameters(
            function, self._options.get("static_argnums"), self._options.get("static_argnames")
        )
        self._has_statics = bool(self._static_numbers or self._static_names)
        self._table = _core.Table(name_of(function))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        context = eager_context()
        if context is None:
            return self._plain_jit()(*args, **kwargs)
        leaves: Sequence[Any] = args
        types = None if kwargs or self._has_statics else _types_of_plain_arrays(args)
        if types is None:
            statics, trees = (
                self._split(args, kwargs) if self._has_statics else ((), (args, kwargs))
            )
            leaves, tree = _flatten(trees)
            signature = (tree, statics, context, *map(_type_of, leaves))
        else:
            signature = (None, (), context, *types)
        found = self._table.find(signature) or self._learn(signature, leaves, args, kwargs)
        if found is None:
            return self._plain_jit()(*args, **kwargs)
        call, binding = found
        return binding.results.unflatten(call(*binding.captures, *leaves))

    def lower(self, /, *args: Any, **kwargs: Any) -> jax.stages.Lowered:
        """As JAX's. What you compile from it is yours, and not in the cache."""
        return self._fresh_jit().lower(*args, **kwargs)  # type: ignore[no-any-return]

    def trace(self, /, *args: Any, **kwargs: Any) -> jax.stages.Traced:
        return self._fresh_jit().trace(*args, **kwargs)  # type: ignore[no-any-return]

    def eval_shape(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.trace(*args, **kwargs).out_info

    def clear_cache(self) -> None:
        """Removes its executables from memory."""
        self._renew_plain_jit()
        self._table.clear()

    def _fresh_jit(self) -> Any:
        """JAX keeps a trace while its function lives, so it only sees ones that die soon."""
        function = self.__wrapped__

        @functools.wraps(function, updated=())
        def stand_in(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        stand_in.__name__ = name_of(function)
        return jax.jit(stand_in, **self._options)

    def _plain_jit(self) -> Any:
        if self._deferred[0] != _sweeps:
            self._renew_plain_jit()
        return self._deferred[1]

    def _renew_plain_jit(self) -> None:
        self._deferred = (_sweeps, self._fresh_jit())
        self._signatures_with_references: set[Any] = set()

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        count = len(args)
        positions = {at % count for at in self._static_numbers if -count <= at < count}
        statics = [(at, args[at]) for at in positions]
        statics += [(name, kwargs[name]) for name in self._static_names if name in kwargs]
        dynamic = (
            tuple(arg for at, arg in enumerate(args) if at not in positions),
            {name: arg for name, arg in kwargs.items() if name not in self._static_names},
        )
        try:
            return tuple((place, token_of(value)) for place, value in statics), dynamic
        except TypeError as error:
            raise ValueError(f"Non-hashable static arguments are not supported: {error}") from error

    def _learn(self, signature: Any, leaves: Sequence[Any], args: Any, kwargs: Any) -> Any:
        """The executable and its binding, or None if the call is for jax.jit."""
        _, statics, _, *types = signature
        if any(known is None for known in types) or signature in self._signatures_with_references:
            return None
        _release.start()
        _count_trace()
        traced = self.trace(*args, **kwargs)
        if not _internals.is_plain(traced.jaxpr):
            self._signatures_with_references.add(signature)
            return None
        options = {k: v for k, v in self._options.items() if k not in _NAMING_ARGUMENTS}
        lowered, binding = lower_flat(traced, leaves, options)
        words = [_dtypes.in_words(aval.dtype, aval.shape) for aval in traced.jaxpr.in_avals]
        words += [token.words for _, token in statics]
        recipe = recipe_of(
            lowered, options.get("compiler_options"), name_of(self.__wrapped__), words
        )
        size = _BYTES_OF_A_SIGNATURE + _BYTES_OF_A_LEAF * (len(leaves) + binding.results.num_leaves)
        size += sum(capture.nbytes for capture in binding.captures)
        size += sum(token.size for _, token in statics)
        return self._table.learn(signature, binding, size, recipe), binding


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """As jax.jit and with its options, but the executables stay under jitkeep's limits.

    Closures, threads and processes that lower to the same program share one compile.
    """
    return functools.partial(Jitted, **options) if function is None else Jitted(function, **options)
