"""One branch of a curve with numbers for coefficients: whether it is a law, and if so its table.

A function with m ~ −1/z is a Stieltjes transform if it is analytic in the upper half plane and
has no negative mass on the axis. It can only be singular at the roots of the discriminant and of
the leading coefficient, so there is a finite list of places to look.
"""

from collections import Counter
from functools import cached_property
from itertools import pairwise

import numpy as np
import sympy as sp
from flint import acb, fmpq, fmpq_mat, fmpq_poly

from rmtsym._algebra import series
from rmtsym._algebra.branches import Branch, Tail
from rmtsym._algebra.eliminate import discriminant
from rmtsym._algebra.numbers import BITS, from_rational, to_rational
from rmtsym._algebra.radicals import roots
from rmtsym._algebra.ring import Ring, coefficients, factor_list
from rmtsym._core.errors import ConvergenceError
from rmtsym._core.precision import precision
from rmtsym._nodes.node import M, Z
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import Component, Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.newton.tabulate import tabulate
from rmtsym._numerics.subordination.algebraic import BranchSystem, Far

_TERMS = 16  # of the series at infinity
_QUICK = (53, 128, 256)  # the precisions in which a branch gets its chance to be a law
_SAME = fmpq(1, 2**250)  # roots closer than this share of their spread are one root


class NotALawError(Exception):
    """The message completes the sentence "This branch ..."."""


