"""The formulas of a law whose equation is linear or quadratic."""

from functools import cached_property
from typing import Any

import sympy as sp

from rmtsym._algebra.quadratic import COMPLEX, StieltjesForm, UnboundedForm
from rmtsym._core.errors import NoClosedFormError, TooLargeError
from rmtsym._nodes.leaves import Flat
from rmtsym._nodes.node import M, Node, Z


class ClosedForm:
    """Derived in stand-ins for the user's symbols that know the signs which the law implies."""

    def __init__(self, node: Node) -> None:
        self._node = node
        positive = {
            condition.lhs.as_coeff_Mul()[1]
            for part in node.walk()
            for condition in part.conditions() or ()
            if isinstance(condition, sp.StrictGreaterThan | sp.GreaterThan)
            and condition.lhs.as_coeff_Mul()[0] > 0
        }
        self._stand_ins = {
            s: sp.Dummy(
                s.name,
                **({"positive": True} if s in positive else {**s.assumptions0, "real": True}),
            )
            for s in node.free_symbols
        }

    @cached_property
    def form(self) -> StieltjesForm:
        node = self._node
        try:
            degree = sp.degree(node.curve, M)
        except TooLargeError as error:
            raise NoClosedFormError(
                f"{node} has no closed form, and its equation() is too large to derive. "
                f"Give its symbols values with subs, and pass numbers."
            ) from error
        if degree > 2:
            raise NoClosedFormError(
                f"the equation of {node} has degree {degree} in m, and no one formula "
                f"picks its branch everywhere. See equation(). For values, give the symbols values "
                f"with subs and pass numbers, or use lambdify."
            )

        if not node.free_symbols and not node.system.bounded:
            return UnboundedForm(node.curve, M, Z, node.witness())
        node.moments(2)  # raises unless the support is bounded for all values of the symbols

        def moments(count: int) -> list[sp.Expr]:
            return [moment.xreplace(self._stand_ins) for moment in node.moments(count - 1)]

        return StieltjesForm(node.curve.xreplace(self._stand_ins), M, Z, moments)

    def restored(self, formula: sp.Basic, argument: sp.Expr = Z) -> Any:
        """A formula in the user's symbols, at an argument."""
        originals = {stand_in: s for s, stand_in in self._stand_ins.items()}
        return formula.xreplace({**originals, Z: argument, COMPLEX: argument})

    def stieltjes(self, z: sp.Expr) -> sp.Expr:
        if masses := self._node.masses:
            return sp.Add(*(weight / (value - z) for value, weight in masses.items()))
        if isinstance(flat := self._node, Flat):
            return sp.log((z - flat.b) / (z - flat.a)) / (flat.b - flat.a)
        return self.restored(self.form.stieltjes, z)

    def pdf(self, x: sp.Expr) -> sp.Expr:
        if isinstance(flat := self._node, Flat):
            return sp.Piecewise((1 / (flat.b - flat.a), (x > flat.a) & (x < flat.b)), (0, True))
        return sp.S.Zero if self._node.masses else self.restored(self.form.pdf, x)

    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        if isinstance(flat := self._node, Flat):
            return ((flat.a, flat.b),)
        intervals = () if self._node.masses else self.form.support
        return tuple((self.restored(low), self.restored(high)) for low, high in intervals)

    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        masses = {} if isinstance(self._node, Flat) else self._node.masses or self.form.atoms
        return {self.restored(x): self.restored(mass) for x, mass in masses.items()}
