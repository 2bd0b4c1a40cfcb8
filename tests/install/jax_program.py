"""A program that knows nothing of jitkeep, with a new shape at each step."""

import jax
import jax.numpy as jnp

step = jax.jit(jax.grad(lambda w, x: jnp.tanh(x @ w).sum()))
weights = jnp.ones(4)
for length in range(1, 6):
    weights -= 0.1 * step(weights, jnp.linspace(0, 1, 4 * length).reshape(length, 4))
print(weights.tolist())
