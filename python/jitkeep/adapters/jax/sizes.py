"""Estimates of what JAX's objects take, as neither it nor XLA tells.

They are fitted to malloc's counts on the CPU. docs/performance.md compares their sum with the OS's.
"""

UNKNOWN_EXECUTABLE = 200_000
EMPTY_MODULE = 180_000  # With its share of an MLIR context.
RECORD = 1500
TRACE = 4000  # With its key.
JITTED_FUNCTION = 4000
CALL = 12_000  # With its compile options.
ARRAY_OF_A_CALL = 400
JAXPR = 2000
EQUATION = 1000
VARIABLE = 150


def _code_in(bytecode: bytes) -> int:
    """The rest of a large module is constants."""
    return min(len(bytecode), 256 << 10)


def of_module(bytecode: bytes) -> int:
    """Above that of an empty one."""
    return len(bytecode) + 13 * _code_in(bytecode)


def of_executable(bytecode: bytes, stored: bytes | None, is_deserialized: bool) -> int:
    code = 50 * _code_in(bytecode) if stored is None else max(len(stored) - len(bytecode), 0)
    constants = 3 * len(bytecode)  # XLA has them twice, and we keep the bytecode.
    return (70_000 if is_deserialized else 140_000) + 11 * code + constants
