"""The field of a matrix a at points z, from a pencil L = constant + z·slope for z − a.

Off the support, L has a bounded inverse, and its own Dyson equation gives g. On the support it has
none, and g comes from the Hermitised pencil [[0, L], [L*, 0]] + iη as η falls to 0 (Girko 1984;
Belinschi, Śniady & Speicher 2018). Both equations are solved at η = 0 itself, and in both
`PencilEquation.spread` tells the physical solution from the others. So any start will do, and a
descent in η is needed only where no neighbour offers one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rmtsym._core.errors import TooLargeError
from rmtsym._numerics.pencil.balance import BalancedEquation
from rmtsym._numerics.pencil.equation import PencilEquation, Uses
from rmtsym._numerics.pencil.fixed_point import Solved, times
from rmtsym._numerics.pencil.self_energy import inverted
from rmtsym._numerics.plane.field import Field

UNKNOWN, OUTSIDE, INSIDE = range(3)
MAX_UNKNOWNS = 200
_BATCH = 2**19  # entries of the Jacobians that are held at once
_LANDINGS = (1e-2, 1e-4, 1e-7, 1e-10, 1e-13)  # the values of η from which η = 0 is tried
_MAX_NEWTON = 30
# An eigenvalue of the Jacobian that is far below one of these counts as 0. The first lets in less
# round-off, and the second reaches nearer to the boundary.
_GAUGES = 1e-7, 1e-10
_ON_BOUNDARY = 1e-14  # by which round-off may lift the spread above 1
_MARGINAL = 1e-9  # by which the spread of a solution on the support may differ from 1
_SHARP = 2e-11  # the relative error of a density that needs no more work
_SHALLOW = 1e-12  # a depth that is round-off


class Points(NamedTuple):
    """Solutions at some points. Those of the pencil's own equation fill the first columns."""

    z: np.ndarray
    g: np.ndarray
    along: np.ndarray  # ∂g/∂z
    across: np.ndarray  # ∂g/∂z̄, which is π times the density
    kind: np.ndarray
    error: np.ndarray  # that of the density, relatively
    level: np.ndarray  # the spread outside, and inside a depth that falls to 0 at the boundary
    unknowns: np.ndarray
    tangents: np.ndarray  # their derivatives in z and in z̄

    @property
    def field(self) -> Field:
        return Field(*self[:4])

    def taken(self, index: np.ndarray) -> "Points":
        return Points(*(part[index] for part in self))

    def joined(self, *others: "Points") -> "Points":
        return Points(*map(np.concatenate, zip(self, *others, strict=True)))

    def put(self, index: np.ndarray, found: "Points") -> None:
        """Take over those that were solved."""
        solved = found.kind != UNKNOWN
        for whole, part in zip(self, found, strict=True):
            whole[index[solved]] = part[solved]

    def nearest(self, z: np.ndarray) -> "Points":
        unit = np.abs(self.z).max()
        return self.taken(KDTree(pairs(self.z / unit)).query(pairs(z / unit).clip(-9, 9))[1])

    def guess(self, z: np.ndarray) -> np.ndarray:
        """The unknowns at one point near each."""
        step = z - self.z
        return np.asarray(self.unknowns + times(self.tangents, np.stack([step, step.conj()], 1)))


def pairs(z: np.ndarray) -> np.ndarray:
    return np.stack([z.real, z.imag], axis=-1)


