"""The power of the distance that a sampled density follows at an end of its interval."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.density.support import EdgeExponent

# Distances to an end, over the length of its half interval. At an end that is neither 0 nor
# infinite, rounding cuts the ladder off at its 46th rung.
LADDER = 2.0 ** -np.r_[2:48, 48:201:4]
_WINDOW = 12  # rungs, the fewest that a power is fitted to
_SHARP = 100  # the least ratio of a density to its noise, for its logarithm to mean something
_ROUNDOFF = 4e-16  # of a logarithm, relatively
_NEAR = 2.0**-12  # within this distance a series in the right variable needs few terms
_ROUGH = 8  # the root of the distance that makes any power or logarithm smooth on an octave
_FALLEN = 1e-9  # the share of its size to which a density must fall, to count as fading
_STEEPENING = 0.05  # a change of power along the last window that no logarithm accounts for


class Ladder(NamedTuple):
    """Samples that close in on an end. In a tail, t is the reciprocal of the distance."""

    t: np.ndarray  # falling towards 0
    density: np.ndarray
    noise: np.ndarray

    def taken(self, index: np.ndarray | slice) -> "Ladder":
        return Ladder(*(field[index] for field in self))


def edge_exponent(ladder: Ladder, is_tail: bool) -> EdgeExponent:
    """The behaviour at the end. Its k is infinite if the density fades faster than any power."""
    sign, sharp = -1 if is_tail else 1, ladder.density > _SHARP * ladder.noise
    faded = EdgeExponent(np.inf, 2 * sign, rough=True)
    if sharp.sum() < _WINDOW:
        # Rounding leaves a very short interval few rungs, and hides what its density does.
        is_short = not is_tail and ladder.density[-1:].sum() > _FALLEN * ladder.density.sum()
        return EdgeExponent(0, 2) if is_short else faded
    ladder = ladder.taken(sharp)
    power = _power(ladder)
    if power is None:
        t, density, _ = ladder.taken(np.s_[-_WINDOW:])
        slopes = np.diff(np.log(density)) / np.diff(np.log(t))
        if slopes[-1] - slopes[0] > _STEEPENING:
            return faded
        return EdgeExponent(slopes[-1] * _ROUGH, sign * _ROUGH, rough=True)
    q = power.denominator if power.denominator <= 6 else 1
    near = ladder.taken(ladder.t < _NEAR)
    rough = len(near.t) >= _WINDOW and _fit(near, q, float(power)) is None
    q *= -(-_ROUGH // q) if rough else 1
    return EdgeExponent(float(power * q), sign * q, rough=rough)


def _power(ladder: Ladder) -> Fraction | None:
    """The power in the deepest window that follows one, widened while it still does."""
    for stop in range(len(ladder.t), _WINDOW - 1, -4):
        best = None
        for start in range(stop - _WINDOW, -1, -4):
            if (found := _fit(ladder.taken(np.s_[start:stop]), 2)) is None:
                break
            best = min(best or found, found, key=lambda pair: pair[1])
        if best:
            power, error = best
            simple = (Fraction(power).limit_denominator(most) for most in (1, 2, 6, 1000, 10**9))
            return next((p for p in simple if abs(p - power) <= 4 * error), Fraction(power))
    return None


def _fit(ladder: Ladder, q: int, power: float | None = None) -> tuple[float, float] | None:
    """Fit log ρ = power·log t + a polynomial in t^(1/q), within the noise.

    Returns the power and its error, which mean nothing if the power was given.
    """
    t, density, noise = ladder
    logarithms, levels = np.log(t / t[0]), np.log(density)
    weights = 1 / (noise / density + _ROUNDOFF * (100 + np.abs(levels)))
    basis = np.vander((t / t[0]) ** (1 / q), min(len(t) // 2 - 1, 9))
    if power is None:
        basis = np.c_[basis, logarithms]
    values = (levels - (power or 0) * logarithms) * weights
    orthogonal, triangle = np.linalg.qr(basis * weights[:, None])
    projections = values @ orthogonal
    if not np.abs(values - orthogonal @ projections).max() < 2 or not triangle[-1, -1]:
        return None
    return projections[-1] / triangle[-1, -1], 1 / abs(triangle[-1, -1])
