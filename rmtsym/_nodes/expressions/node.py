"""The spectrum of a symmetric rational expression in free matrices.

Its resolvent is a trace of a pencil. Where elimination gives a curve, the law is one branch of
that, and has all the accuracy of any other law. Where it does not, the pencil is solved in doubles.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Word
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.expressions.atoms import singular_points
from rmtsym._nodes.expressions.curve import WithCurve
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.one_matrix import of_one_matrix
from rmtsym._nodes.expressions.products import Products
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import Node, Printer, Values, call, in_doubles
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.pencil.solver import PencilSolver
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.system import LawSystem


@dataclass(frozen=True)
class Expression(WithCurve):
    """A symmetric word, solved in the simplest way that it allows."""

    def _like(self, word: Word, factors: tuple[Factor, ...]) -> Any:
        return _Anonymous(word, factors)

    @property
    def may_be_quadratic(self) -> bool:
        if not self.free_symbols and self.is_polynomial and self._function:
            return self._function.may_be_quadratic
        return self._quick_implicit is not None

    @cached_property
    def _branch(self) -> Implicit | None:
        """The branch of the curve, unless its numerics fail. The pencil may then still serve."""
        with suppress(ConvergenceError):
            if (branch := self._quick_implicit) and branch.system:
                return branch
        return None

    @cached_property
    def _function(self) -> Node | None:
        """The same law with no word in it, as a function of one matrix or a tree of free parts."""
        if function := of_one_matrix(self.word, self.factors):
            return function if self.is_polynomial or not self._branch else None
        return self._tree

    @cached_property
    def _tree(self) -> Node | None:
        with suppress(NoClosedFormError, TooLargeError, InvalidValueError):
            tree = Products(self.factors, _no_pencil).parted(self.word, sp.S.One)
            return tree if tree and not in_doubles(tree) else None
        return None

    @cached_property
    def solver(self) -> Solver:
        if simpler := self._function or self._branch:
            return simpler.solver
        return PencilSolver(self.resolvent, self._mean, self.rational_points)

    @cached_property
    def system(self) -> LawSystem:
        if self._function and not in_doubles(self._function):
            return self._function.system
        return self._branch.system if self._branch else self.solver.leaf

    @cached_property
    def support(self) -> Support:
        """The support to the accuracy of `system`, which may be higher than that of the table."""
        if (self._function and not in_doubles(self._function)) or not self._branch:
            return self.table.support
        return self._branch.support

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        if simpler := self._function or self._branch:
            return simpler.singular_points
        own = self._centred or self
        return singular_points(own.word, own.factors, self.resolvent)

    @property
    def is_bounded(self) -> bool:
        return self._function.is_bounded if self._function else True  # a pencil's matrices are

    def is_non_negative(self) -> bool | None:
        if self._is_gram(self.word):
            return True
        return None if self.free_symbols else self.table.support.ends[0] >= 0


def thorough(node: Node) -> Node:
    """The same law, with a curve for each expression that has one, however long it takes."""
    if isinstance(node, Expression):
        with suppress(ConvergenceError):  # on the branch, which then has no more digits to give
            if in_doubles(node) and node.implicit and node.implicit.system:
                return node.implicit
        return node

    def changed(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return thorough(value) if isinstance(value, Node) else value

    return replace(node, **{f.name: changed(getattr(node, f.name)) for f in fields(node)})


@dataclass(frozen=True)
class _Anonymous(Expression):
    """A part of an expression, or one at trial values of its symbols."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        traces = self.traces.rebuilt(values, fresh)
        return _Anonymous(traces.words[0], traces.factors)

    def text(self, show: Printer) -> str:
        return "this expression"

    @cached_property
    def solver(self) -> Solver:
        """Equal expressions share one, as the layers of a network then share a table."""
        return super().solver if self._shared is self else self._shared.solver


def anonymous(traces: Traces) -> Node:
    """The law of a part of an expression."""
    return _regular(_Anonymous(traces.words[0], traces.factors))


def _no_pencil(traces: Traces) -> Node:
    raise NoClosedFormError("a part of this expression needs a pencil.")


def products(factors: Sequence[Factor]) -> Products:
    """The laws of words in these matrices, with a pencil for each part that needs one."""
    return Products(factors, anonymous)


def _regular(node: Expression) -> Expression:
    if not node.free_symbols and node.traces.singular_inverse():
        raise InvalidValueError(
            f"an inverse in {node} is singular in the limit: the spectrum of the "
            f"inverted matrix reaches 0. Add a ridge to it, or change the ratios."
        )
    return node


@dataclass(frozen=True)
class Written(Expression, Leaf):
    """An expression in sympy's matrices. Each call of `spectrum` makes a new matrix."""

    source: sp.Basic = field(compare=False)  # for display: the expression, and the ratios

    @classmethod
    def checked(cls, traces: Traces, source: sp.Basic, **tag: int) -> Node:
        node = cls(traces.words[0], traces.factors, source, **tag)
        for c in words.coefficients(node.word):
            if c.has(sp.I) or c.is_extended_real is False:
                raise InvalidValueError(
                    f"the coefficients of {node} must be real, got {c}. Check the signs "
                    f"under its square roots."
                )
        return _regular(node)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return self.checked(
            self.traces.rebuilt(values), self.source.xreplace(values), **self.kept(fresh)
        )

    def text(self, show: Printer) -> str:
        expression, *ratios = self.source.args
        return call(
            "spectrum", [show(expression), *(" = ".join(map(show, r[::-1])) for r in ratios)], show
        )