class PlaneEquation:
    """``shares`` has the rows where z stands on the diagonal, each with its share of the side."""

    def __init__(
        self, equation: PencilEquation, constant: np.ndarray, shares: Mapping[int, float]
    ) -> None:
        balanced, rows = BalancedEquation(equation, constant), [*shares]
        slope, weights = np.zeros((2, equation.size))
        slope[rows] = balanced.columns[rows] / balanced.rows[rows]
        weights[rows] = slope[rows] * [*shares.values()]
        self.own, self._constant, kept = _irreducible_parts(balanced, rows)
        self._slope, self._weights = np.diag(slope[kept]), np.diag(weights[kept])
        self.scale = float(1 / slope[rows].min())  # about the norm of the matrix
        self.doubled = self.own.hermitised()
        if self.doubled.count > MAX_UNKNOWNS:
            raise TooLargeError(
                f"the equation of this expression has {self.doubled.count} unknowns in the plane, "
                f"and the limit is {MAX_UNKNOWNS}. Factor it, so that matrices occur less often."
            )
        self._directions = np.array([np.kron(c, self._slope) for c in (_UPPER, _UPPER.T)])

    def solve(self, z: np.ndarray, known: Points | None = None) -> Points:
        """Points that stay unresolved are UNKNOWN. Those ``known`` offer starts."""
        batches = np.array_split(z, len(z) * self.doubled.count**2 // _BATCH + 1)
        with np.errstate(all="ignore"):
            return Points.joined(*(self._solved(batch, known) for batch in batches))

    def _solved(self, z: np.ndarray, known: Points | None) -> Points:
        points = self._blank(z)
        if known is not None and len(known.z) and len(z):
            likely = known.nearest(z).kind
            for kind, anywhere in (OUTSIDE, False), (INSIDE, True), (OUTSIDE, True):
                i = np.flatnonzero((points.kind == UNKNOWN) & (anywhere | (likely == kind)))
                if len(i) and (known.kind == kind).any():
                    near = known.taken(known.kind == kind).nearest(z[i])
                    method = self.outside if kind == OUTSIDE else self._inside
                    points.put(i, method(z[i], near.guess(z[i])))
        self._descend(points)
        return points

    def _blank(self, z: np.ndarray) -> Points:
        g, along, across = np.zeros((3, len(z)), complex)
        error, level = np.zeros((2, len(z)))
        tangents = np.zeros((len(z), self.doubled.count, 2), complex)
        kind = np.full(len(z), UNKNOWN)
        return Points(z, g, along, across, kind, error, level, tangents[..., 0].copy(), tangents)

    def _pencils(self, z: np.ndarray) -> np.ndarray:
        return np.asarray(self._constant + z[:, None, None] * self._slope)

    def _hermitised(self, z: np.ndarray) -> np.ndarray:
        upper = self._pencils(z)
        return np.block([[0 * upper, upper], [upper.conj().mT, 0 * upper]])

    # ---- Off the support

    def outside(self, z: np.ndarray, start: np.ndarray) -> Points:
        """The pencil's own solution. Its spread is kept where it is not physical, too."""
        own, points, pencils = self.own, self._blank(z), self._pencils(z)
        solved = own.newton(pencils, start[:, : own.count], self._slope)
        good = np.flatnonzero(solved.good & np.isfinite(solved.g).all(axis=(1, 2)))
        unknowns, tangents = (solved.unknowns + solved.step)[good], solved.tangent[good, :, None]
        points.level[:] = np.inf
        if len(good):
            g = own.linearised(pencils[good], unknowns, None)[0]
            points.g[good], levers, direct = _traced(own, g, self._weights, self._slope[None])
            points.along[good] = (direct + times(tangents.mT, levers))[:, 0]
            points.level[good] = own.spread(pencils[good], unknowns)
            points.unknowns[good, : own.count] = unknowns
            points.tangents[good, : own.count, :1] = tangents
        points.kind[points.level <= 1 + _ON_BOUNDARY] = OUTSIDE
        return points

    # ---- On the support

    def _inside(self, z: np.ndarray, start: np.ndarray) -> Points:
        """The Hermitised solution at η = 0. It is marginally stable, as the gauge costs nothing."""
        points = self._newton(z, start, _GAUGES[0])
        if len(i := np.flatnonzero((points.kind == INSIDE) & (points.error > _SHARP))):
            again = self._newton(z[i], points.unknowns[i], _GAUGES[1])
            better = again.error < points.error[i]
            points.put(i[better], again.taken(better))
        if len(i := np.flatnonzero(points.kind == INSIDE)):
            spread = self.doubled.spread(self._hermitised(z[i]), points.unknowns[i])
            points.kind[i[~((np.abs(spread - 1) < _MARGINAL) & (points.error[i] < 1e-2))]] = UNKNOWN
        return points

    def _newton(self, z: np.ndarray, unknowns: np.ndarray, gauge: float) -> Points:
        """The error of a density is its last change, its imaginary part and what is left out."""
        points, pencils, n = self._blank(z), self._hermitised(z), self.own.size
        weights, i = np.kron(_UPPER.T, self._weights), np.arange(len(z))
        calm, shares = np.zeros(len(z), int), self._weights.diagonal() / self._weights.trace()
        for _ in range(_MAX_NEWTON):
            g, image, slopes = self.doubled.linearised(pencils[i], unknowns, self._directions)
            sizes = np.abs(unknowns) + 1e-6 * np.abs(unknowns).max(axis=1, keepdims=True, initial=0)
            sides = np.concatenate([slopes[..., -2:], (image - unknowns)[..., None]], axis=2)
            moves, left = _across_the_gauge(slopes[..., :-2], sides, sizes, gauge)
            value, levers, direct = _traced(self.doubled, g, weights, self._directions)
            along, across = (direct + times(moves[..., :2].mT, levers)).T
            doubt = np.abs(across - points.across[i]) + np.abs(across.imag)
            points.error[i] = (doubt + np.abs((levers * left[..., 1]).sum(axis=1))) / np.abs(across)
            points.g[i], points.along[i], points.across[i] = value, along, across
            points.unknowns[i], points.tangents[i] = unknowns, moves[..., :2]
            diagonal = np.abs(np.einsum("kii->ki", g))
            points.level[i] = (diagonal[:, :n] * diagonal[:, n : 2 * n]) @ shares
            step = np.abs(moves[..., 2] / sizes).max(axis=1, initial=0)
            residual = np.abs(sides[..., 2] / sizes).max(axis=1, initial=0)
            calm[i] += (step < 1e-4) & (residual < 1e-8)
            done = (calm[i] > 3) | ((calm[i] > 0) & (points.error[i] < _SHARP))
            deep = points.level[i] > _SHALLOW * np.minimum(np.abs(value * self.scale) ** 2, 1)
            points.kind[i[done & deep]] = INSIDE
            go = ~done & deep & (step < 1e6)
            i, unknowns = i[go], (unknowns + moves[..., 2])[go]
            if not len(i):
                break
        return points

    # ---- From far above

    def _descend(self, points: Points) -> None:
        """Lower η at the points that are still unknown, and try for η = 0 now and then."""
        doubled, pencils, n = self.doubled, self._hermitised(points.z), self.own.size
        heights = 4 * (np.abs(pencils).sum(axis=2).max(axis=1, initial=0) + self.own.size + 2)
        states = np.tile(doubled.far, (len(heights), 1))
        corners = np.zeros((len(heights), n, n), complex)
        i = np.flatnonzero(points.kind == UNKNOWN)

        def verdict(k: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
            g = np.nan_to_num(solved.g[:, : 2 * n, : 2 * n])
            signs = np.linalg.eigvalsh((g - g.conj().mT) / 2j)
            physical = signs[:, -1] <= -1e-6 * signs[:, 0]
            j = i[k[physical]]
            heights[j], states[j] = y[physical], solved.unknowns[physical]
            corners[j] = g[physical, n:, :n]
            return physical, np.zeros(len(k), bool)

        for floor in _LANDINGS:
            if not len(i):
                break
            floors = np.full(len(i), floor)
            doubled.descend(pencils[i], 1j * np.eye(2 * n), heights[i], floors, states[i], verdict)
            points.put(i, self.outside(points.z[i], self.own.halved(corners[i], states[i])))
            if len(i := i[points.kind[i] == UNKNOWN]):
                points.put(i, self._inside(points.z[i], states[i]))
            i = i[(points.kind[i] == UNKNOWN) & (heights[i] <= floor)]


_UPPER = np.array([[0, 1], [0, 0]])


def _irreducible_parts(
    equation: BalancedEquation, rows: list[int]
) -> tuple[PencilEquation, np.ndarray, np.ndarray]:
    """The diagonal blocks of the pencil's triangular form that have one of these rows.

    Its determinant is the product of theirs, so the links between them move no eigenvalue. They
    would make the Hermitised solution infinite. Each block gets matrices of its own.
    """
    links = equation.constant != 0
    for edge in equation.gaussians:
        links[edge.row, edge.column] = True
    for uses in equation.uses:
        links[uses.rows, uses.columns] = True
    count, part = connected_components(links, connection="strong")
    is_kept = np.isin(part, part[rows])
    together, new = (part[:, None] == part) & is_kept, (np.cumsum(is_kept) - 1).tolist()
    gaussians = [
        e._replace(
            row=new[e.row],
            column=new[e.column],
            letter=(e.letter[0] * count + part[e.row], e.letter[1]),
        )
        for e in equation.gaussians
        if together[e.row, e.column]
    ]
    symmetric = []
    for uses in equation.uses:
        edges = [edge for edge in zip(uses.rows, uses.columns, strict=True) if together[edge]]
        for label in sorted({part[i] for i, _ in edges}):
            own = [(new[i], new[j]) for i, j in edges if part[i] == label]
            symmetric.append(Uses([i for i, _ in own], [j for _, j in own], uses.rule))
    constant = (equation.constant * together)[np.ix_(is_kept, is_kept)]
    return PencilEquation(len(constant), gaussians, symmetric), constant, is_kept


def _across_the_gauge(
    slopes: np.ndarray, sides: np.ndarray, sizes: np.ndarray, gauge: float
) -> tuple[np.ndarray, np.ndarray]:
    """A solution of (1 − slopes)·x = sides with no part in the kernel, and what it leaves out.

    At η = 0, multiplying G₁₁ and dividing G₂₂ by any number gives another solution with the same g,
    and a pencil may have several such freedoms. Deciding the rank would fail silently near a pole.
    So each eigenvalue λ is inverted as λ/(λ + μ)², for a tiny μ, and refinement removes μ. If a
    true λ is too small for that, what is left out does not die away.
    """
    one = np.eye(slopes.shape[1])
    matrix = one - slopes * (sizes[:, None, :] / sizes[:, :, None])
    shifted, sides = inverted(matrix + gauge * one), sides / sizes[..., None]
    x = np.zeros_like(sides)
    for _ in range(6):
        plain = shifted @ (sides - matrix @ x)
        x = x + plain - gauge * (shifted @ plain)
    return x * sizes[..., None], plain * sizes[..., None]


def _traced(
    equation: PencilEquation, g: np.ndarray, weights: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Σ weights·G, with its derivatives in the unknowns and along some directions."""
    n, terms = equation.size, equation.terms
    levers = g[:, :, :n] @ weights.T @ g[:, :n]
    direct = -np.einsum("kij,dji->kd", levers[:, :n, :n], directions)
    return np.einsum("kij,ij->k", g[:, :n, :n], weights), levers[:, terms.column, terms.row], direct
