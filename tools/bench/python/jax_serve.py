"""JAX's side of serving.py, which has the protocol."""

import sys
import time
from functools import partial

import jax
import numpy as np

from models import JAX, layer

lengths = [int(word) for word in input().split()]
values = np.full((max(lengths) + 16, 16), 0.01, np.float32)
w, b = jax.device_put((values[:16], values[0]))
function = jax.jit(partial(layer, JAX))
for rows in lengths:
    start = time.monotonic_ns()
    function(values[:rows], w, b).block_until_ready()
    print(start, time.monotonic_ns(), flush=True)
sys.stdin.read()
