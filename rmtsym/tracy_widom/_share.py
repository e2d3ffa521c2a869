"""The share of the trace that the largest eigenvalue of a Wishart matrix takes.

It does not depend on the noise level, which a test on data does not know. It varies less than the
eigenvalue, since the two rise together: a plain Tracy–Widom test at 1% on 20 × 80 rejects 0.5%.
"""

import math
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np
from scipy.special import betaincc, gammaln

from rmtsym.tracy_widom import _centring
from rmtsym.tracy_widom._table import table

_FEW = 100  # up to this side the limit is several per cent off, so the tail is summed instead
_STEP = 1e-4
_TAIL = 0.25  # below this p-value, a second eigenvalue is seldom as large as the first


def p_value(share: float, shorter: int, longer: int, beta: int = 1) -> float:
    """How often a Gaussian matrix with these sides gives a larger share.

    The eigenvalue is the share times the trace, and those two are independent. Undoing that blur
    multiplies the tail 1 − F by exp(ε·F″/(1 − F)), with ε = (centre/scale)²/(β·entries). The term
    of first order in ε is the correction of Nadler (2011).
    """
    center, scale = _centring.wishart(shorter, longer, beta, second_order=True)
    entries, standard, is_few = shorter * longer, table(beta), shorter <= _FEW and beta == 1
    s = (share * entries - center) / scale
    if is_few and s > standard.mean and (tail := _tube(share, shorter, longer)) < _TAIL:
        return tail
    with np.errstate(under="ignore"):
        tail = float(standard.sf(np.asarray(s)))
        left, right = standard.pdf(s + np.array([-_STEP, _STEP]))
    if tail:
        tail *= math.exp(
            (center / scale) ** 2 / (beta * entries) * (right - left) / (2 * _STEP) / tail
        )
    return min(max(tail, _TAIL if is_few else 0), 1)


@lru_cache(maxsize=128)
def critical(alpha: float, shorter: int, longer: int) -> float:
    """The share with the p-value alpha, or 1 if there is none."""
    from scipy.optimize import brentq  # slow to import

    def excess(share: float) -> float:
        return p_value(share, shorter, longer) - alpha

    if excess(1) >= 0 or excess(0) <= 0:
        return float(excess(1) >= 0)
    return brentq(excess, 0, 1, xtol=1e-15, maxiter=500)


def _tube(share: float, shorter: int, longer: int) -> float:
    """The chance that an odd number of eigenvalues take more than this share of the trace.

    That is the tube formula (Kuriki & Takemura 2001), which misses the tail only by the chance of
    a second such eigenvalue. With k = shorter, m = longer, aⱼ = (k + m − 1)/2 − j and
    bⱼ = km/2 − aⱼ, it is Σⱼ wⱼ·P(Beta(aⱼ, bⱼ) > share) over j < k, where

        wⱼ = (−½)ʲ · C(k − 1, j) · (m − 1)!/(m − 1 − j)! · √π·Γ(aⱼ)/(Γ(k/2)·Γ(m/2)).

    The terms cancel by many orders. So they are summed by parts, which leaves the last tail times
    Σ wⱼ = k mod 2, and a common factor times a rational sum, which gets the digits that it needs.
    """
    if share >= 1:
        return 0.0
    a = (shorter + longer - 1) / 2
    b = shorter * longer / 2 - a
    log_factor = (
        gammaln([0.5, a + b]).sum()
        - gammaln([shorter / 2, longer / 2, b]).sum()
        + (a * math.log(share) + (b - 1) * math.log1p(-share) - math.log(a))
    )
    with localcontext(Context(prec=30 + int(shorter * (1 + math.log10(longer) / 2)))):
        odds, weight, step, weights, total = 1 / Decimal(share) - 1, *map(Decimal, (1, 1, 0, 0))
        for j in range(shorter - 1):
            weights += weight
            step *= odds * Decimal(a - j) / Decimal(b + j)  # the gap between two Beta tails
            total += weights * step
            weight *= -(shorter - 1 - j) * (longer - 1 - j) / Decimal(2 * (j + 1) * (a - j - 1))
        summed = float(total * Decimal(log_factor).exp(Context(prec=20)))
    return summed + shorter % 2 * float(betaincc(a - shorter + 1, b + shorter - 1, share))
