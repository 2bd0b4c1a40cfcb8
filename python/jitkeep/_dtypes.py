from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def named(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        try:
            import ml_dtypes  # noqa: F401 (It registers the name.)
        except ImportError as error:
            raise ImportError("NumPy has no bfloat16 without the package ml_dtypes") from error
    return np.dtype(name)


def name_of(dtype: DTypeLike) -> str:
    return "bfloat16" if isinstance(dtype, str) and dtype == "bfloat16" else np.dtype(dtype).name


def describe(dtype: object, shape: tuple[int, ...]) -> str:
    """As the library writes an array: "f32[32, 16]"."""
    short = str(dtype).replace("float", "f").replace("uint", "u").replace("int", "i")
    return f"{short}{list(shape)}"
