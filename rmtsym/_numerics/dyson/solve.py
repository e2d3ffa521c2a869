"""Solve a Dyson equation at points, and walk along a gap to its edge.

Every solution is accepted by its signs alone, so a poor guess costs time and nothing else.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

import numpy as np

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.dyson.equation import Dyson

_CONVERGED = 1e-8  # a relative step whose square, the residual that it leaves, is round-off
_ON_THE_WAY = 0.02
_REAL = 1e-11  # an imaginary part that is smaller, relatively, may be round-off
_FLOOR = 1e-13  # the height, as a share of |z|, that stands in for a singular point of the axis
_NOISIEST = 1e-6  # the relative round-off in G past which a point is refused
_FIRST_MOVE = 0.03  # the relative change of t in the first step of a walk towards an edge
_APPROACH = 0.99  # the share of the distance to the predicted edge that a step may cover
_EDGE_ERROR, _EDGE_BLURS = 2e-13, 100  # an edge is placed: relatively, or to so many round-offs
_MAX_NEWTON = 10
_MAX_STEPS = 400


class DysonPoint:
    """One Newton step at z. If ``step`` is small, t and ``cauchy``, the mean of G, solve it."""

    def __init__(self, equation: Dyson, z: complex, t: np.ndarray) -> None:
        linear = equation.linearise(z, t)
        self._start, self._linear = t, linear
        change = linear.solve(1 - t * (1 - linear.first))
        self.z, self.t, self.step = z, t + t * change, float(np.abs(change).max())
        moved = (equation.counts * linear.second) @ (t * change)
        self.cauchy = (linear.trace + moved) / equation.side

    @cached_property
    def slope(self) -> np.ndarray:
        """dt/dz."""
        return -self._start * self._linear.solve(self._start * self._linear.second)

    def noise(self, equation: Dyson) -> float:
        """How far round-off in the equations can move ``cauchy``."""
        return float(2.0**-52 * equation.counts @ np.abs(self.slope / self.t) / equation.side)

    def blur(self, counts: np.ndarray) -> float:
        """Near an edge: how far round-off in the equations can move it."""
        weights = counts * np.abs(self.slope)
        return float(2.0**-52 * (weights @ np.abs(1 / self.t)) / abs(weights @ self._linear.second))

    @property
    def in_gap(self) -> bool:
        return self.z.imag == 0 and bool((np.abs(self.t.imag) <= _REAL * np.abs(self.t)).all())

    @property
    def physical(self) -> bool:
        """Im t < 0; or t is real, and would get that sign if z moved up."""
        if self.z.real < 0 and self.in_gap:
            return bool((self.t.real > 0).all())
        sine = self.t.imag / np.abs(self.t)
        # So near 1, which is its value at infinity, t is on no other branch.
        unsure = (sine > -_REAL) & (np.abs(self.t - 1) > 1e-6)
        return bool(
            sine.max() <= _REAL and not (unsure.any() and self.slope.real[unsure].max() >= 0)
        )


def newton(
    equation: Dyson, z: complex, t: np.ndarray, goal: float = _CONVERGED
) -> DysonPoint | None:
    """The physical solution, if the guess leads to it. A real z and guess stay real."""
    t, limit = t + 0 * z, 2.0
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for _ in range(_MAX_NEWTON):
            point = DysonPoint(equation, z, t)
            if point.step <= goal:
                # What only looks wrong at a rough goal may come right with another step.
                if point.physical:
                    return _polished(equation, point) if goal == _CONVERGED else point
                if point.step <= _CONVERGED:
                    break
            if not point.step < limit:
                break
            t, limit = point.t, point.step
    return None


def _polished(equation: Dyson, point: DysonPoint) -> DysonPoint:
    """The point after one more step, if it needs that: G moves |zG| times as fast as t."""
    if point.step * abs(point.z * point.cauchy) <= 10 * _CONVERGED:
        return point
    return min(point, DysonPoint(equation, point.z, point.t), key=lambda p: p.step)


def solve(equation: Dyson, z: complex, guesses: Iterable[np.ndarray] = ()) -> DysonPoint:
    """The solution at Im z ≥ 0: from the first guess that works, or else down a vertical line."""
    for guess in guesses:
        if point := newton(equation, z, guess):
            return point
    # At this height |tr SG| is below 1/4, so t = 1 is a safe guess at any ratio.
    height, stride = max(4 * equation.top or 1, z.imag), np.log(8)
    floor = max(z.imag, _FLOOR * abs(z))
    point = newton(equation, complex(z.real, height), np.ones(len(equation.counts)), _ON_THE_WAY)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        for _ in range(_MAX_STEPS):
            if point is None or stride < 0.01:
                break
            height = point.z.imag
            power = 1j * height * point.slope / point.t  # t goes like this power of the height
            ahead = power * (z.imag / height - 1)
            if height <= floor or np.abs(ahead).max() < 0.1:
                if landed := newton(equation, z, point.t * (1 + ahead)):
                    return landed
                if height <= floor:
                    return newton(equation, point.z, point.t) or _lost(z, height)
            target = max(height * np.exp(-stride), floor, 1e-300)
            # A small power belongs to a smooth t, whose change dies out with the height.
            smooth = np.abs(power) < 0.3
            fall = np.where(smooth, target / height - 1, np.log(target / height))
            # Above an edge another branch is about as near as the next stretch of the path is long.
            goal = _ON_THE_WAY * min(1, np.abs(power).max() * np.sqrt(target / height))
            guess = point.t * np.exp(power * fall)
            lower = newton(equation, complex(z.real, target), guess, max(goal, _CONVERGED))
            point, stride = (lower, min(1.5 * stride, 12)) if lower else (point, stride / 3)
    return _lost(z, height)


def _lost(z: complex, height: float) -> DysonPoint:
    raise ConvergenceError(
        f"the Dyson equation could not be solved at z = {z} in double precision: the path to it "
        f"stopped at Im z = {height:.1e}."
    )


def solve_all(equation: Dyson, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of G, and a row of t, at each point. Each starts from the one before it."""
    distinct, index = np.unique(np.abs(z.imag) + 1j * z.real, return_inverse=True)
    cauchy, t = (
        np.empty(len(distinct), complex),
        np.empty((len(distinct), len(equation.counts)), complex),
    )
    for k, swapped in enumerate(distinct):
        point = solve(equation, complex(swapped.imag, swapped.real), t[:k][-1:])
        # Beside a hard edge the residual can vanish by chance, with few of the digits right.
        if point.noise(equation) > _NOISIEST * max(abs(point.cauchy), 1 / (equation.top or 1)):
            raise ConvergenceError(
                f"z = {point.z} is so near an edge of the spectrum that double precision leaves "
                f"fewer than 6 digits there. Move it away from the edge."
            )
        real = point.in_gap
        cauchy[k], t[k] = (point.cauchy.real, point.t.real) if real else (point.cauchy, point.t)
    below = z.imag < 0
    cauchy, t = cauchy[index], t[index]
    cauchy[below], t[below] = cauchy[below].conj(), t[below].conj()
    return cauchy, t


