"""A law given by its equation, and the choice of its branch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.branches import Branch, Tail, branches, tails
from rmtsym._algebra.eliminate import curves, resultant
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import coefficients, factored
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.printing import plain
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import M, Node, Printer, Values, W, Z, call
from rmtsym._nodes.riemann_sheet import NotALawError, Sheet
from rmtsym._numerics.newton.solver import CertifiedSolver
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.algebraic import BranchSystem

MAX_DEGREE = 24
_NAMES = {M: sp.Symbol("m"), Z: sp.Symbol("z"), W: sp.Symbol("w")}

Given = tuple[str, sp.Expr] | None  # "R" or "S", and the transform in W that the equation came from


@dataclass(frozen=True)
class Implicit(Leaf):
    """The one probability law among the solutions of ``equation`` = 0, in M and Z."""

    equation: sp.Expr = field(compare=False)
    given: Given = field(compare=False)
    polynomial: sp.Expr
    branch: Branch | Tail

    @classmethod
    def checked(cls, equation: sp.Expr, given: Given = None, **tag: int) -> Node:
        symbols = equation.free_symbols - {M, Z}
        candidates = [cls(equation, given, c, branch, **tag) for c, branch in _candidates(equation)]
        if not symbols:
            return _the_law(equation, candidates)
        if len(candidates) == 1 and not candidates[0].cumulants(2)[1].is_negative:
            return candidates[0]  # whether it is a law is for subs to say

        def choose(values: Values) -> Implicit:
            law = cls.checked(equation.xreplace(values))
            if isinstance(law, Implicit) and isinstance(law.branch, Tail):
                for curve in _curves(equation):
                    if law.polynomial in curves(curve.xreplace(values), (M, Z)):
                        return cls(equation, given, curve, law.branch, **tag)
            moments = law.moments(8)
            for candidate in candidates:
                theirs = (moment.xreplace(values) for moment in candidate.moments(8))
                if all(to_rational(a - b) == 0 for a, b in zip(moments, theirs, strict=True)):
                    return candidate
            raise InvalidValueError(f"{_shown(equation)} changes its form at {values}.")

        return generic_values(symbols, choose, tries=12)[1]

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return self.equation.free_symbols - {M, Z}

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        if not self.free_symbols & values.keys():
            return (
                Implicit(self.equation, self.given, self.polynomial, self.branch) if fresh else self
            )
        given = self.given and (self.given[0], self.given[1].xreplace(values))
        return self.checked(self.equation.xreplace(values), given, **self.kept(fresh))

    def conditions(self) -> None:
        return None

    @cached_property
    def has_regimes(self) -> bool:
        """Each solution with m ~ −1/z may be the law somewhere."""
        if not self.free_symbols:
            return isinstance(self.branch, Tail)
        counts = (branches(curve, M, Z) for curve in _curves(self.equation))
        return sum(len(regular) + others for regular, others in counts) > 1

    @cached_property
    def has_several_curves(self) -> bool:
        """Whether the factor of the equation that the law solves may change with the symbols."""
        return bool(self.free_symbols) and len({c for c, _ in _candidates(self.equation)}) > 1

    def transitions(self) -> list[sp.Expr]:
        if not (self.free_symbols and self.has_regimes):
            return []
        found = [branch for _, branch in _candidates(self.equation) if isinstance(branch, Branch)]
        variances = [series.cumulants_from_moments(branch.moments(2))[1] for branch in found]
        return [*variances, *(wall for branch in found for wall in branch.transitions)]

    @cached_property
    def constant(self) -> sp.Expr | None:
        is_point = sp.degree(self.polynomial, M) == sp.degree(self.polynomial, Z) == 1
        return self.moments(1)[1] if is_point else None

    @property
    def curve(self) -> sp.Expr:
        return self.polynomial

    @property
    def degree_bound(self) -> int:
        return max(sp.degree(self.polynomial, M), 2)

    def moments(self, order: int) -> list[sp.Expr]:
        if isinstance(self.branch, Branch):
            return self.branch.moments(order)
        if order > 1 or (order and (self.free_symbols or self.branch.exponent >= 0)):
            raise NoClosedFormError(f"{self} has no finite moment {order}. See equation().")
        return [sp.S.One, self.branch.centre][: order + 1]

    def r_transform(self) -> sp.Expr:
        return self.given[1] if self.given and self.given[0] == "R" else super().r_transform()

    def s_transform(self) -> sp.Expr:
        return self.given[1] if self.given and self.given[0] == "S" else super().s_transform()

    @cached_property
    def sheet(self) -> Sheet:
        return Sheet(self.polynomial, self.branch)

    @property
    def system(self) -> BranchSystem:
        return self.sheet.system

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.sheet.singular_points

    @cached_property
    def solver(self) -> Solver:
        return CertifiedSolver(self.system, self.rational_points, table=lambda: self.sheet.table)

    @property
    def can_draw(self) -> bool:
        return False

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        raise InvalidValueError(
            f"{self} is given by an equation alone, so it has no matrix of its own. To "
            f"check it, pass verify the model that it should describe, as against=."
        )

    def text(self, show: Printer) -> str:
        if self.given:
            name, formula = self.given[0], show(self.given[1].xreplace(_NAMES))
            if show is plain:
                return f"from_{name.lower()}_transform({formula}, w)"
            return call("Law", [f"{name}(w) = {formula}"], show)
        formula = show(self.polynomial.xreplace(_NAMES))
        return (
            f"from_equation({formula}, m, z)"
            if show is plain
            else call("Law", [f"{formula} = 0"], show)
        )


def _shown(equation: sp.Expr) -> str:
    return f"the equation {equation.xreplace(_NAMES)} = 0"


def _radicals(expression: sp.Expr, *variables: sp.Symbol) -> list[sp.Pow]:
    """The fractional powers that involve some variables, outer ones first."""
    powers = (p for p in sp.preorder_traversal(expression) if p.is_Pow and p.base.has(*variables))
    return [p for p in powers if p.exp.is_Rational and not p.exp.is_Integer]


def _curves(equation: sp.Expr) -> list[sp.Expr]:
    rational = equation
    while radicals := _radicals(rational, M, Z):
        base, order, root = radicals[0].base, radicals[0].exp.q, sp.Dummy("root")
        same = {p: root**p.exp.p for p in radicals if (p.base, p.exp.q) == (base, order)}
        rational = resultant(rational.xreplace(same), root**order - base, root)
    if rational.has(sp.I, sp.zoo, sp.nan) or not rational.is_rational_function(M, Z):
        raise InvalidValueError(
            f"{_shown(equation)} must be algebraic, with real and finite coefficients: "
            f"sums, products, quotients and roots only."
        )
    found = curves(rational, (M, Z))
    for curve in found:
        degree = max(len(coefficients(curve, variable)) - 1 for variable in (M, Z))
        if degree > MAX_DEGREE:
            raise TooLargeError(
                f"the equation has degree {degree}, and the limit is {MAX_DEGREE}. A law that is "
                f"built with + and @ has no such limit."
            )
    return found


def _candidates(equation: sp.Expr) -> list[tuple[sp.Expr, Branch | Tail]]:
    """Each branch with m ~ −1/z, and the curve that it lies on. With symbols, no tails."""
    found: list[tuple[sp.Expr, Branch | Tail]] = []
    symbolic, unexplained = bool(equation.free_symbols - {M, Z}), 0
    for curve in _curves(equation):
        regular, others = branches(curve, M, Z)
        heavy = tails(curve, M, Z) if others and not symbolic else []
        found += [(curve, branch) for branch in regular] + [(curve, tail) for tail in heavy]
        unexplained += others
    if not found and not unexplained:
        raise InvalidValueError(
            f"{_shown(equation)} has no probability law among its branches: none has m ~ -1/z at "
            f"infinity. Here m(z) = ∫ μ(dt)/(t - z); for a Cauchy transform put G = -m."
        )
    if not found and not symbolic:
        raise InvalidValueError(
            f"{_shown(equation)} has no probability law among its branches with a bounded support, "
            f"or with an infinite variance. Check the signs and the parameters."
        )
    return found


def _described(candidate: Implicit) -> str:
    if isinstance(candidate.branch, Tail):
        return "an unbounded support"
    mean, variance = map(factored, candidate.cumulants(2))
    return f"mean {mean} and variance {variance}"


def _the_law(equation: sp.Expr, candidates: list[Implicit]) -> Implicit:
    laws, reasons = [], []
    for candidate in candidates:
        try:
            if _radicals(equation, M, Z):
                candidate.sheet.check_solves(equation)
            candidate.sheet.check()
        except NotALawError as reason:
            reasons.append(f"the one with {_described(candidate)} {reason}")
        else:
            laws.append(candidate)
    if not laws:
        raise InvalidValueError(
            f"{_shown(equation)} has no probability law among its branches. Of those with "
            f"m ~ -1/z, {'; '.join(reasons)}. Check the signs and the parameters."
        )
    if len(laws) > 1:
        described = ", and one with ".join(map(_described, laws))
        raise InvalidValueError(
            f"{_shown(equation)} has several probability laws among its branches: one with "
            f"{described}. Pass only the factor of the one that you want."
        )
    return laws[0]
