"""An XLA executable as an entry: its key, its size and its stored form."""

import functools
import hashlib
import os
import platform
import re
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jaxlib.version
from jax.experimental import serialize_executable

from .._entries import Key, Recipe
from . import _internals

# XLA does not tell what an executable keeps. docs/performance.md compares this with the OS's count.
_BYTES_OF_ANY = 100_000
_BYTES_PER_STORED_BYTE = 12
_BYTES_PER_SOURCE_BYTE = 100  # For one that has no stored form.

# Where things are logged or stored does not change them.
_IRRELEVANT_SETTINGS = re.compile("cache|log|dump|debug|traceback|transfer_guard|distributed|host")

Call = Callable[..., Any]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()


@functools.cache
def _processor() -> str:
    """XLA compiles for every feature that the host has."""
    listed = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return f"{platform.machine()} {_digest(listed and listed[1])[:16]}"


def _settings() -> str:
    return _digest(
        sorted(
            (name, str(value))
            for name, value in jax.config.values.items()
            if not _IRRELEVANT_SETTINGS.search(name) and " at 0x" not in str(value)
        )
    )


def _variant(devices: Sequence[Any]) -> dict[str, str]:
    client = devices[0].client
    kinds = ", ".join(f"{device.device_kind} {device.id}" for device in devices)
    versions = f"jax {jax.__version__}, jaxlib {jaxlib.version.__version__}"
    return {
        "compiler": f"{versions}, {client.platform_version}",
        "target": f"{kinds} on {_processor()}",
        "flags": " ".join(os.environ.get(name, "") for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")),
        "settings": _settings(),
    }


def recipe_of(
    lowered: jax.stages.Lowered, options: object, function: str, arguments: Sequence[str]
) -> Recipe:
    """Its value is a Call. `lowered` takes and gives arrays alone, and is not named by the user."""
    source = lowered.as_text()
    devices = _internals.devices_of(lowered)
    is_shared = not _internals.is_tied_to_process(lowered) and jax.process_count() == 1
    donated = lowered.donate_argnums
    content = _digest(source, _internals.calling_convention(lowered), donated, options)
    stored: bytes | None = None

    def load(serialized: bytes) -> tuple[Call, int]:
        compiled = serialize_executable.deserialize_and_load(
            serialized, lowered.in_tree, lowered.out_tree, devices[0].client, devices
        )
        size = _BYTES_OF_ANY + _BYTES_PER_STORED_BYTE * len(serialized)
        return _internals.quickest_call(compiled), size

    def build() -> tuple[Call, int]:
        nonlocal stored
        compiled = lowered.compile()
        if is_shared:
            try:
                serialized = serialize_executable.serialize(compiled)[0]
                loaded = load(serialized)  # A third smaller than what the compiler leaves.
            except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError):
                pass  # Not every back end can serialise.
            else:
                stored = serialized
                return loaded
        size = _BYTES_OF_ANY + _BYTES_PER_SOURCE_BYTE * len(source)
        return _internals.quickest_call(compiled), size

    identity = content.encode() if is_shared else uuid.uuid4().bytes
    key = Key("jax.jit 1", identity, _variant(devices), function, arguments, source)
    return Recipe(key, build, (lambda _: stored) if is_shared else None, load, is_for_jax=True)
