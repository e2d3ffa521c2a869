"""The solver of a law that has an operand which is known in double precision only.

A real point x is solved at x + iy for a height y far below round-off. That keeps every argument on
its own side of the axis, and complex arithmetic keeps the digits of so small an imaginary part. In
a gap Im G is then about y·G′, and anywhere in the support it is vastly more.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import DOUBLES, Arithmetic, approximate, magnitude, radius
from rmtsym._numerics.density import support_in_doubles
from rmtsym._numerics.density.cauchy import HEIGHT
from rmtsym._numerics.density.panels import FADED
from rmtsym._numerics.density.samples import BLUR, Samples
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.newton.continuation import Paths, descend
from rmtsym._numerics.newton.fast_descent import fast_descent
from rmtsym._numerics.newton.solver import CertifiedSolver, SystemSolver
from rmtsym._numerics.solver import SingularPoints, Solver
from rmtsym._numerics.system import DOUBLE, LawSystem, Tangent

_BOUNDED = Arithmetic(DOUBLE, bounded=True)
# What a table promises: the first of these that is ten times worse than its operands', or the last.
_ACCURACIES = 1e-10, 1e-9, 1e-8
_ALL_BUT_REAL = 1e-12  # Im h over |h|, below which Newton's method has not resolved Im h
_FADING = 10 * FADED  # over |G|: the error of Im G where an operand's table fades out
_RESCUE, _POLISH = 8, 6  # Newton steps
_MOST = 1000  # points, past which a table is quicker


class _Values(NamedTuple):
    """G and G′ at some points, and the error of G, which is infinite where no path arrived."""

    cauchy: np.ndarray
    slope: np.ndarray
    error: np.ndarray
    imaginary_error: np.ndarray  # that of Im G, which can be far smaller
    is_simple: np.ndarray  # whether round-off leaves the solution apart from its neighbours


class DoublesSolver(SystemSolver):
    """Newton's method in doubles, with a running bound on the error."""

    def __init__(self, system: LawSystem, singular_points: SingularPoints) -> None:
        super().__init__(singular_points)
        self.system = system
        usable = (accuracy for accuracy in _ACCURACIES if accuracy >= 10 * system.accuracy)
        self.accuracy = next(usable, _ACCURACIES[-1])

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        values, real = self._solved(z), z.imag == 0
        g = np.where(real & ~self._is_inside(z.real, values), values.cauchy.real, values.cauchy)
        size = np.abs(g) + 1 / (np.abs(z - float(self.mean)) + self.system.width)
        # Beside a singular point the table has more digits, for it knows the power there.
        if (doubtful := ~(values.error <= 10 * self.accuracy * size)).any():
            try:
                g[doubtful] = self.transform.checked(z[doubtful])
            except ConvergenceError as error:
                raise ConvergenceError(
                    f"the transform at z = {z[doubtful][0]} is not resolved in double precision. "
                    f"Move z further from the axis."
                ) from error
        return g

    def tabulate(self) -> Table:
        def cauchy(z: np.ndarray) -> np.ndarray:
            values = self._solved(z)
            return np.where(np.isfinite(values.error), values.cauchy, np.nan)

        where = self.singular_points, self.hull, self.bounded
        return support_in_doubles.tabulate(self._samples, cauchy, *where, self.accuracy)

    def density(self, x: np.ndarray) -> np.ndarray:
        return super().density(x) if x.size > _MOST else self.pointwise_density(x)

    def pointwise_density(self, x: np.ndarray) -> np.ndarray:
        """The table is asked only at the points that are too near a singular one."""
        low, high = map(float, self.hull) if self.bounded else (-np.inf, np.inf)
        result, inside = np.zeros(x.shape), (low < x) & (x < high)
        _, density, error, _, in_gap = self._samples(x[inside])
        doubtful = ~(in_gap | (error <= 10 * self.accuracy * density))
        doubtful |= np.isin(x[inside], np.array([*self.singular_points], dtype=float))
        if doubtful.any():
            density[doubtful] = self.table.pdf(x[inside][doubtful])
        result[inside] = density
        return result

    def _heights(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(HEIGHT * np.where(x == 0, self.system.width, np.abs(x)))

    def _is_inside(self, x: np.ndarray, values: _Values) -> np.ndarray:
        return np.asarray(-values.cauchy.imag > 1e6 * self._heights(x) * np.abs(values.slope))

    def _samples(self, x: np.ndarray) -> Samples:
        g, _, _, error, is_simple = values = self._solved(x + 0j)
        inside, sound = self._is_inside(x, values), np.isfinite(error)
        decided = sound & is_simple & (8 * error < np.abs(g.imag))
        error = np.where(sound, (error + _FADING * np.abs(g)) / np.pi, np.inf)
        density = np.where(inside & sound, -g.imag / np.pi, 0)
        return Samples(x, density, error, inside & decided, ~inside & decided)

    def _solved(self, z: np.ndarray) -> _Values:
        system, x = self.system, z.real
        y = np.maximum(z.imag, self._heights(x))
        with DOUBLES.active():
            state, arrived = fast_descent(system, x, y)
            if (i := np.flatnonzero(~arrived)).size:
                paths = descend(system, DOUBLES, Paths.to(x[i], x[i], y[i], y[i], system.size))
                state[:, i] = paths.end
                # Beside an edge noise stops a path just short, where Newton's method still serves.
                i = i[~paths.arrived]
                for _ in range(_RESCUE if len(i) else 0):
                    state[:, i] += system.linearise(
                        DOUBLES, x[i] + 1j * y[i], [*state[:, i]], 1
                    ).shifts
            # The sheet tests cannot tell a solution that is all but real from its conjugate.
            is_conjugate = system.value(DOUBLES, [*state]).imag > 0
            return self._polished(x + 1j * y, np.where(is_conjugate, state.conj(), state))

    def _polished(self, z: np.ndarray, state: np.ndarray) -> _Values:
        """Newton steps, until the real and the imaginary parts have each stopped moving."""
        system, i = self.system, np.arange(len(z))
        (cauchy, slope), errors = np.zeros((2, len(z)), complex), np.zeros((2, len(z)))
        values = _Values(cauchy, slope, errors[0], errors[1], np.zeros(len(z), bool))
        if (j := np.flatnonzero(_is_all_but_real(state).any(axis=0))).size:
            slopes = np.array(system.linearise(DOUBLES, z[j], [*state[:, j]], 1).slopes)
            own = state[:, j]
            lifted = own.real + 1j * z[j].imag * slopes.real
            state[:, j] = np.where(_is_all_but_real(own).all(axis=0), lifted, own)
        for _ in range(_POLISH):
            point, before = _BOUNDED.points(z[i].real, z[i].imag), state[:, i]
            tangent = system.linearise(_BOUNDED, point, [*map(_BOUNDED.adopt, before)], 1)
            after = [shift + old for old, shift in zip(before, tangent.shifts, strict=True)]
            h = system.value(_BOUNDED, after)
            g = 1 / (point - h)
            state[:, i] = np.array([*map(approximate, after)])
            steps, noise = state[:, i] - before, np.array([*map(radius, tangent.shifts)])
            size = np.abs(state[:, i]) + noise
            moving = (np.abs(steps) > 4 * noise + BLUR * size).any(axis=0)
            drift = np.fmax.reduce(np.abs(steps.imag / state[:, i].imag))
            error = np.where(moving, np.inf, radius(g))
            sound = tangent.physical(DOUBLES) & np.isfinite(error) & (approximate(g).imag <= 0)
            margin = np.min([magnitude(test.margin) for test in tangent.tests], axis=0)
            doubt = ((noise + np.abs(steps)) / (size + np.abs(z[i] - state[:, i]))).max(axis=0)
            imaginary = 2 * error * np.abs(approximate(g).imag) / magnitude(g)
            parts = np.array([*state[:, i], approximate(h)])
            imaginary += magnitude(g) ** 2 * self._imaginary_error(z[i], parts, tangent, radius(h))
            errors = np.where(sound, [error, imaginary], np.inf)
            found = (
                *map(approximate, (g, g * g * (tangent.slope - 1))),
                *errors,
                16 * doubt < margin,
            )
            for whole, part in zip(values, found, strict=True):
                whole[i] = part
            if not (i := i[moving | (drift > 1e-7)]).size:
                break
        return values

    def _imaginary_error(
        self, z: np.ndarray, parts: np.ndarray, tangent: Tangent, error: np.ndarray
    ) -> np.ndarray:
        """The share of h's error that is imaginary. It comes through the ``parts`` of h that are
        not real, and through Im h′, as if z had moved.
        """
        slope = approximate(tangent.slope)
        move = (self.system.accuracy + BLUR) * (np.abs(z) + np.abs(parts).max(axis=0))
        through_parts = error * np.fmax.reduce(np.abs(parts.imag / parts))
        return np.asarray(through_parts + np.abs(slope.imag) * np.fmin(error / np.abs(slope), move))


def _is_all_but_real(state: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(state.imag) <= _ALL_BUT_REAL * np.abs(state))


def solver_of(
    system: LawSystem, singular_points: SingularPoints, support: Callable[[], Support] | None = None
) -> Solver:
    """The most accurate solver that a system allows."""
    if system.max_bits == DOUBLE:
        return DoublesSolver(system, singular_points)
    return CertifiedSolver(system, singular_points, support=support)
