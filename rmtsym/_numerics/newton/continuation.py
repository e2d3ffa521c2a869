"""Follow the physical solution down a vertical line, from far above the spectrum to its goal.

Near the axis each unknown behaves like a power of the height y: the first inside an interval or a
gap, ½ above an edge, −⅔ above a hard edge. The predictor fits that power, so a path can fall a
hundred decades in a dozen steps, and it tries to land once the power is the first.
"""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.arithmetic import (
    Arithmetic,
    approximate,
    centre,
    magnitude,
    radius,
    real_part,
)
from rmtsym._numerics.system import LawSystem

# Newton has converged when its step is this small beside the velocity y·dh/dy.
_ON_THE_WAY, _ON_LANDING = 0.03, 1e-6
_MAX_NEWTON = 12
_MAX_STEPS = 600
_MIN_STRIDE, _MAX_STRIDE = 0.02, 80  # in log y
_NEARLY_LINEAR = 0.35  # how near 1 each power must be to try a landing: above an edge it is ½
_SURPRISE = 0.5  # the relative change of velocity that shows a jump to another branch
_LONG_STEP, _SHORT_STEP = 0.5, 3  # in log y: long enough to jump, and too short to fail honestly
_RETRY = 8  # by which the height must fall after a failed landing, before the next is tried
_WILDEST_POWER = 8  # a fitted power beyond this comes from a velocity that passed through 0
_DECISIVE_BITS = 512  # with fewer, a failure to land from the floor may be down to round-off


@dataclass
class Paths:
    """Paths to the points x + i·goal. The last axis of each array runs over the paths."""

    x: np.ndarray
    offset: np.ndarray  # x less the nearest point that may be singular
    goal: np.ndarray
    floor: np.ndarray  # a path that cannot land, because its goal is singular, ends here
    ceiling: np.ndarray  # no landing is tried from above this
    height: np.ndarray  # infinite before the path has started
    waypoint: np.ndarray  # the solution at that height
    end: np.ndarray  # the solution at the end, once it has arrived
    arrived: np.ndarray
    stopped_above: np.ndarray  # whether it ended at its floor

    @classmethod
    def to(
        cls, x: np.ndarray, offset: np.ndarray, goal: np.ndarray, floor: np.ndarray, unknowns: int
    ) -> "Paths":
        heights = (np.full(len(x), np.inf) for _ in range(2))
        states = (np.zeros((unknowns, len(x)), complex) for _ in range(2))
        flags = (np.zeros(len(x), bool) for _ in range(2))
        return cls(x, offset, goal, floor, *heights, *states, *flags)

    def __getitem__(self, i: np.ndarray) -> "Paths":
        return Paths(*(getattr(self, f.name)[..., i] for f in fields(self)))

    def __setitem__(self, i: np.ndarray, part: "Paths") -> None:
        for f in fields(self)[4:]:
            getattr(self, f.name)[..., i] = getattr(part, f.name)


def _patience(arithmetic: Arithmetic) -> int:
    """Newton steps. Where terms cancel to hundreds of digits, doubling them takes a few more."""
    return _MAX_NEWTON if arithmetic.bits >= _DECISIVE_BITS else _MAX_NEWTON // 2


def _decisive_bits(offset: np.ndarray, width: float) -> np.ndarray:
    """Beside an atom the equations lose the digits of the distance, up to three times over."""
    distance = np.abs(offset.astype(float))
    depth = np.log2(width) - np.log2(np.where(distance > 0, distance, width))
    return np.asarray(np.clip(128 + 3 * depth, _DECISIVE_BITS, 4 * _DECISIVE_BITS))


