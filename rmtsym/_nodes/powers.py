"""A positive power of a matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.eliminate import power_curve
from rmtsym._core.errors import TooLargeError
from rmtsym._nodes.leaves import merged, point
from rmtsym._nodes.maps import Derived, Function
from rmtsym._nodes.node import POWER, M, Node, Printer, Values, Z
from rmtsym._numerics.density.images import power_table
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.subordination.functions import PowerSystem

MAX_POWER = 24
_MAX_NESTED = MAX_POWER**2  # each root of each power is an unknown
_MAX_INNER_ORDER = 1000


def power(inner: Node, exponent: int) -> Node:
    """Aᵏ for k ≥ 0, in its simplest form."""
    if isinstance(inner, Power):
        return power(inner.inner, inner.exponent * exponent)
    if simpler := inner.raised(sp.Integer(exponent)):
        return simpler
    if exponent > MAX_POWER:
        raise TooLargeError(f"the exponent is {exponent}, and the limit is {MAX_POWER}.")
    if exponent == 0 or inner.constant is not None:
        return point((inner.constant or sp.S.Zero) ** exponent)
    if (nested := exponent * _nested(inner)) > _MAX_NESTED and not inner.masses:
        raise TooLargeError(
            f"the exponents of nested powers multiply to {nested}, and the limit is {_MAX_NESTED}."
        )
    return inner if exponent == 1 else Power(inner, exponent)


def _nested(node: Node) -> int:
    """The largest product of exponents on the way down to a leaf."""
    own = node.exponent if isinstance(node, Power) and not node.masses else 1
    return own * max(map(_nested, node.children), default=1)


@dataclass(frozen=True)
class Power(Function, Derived):
    """m(z) = Σ ω·m_A(ω)/(kz), over the k-th roots ω of z."""

    exponent: int

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return power(self.inner.rebuilt(values, fresh), self.exponent)

    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        return merged((sp.expand(x**self.exponent), mass) for x, mass in masses.items())

    def derived_curve(self) -> sp.Expr:
        # One prime at a time, so that spurious factors go before they multiply.
        prime = min(sp.primefactors(self.exponent))
        base = power(self.inner, self.exponent // prime)
        return power_curve(base.curve, (M, Z), prime, self.witness)

    @property
    def may_be_quadratic(self) -> bool:
        return self.exponent == 2 and self.inner.is_quadratic

    @property
    def degree_bound(self) -> int:
        return self.inner.degree_bound**self.exponent

    def moments(self, order: int) -> list[sp.Expr]:
        if self.masses:
            return series.atom_moments(list(self.masses), list(self.masses.values()), order=order)
        if order * self.exponent > _MAX_INNER_ORDER:
            raise TooLargeError(
                f"this needs moment {order * self.exponent} of {self.inner}, and the "
                f"limit is {_MAX_INNER_ORDER}. Use expect for a number."
            )
        return self.inner.moments(order * self.exponent)[:: self.exponent]

    @cached_property
    def support(self) -> Support:
        return self.inner.support.power(self.exponent)

    def derived_system(self) -> PowerSystem:
        return PowerSystem(self.inner.system, self.exponent, self.support)

    def table_from_operands(self) -> Table | None:
        if self.exponent <= 2 or not self.inner.is_bounded:
            return None
        return power_table(self.inner.table, self.exponent, self.support, self.solver.atoms)

    def is_non_negative(self) -> bool | None:
        return self.exponent % 2 == 0 or self.inner.is_non_negative()

    @property
    def spectra(self) -> int:
        return self.inner.spectra * (2 - self.exponent % 2)

    def apply(self, eigenvalues: np.ndarray) -> np.ndarray:
        return eigenvalues**self.exponent

    binding = POWER

    def text(self, show: Printer) -> str:
        return self.power_text(self.exponent, show)
