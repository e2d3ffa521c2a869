"""Independent trials, whose results do not depend on how many workers run them."""

import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from rmtsym._core.arrays import generator
from rmtsym._core.errors import InvalidValueError, shown

Result = TypeVar("Result")


def run(
    trial: Callable[[np.random.Generator], Result],
    count: int,
    rng: Any,
    n_jobs: int | None,
    progress: bool,
) -> list[Result]:
    from joblib import Parallel, delayed, wrap_non_picklable_objects  # slow to import
    from joblib.parallel import get_active_backend
    from tqdm import tqdm

    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise InvalidValueError(
            f"n_jobs must be a number of workers, -1 for all cores, or None, got {shown(n_jobs)}."
        )
    seeds = generator(rng).integers(2**63, size=(count, 2)).tolist()
    # The multiprocessing backend gives all its results at once, so its bar fills at the end.
    streams = get_active_backend()[0].supports_return_generator
    # It also uses plain pickle, which takes no lambda and no local function.
    trial = trial if streams else wrap_non_picklable_objects(trial, keep_wrapper=False)
    parallel = Parallel(n_jobs, return_as="generator" if streams else "list")
    results = parallel(delayed(_seeded)(trial, s) for s in seeds)
    return list(tqdm(results, total=count, unit="trial", disable=not progress))


def _seeded(trial: Callable[[np.random.Generator], Result], seed: list[int]) -> Result:
    """A task holds no state, so it draws the same again if its worker is lost."""
    return trial(np.random.default_rng(seed))