def descend(system: LawSystem, arithmetic: Arithmetic, paths: Paths) -> Paths:
    """Take each path as far as this arithmetic can."""
    state = paths.waypoint = arithmetic.adopt(paths.waypoint)
    velocity, alive = _start(system, arithmetic, paths)
    paths.end, paths.arrived = state.copy(), alive & (paths.height <= paths.goal)
    power = np.zeros(state.shape, dtype=complex)
    parabolas = None if arithmetic.native else _Parabolas(system, arithmetic, paths, velocity)
    stride = np.full(len(alive), np.log(4))
    ceiling, easy = paths.ceiling.copy(), np.zeros(len(alive), dtype=bool)
    patience, has_unique_branch = _patience(arithmetic), system.has_unique_branch
    final = arithmetic.bits >= _decisive_bits(paths.offset, system.width)
    for _ in range(_MAX_STEPS):
        (i,) = np.nonzero(alive & ~paths.arrived)
        if not len(i):
            break
        y, goal = paths.height[i], paths.goal[i]
        linear = np.abs(power[:, i] - 1).max(axis=0) < _NEARLY_LINEAR
        grounded = y <= paths.floor[i]
        landing = grounded | linear & (y < ceiling[i])
        target = np.maximum(y * np.exp(-stride[i]), np.maximum(goal, paths.floor[i]))
        target = np.where(landing, goal, target)
        fall = np.log(target / y)
        ahead = np.where(power[:, i] == 0, fall, np.expm1(power[:, i] * fall) / power[:, i])
        ahead = np.where(landing, target / y - 1, ahead)
        new = centre(state[:, i] + velocity[:, i] * arithmetic.adopt(ahead))
        if parabolas:
            parabolas.improve(new, i, target, power[:, i])
        scale = np.where(landing, y, target)
        pace = np.where(landing, 16 * magnitude(velocity[:, i]), np.inf)
        expected = approximate(velocity[:, i]) * np.exp(np.where(landing, 0, power[:, i] * fall))
        done, steps, new_velocity = correct(
            system, arithmetic, paths.x[i], target, scale, new, pace, expected
        )
        if not has_unique_branch:
            # A long step can end beside another branch by chance, but not with the same velocity.
            surprise = np.abs(approximate(new_velocity) / expected - 1)
            done &= ~(surprise > _SURPRISE).any(axis=0) | (fall > -_LONG_STEP)
        # The stride shrinks after a failure, and grows as far as Newton found the step easy.
        growth = np.select(
            [~done, 3 * steps <= patience, 2 * steps <= patience], [1 / 3, 2, 1.25], 1
        )
        stride[i] = np.where(landing, stride[i], np.minimum(-fall * growth, _MAX_STRIDE))
        retry = np.where(landing, y / _RETRY, y)
        ceiling[i] = np.where(done, ceiling[i], np.minimum(ceiling[i], retry))
        # A short step that fails straight after an easy one has met round-off, not a bend.
        walled = easy[i] & ~landing & (fall > -_SHORT_STEP) & (arithmetic.bits < _DECISIVE_BITS)
        alive[i] = (done | (stride[i] > _MIN_STRIDE) & ~walled) & ~grounded
        easy[i] = np.where(done, steps == 1, easy[i]) & linear
        paths.stopped_above[i] = grounded & ~done & final[i]
        paths.arrived[i] = paths.stopped_above[i] | done & (target <= goal)
        paths.end[:, i] = np.where(done, new, state[:, i])

        moved = done & (target > goal)
        j, new_velocity = i[moved], new_velocity[:, moved]
        fitted = np.log(approximate(new_velocity / velocity[:, j])) / fall[moved]
        power[:, j] = np.where(np.abs(fitted) < _WILDEST_POWER, fitted, 1)
        if parabolas:
            parabolas.remember(j)
        paths.height[j], state[:, j], velocity[:, j] = target[moved], new[:, moved], new_velocity
    return paths


class _Parabolas:
    """A sharper predictor: each unknown as a quadratic in a rational power of z − origin.

    Near a singular point two branches may agree to far more digits than a power that is fitted in
    doubles has. A power is read off while the path is still far above that point, and then kept.
    """

    def __init__(
        self, system: LawSystem, arithmetic: Arithmetic, paths: Paths, velocity: np.ndarray
    ) -> None:
        # Between close branches the steps are short, and even a power that is not yet clean helps.
        self.blur = 2e-3 if system.has_unique_branch else 0.2
        self.arithmetic, self.paths, self.velocity = arithmetic, paths, velocity
        self.earlier_height, self.earlier_velocity = paths.height.copy(), velocity.copy()
        self.twelfths = np.zeros(velocity.shape)

    def remember(self, i: np.ndarray) -> None:
        self.earlier_height[i] = self.paths.height[i]
        self.earlier_velocity[:, i] = self.velocity[:, i]

    def improve(
        self, new: np.ndarray, i: np.ndarray, target: np.ndarray, power: np.ndarray
    ) -> None:
        paths, nearest = self.paths, np.rint(12 * power.real)
        high = paths.height[i] > 1e4 * np.abs(paths.offset[i].astype(float))
        clean = np.abs(12 * power - nearest) < self.blur
        self.twelfths[:, i] = np.where(high, nearest * clean, self.twelfths[:, i])
        k, j = np.nonzero(self.twelfths[:, i])
        i, p = i[j], self.arithmetic.adopt(self.twelfths[k, i[j]]) / 12
        heights = self.earlier_height[i], paths.height[i], target[j]
        zs = [self.arithmetic.points(paths.offset[i], y) for y in heights]
        before, here, there = (z**p for z in zs)
        old = self.earlier_velocity[k, i] * zs[0] / (1j * heights[0]) / (p * before)
        slope = self.velocity[k, i] * zs[1] / (1j * heights[1]) / (p * here)
        rise = (slope + (slope - old) / (here - before) * (there - here) / 2) * (there - here)
        new[k, j] = centre(paths.waypoint[k, i] + rise)


