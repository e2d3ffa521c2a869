"""The Tracy–Widom distributions, one point at a time.

Let λₖ be the eigenvalues of the operator with the kernel Ai(x + y + t) on L²(0, ∞), and

    u = −Σ log(1 − λₖ²),        v = Σ artanh λₖ.

Then F₁(t) = exp(−u/2 − v), F₂(t) = exp(−u) and F₄(t/√2) = exp(−u/2)·cosh v (Ferrari & Spohn 2005;
Bornemann 2010). Everything here returns log(−log F), which is smooth, grows slowly, and holds both
tails to a relative accuracy.
"""

from fractions import Fraction
from functools import cache, lru_cache

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.polynomial.polynomial import polyval
from scipy.special import airy, airye

_NODES = 44
_FAINT = 50.0  # eigenvalues below exp(−this) count to leading order only
_TERMS = 9  # the series diverges, and at t = −7 its terms are least about here
_ZETA_PRIME = -0.16542114370045094  # ζ′(−1)


def by_determinant(t: float, beta: int) -> float:
    """log(−log F). On the left 1 − λ₁ is lost in round-off: at t = −7 seven digits remain of it."""
    eigenvalues, magnification = _spectrum(t)
    u, v = -np.log1p(-(eigenvalues**2)).sum(), np.arctanh(eigenvalues).sum()
    return np.log(_minus_log_cdf(u, v, beta)) - magnification * min(beta, 2)


def by_series(t: float, beta: int) -> float:
    """log(−log F) far on the left, where u″ = q² and v′ = −q/2 for a solution q of Painlevé II.

    The constants of integration are those of Baik, Buckingham and DiFranco (2008).
    """
    r, (for_u, for_v) = -t, _series()
    u = r**3 * polyval(r**-3, for_u) + np.log(r) / 8 - np.log(2) / 24 - _ZETA_PRIME
    v = r**1.5 * polyval(r**-3, for_v) + np.log(2) / 4
    return np.log(_minus_log_cdf(u, v, beta))


def _minus_log_cdf(u: float, v: float, beta: int) -> float:
    if beta == 4:  # log cosh v, in a form that keeps its digits for small v
        return u / 2 - np.log1p(2 * np.sinh(v / 2) ** 2)
    return u / 2 + v if beta == 1 else u


@lru_cache(maxsize=256)  # the three tables have the same nodes
def _spectrum(t: float) -> tuple[np.ndarray, float]:
    """The λₖ by Gauss quadrature, magnified where they would underflow, and the log of that."""
    length = (1.5 * (_decay(t) + 21)) ** (2 / 3) - t  # by then Ai² has fallen by exp(−42)
    nodes, weights = _rule()
    rows, columns = np.tril_indices(_NODES)
    z = t + length * (nodes[rows] + nodes[columns])
    magnification = max(_decay(t) - _FAINT, 0)
    ai = airye(z)[0] * np.exp(magnification - _decay(z)) if magnification else airy(z)[0]
    kernel = np.zeros((_NODES, _NODES))
    kernel[rows, columns] = length * np.sqrt(weights[rows] * weights[columns]) * ai
    return np.linalg.eigvalsh(kernel), magnification


def _decay(z: float | np.ndarray) -> np.ndarray:
    """Ai(z) falls like exp(−this)."""
    return 2 / 3 * np.maximum(z, 0) ** 1.5


@cache
def _rule() -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = leggauss(_NODES)
    return (nodes + 1) / 2, weights / 2


@cache
def _series() -> tuple[np.ndarray, np.ndarray]:
    """The coefficients in u and v, from q = √(r/2)·Σ aₖ·r⁻³ᵏ with q″ = 2q³ − rq and r = −t."""
    a = np.array([Fraction(1)])
    for k in range(_TERMS):
        a = np.append(a, 0)
        cube = np.convolve(np.convolve(a, a), a)
        a[-1] = (a[k] * Fraction(36 * k**2 - 1, 4) - cube[k + 1]) / 2
    a, power = a.astype(float), 3.0 - 3 * np.arange(_TERMS + 1)
    square = np.convolve(a, a)[: _TERMS + 1] / 2
    twice = np.where(power == 0, np.inf, power * (power - 1))  # that term integrates to the log
    return square / twice, a / (np.sqrt(8) * (power - 1.5))
