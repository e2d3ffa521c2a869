"""The size and the number of simulations that would see a given relative error."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

# The resolution that a check expects at a size n, for each of some numbers of trials.
Forecast = Callable[[int, np.ndarray], np.ndarray]

MAX_TRIALS = 10**5
MAX_WORK = 1e12  # that of diagonalising a thousand matrices of side 1000, which takes minutes
_OVERHEAD = 1e7  # the work of a trial, however small its matrices
_MARGIN = 0.9  # a plan aims at this share of its goal, as the spreads that it knows are estimates
_GROWTH = 1.2  # from each size or number of trials that is considered to the next
_HORIZON = 10**9  # past which a plan is not worth naming


class Plan(NamedTuple):
    """Simulations to run, and their total work."""

    n: int
    trials: int
    work: float


def cheapest(
    forecasts: Sequence[Forecast],
    goal: float,
    work: Callable[[int], float],
    sizes: Sequence[int],
    counts: Sequence[int],
) -> Plan | None:
    """The least work, among these rising sizes and numbers of trials, that resolves every check.

    It is None if there is none. The forecasts come with the weakest first, to save time.
    """
    best = None
    for n in sizes:
        each = work(n) + _OVERHEAD
        if each * counts[0] >= (np.inf if best is None else best.work):
            break
        enough = np.array(counts)
        for forecast in forecasts:
            enough = enough[forecast(n, enough) <= _MARGIN * goal]
            if not enough.size:
                break
        if enough.size and (best is None or each * enough[0] < best.work):
            best = Plan(n, int(enough[0]), each * enough[0])
    return best


def ladder(start: int, step: int) -> Iterator[int]:
    """Multiples of a step, from the start on, each about a fifth larger than the last."""
    value = start
    while value <= _HORIZON:
        yield value
        value = step * ceil(_GROWTH * value / step)