def flatten(state: np.ndarray, i: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Make some unknowns of the points i exactly real. Returns the points that have any."""
    rows, columns = np.nonzero(mask)
    state[rows, i[columns]] = real_part(state[rows, i[columns]])
    return np.asarray(mask.any(axis=0))


def starting_height(system: LawSystem, x: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """High enough for the system's guess to be good."""
    distance = np.abs(x.astype(float) - float(sum(system.hull)) / 2)
    return np.maximum(np.maximum(distance / 4, system.width), goal)


def _start(
    system: LawSystem, arithmetic: Arithmetic, paths: Paths
) -> tuple[np.ndarray, np.ndarray]:
    """Solve at the current heights. Returns the velocities, and which paths could start."""
    x, height, state = paths.x, paths.height, paths.waypoint
    lowest = starting_height(system, x, paths.goal)
    fresh = np.isinf(height)
    height[fresh] = lowest[fresh]
    velocity, alive = state.copy(), np.zeros(len(x), dtype=bool)
    i = np.arange(len(x))
    for _ in range(8):
        if (j := i[fresh[i]]).size:
            guess = system.guess(arithmetic, arithmetic.points(x[j], height[j]))
            state[:, j] = centre(np.array(guess))
        trial = state[:, i]
        alive[i], _, velocity[:, i] = correct(system, arithmetic, x[i], height[i], height[i], trial)
        state[:, i] = trial
        i = i[~alive[i]]
        if not len(i):
            break
        height[i], fresh[i] = np.where(fresh[i], 8 * height[i], lowest[i]), True
    height[~alive] = np.inf
    return velocity, alive


class Correction(NamedTuple):
    done: np.ndarray  # whether Newton's method converged, and to the physical solution
    steps: np.ndarray  # that it took to come near the solution, without those that polished it
    velocity: np.ndarray  # i·scale·dh/dz


def correct(
    system: LawSystem,
    arithmetic: Arithmetic,
    x: np.ndarray,
    y: np.ndarray,
    scale: np.ndarray,
    state: np.ndarray,
    pace: np.ndarray | float = np.inf,
    expected: np.ndarray | None = None,
) -> Correction:
    """Newton's method at x + iy, in place, to well within the effect of moving z by ``scale``.

    That effect counts as at most ``pace``, for beside a multiple root it has no bound. Where
    large terms cancel, a small error in the state makes a large one in the velocity. So a velocity
    far from the ``expected`` one is believed only when the next step finds it again.

    Beside a cusp the equations are so nearly singular that a state must be polished to dozens of
    digits, however short the move. Those steps say nothing of the prediction, and are not counted.
    """
    z, lever = arithmetic.points(x, y), arithmetic.points(np.zeros(len(x)), scale)
    tolerance = np.where(y < scale, _ON_LANDING, _ON_THE_WAY)
    predicted, velocity, pace = state.copy(), state.copy(), np.broadcast_to(pace, state.shape)
    steps = np.zeros(len(x), int)
    converged, was_near = np.zeros((2, len(x)), bool)
    i, earlier = np.arange(len(x)), None if expected is None else expected.copy()
    for count in range(1, _patience(arithmetic) + 1):
        tangent = system.linearise(arithmetic, z[i], list(state[:, i]), 1)
        shifts = np.array(tangent.shifts)
        velocity[:, i] = centre(np.array(tangent.slopes) * lever[i])
        state[:, i] = centre(state[:, i] + shifts)
        values, step = approximate(state[:, i]), magnitude(shifts)
        allowed = tolerance[i] * np.fmin(magnitude(velocity[:, i]), pace[:, i])
        near = (step <= allowed).all(axis=0) & (not arithmetic.native)
        polishing = near & was_near[i]
        steps[i[~polishing]], was_near[i] = count, near
        # Where the equations are nearly singular, only a step that is small beside their margin
        # shows how far off the solution is.
        margins = [magnitude(test.margin) for test in tangent.tests]
        margin = np.min(margins, axis=0) if margins else 1.0
        size = np.fmax(np.abs(values), allowed / tolerance[i]).max(axis=0)
        allowed = np.fmin(allowed + radius(shifts), margin * size / 8)
        for k, reach in enumerate(tangent.reaches):
            if reach is not None:  # or the velocity could be that of the next branch
                allowed[k] = np.fmin(allowed[k], 1e-4 * reach)
        allowed += 256 * arithmetic.epsilon * np.abs(values)
        done = (step <= allowed).all(axis=0) & (margin > 2**12 * arithmetic.epsilon)
        if earlier is not None:
            now, noise = approximate(velocity[:, i]), 2**12 * arithmetic.epsilon * np.abs(values)
            done &= (np.abs(now - earlier[:, i]) <= np.abs(now) / 2 + noise).all(axis=0)
            earlier[:, i] = now
        # In a gap the solution is real. Making it exactly so lets the sheet test see that.
        imaginary = np.abs(values.imag)
        if ((small := imaginary <= 4 * allowed) & (imaginary > 0) & (y[i] == 0)).any():
            real = system.realisable(values, small)[0]
            done &= ~flatten(state, i, real & (y[i] == 0) & (imaginary > 0))
        if done.any():
            done &= tangent.physical(arithmetic)
        hopeless = ~np.isfinite(step).all(axis=0)
        for k, reach in enumerate(tangent.reaches):
            if reach is not None:
                hopeless |= ~(magnitude(state[k, i] - predicted[k, i]) < 0.05 * reach)
        converged[i] = done & ~hopeless
        # A landing that takes long will not be a good one.
        hopeless |= (y[i] < scale[i]) & (2 * steps[i] >= _MAX_NEWTON)
        i = i[~done & ~hopeless]
        if not len(i):
            break
    return Correction(converged, steps, velocity)
