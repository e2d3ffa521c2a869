"""The boundary of a support: where the spread of the solution outside reaches 1.

See Alt, Erdős, Krüger & Nemish (2019). Each curve has the support on its left.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize.elementwise import find_root

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.plane.equation import INSIDE, PlaneEquation, Points
from rmtsym._numerics.plane.field import integral, mismatch
from rmtsym._numerics.plane.mesh import Mesh, Surveyor

MASS = 1e-4  # the most that may be unaccounted for
_TURN = 0.2  # the radians by which a curve may turn at a point
_CORNER = 2e-5  # the share of a curve's length within which a turn is a corner
_ZOOMS = 40
_MET = 1e-9  # the most that the spread may miss 1 by, at a root
# The mismatch that an edge may have, on the support and off it. Each pair is tried in turn.
_TOLERANCES = ((2e-3, 5e-4), (2e-3, 2e-5), (2e-4, 1e-6))


class Outline(NamedTuple):
    """A mesh, and the solutions along each closed curve of the boundary."""

    mesh: Mesh
    curves: list[Points]


def outline(equation: PlaneEquation, atoms: dict[complex, float]) -> Outline:
    """Refine a mesh until its curves are smooth and enclose all the mass."""
    surveyor = Surveyor(equation, atoms)
    mesh = surveyor.first()
    for tolerances in _TOLERANCES:
        mesh = surveyor.refined(mesh, *tolerances)
        found = _traced(surveyor, mesh)
        if abs((mass := _mass(found, atoms)) - 1) < MASS:
            return found
        mesh = found.mesh
    raise ConvergenceError(
        f"the parts of the spectrum that were found have the mass {mass:.5f}, and not 1. The rest "
        f"may lie on a curve, or in islands that are too small to resolve. Adding a small Gaussian "
        f"matrix spreads both."
    )


def _traced(surveyor: Surveyor, mesh: Mesh) -> Outline:
    """Find the boundary on each edge that crosses it, and cut the edges where it turns sharply."""
    known: dict[tuple[complex, complex], int] = {}
    roots = mesh.points.taken(np.arange(0))
    while True:
        loops, z = _loops(mesh), mesh.points.z
        edges = np.array([edge for loop in loops for edge in loop if (*z[edge],) not in known])
        if len(edges):
            known |= {(*z[edge],): k for k, edge in enumerate(edges, len(roots.z))}
            start = mesh.points.taken(edges[:, 1])
            roots = roots.joined(_crossings(surveyor.equation, start, z[edges[:, 0]]))
        curves = [roots.taken(np.array([known[(*z[edge],)] for edge in loop])) for loop in loops]
        rough = [
            loop[_is_rough(curve, surveyor.atoms)]
            for loop, curve in zip(loops, curves, strict=True)
        ]
        edges = np.concatenate([np.zeros((0, 2), int), *rough])
        # The third side of each triangle is cut too, or the triangles would only grow thinner.
        a, b = mesh.edges
        cut = np.isin(a, edges) & np.isin(b, edges)
        if (finer := surveyor.cut(mesh, a[cut], b[cut])) is mesh:
            return Outline(mesh, [curve.taken(_is_met(curve)) for curve in curves])
        mesh = finer


def _loops(mesh: Mesh) -> list[np.ndarray]:
    """The edges that each curve crosses, in order, as pairs of an inner and an outer point."""
    here, there = mesh.triangles, np.roll(mesh.triangles, -1, axis=1)
    inside = mesh.points.kind == INSIDE
    leaves, enters = inside[here] & ~inside[there], ~inside[here] & inside[there]
    first = zip(here[leaves].tolist(), there[leaves].tolist(), strict=True)
    second = zip(there[enters].tolist(), here[enters].tolist(), strict=True)
    following, loops = dict(zip(first, second, strict=True)), []
    while following:
        loop = [next(iter(following))]
        while loop[-1] in following:
            loop.append(following.pop(loop[-1]))
        if loop[-1] != loop[0]:
            raise ConvergenceError("the boundary of the spectrum does not close.")
        loops.append(np.array(loop[1:]))
    return loops


def _crossings(equation: PlaneEquation, start: Points, ends: np.ndarray) -> Points:
    """The boundary between each of some points outside and a point inside."""
    latest = start.taken(np.arange(len(ends)))  # the last solution that was outside

    def at(t: np.ndarray, k: np.ndarray) -> Points:
        z = start.z[k] + t * (ends[k] - start.z[k])
        return equation.outside(z, latest.taken(k).guess(z))

    def excess(t: np.ndarray, k: np.ndarray) -> np.ndarray:
        latest.put(k, points := at(t, k))
        return np.asarray(1 - 2 / (1 + points.level))

    k, tolerances = np.arange(len(ends)), {"xatol": 1e-15, "fatol": 1e-15}
    with np.errstate(all="ignore"):
        found = find_root(excess, (0.0, 1.0), args=(k,), tolerances=tolerances, maxiter=30)
        return at(np.nan_to_num(found.x), k)


def _is_met(points: Points) -> np.ndarray:
    return np.asarray(np.abs(points.level - 1) < _MET)


def _is_rough(curve: Points, atoms: dict[complex, float]) -> np.ndarray:
    """Whether the curve or its field turns sharply beside each point, or was not found."""
    steps = np.roll(curve.z, -1) - curve.z
    sharp = (np.abs(np.angle(steps * np.roll(steps, 1).conj())) > _TURN) | ~_is_met(curve)
    field = curve.field.without(atoms)
    sharp |= mismatch(field, field.rolled()) > _TOLERANCES[0][0]
    sharp &= np.abs(steps) + np.abs(np.roll(steps, 1)) > _CORNER * np.abs(steps).sum()
    return np.asarray(sharp | np.roll(sharp, 1) | np.roll(sharp, -1))


def _mass(found: Outline, atoms: dict[complex, float]) -> float:
    """The atoms, and ∮ g dz/(2πi) for the rest. A support with no end has a curve at infinity."""
    total = sum(atoms.values()) if found.mesh.is_bounded else 1.0
    for curve in found.curves:
        field = curve.field.without(atoms)
        total += integral(field, field.rolled()).sum().imag / (2 * np.pi)
    return float(total)


def farthest(
    equation: PlaneEquation, curves: list[Points], gauge: Callable[[np.ndarray], np.ndarray]
) -> float:
    """The most that a convex function, such as |z| or Re z, reaches on some curves."""
    points, best = Points.joined(*curves), -np.inf
    values, size = gauge(points.z), np.abs(points.z - points.z.mean()).max()
    for curve in curves:
        own = gauge(curve.z)
        is_peak = (own >= np.roll(own, 1)) & (own >= np.roll(own, -1))
        peaks = np.flatnonzero(is_peak & (own > values.max() - 0.02 * size))
        for k in peaks[np.argsort(-own[peaks])[:6]]:
            best = max(best, _peak(equation, curve, k, gauge))
    return max(best, float(values.max()))


def _peak(
    equation: PlaneEquation, curve: Points, k: int, gauge: Callable[[np.ndarray], np.ndarray]
) -> float:
    """Interpolate the gauge along the curve, ever closer about its maximum, from the point k."""
    centre, reach = curve.z[k], abs(curve.z[(k + 1) % len(curve.z)] - curve.z[k - 1])
    nodes, before = np.polynomial.chebyshev.chebpts2(9), -np.inf
    for _ in range(_ZOOMS):
        east, west, north, south = gauge(centre + reach * np.array([1, -1, 1j, -1j]))
        normal = reach * np.sign(complex(east - west, north - south))
        if (z := _projected(equation, curve, centre + 1j * normal * nodes, normal)) is None:
            reach /= 2  # a sharp tip is narrower than that
            continue
        values = gauge(z)
        fit = np.polynomial.Chebyshev.fit(nodes, values - values[4], 8)
        turns = np.append(fit.deriv().roots().real.clip(-1, 1), nodes)
        top, noise = turns[fit(turns).argmax()], 1e-13 * np.abs(curve.z).max()
        if values.max() - before < noise and fit(top) < noise:
            return float(values.max())
        centre, before = np.polynomial.Chebyshev.fit(nodes, z, 8)(top), values.max()
        reach *= 2 if abs(top) == 1 else 1 / 8
    raise ConvergenceError(f"the boundary near z = {centre:.6g} is not resolved.")


def _projected(
    equation: PlaneEquation, curve: Points, z: np.ndarray, normal: complex
) -> np.ndarray | None:
    """The boundary on the line through each point along a normal, by the secant method."""

    def excess(z: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(equation.outside(z, curve.nearest(z).guess(z)).level))

    with np.errstate(all="ignore"):
        step, before = np.full(len(z), -1e-2 * normal), excess(z + 1e-2 * normal)
        for _ in range(12):
            now = excess(z)
            if not np.isfinite(now).all():
                break
            step = np.where(np.abs(now) > 1e-15, step * now / (before - now), 0)
            z, before = z + np.nan_to_num(step, posinf=0, neginf=0), now
            if np.abs(now).max() < 1e-12:
                return z
    return z if np.abs(now).max() < _MET else None
