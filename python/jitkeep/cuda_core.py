"""cuda.core's program cache, kept in jitkeep's disk and remote tiers."""

import cuda.core  # noqa: F401 (First, as its import may install the adapter.)

from .adapters.cuda_core.storage import ProgramCache

__all__ = ["ProgramCache"]
