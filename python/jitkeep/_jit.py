import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from . import _core, _release
from ._tracing import effects, refusals, tree
from ._tracing.scope import Scope
from ._tracing.tensor import Tensor, argument_tensor, as_tensor, refuse_subclass
from ._wrapper import Wrapper, name_of


class WarmUp:
    """A compile in the background."""

    def __init__(self, native: _core.WarmUp) -> None:
        self._native = native

    def done(self) -> bool:
        return self._native.done()

    def wait(self) -> None:
        """Raises the compile's Error, if it failed."""
        while not self.done():
            time.sleep(0.002)  # Ctrl-C works here.
        self._native.wait()


class Jitted(_core.Function, Wrapper):
    """A function that runs as compiled code; `jit` makes one."""

    _has_checks = False

    def __init__(self, function: Callable[..., Any], name: str | None = None) -> None:
        self._wrap(function, functools.partial(Jitted, name=name))
        super().__init__(name or name_of(function))

    def warm_up(self, /, *args: Any, **kwargs: Any) -> WarmUp:
        """Traces this call now, and gets its kernel in the background."""
        return WarmUp(self._warm_up(*args, **kwargs))

    # The native code calls these three.

    def _call_and_copy_into(self, out: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Nothing may be written before the checks have passed."""
        results = tree.leaves(self(*args, **kwargs))
        return _copier().call_into(out, [dynamic(x, range(len(x.shape))) for x in results])

    def _trace(
        self, args: list[Any], kwargs: dict[str, Any], arrays: list[Any], inputs: list[_core.Value]
    ) -> tuple[list[_core.Value], Callable[[list[Any]], Any] | None, str]:
        """Gives the outputs, what makes the result of them, and a description of that."""
        _release.start()
        pending = list(zip(arrays, inputs, strict=True))[::-1]

        def as_traced(leaf: Any) -> Any:
            return argument_tensor(*pending.pop()) if pending and leaf is pending[-1][0] else leaf

        args, kwargs = tree.map_leaves(as_traced, (args, kwargs))
        scope, result = effects.forbid_random(self, lambda: self._run_body(args, kwargs))
        outputs = [as_tensor(leaf)._value for leaf in tree.leaves(result)]
        if scope.has_checks:
            self._has_checks = True
        outputs, fill = scope.with_fault(outputs, tree.Form(result).fastest_fill())
        return outputs, fill, repr((tree.outline(result), scope.errors()))

    def _inline(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        @refusals.noting_refusals
        def as_traced(leaf: Any) -> Any:
            is_array = isinstance(leaf, (np.generic, _core.Dynamic)) or hasattr(
                type(leaf), "__dlpack__"
            )
            return argument_tensor(leaf, as_tensor(leaf)._value) if is_array else leaf

        args, kwargs = tree.map_leaves(as_traced, (args, kwargs))
        with tree.kept_unchanged((args, kwargs)):
            return self.__wrapped__(*args, **kwargs)

    def _run_body(self, args: list[Any], kwargs: dict[str, Any]) -> tuple[Scope, Any]:
        scope = Scope()
        with (
            effects.statics_unchanged(tree.leaves((args, kwargs))),
            tree.kept_unchanged((args, kwargs)),
            refusals.forbid_catching(),
            scope.entered(),
        ):
            return scope, self.__wrapped__(*args, **kwargs)


@functools.cache
def _copier() -> Jitted:
    return Jitted(lambda results: results, "call_into")


@overload
def jit(function: Callable[..., Any], /, *, name: str | None = None) -> Jitted: ...
@overload
def jit(*, name: str | None = None) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Callable[..., Any] | None = None, /, *, name: str | None = None) -> Any:
    """Compiles the function for each signature that it is called with.

    The body gets a Tensor for each NumPy array or scalar, and for anything with DLPack. They may
    nest in tuples, lists and dicts. Any other argument is static: each new value is traced anew.
    The name is for messages and cachectl.
    """
    return functools.partial(Jitted, name=name) if function is None else Jitted(function, name)


def dynamic(array: Any, axes: int | Sequence[int] = 0) -> Any:
    """Leaves the lengths of these axes out of a call's signature, so one kernel serves them all."""
    if array is None or axes is None:
        raise TypeError("dynamic takes an array and its axes, not None")
    refuse_subclass(array)
    return array if isinstance(array, Tensor) else _core.dynamic(array, axes)