class Sheet:
    def __init__(self, curve: sp.Expr, branch: Branch | Tail) -> None:
        self._curve = curve
        if isinstance(branch, Tail):
            self._central = []
            self._far = Far([to_rational(branch.centre)], branch.amplitude, branch.exponent)
        else:
            moments = [from_rational(to_rational(moment)) for moment in branch.moments(_TERMS)]
            self._central = series.affine_moments(moments, [1, -moments[1]])
            terms = [moments[1], *series.self_energy(self._central)[1:]]
            self._far = Far([to_rational(term) for term in terms])
        self._leading = [f for f in factor_list(coefficients(curve, M)[-1], Z) if f[0].has(Z)]

    def check_solves(self, equation: sp.Expr) -> None:
        """Squaring away a root adds branches. Refuse those that solve only the squared equation."""
        if self._central:
            size = max(abs(c).evalf() ** (1 / k) for k, c in enumerate(self._central) if k)
            offset = sp.Float(1000 * size or 1, 80) * (3 + 4 * sp.I)
            z = from_rational(self._far.series[0]) + offset
            m = -sum(c * sp.expand(offset ** -(k + 1)) for k, c in enumerate(self._central))
        else:
            y = np.array([1000 * self._bare_system.width])
            g = Solutions(self._bare_system, np.zeros(1), y).certify(value=2.0**-150).precise(0)
            z, m = sp.I * sp.Rational(y[0]), -from_rational(g[0]) - sp.I * from_rational(g[1])
        step = (equation / equation.diff(M)).xreplace({M: m, Z: z})
        if not abs(complex((step / m).evalf(60))) < 1e-30:
            raise NotALawError("solves the equation only with another sign for a root")

    def check(self) -> None:
        """Raise `NotALawError` unless the branch is the transform of a probability law."""
        central = [to_rational(moment) for moment in self._central]
        for size in range(2, (len(central) + 3) // 2):
            hankel = fmpq_mat([central[i : i + size] for i in range(size)])
            scale = np.prod(np.array([abs(central[2 * i]) for i in range(size)]))
            if hankel.det() < -scale / 2 ** (BITS - 200):
                what = (
                    "a negative variance" if size == 2 else "moments that no positive measure has"
                )
                raise NotALawError(f"has {what}")
        real, above = self._singularities
        if central and not real:
            raise NotALawError("has no singular point on the real axis")
        x = np.array([x for x, _ in above] + self._seeds, dtype=object)
        y = np.array([y * (1 + 2.0**-30) for _, y in above] + [0.0] * len(self._seeds))
        try:
            solved = Solutions(self._bare_system, x, y).certify(precisions=_QUICK)
            # Schwarz and Pick: y·|G′| ≤ |Im G|, which fails beside a branch point or a pole.
            slack = y * np.abs(solved.cauchy * solved.log_slope) + 1.01 * solved.cauchy.imag
            if (slack > solved.error).any():
                raise NotALawError("is singular in the upper half plane")
            self.table  # noqa: B018
        except ConvergenceError as error:
            raise NotALawError(
                f"does not keep Im m > 0 down to the axis, or mass 1 ({error})"
            ) from error

    @cached_property
    def _singularities(self) -> tuple[dict[fmpq, bool], list[tuple[fmpq, float]]]:
        """The real ones, each with whether it can be more than a soft edge; and those above."""
        quadratic = len(coefficients(self._curve, M)) > 2
        branching = [f for f in discriminant(self._curve, M) if f[0].has(Z)] if quadratic else []
        found: list[tuple[acb, int]] = []
        with precision(BITS):
            for factor, order in [*branching, *((f, 2) for f, _ in self._leading)]:
                polynomial = fmpq_poly([to_rational(c) for c in coefficients(factor, Z)])
                found += [(root, order * k) for root, k in polynomial.complex_roots()]
        points = sorted((rational(root), rational(root.imag), k) for root, k in found)
        spread = max((abs(x - points[0][0]) + abs(y) for x, y, _ in points), default=0)
        real: Counter[fmpq] = Counter()
        for x, y, order in points:
            if abs(y) <= _SAME * spread:
                real[next((seen for seen in real if x - seen <= _SAME * spread), x)] += order
        above = [(x, float(y)) for x, y, _ in points if y > _SAME * spread]
        return {x: order > 1 for x, order in real.items()}, above

    @cached_property
    def _seeds(self) -> list[fmpq]:
        return [a + (b - a) * fmpq(47, 100) for a, b in pairwise(self._singularities[0])]

    def _system(self, support: Support, surveyed: bool) -> BranchSystem:
        h = sp.Dummy("h")
        equation = self._curve.xreplace({M: 1 / (h - Z)})
        ring = Ring([equation], [h])
        rows = coefficients(ring.expression(ring.numerator(equation)), h)
        table = [[to_rational(c) for c in coefficients(row, Z)] for row in rows]
        return BranchSystem(table, self._far, support, surveyed)

    @cached_property
    def _bare_system(self) -> BranchSystem:
        real, above = self._singularities
        ends = list(real)
        if not self._central:  # a tail need have no real singular point
            ends += [x + sign * rational(y) for x, y in above for sign in (-1, 1)]
        return self._system(Support([], [Component(min(ends), max(ends), fmpq(1))]), surveyed=False)

    @cached_property
    def system(self) -> BranchSystem:
        """The branch's system with the table's gaps, so that it can be a leaf of a larger tree."""
        return self._system(self.table.support, surveyed=True)

    @cached_property
    def singular_points(self) -> dict[sp.Expr, sp.Expr]:
        system, found = self._bare_system, {}
        x = np.array([x for x, special in self._singularities[0].items() if special], dtype=object)
        exact = [root for factor, _ in self._leading for root in roots(factor, Z) or ()]
        y = 2.0**-200 * system.width
        poles = [k for k in range(len(x)) if self._is_pole(x[k])]
        solved = Solutions(system, x[poles], np.full(len(poles), y), x[poles]).certify(
            value=2.0**-50
        )
        # At an atom G is mass/(z − x). At a hard edge it is large too, but with a weaker power.
        is_atom = np.abs(1j * y * solved.log_slope + 1) < 1e-3
        masses = dict(zip(x[poles][is_atom], -y * solved.cauchy.imag[is_atom], strict=True))
        for point in x:
            near = [
                r for r in exact if abs(to_rational(r) - point) <= _SAME * rational(system.width)
            ]
            location = near[0] if near else sp.Float(from_rational(point), BITS // 3)
            found[location] = self._mass(location, masses[point]) if point in masses else sp.S.Zero
        return found

    def _is_pole(self, x: fmpq) -> bool:
        for factor, _ in self._leading:
            terms = [to_rational(c) * x**k for k, c in enumerate(coefficients(factor, Z))]
            if abs(sum(terms)) <= sum(map(abs, terms)) / 2**100:
                return True
        return False

    def _mass(self, location: sp.Expr, estimate: float) -> sp.Expr:
        """The root of the edge of Newton's polygon that is nearest to a numerical estimate."""
        mass, offset = sp.Dummy("mass"), sp.Dummy("offset")
        degree = len(coefficients(self._curve, M))
        if not location.has(sp.Float, sp.CRootOf):
            local = sp.expand(
                self._curve.xreplace({M: -mass / offset, Z: location + offset}) * offset**degree
            )
            lowest = next(c for c in coefficients(local, offset) if c != 0)
            for factor, _ in factor_list(lowest, mass):
                for root in (roots(factor, mass) or ()) if factor.has(mass) else ():
                    if abs(float(root) / estimate - 1) < 1e-12:
                        return sp.radsimp(root)
        return sp.Float(estimate)

    @cached_property
    def table(self) -> Table:
        singular_points = {
            to_rational(x): to_rational(mass) for x, mass in self.singular_points.items()
        }
        return tabulate(self._bare_system, singular_points, self._seeds)
