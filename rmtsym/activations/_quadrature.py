"""Gaussian integrals of a function known only by its values.

Adaptivity is spent once, on the function itself: the line is cut into panels on which it is a
polynomial to rounding. That finds the kinks and jumps nobody declared, as Chebfun does.
Every integral after that, of any order and at any smaller scale, is a fixed Gauss–Legendre rule
on those panels.
"""

from bisect import bisect_left
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import chebyshev, legendre

from rmtsym._core.errors import ConvergenceError, InvalidValueError
from rmtsym._core.sizes import slices
from rmtsym.activations._numeric import Numeric

EPS = float(np.finfo(float).eps)
TOLERANCE = 1e-12

DEGREE = 24
# The ends of a panel are among these points, so no jump can hide between a panel and the next.
_POINTS = np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)
_NODES, _WEIGHTS = legendre.leggauss(DEGREE)
_HIGH_ORDER, _PROBES = 90, np.array([0.937, 0.61, 0.23])  # shares of the largest scale
_RESOLUTION = 1e-14
_FARTHEST = 37  # Standard deviations; the Gaussian density underflows just beyond.
_MOST_PANELS, _MOST_HALVINGS = 20_000, 300


@dataclass(frozen=True)
class Resolved:
    """f is a polynomial to rounding between ``edges``, and negligible beyond |g| = ``reach``."""

    f: Numeric
    edges: np.ndarray
    reach: float
    _smooth: dict[float, bool] = field(default_factory=dict)  # by scale: each order asks again

    def rule(self, cuts: np.ndarray, order: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Nodes and weights for a mean over g ~ N(0, 1), a row for each row of cuts.

        The panels are short enough to follow a Hermite polynomial of the given order.
        """
        width = min(3.0, 20 / np.sqrt(order + 1))
        grid = np.linspace(-self.reach, self.reach, 2 * int(np.ceil(self.reach / width)) + 1)
        # Cuts out of reach move to the far end, where those that no row needs are dropped.
        within = np.abs(cuts) < self.reach
        cuts = np.sort(np.where(within, cuts, self.reach))[:, : within.sum(axis=1).max()]
        ends = np.sort(np.hstack([np.broadcast_to(grid, (len(cuts), grid.size)), cuts]))
        half = np.diff(ends)[..., None] / 2
        g = ends[:, :-1, None] + half * (1 + _NODES)
        # An empty panel has no weight, but its nodes lie on a cut, where f may have no value.
        g = np.where(half > 0, g, g[:, :1])
        weights = half * _WEIGHTS * _density(g)
        return g.reshape(len(cuts), -1), weights.reshape(len(cuts), -1)

    def cuts(self, scale: np.ndarray, mean: np.ndarray | float = 0.0) -> np.ndarray:
        """The g at which mean + scale g meets an edge; none is finite if the scale is 0."""
        with np.errstate(all="ignore"):
            return (self.edges - np.reshape(mean, (-1, 1))) / np.reshape(scale, (-1, 1))

    def expansion(self, scales: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
        """E[Heₙ(g) f(scale g)]/√n! for n up to the order, and the mean square of what is left.

        The coefficients have a row for each n and a column for each scale. The first three terms
        are taken out of f as they are found, so a nearly linear f suffers no cancellation.
        """
        if order >= _HIGH_ORDER and scales.size > 4 * len(_PROBES) and self.is_smooth(scales.max()):
            return self._on_one_rule(scales, order)
        coefficients, left = np.empty((order + 1, scales.size)), np.empty(scales.size)
        batch = max(1, 1000 // (self.edges.size + 10 + order // 32))
        for start in range(0, scales.size, batch):
            rows = slice(start, start + batch)
            g, weights = self.rule(self.cuts(scales[rows]), order)
            before, hermite = np.zeros_like(g), np.sqrt(weights)
            rest = self.f(scales[rows, None] * g) * hermite
            for n in range(order + 1):
                coefficients[n, rows] = np.vecdot(rest, hermite)
                if n < 3:
                    rest -= coefficients[n, rows, None] * hermite
                before, hermite = hermite, (g * hermite - np.sqrt(n) * before) / np.sqrt(n + 1)
            left[rows] = np.vecdot(rest, rest)
        return coefficients, np.maximum(left - np.sum(coefficients[3:] ** 2, axis=0), 0)

    def is_smooth(self, scale: float) -> bool:
        """Whether the nodes of this scale serve smaller ones: no kink or sharp bend moves away."""
        if scale not in self._smooth:
            scales = scale * np.append(1, _PROBES)
            shared, _ = self._on_one_rule(scales, _HIGH_ORDER)
            own, _ = self.expansion(scales, _HIGH_ORDER)
            miss, size = np.linalg.norm([shared - own, own], axis=1)
            self._smooth[scale] = bool((miss <= TOLERANCE / 100 * size).all())
        return self._smooth[scale]

    def _on_one_rule(self, scales: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
        """The same with the nodes of the largest scale, so that it is one product of matrices."""
        (g,), (weights,) = self.rule(self.cuts(scales.max()), order)
        hermite = np.zeros((order + 1, g.size))
        hermite[0] = np.sqrt(weights)
        for n in range(order):
            hermite[n + 1] = (g * hermite[n] - np.sqrt(n) * hermite[n - 1]) / np.sqrt(n + 1)
        coefficients, left = np.empty((order + 1, scales.size)), np.empty(scales.size)
        for rows in slices(scales.size, 500):
            rest = self.f(g[:, None] * scales[rows]) * hermite[0, :, None]
            coefficients[:3, rows] = hermite[:3] @ rest
            rest -= hermite[:3].T @ coefficients[:3, rows]
            coefficients[3:, rows], left[rows] = hermite[3:] @ rest, np.sum(rest**2, axis=0)
        return coefficients, np.maximum(left - np.sum(coefficients[3:] ** 2, axis=0), 0)


def resolve(f: Numeric, scale: float, typical: float | None = None) -> Resolved:
    """Panels for f(scale g), accurate relative to the size of f(typical g)."""
    reach, size = _survey(f, scale)
    if typical is not None:
        size = min(size, _survey(f, typical)[1] or size)
    limit = reach * scale
    fixed = np.unique([0.0, *(kink for kink in f.kinks if abs(kink) < limit)])
    # Start from the scale of the Gaussian, and from the unit scale on which activations turn.
    octaves = 2.0 ** np.arange(-2, np.log2(limit))
    ends = np.unique([*np.linspace(-limit, limit, 4 * int(reach) + 1), *octaves, *-octaves, *fixed])
    lo, hi = ends[:-1], ends[1:]
    panels, total, doubt, worst = [], 0.0, 0.0, (0.0, 0.0)
    for _ in range(_MOST_HALVINGS):
        t = _points(lo, hi)
        values = f(t)
        height = np.abs(values).max(axis=1)
        error = np.abs(_coefficients(values)[:, -4:]).max(axis=1)
        nearest = np.minimum(np.abs(lo), np.abs(hi)) / scale
        with np.errstate(over="ignore", invalid="ignore"):
            mass = (hi - lo) / scale * _density(nearest)
            effect = mass * error * (height + size)
            negligible = (hi - lo) / scale * np.sqrt(_density(nearest)) * error <= 1e-17 * size
            done = (error <= _allowance(t, values, size)) | (negligible & (effect <= EPS * size**2))
            total += np.sum((mass * np.median(np.abs(values), axis=1) * height)[done])
        doubt += effect[done].sum()
        worst = max([worst, *zip(effect[done], lo[done], strict=True)])
        panels += list(zip(lo[done], hi[done], t[done], values[done], strict=True))
        middle = (lo + hi)[~done] / 2
        lo, hi = np.append(lo[~done], middle), np.append(middle, hi[~done])
        if lo.size == 0 or len(panels) + lo.size > _MOST_PANELS:
            break
    if lo.size or not doubt <= TOLERANCE * max(total, size**2) < np.inf:
        place = lo[np.argmin(np.abs(lo))] if lo.size else worst[1]
        off = doubt + effect[~done].sum()
        raise ConvergenceError(
            f"function could not be integrated to {TOLERANCE:g} at tau = {scale**2:.6g}: E f² is "
            f"uncertain by {off:.1g}, with trouble near {place:.6g}. There it is singular, so that "
            f"the integral may diverge, or it is noisy or oscillates too fast. Pass a function "
            f"that is piecewise smooth and computed in double precision."
        )
    panels.sort(key=lambda panel: panel[0])
    return Resolved(f, _merged(f, panels, fixed, size), reach)


def _survey(f: Numeric, scale: float) -> tuple[float, float]:
    """How many standard deviations hold all of E f², and a rough size of f."""
    step = 1 / 16
    g = np.arange(-_FARTHEST + step / np.e, _FARTHEST, step)
    values = f.unchecked(scale * g)
    # Overflow far out is harmless, if the integrand has died away before it.
    visible = np.min(np.abs(g[~np.isfinite(values)]), initial=_FARTHEST)
    if np.isnan(values[np.abs(g) <= visible]).any() and visible < 13:
        f(scale * g[np.abs(g) <= visible])
    g, values = g[np.abs(g) < visible], values[np.abs(g) < visible]
    amplitude = np.abs(values) * np.exp(-(g**2) / 4)
    peak = amplitude.max(initial=0.0)
    reach = max(12.0, np.ceil(np.max(np.abs(g[amplitude > EPS * peak]), initial=0.0)))
    if reach >= visible or peak > 1e150:
        raise InvalidValueError(
            f"E f(√τ g)² diverges at tau = {scale**2:.6g}, or lies beyond the range of doubles: "
            f"the integrand is not negligible at |g| = {visible:.3g}. Pass a smaller tau, or a "
            f"function that grows more slowly and cannot overflow."
        )
    return float(reach), float(step * np.abs(values) @ _density(g))


def _merged(f: Numeric, panels: list, fixed: np.ndarray, size: float) -> np.ndarray:
    """The edges that remain when neighbours that one polynomial fits are joined."""
    lo, hi, t, values = map(np.array, zip(*panels, strict=True))

    def too_long(first: int, last: int) -> bool:
        a, b, seen = lo[first], hi[last], slice(first, last + 1)
        if ((a < fixed) & (fixed < b)).any():
            return True
        points = _points(lo[first : first + 1], hi[last : last + 1])
        fit = _coefficients(f(points))[0]
        misfit = chebyshev.chebval((2 * t[seen] - a - b) / (b - a), fit) - values[seen]
        return bool((np.abs(misfit).max(axis=1) > _allowance(t[seen], values[seen], size)).any())

    edges, first = [], 0
    while first < len(lo):
        edges.append(lo[first])
        further = range(first + 1, min(len(lo), first + 128))
        first += 1 + bisect_left(further, True, key=lambda last: too_long(first, last))
    return np.array(edges[1:])


def _allowance(t: np.ndarray, values: np.ndarray, size: float) -> np.ndarray:
    """The error to accept on each panel: the resolution, plus what rounding t does to f."""
    slope = np.ptp(values, axis=1) / np.maximum(np.ptp(t, axis=1), np.finfo(float).tiny)
    rounding = 4 * EPS * np.abs(t).max(axis=1) * slope
    return _RESOLUTION * (np.abs(values).max(axis=1) + size) + rounding


def _points(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Chebyshev points of each panel, a hair inside it so that a jump at an end is not seen."""
    half = (hi - lo) / 2
    hair = np.minimum(2 * EPS * np.maximum(np.abs(lo), np.abs(hi)), half / 2)
    return (lo + half)[:, None] + (half - hair)[:, None] * _POINTS


def _coefficients(values: np.ndarray) -> np.ndarray:
    """The Chebyshev series through each row of values."""
    from scipy.fft import dct  # slow to import

    series = dct(values, type=1) / DEGREE
    series[:, [0, -1]] /= 2
    return series


def _density(g: np.ndarray) -> np.ndarray:
    return np.exp(-(g**2) / 2) / np.sqrt(2 * np.pi)