def edge(equation: Dyson, start: DysonPoint, direction: int) -> float:
    """The end of the gap that holds a point, on one side of it.

    There t has a square-root singularity, but x is an analytic function of any component σ of t,
    and has an extremum. So the walk stays on solved points of the gap, and extrapolates x(σ).
    """
    x = start.z.real
    level, last = equation.count_above(x, start.t.real), np.nan
    here, before = newton(equation, x, start.t.real), None
    if here is not None:
        stride = min(_FIRST_MOVE / np.abs(here.slope / here.t).max(), x / 4)
    for _ in range(_MAX_STEPS):
        if here is None:
            break
        x = here.z.real
        distance = _to_fold(before, here, direction) if before else np.inf
        found = x + direction * distance
        if min(abs(found - last), distance) <= _EDGE_ERROR * x + _EDGE_BLURS * here.blur(
            equation.counts
        ):
            return found
        step = min(_APPROACH * distance, stride, x / 2 if direction < 0 else np.inf)
        along_parabola = 2 * step / (1 + np.sqrt(1 - step / distance))
        target = x + direction * step
        ahead = newton(equation, target, here.t + direction * along_parabola * here.slope)
        if ahead and equation.count_above(target, ahead.t) == level:
            # One more step, because a slope belongs to the start of its step.
            before, here = here, newton(equation, target, ahead.t) or ahead
            last, stride = found if step == _APPROACH * distance else np.nan, 3 * step
        elif (stride := step / 2) < 1e-15 * x:
            break
    raise ConvergenceError(
        f"the edge of the spectrum near x = {x!r} could not be found in double precision."
    )


def _to_fold(before: DysonPoint, here: DysonPoint, direction: int) -> float:
    """How far ahead the cubic x(σ) through two points and their slopes turns back."""
    weights = here.slope / here.t**2  # σ follows the components that move fastest
    span = weights @ (before.t - here.t)
    rise = before.z.real - here.z.real
    near, far = (span / (weights @ point.slope) for point in (here, before))
    # x − x₀ = near·s + b·s² + c·s³, with s = 0 here and s = 1 at the point before.
    b, c = 3 * rise - 2 * near - far, near + far - 2 * rise
    discriminant = b * b - 3 * near * c
    if not discriminant > 0 or (bend := b + np.copysign(np.sqrt(discriminant), near)) * near <= 0:
        return np.inf
    s = -near / bend
    return float(direction * s * (near + s * (b + s * c)))
