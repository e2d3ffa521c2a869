"""The Brown measure of an R-diagonal matrix, from the S-transforms of its free factors."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
import sympy as sp

from rmtsym._algebra.eliminate import resultant
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, RmtsymError
from rmtsym._nodes.generic import Values, generic_values
from rmtsym._nodes.node import W
from rmtsym._nodes.orthogonal import atom_rule
from rmtsym._numerics.density.rules import resolvent_rule
from rmtsym._numerics.plane.ring import DEPTH, Inverse, Linear, Radial, RingSolver, Summed
from rmtsym.laws import Law
from rmtsym.planar._recognising import Gram

_S, _X = sp.Dummy("s", positive=True), sp.Dummy("x", positive=True)  # mass outside r, and r²
_MOST_DEGREE = 64  # of a law whose S-transform is looked for
_STRETCHES = [sp.Rational(k, 100) for k in (13, 47, 223, 709)]  # of values, for a check


@dataclass(frozen=True)
class Ring:
    """The mass s lies outside r² = Π 1/S(−s/side), over the factors (Haagerup & Larsen 2000)."""

    grams: tuple[Gram, ...]

    def rebuilt(self, values: Values) -> Ring:
        own = (
            Gram(law.rebuilt(values), side.xreplace(values), within.xreplace(values))
            for law, side, within in self.grams
        )
        return Ring(tuple(own))

    @cached_property
    def _symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(g.law.free_symbols | g.side.free_symbols for g in self.grams))

    @cached_property
    def _ranks(self) -> list[sp.Expr]:
        return [*map(_rank, self.grams)]

    @cached_property
    def _inverses_exist(self) -> sp.Basic:
        pairs = zip(self.grams, self._ranks, strict=True)
        holds = sp.And(*(_at_least(rank, gram.within) for gram, rank in pairs if gram.within))
        if holds is sp.false:
            raise InvalidValueError(
                "an inverse is singular, as its matrix has a kernel. Add a ridge to it, or change "
                "the ratios."
            )
        return holds

    def _where_generic(self, formula: sp.Expr) -> sp.Expr:
        """The formulas take a singular value with a symbol in it to be more than 0."""
        values = (
            x for gram in self.grams if gram.law.constant is None for x in gram.law.masses or ()
        )
        holds = sp.And(self._inverses_exist, *(sp.Ne(x, 0) for x in values if x.free_symbols))
        return sp.Piecewise((formula, holds))

    @cached_property
    def _mass(self) -> sp.Expr:
        _ = self._inverses_exist
        return sp.Min(
            1, *(g.within or rank for g, rank in zip(self.grams, self._ranks, strict=True))
        )

    @property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        mass = self._where_generic(1 - self._mass)
        return {} if mass == 0 else {sp.S.Zero: mass}

    # ---- Numbers

    @cached_property
    def solver(self) -> RingSolver:
        level, radials = 0.0, list[tuple[Radial, float]]()
        for gram, rank in zip(self.grams, self._ranks, strict=True):
            constant, own = _radials(gram, rank)
            level += -constant if gram.within else constant
            if gram.within:
                own = [Inverse(radial, float(rank - gram.within)) for radial in own]
            radials += [(radial, float((gram.within or rank) - self._mass)) for radial in own]
        return RingSolver(level, radials, float(self._mass))

    # ---- Formulas

    @cached_property
    def _square(self) -> sp.Expr:
        """r², in the mass s outside it."""
        return sp.factor(prod(map(_factor, self.grams)))

    @cached_property
    def _outer(self) -> sp.Expr:
        """The square of the outer radius. A plain factor adds only its mean."""
        plain = prod(gram.law.moments(1)[1] for gram in self.grams if not gram.within)
        if inverted := [_factor(gram) for gram in self.grams if gram.within]:
            return self._confirmed(_at(plain * sp.Mul(*inverted), sp.S.Zero), 1)
        return sp.factor(plain)

    @property
    def outer(self) -> sp.Expr:
        """The same, where the inverses exist."""
        has_inverses = any(gram.within for gram in self.grams)
        return self._where_generic(self._outer) if has_inverses else self._outer

    @cached_property
    def inner(self) -> sp.Expr:
        """The square of the inner radius. It is infinite only where the symbols give no matrix."""
        square = _at(self._square, self._mass)
        finite = [own for own, _ in _cases(square) if own != sp.oo]
        return self._confirmed(finite[0] if len(finite) == 1 else square, 0)

    def _confirmed(self, square: sp.Expr, rim: int) -> sp.Expr:
        """A limit at the inner or the outer rim, if the numbers agree with it."""
        for values, solver in self._trials:
            own, radius = square.xreplace(values), solver.radii[rim]
            if own.has(sp.nan) or not np.isclose(float(abs(own)), radius**2, rtol=1e-8, atol=1e-20):
                raise NoClosedFormError(
                    "a radius of the ring has no formula that holds for all values. Declare the "
                    "symbols positive, or give them values with subs."
                )
        return square

    def quantile(self, share: sp.Expr) -> sp.Expr:
        """The radius within which this share of the ring lies."""
        return sp.sqrt(sp.factor(self._square.subs(_S, self._mass * (1 - share))))

    def density(self, square: sp.Expr) -> sp.Expr:
        """At a squared radius."""
        value = self._density.subs(_X, square)
        rims = [~case | (square >= inner) for inner, case in _cases(self.inner) if inner != 0]
        for outer, case in _cases(self._outer):
            # An outer radius with cases may be infinite where they meet, and its inverse is not.
            within = square / outer <= 1 if self._outer.is_Piecewise else square <= outer
            rims += [~case | within] * (outer != sp.oo)
        for radius in self.inner, self._outer:
            if radius.is_Piecewise:  # one of its cases must hold
                rims.append(sp.Or(*(case.cond for case in radius.args)))
        return self._where_generic(sp.Piecewise((value, sp.And(*rims)), (0, True)))

    @cached_property
    def _density(self) -> sp.Expr:
        """−(ds/dx)/π for the root s(x) that agrees with the numbers, wherever they are tried."""
        if not self._square.has(_S):
            raise InvalidValueError(
                "all eigenvalues lie on a circle, so they have no density for area. See moduli()."
            )
        formulas = [sp.factor(-root.diff(_X)) / sp.pi for root in _roots(self._square)]
        for values, solver in self._trials if formulas else ():
            inner, outer = solver.radii
            radii = inner + (min(outer, 2 * inner + 2) - inner) * np.array([0.13, 0.52, 0.91])
            for r, value in zip(radii, solver.density(radii), strict=True):
                at = {**values, _X: sp.Rational(r) ** 2}
                formulas = [f for f in formulas if abs(complex(f.xreplace(at)) / value - 1) < 1e-8]
        if not formulas:
            raise NoClosedFormError(
                f"the density has no short formula. The mass s lies outside the radius r where "
                f"r**2 = {self._square.subs(_S, sp.Symbol('s'))}. Give the symbols values with "
                f"subs, and pass numbers to pdf."
            )
        return formulas[0]

    @cached_property
    def _trials(self) -> list[tuple[Values, RingSolver]]:
        """Generic values, and the same with each symbol in turn far smaller and far larger."""

        def solved(values: Values) -> tuple[Values, RingSolver]:
            solver = self.rebuilt(values).solver
            solver.radii  # noqa: B018  (which may refuse these values)
            return values, solver

        generic, first = generic_values(self._symbols, solved)
        trials = [first]
        for (symbol, value), stretch in product(generic.items(), _STRETCHES):
            with suppress(RmtsymError):
                values = {**generic, symbol: stretch * value}
                trials.append((values, self.rebuilt(values).solver))
        return trials

    def boundary_polynomial(self, x: sp.Expr, y: sp.Expr) -> sp.Expr:
        has_hole = bool(self._symbols) or self.solver.radii[0] > 0
        squares = {self._outer, self.inner if has_hole else sp.S.Zero} - {sp.S.Zero, sp.oo}
        if not squares:
            raise NoClosedFormError("the support is the whole plane, so it has no boundary.")

        def circle(square: sp.Expr) -> sp.Expr:
            """Where the radius is infinite there is none."""
            cases = _cases(square)
            if all(own != sp.oo for own, _ in cases):
                return x**2 + y**2 - square
            curvature = sp.Piecewise(*((1 / own, case) for own, case in cases))
            return curvature * (x**2 + y**2) - 1

        return sp.expand(prod(map(circle, squares)))


def _cases(formula: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    """Each value of a formula, with a condition that excludes the others."""
    if formula.is_Piecewise:
        return [*map(tuple, sp.piecewise_exclusive(formula, skip_nan=True).args)]
    return [(formula, sp.true)]


def _rank(gram: Gram) -> sp.Expr:
    law, side, _ = gram
    if law.constant is not None:
        return sp.S.Zero if law.constant == 0 else side
    atoms = law.masses or (Law._of(law).atoms() if law.free_symbols else law.atoms)
    rank = sp.piecewise_fold(side * (1 - atoms.get(sp.S.Zero, 0)))
    # A kernel has the least size that the sides force on it, so it is the largest of its cases.
    return sp.Min(*(sp.cancel(case.expr) for case in rank.args)) if rank.is_Piecewise else rank


def _factor(gram: Gram) -> sp.Expr:
    """A factor's part of r²."""
    law, side, within = gram
    if law.constant is not None:
        return 1 / law.constant if within else law.constant
    if law.degree_bound > _MOST_DEGREE:
        raise NoClosedFormError(f"the S-transform of {law} has no closed form.")
    own = law.s_transform()
    return own.subs(W, (_S - within) / side) if within else 1 / own.subs(W, -_S / side)


