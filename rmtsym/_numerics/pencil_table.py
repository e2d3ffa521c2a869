"""The table of a matrix expression that has no usable polynomial, in doubles.

The density comes from the pencil's Dyson equation, followed down to the axis. Edges are found
between a point of the support and one of a gap, and a gap shows itself by spoiling the fit around
it. The caller checks the table against the exact moments.
"""

from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.chart import Growth
from rmtsym._numerics.panels import ORDER, Panel, coefficients, nodes
from rmtsym._numerics.pencil import PencilEquation
from rmtsym._numerics.pencil_traces import inverse_traces
from rmtsym._numerics.quadrature import integrate
from rmtsym._numerics.table import Table

ACCURACY = 1e-9
_MAX_PANELS = 400
_BLOCK = 2**21  # entries of Jacobians, worked on at once


class Resolvent:
    """G(z) = tr (z − W)⁻¹ is an entry of the inverse of constant + z·slope. ``radius`` bounds W."""

    def __init__(
        self,
        equation: PencilEquation,
        constant: np.ndarray,
        slope: np.ndarray,
        output: tuple[int, int],
        radius: float,
    ) -> None:
        self.equation, self.constant, self.slope = equation, constant, slope
        self.output, self.radius = output, radius
        # However high z is, an inverse inside W keeps a self-energy of its own.
        far = inverse_traces(equation, constant + 8j * radius * slope)
        self._start = 0 if far is None else far[1]

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """At Im z ≥ 0."""
        size = max(_BLOCK // (self.equation.count**2 + 4000), 1)
        with np.errstate(all="ignore"):
            return np.concatenate([self._follow(z[k : k + size]) for k in range(0, len(z), size)])

    def _follow(self, z: np.ndarray) -> np.ndarray:
        values = np.zeros(len(z), dtype=complex)

        def constants(i: np.ndarray, y: np.ndarray) -> np.ndarray:
            return self.constant + (z[i].real + 1j * y)[:, None, None] * self.slope

        def cauchy(i: np.ndarray, y: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
            return self.equation.resolvent(constants(i, y), unknowns)[(slice(None), *self.output)]

        def verdict(
            i: np.ndarray, y: np.ndarray, unknowns: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            """Any transform has |G|²·y ≤ |Im G|. A path is all but there once G stops moving."""
            g, before = cauchy(i, y, unknowns), values[i]
            physical = np.abs(g) ** 2 * y <= -g.imag + 1e-3 * np.abs(g)
            settled = (np.abs(g - before) < 1e-5 * np.abs(g)) & (y < 1e-6 * self.radius)
            values[i[physical]] = g[physical]
            return physical, settled

        every, top = np.arange(len(z)), np.maximum(2 * self.radius, np.abs(z))
        floors = np.maximum(z.imag, 1e-15 * np.maximum(np.abs(z.real), 1e-6 * self.radius))
        unknowns, heights = self.equation.descend(constants, top, floors, verdict, self._start)
        landed, good = self.equation.newton(constants(every, z.imag), unknowns, 1e-8)
        above, there = cauchy(every, heights, unknowns), cauchy(every, z.imag, landed)
        good &= np.abs(there - above) < 1e-2 * (np.abs(above) + 1 / self.radius)
        if (lost := ~good & ~(heights <= 1e-12 * self.radius)).any():
            raise ConvergenceError(
                f"the Dyson equation could not be solved at z = {z[lost][0]} in double precision: "
                f"the path to it stopped at Im z = {heights[lost][0]:.1e}."
            )
        return np.where(good, there, above)

    def density(self, x: np.ndarray) -> np.ndarray:
        """Exactly 0 in a gap."""
        g = self(x.ravel() + 0j).reshape(x.shape)
        return np.where(-g.imag > 1e-9 * np.abs(g), -g.imag / np.pi, 0)

    def approach(self, x: float, directions: list[complex]) -> np.ndarray:
        """(z − x)·G along three decades of distance in each direction, as near as doubles get."""
        for nearest in (1e-9, 1e-7, 1e-5, 1e-4):
            offsets = self.radius * nearest * np.outer(directions, [100, 10, 1])
            try:
                return offsets * self(x + offsets.ravel() + 0j).reshape(offsets.shape)
            except ConvergenceError as error:
                reason = error
        raise reason

    def atom(self, x: float) -> fmpq:
        """The mass at a point: a limit by Aitken's rule, and a simple fraction if one fits."""
        a, b, c = self.approach(x, [1j])[0].real
        mass = c - (c - b) ** 2 / (c - 2 * b + a) if abs(c - b) < 0.9 * abs(b - a) else c
        if mass < max(0.5 * c, 1e-7):
            return fmpq(0)
        simple = Fraction(mass).limit_denominator(1000)
        return fmpq(*simple.as_integer_ratio()) if abs(simple - mass) < 1e-6 else rational(mass)


def tabulate(resolvent: Resolvent, special: Iterable[fmpq]) -> Table:
    """``special`` has the points that may be atoms, or where the density may blow up."""
    atoms = {x: resolvent.atom(float(x)) for x in special}
    anchors = {x for x in atoms if _exponents(resolvent, float(x)).min() < -0.1}
    x = resolvent.radius * (np.arange(-65, 65) + 0.382) / 64
    # Intervals can be far narrower than that grid, above all beside the special points.
    near = resolvent.radius * np.outer([-1, 1], 0.7 ** np.arange(12, 32)).ravel()
    x = np.concatenate([x, *(float(point) + near for point in atoms)])
    inside = dict(zip(x.tolist(), resolvent.density(x) > 0, strict=True))
    done: dict[tuple[fmpq, fmpq], list[Panel]] = {}
    for _ in range(12):
        brackets = [
            (a, b)
            for a, b in pairwise(sorted(inside))
            if inside[a] != inside[b] and not any(a <= float(x) <= b for x in anchors)
        ]
        anchors |= _edges(resolvent, np.array(brackets), inside, atoms) if brackets else set()
        ends = sorted(anchors)
        middles = np.array([float(a + (b - a) * fmpq(47, 100)) for a, b in pairwise(ends)])
        filled = resolvent.density(middles) > 0 if len(middles) else middles
        spans = [span for span, full in zip(pairwise(ends), filled, strict=True) if full]
        for span in spans:
            if span not in done and (panels := _fit(resolvent, span, inside)):
                done[span] = panels
        if all(span in done for span in spans):
            masses = {x: mass for x, mass in atoms.items() if mass}
            return Table(
                [panel for span in spans for panel in done[span]], masses, {}, 10 * ACCURACY
            )
    raise ConvergenceError("the support still had unexplained features after 12 rounds.")


def _exponents(resolvent: Resolvent, x: float) -> np.ndarray:
    """The power of the distance in the density below and above a point, or inf beside a gap."""
    masses = resolvent.approach(x, [-1, 1])[:, 1:]
    filled = (np.abs(masses.imag) > 1e-9 * np.abs(masses)).all(axis=1)
    with np.errstate(all="ignore"):
        return np.where(filled, np.log10(masses[:, 0].imag / masses[:, 1].imag) - 1, np.inf)


def _edges(
    resolvent: Resolvent, brackets: np.ndarray, inside: dict[float, bool], special: Iterable[fmpq]
) -> set[fmpq]:
    """Close in until the square of the density is linear, and extrapolate that to 0."""
    outer, inner = np.where([[inside[a]] for a, _ in brackets], brackets[:, ::-1], brackets).T
    rows, shares = np.arange(len(brackets)), np.arange(32) / 31
    while (np.abs(inner - outer) > 1e-8 * resolvent.radius).any():
        x = outer[:, None] + (inner - outer)[:, None] * shares
        first = np.argmax(np.c_[resolvent.density(x[:, 1:-1]) > 0, rows >= 0], axis=1)
        outer, inner = x[rows, first], x[rows, first + 1]
    inside |= dict.fromkeys(outer.tolist(), False) | dict.fromkeys(inner.tolist(), True)
    step = 4 * (inner - outer)
    a, b, c = resolvent.density(inner + np.outer([1, 2, 3], step)) ** 2
    # Newton's interpolant of the position as a function of the square, at 0.
    with np.errstate(all="ignore"):
        back = np.nan_to_num(a / (b - a) - a * b * (1 / (c - b) - 1 / (b - a)) / (c - a))
    edges = np.clip(inner + step * (1 - back), *np.sort([outer, inner], axis=0))
    return {
        next((x for x in special if abs(float(x) - edge) < 1e-8 * resolvent.radius), rational(edge))
        for edge in edges
    }


def _fit(resolvent: Resolvent, span: tuple[fmpq, fmpq], inside: dict[float, bool]) -> list[Panel]:
    """The panels between two anchors, or none if a gap turns up, which goes into ``inside``."""
    work, panels = list[Panel](), list[Panel]()
    for side, (anchor, other) in enumerate([span[::-1], span]):
        power = Fraction(min(_exponents(resolvent, float(anchor))[side], 0)).limit_denominator(4)
        # Beside a soft edge the error is absolute, so the root is left in the series.
        growth = Growth(power.numerator, power.denominator) if -1 < power < 0 else Growth(0, 2)
        work.append(Panel(anchor, anchor, float((other - anchor) / 2), growth, 0.0, 1.0))
    while work and len(panels) + len(work) < _MAX_PANELS:
        u = np.array([p.low + (p.high - p.low) * nodes(ORDER) for p in work])
        offsets = np.array([p.length * row**p.growth.q for p, row in zip(work, u, strict=True)])
        x = offsets + [[float(p.anchor)] for p in work]
        density = resolvent.density(x)
        if ((density == 0) & (np.abs(offsets) > 1e-7 * resolvent.radius)).any():
            clear = np.abs(offsets) > 1e-7 * resolvent.radius
            inside |= zip(x[clear].tolist(), density[clear] > 0, strict=True)
            return []
        later = []
        for panel, row, values, offset in zip(work, u, density, offsets, strict=True):
            values = values / row**panel.growth.k
            blur = 1e-14 * abs(float(panel.anchor)) * np.abs(values / offset).max()  # of the anchor
            series = coefficients(values)
            if (
                np.abs(series[-3:]).max()
                < ACCURACY / 10 * (values.max() + 1 / abs(panel.length)) + blur
            ):
                panels.append(panel._replace(series=series))
            else:
                middle = (panel.low + panel.high) / 2
                later += [panel._replace(low=middle), panel._replace(high=middle)]
        work = later
        if any((p.high - p.low) < 2.0**-24 or p.high**p.growth.q < 1e-7 for p in work):
            break
    if work:
        raise ConvergenceError(
            f"the density could not be resolved near x = {x.flat[-1]:.6g} in double precision. Its "
            f"transform and moments still work."
        )
    return panels


def confirm(table: Table, atoms: dict[float, float], z: np.ndarray, cauchy: np.ndarray) -> None:
    """Raise unless the table gives back the transform at some points off the axis."""
    for point, value in zip(z, cauchy, strict=True):
        integral = integrate(table, lambda x, point=point: 1 / (point - x))  # type: ignore[misc]
        miss = abs(integral + sum(mass / (point - x) for x, mass in atoms.items()) - value)
        if not miss < 10 * ACCURACY * abs(value):
            raise ConvergenceError(
                f"the density misses the transform at z = {point:.3g} by {miss:.1e}, so double "
                f"precision does not resolve it. The transform and the moments still work."
            )
