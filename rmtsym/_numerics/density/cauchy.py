"""The Cauchy transform G(z) = ∫ μ(dt)/(z − t) of a table, at any distance from the axis.

The panels are cut into parts on which the density is a polynomial in t. A part that is near z is
integrated exactly, which gives a logarithm and a polynomial in z. For all others Gauss's rule will
do. Parts that are far away together share one rule, in a tree as in the multipole method, so the
cost grows like the logarithm of their number.

Just above the axis the imaginary parts keep their relative accuracy, however small they are.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev, legendre

from rmtsym._core.sizes import slices
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.panels import gauss
from rmtsym._numerics.density.rules import RATIO, Parts, split
from rmtsym._numerics.density.support import as_float
from rmtsym._numerics.density.table import Table

HEIGHT = 2.0**-400  # over |x|: the height at which x + iy stands for the real point x
FAINT = 1e-100  # over |G|: the least −Im G inside the support, which tells it from a gap
_POINTS = 32
_SEPARATED = 1.75  # the sum of z's distances to a range's ends, in widths, from which 32 points do
_BRANCHING = 4
_NEGLIGIBLE = 1e-18  # the relative error that a light range may make by being treated as far
_DEPTH_AT_ZERO, _DEPTH = 1e-100, 1e-40  # of the parts at 0 and infinity, and at any other anchor
_RANGE = 1e3  # the most that a power of the distance may vary on one part
_BLOCK = 2**10  # points that are worked on at once


class CauchyValues(NamedTuple):
    """G = 1/(z − h) at some points."""

    cauchy: np.ndarray
    self_energy: np.ndarray  # h
    slope: np.ndarray  # h′
    error: np.ndarray  # of h


class _Places(NamedTuple):
    """Points anchor + remainder + offset, kept apart so that short distances have all digits."""

    anchor: np.ndarray
    remainder: np.ndarray
    offset: np.ndarray

    def taken(self, index: np.ndarray | slice) -> "_Places":
        return _Places(*(field[index] for field in self))

    def minus(self, other: "_Places") -> np.ndarray:
        whole = (self.anchor - other.anchor) + (self.remainder - other.remainder)
        return np.asarray(whole + (self.offset - other.offset))


class _Level(NamedTuple):
    """Ranges of t in increasing order, each with a rule at Gauss's nodes.

    ``weights[j, k]`` stands for the measure (t − centre)ᵏ·μ on range j, for k = 0, 1 and 2.
    """

    left: _Places
    right: _Places
    width: np.ndarray
    weights: np.ndarray
    mass: np.ndarray


class CauchyTransform:
    """The Cauchy transform of a table whose density has the relative error ``noise``.

    Inside, lengths are in a ``unit`` near the width of the bulk, so that nothing overflows.
    """

    def __init__(self, table: Table, noise: float) -> None:
        self._table, self._noise = table, max(noise, 4 * np.finfo(float).eps)
        low, median, high = table.ppf(np.array([0.1, 0.5, 0.9]))
        self._unit = 2.0 ** np.round(np.log2(high - low or table.extent))
        self._centre = _Places(np.array(median / self._unit), np.array(0.0), np.array(0.0))
        self._ends = np.array([as_float(x) for pair in table.intervals for x in pair]) / self._unit
        self._atoms = _Places(*np.reshape([self._exactly(x) for x in table.atoms], (-1, 3)).T)
        masses = np.array([*table.atoms.values()], dtype=float)
        self._atom_weights = masses * self._atoms.minus(self._centre) ** np.arange(3)[:, None]
        self._levels = [self._parts(table)]
        while len(self._levels[0].width) > _BRANCHING:
            self._levels.insert(0, _merged(self._levels[0]))

    def _exactly(self, x: fmpq) -> tuple[float, float, float]:
        return float(x) / self._unit, float(x - rational(float(x))) / self._unit, 0.0

    # ---- The parts

    def _parts(self, table: Table) -> _Level:
        """The lowest level of the tree. This also sets the series that integrate near points."""
        cells, parts = table.cells, split(table, lambda parts: _is_polynomial(table, parts))
        rightward = np.sign(cells.length * cells.q)
        parts = parts.taken(np.lexsort((parts.low * rightward[parts.cell], parts.cell)))
        is_last = (parts.low == 0) & ~_is_regular(table, parts.cell)
        i, _, high = parts.taken(is_last)
        power = cells.k[i] + cells.q[i]
        last_masses = np.abs(cells.q[i] * cells.length[i]) * high**power / power
        last_masses *= table.analytic_part(i, high / 2)
        in_tail = cells.q[i] < 0
        self._beyond = last_masses[in_tail].sum()  # the mass that is left out of the tails
        kept = ~is_last | (cells.q[parts.cell] > 0)
        (i, low, high), is_last = parts.taken(kept), is_last[kept]

        ends = np.sort(cells.length[i] * np.array([low, high]) ** cells.q[i], axis=0)
        share, weights = gauss(_POINTS)
        offsets, j = ends[0, :, None] + np.diff(ends, axis=0).T * share, i[:, None]
        u = (offsets / cells.length[j]) ** (1 / cells.q[j])
        density = u ** cells.k[j] * table.analytic_part(j, u)
        # The last part at a singular anchor has the right mass, spread evenly.
        density[is_last] = (last_masses[~in_tail] / np.diff(ends, axis=0)[0, is_last])[:, None]
        density *= self._unit
        self._doubt = np.where(is_last, np.minimum(np.abs(cells.k[i]), 1), 0)
        # The other series come from that of p as rounded, or its round-off would not cancel.
        series = np.linalg.solve(chebyshev.chebvander(2 * share - 1, _POINTS - 1), density.T)
        self._series = (_near_maps() @ series).transpose(2, 0, 1)

        frame = cells.anchor[i] / self._unit, cells.anchor_low[i] / self._unit
        left, right = (_Places(frame[0].copy(), frame[1].copy(), end / self._unit) for end in ends)
        self._join(left, right, density)
        width = right.minus(left)
        t = left.minus(self._centre)[:, None] + width[:, None] * share
        masses = density * weights * width[:, None]
        moments = masses[:, None] * t[:, None] ** np.arange(3)[:, None]
        return _Level(left, right, width, moments, masses.sum(axis=1))

    def _join(self, left: _Places, right: _Places, density: np.ndarray) -> None:
        """Give neighbours one common end, and note where the density is continuous across it."""
        before, after = right.taken(np.s_[:-1]), left.taken(np.s_[1:])
        touching = np.abs(after.minus(before)) <= 8 * np.spacing(np.abs(before.offset))
        for mine, theirs in zip(before, after, strict=True):
            mine[touching] = theirs[touching]
        values = self._series[:, 0] @ np.array([[-1.0], [1.0]]).T ** np.arange(_POINTS)[:, None]
        jump, size = (
            np.abs(values[1:, 0] - values[:-1, 1]),
            np.abs(density[1:]).max(axis=1, initial=0),
        )
        width = right.minus(left)
        smooth = touching & (jump <= 1e3 * self._noise * size)
        # Within this distance of such an end, the two poles of G′ there cancel, and are left out.
        reach = np.where(smooth, 1e-3 * np.minimum(width[1:], width[:-1]), 0)
        self._reach = np.array([np.append(0, reach), np.append(reach, 0)])

    # ---- Values

    def __call__(self, z: np.ndarray, origin: fmpq | None = None) -> CauchyValues:
        """The values at origin + z, in either half plane. A real z is the limit from above."""
        x = z.real / self._unit
        y = np.abs(z.imag) / self._unit
        y = np.where(y > 0, y, HEIGHT * np.where(x == 0, 1, np.abs(x)))
        if origin is None:
            points = _Places(x, np.zeros(len(z)), 1j * y)
        else:
            anchor, remainder, _ = self._exactly(origin)
            points = _Places(np.full(len(z), anchor), np.full(len(z), remainder), x + 1j * y)
        values = np.empty((4, len(z)), complex)
        with np.errstate(all="ignore"):
            for block in slices(len(z), _BLOCK):
                values[:, block] = self._above(points.taken(block))
        g, h, slope, error = np.where(z.imag < 0, values.conj(), values)
        return CauchyValues(g / self._unit, h * self._unit, slope, error.real * self._unit)

    def checked(self, z: np.ndarray) -> np.ndarray:
        """G at points with Im z ≥ 0. It is real in a gap, and infinite where the law's is."""
        g, on_axis = self(z).cauchy, z.imag == 0
        if on_axis.any():
            density = self._table.pdf(z.real[on_axis])
            with np.errstate(invalid="ignore"):
                g[on_axis] = g[on_axis].real - 1j * np.pi * density
            g[on_axis & np.isin(z.real, self._poles)] = np.inf
        return g

    @cached_property
    def _poles(self) -> list[float]:
        """The atoms, and the ends of intervals at which the density does not tend to 0."""
        table, cells = self._table, self._table.cells
        i = table.panels[(cells.low[table.panels] == 0) & (cells.q[table.panels] > 0)]
        heights = table.analytic_part(i, np.zeros(len(i))) * (cells.k[i] == 0)
        found = [*map(float, table.atoms), *cells.anchor[i[cells.k[i] < 0]]]
        for x in np.unique(cells.anchor[i]):
            sides = heights[cells.anchor[i] == x] * np.sign(cells.length[i[cells.anchor[i] == x]])
            found += [x] * bool(abs(sides.sum()) > 1e4 * self._noise * np.abs(sides).sum())
        return found

    def _above(self, z: _Places) -> CauchyValues:
        """With s = t − centre, ψ = ∫ s/(z − t) and Sₖ = ∫ sᵏ/(z − t)². Then h = centre + ψ/G."""
        sums, centred = self._sums(z), z.minus(self._centre)
        g, psi, s0, s1, s2, g_error, psi_error = sums
        inside = np.searchsorted(self._ends, z.anchor + z.offset.real) % 2 == 1
        lowering = 1j * inside * (FAINT * np.abs(g) + 2 * np.maximum(g.imag, 0))
        g, psi = g - lowering, psi - centred * lowering - self._beyond
        f = 1 / g
        # Far from the spectrum z − 1/G cancels, and beside a pole of G the other form does.
        beside_pole = 2 * np.abs(f) < np.abs(centred)
        h = psi * f
        slope = np.where(
            beside_pole, 1 - f * (f * s0), 2 * h * s1 - h * (h * s0) - s2 - self._beyond
        )
        g_error, psi_error = g_error.real, psi_error.real + self._noise * np.abs(g)
        error = np.where(beside_pole, np.abs(f) * g_error, psi_error + np.abs(h) * g_error)
        h = np.where(beside_pole, z.anchor + (z.remainder + z.offset) - f, h + self._centre.anchor)
        return CauchyValues(g, h, slope, error * np.abs(f))

    def _sums(self, z: _Places) -> np.ndarray:
        """Rows for G, ψ, the three Sₖ, and the errors of G and ψ."""
        count = len(z.anchor)
        inverse = 1 / z.taken(np.arange(count)[:, None]).minus(self._atoms)
        sums = np.zeros((7, count), complex)
        sums[:2], sums[2:5] = self._atom_weights[:2] @ inverse.T, self._atom_weights @ inverse.T**2
        sums[5:] = self._noise * np.abs(self._atom_weights[:2]) @ np.abs(inverse).T
        centred = z.minus(self._centre)
        radius = np.abs(centred) + 1
        point, part = np.arange(count), np.zeros(count, int)
        for level in self._levels:
            point = np.repeat(point, _BRANCHING)
            part = (_BRANCHING * part[:, None] + np.arange(_BRANCHING)).ravel()
            point, part = point[part < len(level.width)], part[part < len(level.width)]
            own = z.taken(point)
            to_left, to_right = (
                own.minus(level.left.taken(part)),
                own.minus(level.right.taken(part)),
            )
            far = _is_far(level, part, to_left, to_right, radius[point])
            terms = self._far_terms(level, part[far], to_left[far])
            np.add.at(sums.T, point[far], terms.T)
            point, part, to_left, to_right = (v[~far] for v in (point, part, to_left, to_right))
            if not len(point):
                return sums
        np.add.at(sums.T, point, self._near_terms(part, to_left, to_right, centred[point]).T)
        return sums

    def _far_terms(self, level: _Level, part: np.ndarray, to_left: np.ndarray) -> np.ndarray:
        inverse = 1 / (to_left[:, None] - level.width[part, None] * gauss(_POINTS)[0])
        powers = np.stack([inverse, inverse * inverse], axis=2)
        first, second = (level.weights[part] @ powers.view(float)).view(complex).T
        return np.concatenate([first[:2], second, self._noise * np.abs(first[:2])])

    def _near_terms(
        self, part: np.ndarray, to_left: np.ndarray, to_right: np.ndarray, centred: np.ndarray
    ) -> np.ndarray:
        """On a part's own scale, ∫ p(t) dt/(ζ − t) = p(ζ)·log((ζ + 1)/(ζ − 1)) − r(ζ)."""
        level = self._levels[-1]
        half, mass = level.width[part] / 2, level.mass[part]
        basis = chebyshev.chebvander((to_left + to_right) / (2 * half), _POINTS - 1)
        p, r, dp, dr = np.einsum("psk,pk->sp", self._series[part], basis)
        ratio = to_left / to_right
        logarithm = np.log(np.abs(ratio)) - 1j * np.abs(np.angle(ratio))
        poles = [
            np.where(np.abs(to_end) < reach[part], 0, 1 / to_end)
            for to_end, reach in zip((to_left, to_right), self._reach, strict=True)
        ]
        g = p * logarithm - r
        s0 = (dr - dp * logarithm) / half - p * (poles[0] - poles[1])
        psi, s1 = centred * g - mass, centred * s0 - g
        error = (self._noise + self._doubt[part]) * np.abs(g)
        return np.array([g, psi, s0, s1, centred * s1 - psi, error, np.abs(centred) * error])