def _at_least(rank: sp.Expr, side: sp.Expr) -> sp.Basic:
    cases = rank.args if isinstance(rank, sp.Min) else [rank]
    return sp.And(*(sp.true if case == side else case >= side for case in cases))


def _at(formula: sp.Expr, s: sp.Expr) -> sp.Expr:
    """A part of r² at an end of the ring, where it may be infinite, or 0/0 as it is written."""
    if isinstance(s, sp.Min):
        return _by_cases(s, lambda own: _at(formula, own))

    def value(part: sp.Expr) -> sp.Expr:
        own = part.subs(_S, s).replace(lambda p: p.is_Pow, lambda p: sp.factor(p.base) ** p.exp)
        return sp.factor(sp.expand(own))

    top, bottom = sp.fraction(sp.factor(formula))
    if value(top) == 0 == value(bottom):
        top, bottom = top.diff(_S), bottom.diff(_S)
    if value(bottom) == 0 and value(top).is_rational_function():
        return sp.oo
    if value(bottom).has(sp.Abs):  # which may be 0 throughout one regime
        return _by_cases(value(bottom), lambda own: sp.factor(value(top) / own) if own else sp.oo)
    return sp.factor(value(top) / value(bottom))


def _by_cases(formula: sp.Expr, function: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """A function of a formula, taken in each case of its moduli and minima."""
    cases = sp.piecewise_fold(formula.rewrite(sp.Piecewise))
    pairs = cases.args if cases.is_Piecewise else [(cases, sp.true)]
    return sp.piecewise_fold(sp.Piecewise(*((function(sp.expand(v)), case) for v, case in pairs)))


def _roots(square: sp.Expr) -> list[sp.Expr]:
    """The solutions s of square = x, if that is quadratic or a power of something that is."""
    constant, rest = square.as_independent(_S, as_Add=False)
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(rest)]
    order = (
        sp.gcd_list([exponent for _, exponent in powers]) if rest.is_rational_function(_S) else 1
    )
    base, y, root = sp.Mul(*(b ** (e / order) for b, e in powers)), sp.Dummy("y"), sp.Dummy("root")
    radicands = {p.base for p in base.atoms(sp.Pow) if p.has(_S) and not p.exp.is_Integer}
    equation = sp.numer(sp.together(base - y))
    for radicand in radicands:
        equation = resultant(equation.subs(sp.sqrt(radicand), root), root**2 - radicand, root)
    factors = [sp.Poly(f, _S) for f, _ in sp.factor_list(equation)[1] if f.has(y)]
    found = [s for f in factors if f.degree() <= 2 for s in sp.roots(f)]
    signs = (1, -1) if order > 1 else (1,)
    return [
        s.subs(y, outer * (inner * _X / constant) ** (1 / sp.S(order)))
        for s in found
        for inner in signs
        for outer in signs
    ]


