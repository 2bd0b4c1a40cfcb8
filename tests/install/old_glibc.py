"""What jitkeep does in its own way before glibc 2.35."""

import math
import os

import numpy as np

import jitkeep

reading, writing = os.pipe()
os.set_inheritable(writing, True)

for dtype, tolerance in ((np.float32, 1e-6), (np.float64, 1e-14)):
    x = np.linspace(0.1, 2, 37, dtype=dtype)
    for name in ("erf", "exp", "log", "log1p", "sin", "cos", "tanh"):
        traced = jitkeep.jit(lambda x, name: getattr(jitkeep, name)(x))
        expected = [getattr(math, name)(float(one)) for one in x]
        np.testing.assert_allclose(traced(x, name), expected, rtol=tolerance, atol=tolerance)

# The helpers that have started meanwhile hold no descriptor of ours.
os.close(writing)
os.set_blocking(reading, False)
assert os.read(reading, 1) == b""
