"""For cachectl doctor: prints the version of each framework that is installed, importing none."""

import importlib.metadata
import json

from . import FRAMEWORKS


def _version(name: str) -> str | None:
    # Builds for one platform, such as cupy-cuda13x, have names of their own.
    for distribution in (FRAMEWORKS[name].get("distribution", name), *_providers.get(name, ())):
        for found in importlib.metadata.distributions(name=distribution):
            return found.version
    return None


_providers = importlib.metadata.packages_distributions()
print(json.dumps({name: _version(name) for name in FRAMEWORKS}))