def _radials(gram: Gram, rank: sp.Expr) -> tuple[float, list[Radial]]:
    """A factor as the log of a number, and what multiplies that. A formula is used if it splits."""
    law, side, _ = gram
    if law.constant is not None:
        return float(sp.log(law.constant)), []
    with suppress(RmtsymError):
        if (formula := sp.factor(_factor(Gram(law, side)))).is_rational_function(_S):
            top, bottom = (sp.Poly(part, _S) for part in sp.fraction(formula))
            roots = {**sp.roots(top), **{b: -k for b, k in sp.roots(bottom).items()}}
            if sum(map(abs, roots.values())) == top.degree() + bottom.degree() and all(
                b.is_real for b in roots
            ):
                own = [
                    Linear(float(b - rank if b > 0 else -b), bool(b > 0), k)
                    for b, k in roots.items()
                ]
                return float(sp.log(abs(top.LC() / bottom.LC()))), [*own]
    x, weights = (atoms := atom_rule(law)).nodes, atoms.weights
    if not law.masses:
        bulk = law.table.scale
        rule = resolvent_rule(law.table, 1e-6 * DEPTH * bulk, 1e6 * bulk / DEPTH)
        x, weights = np.append(x, rule.nodes), np.append(weights, rule.weights)
    return 0.0, [Summed(x[x > 0], weights[x > 0], float(1 - rank / side), float(side))]
