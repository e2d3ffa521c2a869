"""When a product of independent ratios of χ² variables first falls below a level.

Its logarithm is a random walk. The density of the paths that have not yet crossed is smooth above
the barrier, so each step is a convolution by the trapezoid rule, with Gregory's end correction.
"""

import numpy as np
from scipy import special
from scipy.fft import irfft, next_fast_len, rfft

from rmtsym._core.errors import TooLargeError

_RESOLUTION = 8  # points in one standard deviation of the narrowest step
_NEGLIGIBLE = 1e-13
_MAX_WORK = 10**8

_ORDERS = np.arange(8)
_GREGORY = 1 + np.linalg.solve(
    _ORDERS ** _ORDERS[:, None], special.bernoulli(len(_ORDERS))[1:] / (_ORDERS + 1)
)


def first_passage(top: int, bottom: int, barrier: float) -> np.ndarray:
    """Entry k is the chance that k is the least with Σ log(χ²(top − j)/χ²(bottom − j)) < barrier.

    The sum is over j < k, and the barrier is negative. As χ²(0) is 0, k is at most top + 1.
    """
    if top == 0:
        return np.array([0.0, 1.0])
    spacing = min(np.sqrt(special.polygamma(1, [top / 2, bottom / 2]).sum()), 1) / _RESOLUTION
    _require_feasible(top, bottom, barrier)
    masses, start, alive = np.ones(1), -barrier / spacing, [1.0]  # start is in steps of the grid
    for j in range(top):
        a, b = (top - j) / 2, (bottom - j) / 2
        ends = special.logit(special.betaincinv([a, b], [b, a], _NEGLIGIBLE / 100)) * [1, -1]
        if not np.isfinite(ends[1]):  # a quantile this near 1 is lost; the tail is a gamma's
            ends[1] = np.log(special.gammainccinv(a, _NEGLIGIBLE / 100) / b) + 0.1
        places = np.arange(np.floor(start + ends[0] / spacing), start + ends[1] / spacing + 1)
        x = (places - start) * spacing
        kernel = a * x - (a + b) * np.logaddexp(0, x)
        kernel = np.exp(kernel - kernel.max())
        length = len(masses) + len(kernel) - 1
        size = next_fast_len(length, real=True)
        masses = irfft(rfft(masses, size) * rfft(kernel / kernel.sum(), size), size)[:length]
        (kept,) = np.nonzero(masses > _NEGLIGIBLE * masses.max())
        first = max(kept[0], -int(places[0]))
        masses, start = masses[first : kept[-1] + 1], places[0] + first
        if start == 0:
            masses[: len(_GREGORY)] *= _GREGORY[: len(masses)]
        if masses.sum() < _NEGLIGIBLE:
            break
        alive.append(masses.sum())
    return -np.diff(np.minimum.accumulate([1, *alive, 0])) + 0.0


def _require_feasible(top: int, bottom: int, barrier: float) -> None:
    """The grid widens as the root of the steps, and the drift alone bounds those roughly."""
    j = np.arange(min(top, 10**5))
    steps = np.count_nonzero(np.cumsum(np.log((top - j) / (bottom - j))) > barrier)
    if 16 * _RESOLUTION * steps**1.5 > _MAX_WORK:
        most = (_MAX_WORK / (16 * _RESOLUTION)) ** (2 / 3)
        raise TooLargeError(
            f"the halting time is {steps} or more, and the limit for its exact law is {most:.0f}. "
            f"Use asymptotic_halting or sample_halting_times."
        )
