"""Settings shared by the tests and the docstring examples."""

import os

# The tests run in parallel processes, and BLAS threads on top of those only compete.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

from hypothesis import Phase, settings

from rmtsym import *  # noqa: F403  (before pytest imports its modules one by one, for their doctests)

# Shrinking a failure would solve hundreds of laws more, so the first one found is reported.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
