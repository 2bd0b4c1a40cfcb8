"""One svi.run for each of COUNT datasets of different sizes, from a pool of threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO

import steps

LOCK = threading.Lock()  # NumPyro has one handler stack for all threads.


def model(data: Any, times: Any, mask: Any) -> None:
    slope = numpyro.sample("slope", dist.Normal(0.0, 2.0))
    sigma = numpyro.sample("sigma", dist.HalfNormal(1.0))
    with (
        numpyro.plate("pixels", data.shape[1]),
        numpyro.plate("visits", data.shape[0]),
        numpyro.handlers.mask(mask=mask),
    ):
        numpyro.sample("obs", dist.Normal(slope * times, sigma), obs=data)


def guide(data: Any, times: Any, mask: Any) -> None:
    loc = numpyro.param("loc", jnp.zeros(2))
    scale = numpyro.param("scale", jnp.full(2, 0.1), constraint=dist.constraints.positive)
    numpyro.sample("slope", dist.Normal(loc[0], scale[0]))
    numpyro.sample("sigma", dist.LogNormal(loc[1], scale[1]))


def fit(index: int) -> None:
    random = np.random.default_rng(index)
    shape = (20, 500 + index)
    times = random.uniform(-0.2, 1.0, shape).astype(np.float32)
    data = 1.5 * times + 0.3 * random.standard_normal(shape, np.float32)
    with LOCK:
        svi = SVI(model, guide, numpyro.optim.Adam(step_size=0.05), loss=Trace_ELBO())
        found = svi.run(jax.random.PRNGKey(index), 200, data, times, times > 0, progress_bar=False)
        steps.note([index, float(found.losses[-1])])


with ThreadPoolExecutor(4) as pool:
    list(pool.map(fit, range(int(sys.argv[1]))))
