"""A law given by its equation, and the choice of its branch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra.branches import Branch, branches
from rmtsym._algebra.eliminate import curves, resultant
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import coefficients, factored
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import M, Node, Printer, Values, W, Z, call, specimen
from rmtsym._nodes.sheet import NotALawError, Sheet
from rmtsym._numerics.branch import BranchSystem
from rmtsym._numerics.table import Table

MAX_DEGREE = 24
_NAMES = {M: sp.Symbol("m"), Z: sp.Symbol("z"), W: sp.Symbol("w")}


@dataclass(frozen=True)
class Implicit(Leaf):
    """The one probability law among the solutions of ``equation`` = 0, in M and Z."""

    equation: sp.Expr = field(compare=False)
    given_r: sp.Expr | None = field(compare=False)  # in W, if the equation came from it
    polynomial: sp.Expr
    branch: Branch

    @classmethod
    def checked(cls, equation: sp.Expr, given_r: sp.Expr | None = None, **tag: int) -> Node:
        candidates = [
            cls(equation, given_r, curve, branch, **tag) for curve, branch in _candidates(equation)
        ]
        symbols = equation.free_symbols - {M, Z}
        if not symbols:
            return _the_law(equation, candidates)
        if len(candidates) == 1 and not candidates[0].cumulants(2)[1].is_negative:
            return candidates[0]  # whether it is a law is for subs to say

        def choose(values: Values) -> Implicit:
            moments = cls.checked(equation.xreplace(values)).moments(8)
            for candidate in candidates:
                theirs = (moment.xreplace(values) for moment in candidate.moments(8))
                if all(to_rational(a - b) == 0 for a, b in zip(moments, theirs, strict=True)):
                    return candidate
            raise InvalidValueError(f"{_shown(equation)} changes its form at {values}.")

        return specimen(symbols, choose, tries=12)[1]

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return self.equation.free_symbols - {M, Z}

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        if not self.free_symbols & values.keys():
            return (
                Implicit(self.equation, self.given_r, self.polynomial, self.branch)
                if fresh
                else self
            )
        given_r = None if self.given_r is None else self.given_r.xreplace(values)
        return self.checked(self.equation.xreplace(values), given_r, **self.kept(fresh))

    def conditions(self) -> None:
        return None

    @cached_property
    def constant(self) -> sp.Expr | None:
        is_point = sp.degree(self.polynomial, M) == sp.degree(self.polynomial, Z) == 1
        return self.moments(1)[1] if is_point else None

    @property
    def curve(self) -> sp.Expr:
        return self.polynomial

    def moments(self, order: int) -> list[sp.Expr]:
        return self.branch.moments(order)

    def r_transform(self) -> sp.Expr:
        return super().r_transform() if self.given_r is None else self.given_r

    @cached_property
    def sheet(self) -> Sheet:
        return Sheet(self.polynomial, self.branch)

    @property
    def system(self) -> BranchSystem:
        return self.sheet.system

    @property
    def landmarks(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.sheet.landmarks

    @cached_property
    def table(self) -> Table:
        return self.sheet.table

    @property
    def can_draw(self) -> bool:
        return False

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        raise InvalidValueError(
            f"{self.text(str)} is given by an equation alone, so it has no matrix of its own. To "
            f"check it, pass verify the model that it should describe, as against=."
        )

    def text(self, show: Printer) -> str:
        if self.given_r is not None:
            formula = show(self.given_r.xreplace(_NAMES))
            return (
                f"from_r_transform({formula}, w)"
                if show is str
                else call("Law", [f"R(w) = {formula}"], show)
            )
        formula = show(self.polynomial.xreplace(_NAMES))
        return (
            f"from_equation({formula}, m, z)"
            if show is str
            else call("Law", [f"{formula} = 0"], show)
        )


def _shown(equation: sp.Expr) -> str:
    return f"the equation {equation.xreplace(_NAMES)} = 0"


def _radicals(expression: sp.Expr, *variables: sp.Symbol) -> list[sp.Pow]:
    """The fractional powers that involve some variables, outer ones first."""
    powers = (p for p in sp.preorder_traversal(expression) if p.is_Pow and p.base.has(*variables))
    return [p for p in powers if p.exp.is_Rational and not p.exp.is_Integer]


def _candidates(equation: sp.Expr) -> list[tuple[sp.Expr, Branch]]:
    """Each branch with m ~ −1/z, and the curve that it lies on."""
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
    found = []
    for curve in curves(rational, (M, Z)):
        degree = max(len(coefficients(curve, variable)) - 1 for variable in (M, Z))
        if degree > MAX_DEGREE:
            raise TooLargeError(
                f"the equation has degree {degree}, and the limit is {MAX_DEGREE}. A law that is "
                f"built with + and @ has no such limit."
            )
        regular, others = branches(curve, M, Z)
        if others:
            raise InvalidValueError(
                f"{_shown(equation)} has a branch with m ~ -1/z but without real moments. If that "
                f"is a probability law its support is unbounded, and only bounded laws are solved."
            )
        found += [(curve, branch) for branch in regular]
    if not found:
        raise InvalidValueError(
            f"{_shown(equation)} has no probability law among its branches: none has m ~ -1/z at "
            f"infinity. Here m(z) = ∫ μ(dt)/(t - z); for a Cauchy transform put G = -m."
        )
    return found


def _the_law(equation: sp.Expr, candidates: list[Implicit]) -> Implicit:
    laws, reasons = [], []
    for candidate in candidates:
        try:
            if _radicals(equation, M, Z):
                candidate.sheet.check_solves(equation)
            candidate.sheet.check()
        except NotALawError as reason:
            reasons.append(f"the one with mean {factored(candidate.moments(1)[1])} {reason}")
        else:
            laws.append(candidate)
    if not laws:
        raise InvalidValueError(
            f"{_shown(equation)} has no probability law among its branches. Of those with "
            f"m ~ -1/z, {'; '.join(reasons)}. Check the signs and the parameters."
        )
    if len(laws) > 1:
        described = ", ".join(f"({law.moments(1)[1]}, {law.cumulants(2)[1]})" for law in laws)
        raise InvalidValueError(
            f"{_shown(equation)} has several probability laws among its branches, with mean and "
            f"variance {described}. Pass only the factor of the one that you want."
        )
    return laws[0]
