"""Triangles that cover the plane, fine wherever a support could hide a part of itself.

Mass cannot hide: the field at the two ends of an edge disagrees by about any mass near it. A hole
has none, but the depth of the solution falls towards it.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.plane.equation import INSIDE, OUTSIDE, UNKNOWN, PlaneEquation, Points, pairs
from rmtsym._numerics.plane.field import Field, mismatch

MAX_POINTS = 20_000
_RAYS, _RINGS = 16, 16  # of the first points; a support that passes the last ring has no end
_SUSPICIOUS = 700  # points, at which mass on a curve is looked for
_HIDDEN = 0.02  # the mismatch that may be left where no point can be added
_SHORTEST = 5e-6  # edge that is cut, relative to the norm of the matrix
_NEAR_MIDDLE = 0.4871  # so that no point falls on an axis of symmetry


class Mesh(NamedTuple):
    """Solved points, and their triangles in counter-clockwise order."""

    points: Points
    triangles: np.ndarray

    @property
    def edges(self) -> np.ndarray:
        """Two rows of indices, with each edge once. Those on the rim, which cannot be cut, none."""
        ends = np.sort([self.triangles.ravel(), np.roll(self.triangles, 1, axis=1).ravel()], axis=0)
        count = len(self.points.z)
        keys, uses = np.unique(ends[0].astype(np.int64) * count + ends[1], return_counts=True)
        return np.array(np.divmod(keys[uses == 2], count))

    @property
    def is_bounded(self) -> bool:
        return bool(self.points.kind[np.abs(self.points.z).argmax()] == OUTSIDE)


class Surveyor:
    """What lays out and refines meshes for one equation, whose atoms are known."""

    def __init__(self, equation: PlaneEquation, atoms: dict[complex, float]) -> None:
        self.equation, self.atoms, self._tried = equation, atoms, np.zeros(0, complex)

    def _meshed(self, points: Points) -> Mesh:
        """Far points are drawn in first, or doubles could not tell near ones apart."""
        points = points.taken(points.kind != UNKNOWN)
        w = points.z / self.equation.scale
        return Mesh(points, Delaunay(pairs(np.sign(w) * np.arcsinh(np.abs(w)))).simplices)

    def first(self) -> Mesh:
        """Rings of growing radius, to the one after the first that holds all the mass."""
        turns, scale = np.arange(_RAYS) / _RAYS, self.equation.scale

        def rings(powers: np.ndarray) -> np.ndarray:
            own = powers[:, None]
            return np.ravel(
                0.937 * scale * 2.0**own * np.exp(2j * np.pi * (turns + 0.0917 * own + 0.01))
            )

        points = self.equation.solve(rings(np.arange(-3, 2)))
        for power in range(2, _RINGS):
            last = points.taken(np.arange(-_RAYS, 0))
            points = points.joined(self.equation.solve(rings(np.array([power]))))
            if (last.kind == OUTSIDE).all() and abs(np.mean(last.z * last.g) - 1) < 1e-7:
                return self._meshed(points)
        if not (points.kind[-_RAYS:] == INSIDE).all():
            raise ConvergenceError(
                "some of the mass runs off to infinity, along a curve or because an inverse is "
                "singular. Add a ridge to each inverse."
            )
        return self._meshed(points)

    def refined(self, mesh: Mesh, tolerance: float, outside: float) -> Mesh:
        """Until no mismatch is above the tolerance, or off the support above ``outside``."""
        checked = len(mesh.points.z) + _SUSPICIOUS
        while True:
            points, (a, b) = mesh.points, mesh.edges
            is_off = (points.kind[a] == OUTSIDE) & (points.kind[b] == OUTSIDE)
            misses = self._mismatch(points.taken(a), points.taken(b))
            cut = misses > np.where(is_off, outside, tolerance)
            cut |= _is_dip(points, a, b)[[a, b]].any(axis=0)
            if (finer := self.cut(mesh, a[cut], b[cut])) is mesh:
                self._require_no_curve(mesh)
                if misses.max() > _HIDDEN:
                    raise ConvergenceError(
                        f"a mass of about {misses.max():.1g} near z = "
                        f"{_rounded(points.z[a[misses.argmax()]])} is not resolved in doubles. "
                        f"Factor the expression, or add a small Gaussian matrix to it."
                    )
                return mesh
            if len((mesh := finer).points.z) > checked:
                self._require_no_curve(mesh)
                checked *= 2

    def cut(self, mesh: Mesh, a: np.ndarray, b: np.ndarray) -> Mesh:
        """With a point on each of these edges. It is the same mesh if none could be added."""
        z = mesh.points.z
        is_long = np.abs(z[b] - z[a]) > _SHORTEST * (self.equation.scale + np.abs(z[a]))
        new = (z[a] + _NEAR_MIDDLE * (z[b] - z[a]))[is_long]
        new = new[~np.isin(new, self._tried)]
        self._tried = np.append(self._tried, new)
        if len(self._tried) > MAX_POINTS:
            raise ConvergenceError(
                f"the spectrum near z = {_rounded(new[0])} is too fine for {MAX_POINTS} points. "
                f"Its support may be a very thin strip."
            )
        found = self.equation.solve(new, mesh.points)
        return self._meshed(mesh.points.joined(found)) if found.kind.any() else mesh

    def _require_no_curve(self, mesh: Mesh) -> None:
        """The field jumps across a curve that has mass, so there halving an edge does not help."""
        start, end = map(mesh.points.taken, mesh.edges)
        worst = np.argsort(self._mismatch(start, end))[-24:]
        start, end = start.taken(worst), end.taken(worst)
        before = self._mismatch(start, end) / np.abs(end.z - start.z)
        for _ in range(12):
            middle = self.equation.solve((start.z + end.z) / 2, start.joined(end))
            is_first = self._mismatch(start, middle) > self._mismatch(middle, end)
            for points, own in (end, is_first), (start, ~is_first):
                points.put(np.flatnonzero(own), middle.taken(own))
            before[middle.kind == UNKNOWN] = np.inf
        jumps = self._mismatch(start, end) / np.abs(end.z - start.z)
        if (found := (jumps > 0.2 * before) & (jumps * self.equation.scale > 1e-5)).any():
            raise ConvergenceError(
                f"some of the mass lies on a curve through z = {_rounded(start.z[found][-1])}, "
                f"where it has no density for area. If the matrix is similar to a symmetric one, "
                f"as C @ A is to sqrt(C) @ A @ sqrt(C), pass that to spectrum. Adding a small "
                f"Gaussian matrix spreads any curve."
            )

    def _mismatch(self, start: Points, end: Points) -> np.ndarray:
        """Far from the support 1/g is the smoother. Where g changes little, either will do."""
        fields = [points.field.without(self.atoms) for points in (start, end)]
        with np.errstate(all="ignore"):
            inverses = (Field(z, 1 / g, -a / g**2, -b / g**2) for z, g, a, b in fields)
            other = mismatch(*inverses) * np.maximum(*(np.abs(f.g) ** 2 for f in fields))
        other[np.abs(fields[0].g - fields[1].g) > 0.8 * np.abs(fields[0].g)] = np.inf
        return np.asarray(np.fmin(mismatch(*fields), other))


def _is_dip(points: Points, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Whether each point is shallower than all its neighbours, and than one of them by far."""
    depth = np.where(points.kind == INSIDE, points.level, 0)
    least, most = np.full(len(depth), np.inf), np.zeros(len(depth))
    np.minimum.at(least, np.append(a, b), depth[np.append(b, a)])
    np.maximum.at(most, np.append(a, b), depth[np.append(b, a)])
    far = np.abs(points.z) > 0.2 * np.abs(points.z).max()  # where an unbounded support fades
    return np.asarray((depth > 0) & (depth <= least) & (depth < 0.5 * most) & ~far)


def _rounded(z: complex) -> str:
    return f"{np.round(z, 2 - int(np.log10(abs(z) + 1e-3))) + 0:g}"
