"""NUTS with two parallel chains, for each of COUNT datasets of different sizes."""

import sys
from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

import steps

numpyro.set_host_device_count(2)


def model(x: Any, y: Any) -> None:
    weights = numpyro.sample("weights", dist.Normal(0.0, 5.0).expand([3]).to_event())
    sigma = numpyro.sample("sigma", dist.HalfNormal(1.0))
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.Normal(x @ weights, sigma), obs=y)


for index in range(int(sys.argv[1])):
    random = np.random.default_rng(index)
    x = random.standard_normal((100 + index, 3), np.float32)
    y = x @ np.array([1.5, -2.0, 0.5], np.float32) + 0.5 * random.standard_normal(
        len(x), np.float32
    )
    mcmc = MCMC(NUTS(model), num_warmup=100, num_samples=100, num_chains=2, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(index), x, y)
    steps.note(float(np.mean(np.asarray(mcmc.get_samples()["sigma"]))))
