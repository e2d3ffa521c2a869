"""The polynomial equation of a symmetric word, and the branch of it that is the word's law."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf, prod
from operator import mul
from typing import Any, Self

import numpy as np
import sympy as sp

from rmtsym._algebra.branches import Branch, branches
from rmtsym._algebra.eliminate import selected_curve
from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.pencil_equations import MAX_TERMS
from rmtsym._algebra.ring import degree
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.expressions.word import WithPencil
from rmtsym._nodes.generic import Anchored, generic_values
from rmtsym._nodes.node import M, Values, Z
from rmtsym._numerics.arithmetic import rational

_MAX_TERMS = 1500  # of a system on the way to the curve
_MAX_BOUND = 600  # of `degree_bound`, past which elimination is not tried
_WORTH_TRYING = 30  # the same with atoms, when only the numerics would gain by the curve
_MAX_SIZE = 200  # of a curve's two degrees multiplied, past which the pencil is the quicker
_PATIENCE, _QUICK_SIZE = 50_000, 450  # terms to factor; that bound times the pencil's unknowns
_QUICK_TERMS = 300  # of a polynomial in the pencil's equations, past which no quick curve comes
_TINY_SIZE, _FEW_UNKNOWNS = 48, 8
_MAX_SERIES = 40


@dataclass(frozen=True)
class WithCurve(WithPencil):
    """The curve comes by elimination from the pencil's equations, at generic values."""

    def transitions(self) -> list[sp.Expr]:
        if self.is_polynomial or not self.free_symbols:
            return super().transitions()
        own = [wall for branch in self._branches for wall in branch.transitions]
        # A Gram matrix is singular where its factor is square, which the whole may not show.
        shapes = [factor.rows - factor.columns for factor in self.factors]
        return [*super().transitions(), *own, *shapes]

    @property
    def degree_bound(self) -> int:
        uses = (traces := self.resolvent_traces(Z)).pencil.uses()
        return prod(traces.law(k).degree_bound ** len(edges) for k, edges in uses.items())

    @cached_property
    def _generic(self) -> tuple[Values, WithCurve]:
        def accepted(values: Values) -> WithCurve:
            traces = self.traces.rebuilt(values)
            if values and traces.singular_inverse():
                raise InvalidValueError(f"an inverse in {self} is singular.")
            return self._like(traces.words[0], traces.factors)

        return generic_values(self.free_symbols, accepted, tries=30)

    @property
    def _anchored(self) -> dict[sp.Symbol, sp.Symbol]:
        return {s.free: s for s in self.free_symbols if isinstance(s, Anchored)}

    @property
    def _shared(self) -> Self:
        """The expression without its anchors, whose elimination all regimes share."""
        traces = self.traces.rebuilt({s: free for free, s in self._anchored.items()})
        return _first(self._like(traces.words[0], traces.factors))

    @cached_property
    def curve(self) -> sp.Expr:
        if self._anchored:  # `_is_own` checks the curve in each regime
            return self._shared.curve.xreplace(self._anchored)
        return self._eliminated(inf) if self._quick_curve is None else self._quick_curve

    @cached_property
    def _quick_curve(self) -> sp.Expr | None:
        """The curve, if it takes no longer to find than the pencil takes to solve."""
        if self.free_symbols or not self._may_have_branches:
            return None
        with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
            unknowns = self.resolvent_traces(Z).equation().count
            if (size := self.degree_bound * unknowns) <= _QUICK_SIZE:
                with suppress(TooLargeError):
                    return self._eliminated(_PATIENCE, is_hasty=True)
            # The smallest words tend to have small curves, though haste may miss the way to them.
            if self.is_polynomial and (size <= _TINY_SIZE or unknowns <= _FEW_UNKNOWNS):
                return self._eliminated(_PATIENCE * (1.5 if size <= _TINY_SIZE else 0.8))
        return None

    @property
    def _may_have_branches(self) -> bool:
        return self.degree_bound <= _WORTH_TRYING or not any(c.masses for c in self.children)

    @property
    def _quick_implicit(self) -> Implicit | None:
        """With symbols there are no numerics to turn to, so any effort is worth while."""
        return self.implicit if self.free_symbols or self._quick_curve is not None else None

    def _eliminated(self, patience: float, is_hasty: bool = False) -> sp.Expr:
        for child in self.children:
            child.curve  # noqa: B018  (one that has none says why)
        too_large = TooLargeError(
            f"the equation of {self} is past the limit of {_MAX_TERMS} terms. Densities "
            f"and moments do not need it, and still work."
        )
        if self.degree_bound > _MAX_BOUND:
            raise too_large
        values, trial = self._generic
        z = sp.Rational(113, 355) + sp.I * sp.Rational(193, 171)
        generic = {**values, Z: z * sp.Rational(f"{trial.radius / 4:.2g}")}
        solution, g = trial.resolvent_traces(Z).solve(generic), [sp.Dummy("g") for _ in self.shares]
        if solution is None:
            raise ConvergenceError(f"the pencil of {self} could not be solved.")
        ring, witness, state, keep = self.resolvent_traces(Z).reduced(
            {M: -sum(map(mul, self.shares, g))},
            g,
            generic,
            solution,
            _QUICK_TERMS if patience < inf else MAX_TERMS,
        )
        witness.patience, witness.is_hasty = patience, is_hasty
        final = witness.eliminated(witness.simplified(state, keep, 1), keep, _MAX_TERMS)
        if final is None:
            raise too_large
        value = witness.point[min(keep)]
        m = from_rational(rational(value.real)) + sp.I * from_rational(rational(value.imag))
        return selected_curve(
            ring.expression(final.polynomials[0]), (M, Z), lambda: {**generic, M: m}
        )

    @cached_property
    def _branches(self) -> list[Branch]:
        """The curve's branches that look like a law at infinity, if it is small enough to use."""
        if self._anchored:
            return [branch.replaced(self._anchored) for branch in self._shared._branches]
        if not self._may_have_branches:
            return []
        with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
            if degree(self.curve, M) * degree(self.curve, Z) <= _MAX_SIZE:
                return branches(self.curve, M, Z)[0]
        return []

    @cached_property
    def implicit(self) -> Implicit | None:
        """The same law as a branch of its curve. With symbols, that of their regime."""
        with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
            if len(matches := [b for b in self._branches if self._is_own(b)]) == 1:
                return Implicit(self.curve, None, self.curve, matches[0])
        return None

    def _is_own(self, branch: Branch) -> bool:
        values, trial = self._generic
        count = len(branch.prefix) + 1
        branch = branch.replaced(values)
        prefix, *rows = branch.prefix, *branch.rows
        if not self.is_polynomial:
            prefix, *rows = (tuple(map(_rounded, row)) for row in (prefix, *rows))
        moments = Branch(prefix, tuple(rows)).moments(count if self.is_polynomial else 12)
        if self.is_polynomial:
            return all(
                to_rational(a - b) == 0 for a, b in zip(moments, trial._series(count), strict=True)
            )
        z = 16j * trial.radius
        series = sum(complex(moment) / z ** (k + 1) for k, moment in enumerate(moments))
        return abs(series / trial.resolvent(np.array([z]))[0] - 1) < 1e-12

    def moments(self, order: int) -> list[sp.Expr]:
        if self.is_polynomial and (order <= 8 or (order <= _MAX_SERIES and not self.implicit)):
            return self._series(order)
        if self.implicit:
            return self.implicit.moments(order)
        if self.free_symbols or self.is_polynomial:
            raise TooLargeError(
                f"{self} has no usable equation. Without one the limit on the order is "
                f"{_MAX_SERIES}, and an expression with an inverse needs numbers for its symbols."
            )
        return [sp.S.One, *(sp.Float(self.numerical_moment(k), 9) for k in range(1, order + 1))]


def _rounded(number: sp.Expr) -> sp.Expr:
    return sp.Rational(sp.re(number.evalf(30)))


@lru_cache(8)
def _first(node: WithCurve) -> Any:
    """The first of some equal laws, which has whatever they have worked out."""
    return node