def _is_regular(table: Table, cell: np.ndarray) -> np.ndarray:
    """Whether a cell's density is a polynomial in t as it stands."""
    return np.asarray((table.cells.q[cell] == 1) & (table.cells.k[cell] == 0))


def _is_polynomial(table: Table, parts: Parts) -> np.ndarray:
    """Whether a part is far from its anchor for its width, or else is the last part there."""
    cells, i, (near, far) = table.cells, parts.cell, parts.distances(table)
    exponent = np.abs(cells.k[i] / cells.q[i])
    ratio = np.minimum(RATIO, _RANGE ** (1 / np.maximum(exponent, 1)))
    depth = np.where((cells.anchor[i] == 0) | (cells.q[i] < 0), _DEPTH_AT_ZERO, _DEPTH)
    depth = np.maximum(depth, (FAINT**2) ** (1 / np.maximum(exponent, 1)))
    return np.asarray(_is_regular(table, i) | (far <= np.where(near > 0, ratio * near, depth)))


def _is_far(
    level: _Level, part: np.ndarray, to_left: np.ndarray, to_right: np.ndarray, radius: np.ndarray
) -> np.ndarray:
    """Whether a range's rule serves a point: it is well apart from it, or too light to matter."""
    left, right = np.abs(to_left), np.abs(to_right)
    above = (to_left.real >= 0) & (to_right.real <= 0)
    distance = np.where(above, to_left.imag, np.minimum(left, right))
    harm = level.mass[part] * np.maximum(radius / distance, 1) ** 2 * radius
    return np.asarray(
        (left + right >= _SEPARATED * level.width[part]) | ~above & (harm < _NEGLIGIBLE)
    )


