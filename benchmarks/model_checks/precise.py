"""What several references need, at mpmath's working precision."""

import numpy as np
from mpmath import mp, mpf

TINY, TINIER = mpf(1e-100), mpf(1e-130)  # ridges that stand for 0
exact, exp = np.frompyfunc(mpf, 1, 1), np.frompyfunc(mp.exp, 1, 1)


def root(f, low, high):
    """The one sign change of f between two positive numbers."""
    low, high, rising = mpf(low), mpf(high), f(mpf(high)) > 0
    for _ in range(36):
        middle = mp.sqrt(low * high)
        low, high = (low, middle) if (f(middle) > 0) == rising else (middle, high)
    return mp.findroot(f, (low, high), solver="anderson", tol=low * mp.eps**0.9, verify=False)


def at_ridge(f, ridge):
    """The values of f, or at a ridge of 0 their limits, which may be 0 or ∞."""
    if ridge:
        return f(mpf(ridge))
    pairs = zip(f(TINY), f(TINIER), strict=True)
    return [mp.inf if b > 100 * a else 0 if 100 * b < a else b for a, b in pairs]


def tail(mean, variance):
    """The chance that a Gaussian is negative."""
    return mp.ncdf(max(-mean / mp.sqrt(variance), -50)) if variance else 0


def edges(r):
    """Those of Marchenko and Pastur's law."""
    return (1 - mp.sqrt(r)) ** 2, (1 + mp.sqrt(r)) ** 2


def transform(r, z):
    """Its Stieltjes transform."""
    low, high = edges(r)
    return 2 / (1 - r - z - mp.sqrt(z - low) * mp.sqrt(z - high))


def bulk_rule(r):
    """Nodes, and weights for x times Marchenko–Pastur: the trapezoid rule in a logit."""
    (low, high), share = edges(r), 1 / (1 + exp(-exact(np.arange(-150, 80, 0.25))))
    return low + (high - low) * share, 2 / mp.pi * (share * (1 - share)) ** 1.5
