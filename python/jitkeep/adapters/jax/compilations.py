"""A request to XLA, complete enough to make again once JAX has freed its MLIR module."""

import functools
import io
import os
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jaxlib.version
import numpy as np

from ..._entries import Key
from ..._keys.stable import digest_of
from .._common import processor
from .descriptions import Description
from .private import PassManager, cache_key, config, mlir

# These call Python objects by their addresses while XLA compiles.
_CALLS_WHILE_COMPILING = (b"CustomSPMDPartitioning", b"InspectSharding")
_LARGEST_CONSTANT_SHOWN = 16


class Compilation:
    def __init__(
        self, compile: Callable[..., Any], arguments: dict[str, Any], description: Description
    ) -> None:
        """`compile` is JAX's compile_or_get_cached, and `arguments` are all of its, by name."""
        self._compile, self._arguments = compile, dict(arguments)
        self.bytecode = _bytecode_of(self._arguments.pop("computation"))
        self.backend = arguments["backend"]
        self.callbacks = list(arguments["host_callbacks"])
        self._devices = arguments["executable_devices"]
        self._options = arguments["compile_options"]

        calls_while_compiling = any(name in self.bytecode for name in _CALLS_WHILE_COMPILING)
        # Callbacks are bound when an executable is loaded, and JAX 0.7 cannot bind them then.
        cannot_load = bool(self.callbacks) and jax.__version_info__ < (0, 8)
        self.is_storable = not (calls_while_compiling or cannot_load)
        self.is_shared = not (calls_while_compiling or self.callbacks)
        # Loading binds a custom call to its handler, and on an accelerator it can stall the device.
        self.can_load_early = self.backend.platform == "cpu" and b"custom_call" not in self.bytecode
        self.instance = str(id(self.backend)) if self.is_shared else uuid.uuid4().hex

        # XLA reads XLA_FLAGS only once, so the options are what tells the flags in force.
        options = _fields_of(cache_key._hash_serialized_compile_options, self._options)
        variant = _variant_for(self.backend, self._devices)
        options_digest = digest_of(cache_key.custom_hook(), options)
        variant["options"] = options_digest.hex()
        self.key = Key("xla executable 1", digest_of(self.bytecode), variant, **description)
        self.name = self.key.content + options_digest  # Among those for the same devices.

    def key_of(self, name: bytes) -> Key:
        """Of another compilation for these devices."""
        content, options = name[: len(self.key.content)], name[len(self.key.content) :]
        return Key(self.key.kind, content, {**self.key.variant, "options": options.hex()})

    def has_devices_of(self, other: "Compilation") -> bool:
        return self.backend is other.backend and self._devices == other._devices

    def module(self) -> Any:
        return mlir.ir.Module.parse(self.bytecode, mlir.make_ir_context())

    def compile(self, module: Any) -> Any:
        """JAX's own persistent cache may serve it."""
        return self._compile(computation=module, **self._arguments)

    def compile_uncached(self, compile_and_load: Callable[..., Any]) -> Any:
        return compile_and_load(
            self.backend, self.module(), self._devices, self._options, self.callbacks
        )

    def load(self, stored: bytes) -> Any:
        callbacks = [self.callbacks] if self.callbacks else []
        return self.backend.deserialize_executable(stored, self._devices, self._options, *callbacks)

    def load_other(self, stored: bytes) -> Any:
        """For these devices, with the options that it was compiled with."""
        return self.backend.deserialize_executable(stored, self._devices)


def text_of(module: Any) -> str:
    return str(module.operation.get_asm(large_elements_limit=_LARGEST_CONSTANT_SHOWN))


def _bytecode_of(module: Any) -> bytes:
    """Without locations, unless JAX is set to tell programs apart by them."""
    operation = module.operation
    with module.context:
        if not config.compilation_cache_include_metadata_in_key.value:
            operation = operation.clone(ip=False).operation
            PassManager.parse("builtin.module(strip-debuginfo)").run(operation)
        output = io.BytesIO()
        operation.write_bytecode(output)
    return output.getvalue()


def _variant_for(backend: Any, devices: Any) -> dict[str, str]:
    versions = f"jax {jax.__version__}, jaxlib {jaxlib.version.__version__}"
    kinds = ", ".join(sorted({device.device_kind for device in devices}))
    ids = ",".join(str(device.id) for device in devices)
    target = f"{kinds} {ids} on {_hardware(backend.platform, devices)}"
    if jax.process_count(backend) > 1:
        target += f" in process {backend.process_index()} of {jax.process_count(backend)}"
    return {"compiler": f"{versions}, {backend.platform_version}", "target": target}


def _hardware(platform: str, devices: Any) -> str:
    if platform == "cpu":
        return processor()
    devices = _fields_of(cache_key._hash_accelerator_config, np.array(list(devices)))
    return f"{platform} {digest_of(_tpu_flags(), devices).hex()}"


def _fields_of(add_to_hash: Callable[[Any, Any], None], subject: Any) -> list[bytes]:
    """What one of JAX's functions would add to JAX's own key."""
    fields: list[bytes] = []
    add_to_hash(SimpleNamespace(update=fields.append), subject)
    return fields


@functools.cache
def _tpu_flags() -> str:
    """They are read once too, and are not among the options."""
    return os.environ.get("LIBTPU_INIT_ARGS", "")
