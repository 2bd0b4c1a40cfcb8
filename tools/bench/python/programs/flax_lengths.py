"""COUNT training steps of a small attention model on lengths from 8 to 207, `jit` or `eager`."""

import sys
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

import steps


class Model(nn.Module):  # type: ignore[misc]
    @nn.compact  # type: ignore[untyped-decorator]
    def __call__(self, x: Any) -> Any:
        h = nn.Dense(16)(x)
        h = h + nn.SelfAttention(num_heads=2)(h)
        return nn.Dense(1)(nn.relu(h).mean(axis=1))[:, 0]


def step(params: Any, state: Any, x: Any, y: Any) -> Any:
    def loss(params: Any) -> Any:
        return optax.l2_loss(model.apply(params, x), y).mean()

    value, gradients = jax.value_and_grad(loss)(params)
    updates, state = optimizer.update(gradients, state)
    return optax.apply_updates(params, updates), state, value


train: Any = jax.jit(step) if sys.argv[2] == "jit" else step
model, optimizer, random = Model(), optax.adam(1e-2), np.random.default_rng(0)
params = model.init(jax.random.key(0), jnp.zeros((8, 8, 4)))
state = optimizer.init(params)
for _ in range(int(sys.argv[1])):
    x = jnp.asarray(random.standard_normal((8, random.integers(8, 208), 4), np.float32))
    x = x / x.std()
    params, state, value = train(params, state, x, x[:, :, 0].mean(axis=1))
    steps.note(float(value))
