"""The Brown measure of an R-diagonal matrix, from the S-transforms of its free factors."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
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
_STRETCHES = [sp.Rational(k, 100) for k in (100, 13, 47, 223, 709)]  # of values, for a check


@dataclass(frozen=True)
class Ring:
    """The mass s lies outside r² = Π 1/S(−s/side), over the factors (Haagerup & Larsen 2000)."""

    grams: tuple[Gram, ...]

    def rebuilt(self, values: Values) -> Ring:
        own = (
            Gram(law.rebuilt(values), side.xreplace(values), flag) for law, side, flag in self.grams
        )
        return Ring(tuple(own))

    @cached_property
    def _symbols(self) -> frozenset[sp.Symbol]:
        return frozenset().union(*(g.law.free_symbols | g.side.free_symbols for g in self.grams))

    @cached_property
    def _ranks(self) -> list[sp.Expr]:
        ranks = [*map(_rank, self.grams)]
        for (_, side, is_inverted), rank in zip(self.grams, ranks, strict=True):
            if is_inverted and rank.is_number and rank != side:
                raise InvalidValueError(
                    "an inverse is singular, as its matrix has a kernel. Add a ridge to it, or "
                    "change the ratios."
                )
        return ranks

    @cached_property
    def _mass(self) -> sp.Expr:
        return sp.Min(1, *self._ranks)

    @property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        return {} if self._mass == 1 else {sp.S.Zero: 1 - self._mass}

    # ---- Numbers

    @cached_property
    def solver(self) -> RingSolver:
        level, radials = 0.0, list[tuple[Radial, float]]()
        for gram, rank in zip(self.grams, self._ranks, strict=True):
            constant, own = _radials(gram, rank)
            level += -constant if gram.is_inverted else constant
            room = float(rank - self._mass)
            radials += [(Inverse(radial) if gram.is_inverted else radial, room) for radial in own]
        return RingSolver(level, radials, float(self._mass))

    # ---- Formulas

    @cached_property
    def _square(self) -> sp.Expr:
        """r², in the mass s outside it."""
        return sp.factor(prod(map(_factor, self.grams)))

    @cached_property
    def outer(self) -> sp.Expr:
        """The square of the outer radius. A plain factor adds only its mean."""
        plain = [gram.law.moments(1)[1] for gram in self.grams if not gram.is_inverted]
        inverted = [_factor(gram) for gram in self.grams if gram.is_inverted]
        return sp.factor(prod(plain) * _at(sp.Mul(*inverted), sp.S.Zero))

    @cached_property
    def inner(self) -> sp.Expr:
        """The square of the inner radius."""
        return sp.factor(sp.piecewise_fold(_at(self._square, self._mass)))

    def quantile(self, share: sp.Expr) -> sp.Expr:
        """The radius within which this share of the ring lies."""
        return sp.sqrt(sp.factor(self._square.subs(_S, self._mass * (1 - share))))

    def density(self, square: sp.Expr) -> sp.Expr:
        """At a squared radius."""
        regimes = sp.piecewise_exclusive(self.inner).args if self.inner.is_Piecewise else ()
        is_past = (
            case & (square >= inner if inner else sp.true)
            for inner, case in regimes or [(self.inner, sp.true)]
        )
        on_ring = sp.Or(*is_past) & (square <= self.outer if self.outer != sp.oo else sp.true)
        return sp.Piecewise((self._density.subs(_X, square), on_ring), (0, True))

    @cached_property
    def _density(self) -> sp.Expr:
        """−(ds/dx)/π for the root s(x) that agrees with the numbers, wherever they are tried."""
        if not self._square.has(_S):
            raise InvalidValueError(
                "all eigenvalues lie on a circle, so they have no density for area. See moduli()."
            )
        formulas = [sp.factor(-root.diff(_X)) / sp.pi for root in _roots(self._square)]
        for values, solver in self._trials() if formulas else ():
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

    def _trials(self) -> Iterator[tuple[Values, RingSolver]]:
        """Generic values, and the same with each symbol in turn far smaller and far larger."""
        generic, _ = generic_values(self._symbols, lambda values: self.rebuilt(values).solver.radii)
        yield generic, self.rebuilt(generic).solver
        for symbol, value in generic.items():
            for stretch in _STRETCHES[1:]:
                with suppress(RmtsymError):
                    values = {**generic, symbol: stretch * value}
                    yield values, self.rebuilt(values).solver

    def boundary_polynomial(self, x: sp.Expr, y: sp.Expr) -> sp.Expr:
        has_hole = bool(self._symbols) or self.solver.radii[0] > 0
        squares = {self.outer, self.inner if has_hole else sp.S.Zero} - {sp.S.Zero, sp.oo}
        if not squares:
            raise NoClosedFormError("the support is the whole plane, so it has no boundary.")
        return sp.expand(prod(x**2 + y**2 - square for square in squares))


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
    law, side, is_inverted = gram
    if law.constant is not None:
        return 1 / law.constant if is_inverted else law.constant
    if law.degree_bound > _MOST_DEGREE:
        raise NoClosedFormError(f"the S-transform of {law} has no closed form.")
    s_transform = law.s_transform()
    return (
        s_transform.subs(W, _S / side - 1) if is_inverted else 1 / s_transform.subs(W, -_S / side)
    )


def _at(formula: sp.Expr, s: sp.Expr) -> sp.Expr:
    """A part of r² at an end of the ring, where it may be infinite, or 0/0 as it is written."""
    if isinstance(s, sp.Min | sp.Piecewise):
        pieces = sp.piecewise_fold(s.rewrite(sp.Piecewise)).args
        return sp.Piecewise(*((_at(formula, value), case) for value, case in pieces))
    if (value := sp.factor(formula).subs(_S, s)).has(sp.nan):
        value = sp.factor(sp.radsimp(formula)).subs(_S, s)
    if value.has(sp.nan):
        raise NoClosedFormError("a radius of the ring has no formula. Give the symbols values.")
    return sp.oo if value.has(sp.zoo) else sp.factor(value)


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