def _merged(level: _Level) -> _Level:
    """The level above. Its rules integrate the same polynomials as those that they replace."""
    count = len(level.width)
    first = np.arange(0, count, _BRANCHING)
    left, right = (
        level.left.taken(first),
        level.right.taken(np.minimum(first + _BRANCHING, count) - 1),
    )
    width, owner = right.minus(left), np.arange(count) // _BRANCHING
    share, weights = gauss(_POINTS)
    places = level.left.minus(left.taken(owner))[:, None] + level.width[:, None] * share
    unit = np.where(width > 0, width, 1)  # parts that rounding has left no width are points
    basis = legendre.legvander(2 * places / unit[owner, None] - 1, _POINTS - 1)
    moments = np.add.reduceat(level.weights @ basis, first)
    back = legendre.legvander(2 * share - 1, _POINTS - 1) * (2 * np.arange(_POINTS) + 1)
    return _Level(
        left, right, width, moments @ back.T * weights, np.add.reduceat(level.mass, first)
    )


@cache
def _near_maps() -> np.ndarray:
    """The maps from the Chebyshev series of p to those of p, r, p′ and r′.

    Here r(ζ) = ∫ (p(ζ) − p(t))/(ζ − t) dt over [−1, 1]. For p = Tₖ it obeys the recurrence of the
    Tₖ, with the source 2∫Tₖ.
    """
    r = np.zeros((_POINTS, _POINTS))
    r[0, 1] = 2
    for k in range(1, _POINTS - 1):
        r[: k + 1, k + 1] = 2 * chebyshev.chebmulx(r[:k, k])
        r[:, k + 1] -= r[:, k - 1]
        r[0, k + 1] += 0 if k % 2 else 4 / (1 - k * k)
    derivative = np.pad(chebyshev.chebder(np.eye(_POINTS)), ((0, 1), (0, 0)))
    return np.array([np.eye(_POINTS), r, derivative, derivative @ r])
