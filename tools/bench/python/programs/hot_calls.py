"""Hot calls of JAX, in microseconds of CPU time. Each is the best of its turns."""

import time
import timeit

import jax
import jax.numpy as jnp

import steps

x = jnp.ones(4)
double = jax.jit(lambda x: x * 2)
calls = {"a hot jit call": lambda: double(x), "a hot eager operation": lambda: jax.lax.neg(x)}
timers = {name: timeit.Timer(call, timer=time.thread_time) for name, call in calls.items()}
steps.note({name: min(timer.repeat(150, 1000)) * 1e3 for name, timer in timers.items()})
