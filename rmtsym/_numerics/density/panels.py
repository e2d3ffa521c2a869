"""The density between two anchors as Chebyshev series, in variables that undo its edges.

Each half of the interval belongs to its anchor. There x = anchor ± length·u^q for u in [0, 1], the
density is uᵏ·f(u), and f is analytic and positive. The range of u is cut into panels until f is
resolved on each to round-off, relative to its smallest value. An anchor at infinity is measured
from the other one, with a negative q.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.polynomial import legendre

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import EdgeExponent

ORDER = 24
_FEW_POWERS = 8  # of u, which Legendre's nodes take in beside a series of that order
FADED = 1e-80  # a mass so small that a table calls its density 0
BLIND = 2.0**-200  # the share of a half interval, at a rough anchor, that is left unresolved


def nodes(count: int) -> np.ndarray:
    """Chebyshev points of the first kind on [0, 1], from right to left."""
    return np.sin(np.pi * (np.arange(count)[::-1] + 0.5) / (2 * count)) ** 2


@lru_cache(64)
def gauss(count: int, exponent: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Gauss's nodes and weights on [0, 1], for the weight u^exponent."""
    if float(exponent).is_integer() and exponent <= _FEW_POWERS:
        x, weights = legendre.leggauss(count)
        return (x + 1) / 2, weights / 2 * ((x + 1) / 2) ** exponent
    from scipy.special import roots_sh_jacobi  # slow to import

    x, weights = roots_sh_jacobi(count, exponent + 1, exponent + 1)
    return x, weights / (weights.sum() * (exponent + 1))


def coefficients(values: np.ndarray) -> np.ndarray:
    """The Chebyshev series through values at `nodes`, along the last axis."""
    from scipy.fft import dct  # slow to import

    series = dct(values, axis=-1) / values.shape[-1]
    series[..., 0] /= 2
    return series


class Panel(NamedTuple):
    """The part low ≤ u ≤ high of a half interval, and the series of f on it."""

    anchor: fmpq
    origin: fmpq  # the anchor, unless that is at infinity
    length: float  # signed
    growth: EdgeExponent
    low: float
    high: float
    series: np.ndarray = np.zeros(0)

    def position(self, u: float) -> fmpq:
        return self.origin + rational(self.length * u**self.growth.q) if u else self.anchor

    @property
    def rightward(self) -> bool:
        """Whether x grows with u."""
        return self.length * self.growth.q > 0

    @property
    def blind(self) -> bool:
        """Whether the series is good for the mass only, which is negligible."""
        return self.growth.rough and self.low == 0 and self.high ** abs(self.growth.q) <= BLIND


def divided(panel: Panel) -> list[Panel]:
    """Two halves; or, at the anchor, more and more octaves as the trouble proves to be deep."""
    if panel.low > 0:
        cuts = [panel.low, (panel.low + panel.high) / 2, panel.high]
    elif panel.high ** abs(panel.growth.q) > 1e-150:
        octaves = int(np.clip(-np.log2(panel.high) / 2, 1, 6))
        cuts = [0.0, *(panel.high / 2**j for j in range(octaves, -1, -1))]
    else:
        raise ConvergenceError(
            f"the density could not be resolved within "
            f"{abs(panel.length) * panel.high**panel.growth.q:.1e} of x = {float(panel.origin)!r}."
        )
    return [panel._replace(low=a, high=b) for a, b in pairwise(cuts)]
