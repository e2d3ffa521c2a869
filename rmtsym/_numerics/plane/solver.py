"""The measure of any pencil in the plane: its atoms, its outline, and its density at any point."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import Chebyshev, chebpts1

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.progress import progress
from rmtsym._numerics.plane.boundary import Outline, farthest, outline
from rmtsym._numerics.plane.equation import INSIDE, OUTSIDE, UNKNOWN, PlaneEquation, Points
from rmtsym._numerics.plane.field import Annulus, Field

ERROR = 1e-7  # the most that the estimated error of a density may be, relatively
_ASIDE = 2e-7  # how far the neighbours of an unresolved point are, relative to the support
_AGREEMENT = 1e-5  # between their densities
_POLE = 1e3  # a density, over that of an even disc, at which they may all surround a pole
_CROSS = np.exp(0.3j) * 1j ** np.arange(4)
_BATCH = 2000


class PlaneSolver:
    """Nothing is answered before the outline has accounted for all the mass."""

    def __init__(self, equation: PlaneEquation, atoms: dict[complex, float]) -> None:
        self.equation, self.atoms = equation, atoms

    @cached_property
    def outline(self) -> Outline:
        return outline(self.equation, self.atoms)

    def _solve(self, z: np.ndarray) -> Points:
        known = self.outline.mesh.points
        batches = progress(np.array_split(z, len(z) // _BATCH + 1), "Solving in the plane")
        return Points.joined(*(self.equation.solve(batch, known) for batch in batches))

    @cached_property
    def _size(self) -> float:
        """About the radius of the largest part of the support."""
        sizes = [np.ptp(curve.z.real) + np.ptp(curve.z.imag) for curve in self.outline.curves]
        return float(min(max(sizes, default=np.inf) / 4, self.equation.scale))

    def _around(self, z: np.ndarray) -> list[Points]:
        """Four close neighbours of each point."""
        return [self._solve(z + _ASIDE * self._size * arm) for arm in _CROSS]

    def field(self, z: np.ndarray) -> Field:
        """It is continuous, so a neighbour can stand in where the solution is too shallow."""
        points = self._solve(z)
        if len(lost := np.flatnonzero(points.kind == UNKNOWN)):
            for near in self._around(z[lost]):
                points.put(lost, near)
        if not points.kind.all():
            raise ConvergenceError(f"the field at z = {z[points.kind.argmin()]} is not resolved.")
        return points.field

    def density(self, z: np.ndarray) -> np.ndarray:
        """Beside the boundary, and at an atom, it is that of the neighbours, if they agree."""
        mesh, values = self.outline.mesh, np.zeros(len(z))
        if mesh.is_bounded and not (close := np.abs(z) < 2 * np.abs(mesh.points.z).max()).all():
            values[close] = self.density(z[close])
            return values
        points = self._solve(z)
        values = points.across.real / np.pi
        is_lost = (points.kind == UNKNOWN) | (points.error > ERROR)
        for place in {0j, *self.atoms} & {*z[is_lost]}:
            values[z == place], is_lost[z == place] = self._at_a_singularity(place), False
        if len(lost := np.flatnonzero(is_lost)):
            near = self._around(z[lost])
            kinds, own = np.array([p.kind for p in near]), np.array([p.across.real for p in near])
            sure = (kinds == INSIDE) & (np.array([p.error for p in near]) < _AGREEMENT)
            mean = (own * sure).sum(axis=0) / np.maximum(sure.sum(axis=0), 1)
            agree = (np.abs(own - mean) * sure <= _AGREEMENT * mean).all(axis=0)
            agree &= mean * self._size**2 < _POLE
            fine = (kinds == OUTSIDE).all(axis=0) | (sure.any(axis=0) & agree)
            if not fine.all():
                raise ConvergenceError(
                    f"the density at z = {z[lost[~fine][0]]} is not resolved in doubles. It may "
                    f"have a pole or a jump there. Move the point a little."
                )
            values[lost] = mean / np.pi
        return np.asarray(values)

    def _at_a_singularity(self, z: complex) -> float:
        """The limit of the mean density on shrinking circles. It is infinite at a pole."""
        arms = self._size * np.outer([1e-2, 3e-3, 9e-4], _CROSS)
        far, middle, near = self.density(z + arms.ravel()).reshape(arms.shape).mean(axis=1)
        if near - middle > 1.1 * (middle - far) > 1e-3 * near:
            return np.inf
        limit = near + (near - middle) * 0.09 / 0.91  # the mean of a smooth density moves like r²
        if abs(limit - middle - (middle - far) * 0.09 / 0.91) > _AGREEMENT * limit:
            raise ConvergenceError(f"the density has no clear limit at z = {z}. Move the point.")
        return float(limit)

    def boundary(self) -> list[np.ndarray]:
        return [np.append(curve.z, curve.z[0]) for curve in self.outline.curves]

    def radius(self, centre: complex) -> float:
        """That of the measure when its origin is moved to ``centre``."""
        return self._farthest(lambda z: np.abs(z + centre))

    def abscissa(self) -> float:
        return self._farthest(np.real)

    def _farthest(self, gauge: Callable[[np.ndarray], np.ndarray]) -> float:
        if not self.outline.mesh.is_bounded:
            return np.inf
        curves = self.outline.curves
        reached = [farthest(self.equation, curves, gauge)] if curves else []
        return float(max([*reached, *gauge(np.array([*self.atoms]))]))

    def extent(self) -> np.ndarray:
        """Points whose bounding box holds the support, or most of one that has no end."""
        if self.outline.mesh.is_bounded:
            return np.concatenate([*self.boundary(), np.array([*self.atoms])])
        points = self.outline.mesh.points
        return np.asarray(
            np.abs(points.z[np.abs(points.z * points.g) < 0.8]).max() * np.array([-1 - 1j, 1 + 1j])
        )

    def annulus(self) -> Annulus | None:
        """None unless z·g is real everywhere, which says that rotation changes nothing.

        The density comes as a polynomial, since its own values lose digits beside the rim.
        """
        points = self.outline.mesh.points
        if np.abs((points.z * points.g).imag).max() > 1e-9:
            return None
        radii = [float(np.abs(curve.z).mean()) for curve in self.outline.curves] or [0.0]
        inner = 0.0 if points.kind[np.abs(points.z).argmin()] == INSIDE else min(radii)
        if self.outline.mesh.is_bounded and inner == max(radii):
            return Annulus(inner, inner, self.density)
        for degree, pole in product((12, 24, 48, 96) * self.outline.mesh.is_bounded, (0, 1)):
            r = inner + (max(radii) - inner) * (1 + chebpts1(degree + 1)) / 2
            fit = Chebyshev.fit(r, r**pole * self.density(r + 0j), degree)
            if np.abs(fit.coef[-3:]).max() < 1e-10 * fit.coef[0]:
                return Annulus(inner, max(radii), partial(_over_a_power, fit, pole))
        raise ConvergenceError(
            "the density of the moduli has a pole, a jump or no end, so it cannot be tabulated. "
            "At the radius r it is 2πr·pdf(r)."
        )


def _over_a_power(fit: Chebyshev, power: int, r: np.ndarray) -> np.ndarray:
    return np.asarray(fit(r) / r**power)


def atom_masses(equation: PlaneEquation, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mass at each place, and its error: the limit of the mass of a shrinking disc.

    That is the mean of (z − place)·g on its rim. Around a pole of the density it falls like a power
    of the radius, and Aitken's rule finds the limit.
    """
    masses, errors = np.zeros((2, len(places)))
    probe = equation.solve(places + (step := 1e-4 * equation.scale * _CROSS[0]))
    for k in np.flatnonzero((probe.kind == UNKNOWN) | (np.abs(probe.along * step**2) > 1e-5)):
        arms = equation.scale * np.outer(10.0 ** -np.arange(1, 8.1, 0.5), _CROSS)
        points = equation.solve(places[k] + arms.ravel())
        solved = np.cumprod(points.kind.reshape(arms.shape).all(axis=1)).astype(bool)
        row = (points.g.reshape(arms.shape) * arms).mean(axis=1).real[solved]
        if len(row) < 4:
            raise ConvergenceError(f"the mass at z = {places[k]} is not resolved in doubles.")
        far, near = np.diff(row)[:-1], np.diff(row)[1:]
        with np.errstate(all="ignore"):
            limits = row[2:] + np.where(abs(near) < 0.95 * abs(far), near**2 / (far - near), 0)
        mass, error = limits[-1], 4 * abs(limits[-1] - limits[-2]) + 1e-8
        spreads = np.where(points.kind == OUTSIDE, points.level, 0).reshape(arms.shape)[solved, 0]
        is_island = spreads[-1] > 5 * spreads[-2] > 1e-20  # a true atom's spread has a limit
        if mass > max(2 * error, 0.02 * row[-1]) and not is_island:
            masses[k], errors[k] = mass, error
    return masses, errors
