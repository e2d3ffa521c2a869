"""The inverse of a matrix, and the negative moments that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.branches import Branch, branches
from rmtsym._algebra.eliminate import curves
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._nodes.convolutions import Product
from rmtsym._nodes.generic import anchors
from rmtsym._nodes.leaves import UniformNode, point
from rmtsym._nodes.maps import Affine, Derived, Function, affine
from rmtsym._nodes.mixtures import MixtureNode
from rmtsym._nodes.named import Defined
from rmtsym._nodes.node import POWER, M, Node, Printer, Values, W, Z
from rmtsym._nodes.powers import Power
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.subordination.functions import InverseSystem

_MAX_DEGREE = 8  # of an equation whose roots are still worth writing down as exact moments


def inverse(inner: Node) -> Node:
    if isinstance(inner, InverseNode):
        return inner.inner
    atoms = (inner.masses or {}) if inner.free_symbols else inner.atoms
    for x, mass in atoms.items():
        if (to_rational(x) if x.is_number else factored(x)) == 0:
            raise InvalidValueError(
                f"{inner} has an atom of mass {mass} at 0, so its matrix has no inverse. "
                f"Shift it first, as in (A + ridge)**-1."
            )
    return InverseNode(inner) if inner.constant is None else point(1 / inner.constant)


@dataclass(frozen=True)
class InverseNode(Function, Derived):
    """m(z) = −1/z − m_A(1/z)/z². The support is unbounded if A's reaches 0."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return inverse(self.inner.rebuilt(values, fresh))

    def conditions(self) -> None:
        return None

    @property
    def has_regimes(self) -> bool:
        return not self.masses

    def transitions(self) -> list[sp.Expr]:
        return [*super().transitions(), *_crossings(self.inner, sp.S.Zero)]

    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        return {1 / x: mass for x, mass in masses.items()}

    def derived_curve(self) -> sp.Expr:
        return curves(self.inner.curve.xreplace({M: -Z * (Z * M + 1), Z: 1 / Z}), (M, Z))[0]

    def moments(self, order: int) -> list[sp.Expr]:
        self.require_moment(order)
        return _negative_moments(self.inner, sp.S.Zero, order)

    def s_transform(self) -> sp.Expr:
        """S(w) = 1/S_A(−1 − w) (Haagerup & Schultz 2007), where there is no branch to lose."""
        with suppress(NoClosedFormError):
            if self.is_non_negative() and (s := self.inner.s_transform()).is_rational_function(W):
                return sp.factor(1 / s.xreplace({W: -1 - W}))
        return super().s_transform()

    @cached_property
    def support(self) -> Support:
        return self.inner.support.inverse(lambda: rational(self.inner.table.sf(np.zeros(1))[0]))

    def derived_system(self) -> InverseSystem:
        return InverseSystem(self.inner.system, self.support)

    def is_non_negative(self) -> bool | None:
        return self.inner.is_non_negative()

    def apply(self, eigenvalues: np.ndarray) -> np.ndarray:
        if not eigenvalues.all():
            raise InvalidValueError(
                f"at n = {len(eigenvalues)} the matrix of {self.inner} came out "
                f"singular. Use another n."
            )
        return 1 / eigenvalues

    def values(self, x: np.ndarray) -> np.ndarray:
        return 1 / x

    binding = POWER

    def text(self, show: Printer) -> str:
        return self.power_text(-1, show)


def _negative_moments(node: Node, pole: sp.Expr, order: int) -> list[sp.Expr]:
    """∫ (t − pole)⁻ᵏ μ(dt) from k = 0: through the tree where it helps, or else from the curve."""
    orders = range(1, order + 1)
    if node.masses:
        values = [1 / (x - pole) for x in node.masses]
        return series.atom_moments(values, list(node.masses.values()), order=order)
    match node:
        case Affine(inner, scale, offset):
            moments = _negative_moments(inner, _pulled_back(pole, scale, offset), order)
            return [moment / scale**k for k, moment in enumerate(moments)]
        case UniformNode(a, b):
            a, b = a - pole, b - pole
            integrals = ((a ** (1 - k) - b ** (1 - k)) / (k - 1) for k in orders[1:])
            return [sp.S.One, *(v / (b - a) for v in (sp.log(b / a), *integrals))][: order + 1]
        case MixtureNode():
            return node.averaged([_negative_moments(part, pole, order) for part in node.parts])
        case Defined() if isinstance(node.definition, Product | Affine):
            return _negative_moments(node.definition, pole, order)
        case InverseNode(inner) if pole == 0:
            return inner.moments(order)
        case InverseNode(inner):  # 1/(1/t − p) = −1/p − 1/(p²(t − 1/p))
            moments = _negative_moments(inner, 1 / pole, order)
            return series.affine_moments(moments, [-1 / pole**2, -1 / pole])
        case Power(inner, k) if pole == 0:
            return _negative_moments(inner, pole, k * order)[::k]
        case Product(left, right) if pole == 0:
            return series.product_moments(
                inverse(left).cumulants(order), inverse(right).moments(order)
            )
    return _from_the_curve(affine(node, sp.S.One, -pole), order)


def _pulled_back(pole: sp.Expr, scale: sp.Expr, offset: sp.Expr) -> sp.Expr:
    """The point that an affine map takes to the pole. If it cancels to 0, it is plainly 0."""
    point = (pole - offset) / scale
    return sp.S.Zero if factored(point) == 0 else point


def _crossings(node: Node, pole: sp.Expr) -> list[sp.Expr]:
    """Expressions that vanish where the spectrum reaches a pole. See `_negative_moments`."""
    if not node.free_symbols | pole.free_symbols:
        return []
    if node.masses:
        return [x - pole for x in node.masses]
    match node:
        case Affine(inner, scale, offset):
            return _crossings(inner, _pulled_back(pole, scale, offset))
        case UniformNode(a, b):
            return [a - pole, b - pole]
        case Defined() if isinstance(node.definition, Product | Affine):
            return _crossings(node.definition, pole)
        case InverseNode(inner):
            return [] if pole == 0 else [pole, *_crossings(inner, 1 / pole)]
        case MixtureNode() | Power() | Product() if pole == 0 or isinstance(node, MixtureNode):
            return [wall for part in node.children for wall in _crossings(part, pole)]
    if node.degree_bound > _MAX_DEGREE:
        raise _no_formula(node)
    found = _all_branches(InverseNode(affine(node, sp.S.One, -pole)).curve)
    return [wall for branch in found for wall in branch.transitions]


@lru_cache(16)
def _all_branches(curve: sp.Expr) -> list[Branch]:
    """Those at infinity. The regimes of one law differ only in their anchors, and share them."""
    if anchored := {s.free: s for s in anchors(curve.free_symbols)}:
        found = _all_branches(curve.xreplace({s: free for free, s in anchored.items()}))
        return [branch.replaced(anchored) for branch in found]
    return branches(curve, M, Z)[0]


_remembered = lru_cache(16)(inverse)  # with its table, which each order of moment needs again


def _from_the_curve(node: Node, order: int) -> list[sp.Expr]:
    """The branch at infinity of the inverse's curve that agrees with quadrature.

    Any symbols must be anchored, for the branch depends on the gap of the law that 0 lies in.
    """
    values = anchors(node.free_symbols)
    if len(values) < len(node.free_symbols):
        raise _no_formula(node)
    law = _remembered(node.at_anchors)
    if branch := _own_branch(node, law, tuple(values.items())):
        return [*map(factored, branch.moments(order))]
    if values:
        raise _no_formula(node)
    return [sp.S.One, *(sp.Float(law.numerical_moment(k)) for k in range(1, order + 1))]


def _no_formula(node: Node) -> NoClosedFormError:
    return NoClosedFormError(
        f"the moments of the inverse of {node} have no formula. Give the symbols values with subs."
    )


@lru_cache(16)
def _own_branch(node: Node, inverted: Node, values: tuple) -> Branch | None:
    """``inverted`` is the node's inverse at some values of its symbols."""
    if not inverted.is_bounded or node.degree_bound > _MAX_DEGREE:
        return None
    size = float(max(map(abs, inverted.support.ends)))
    integral = cache(lambda k: inverse(inverted).numerical_moment(-k))  # the easier table

    def agrees(moments: Sequence[sp.Expr]) -> bool:
        numbers = (complex(moment.xreplace(dict(values))) for moment in moments)
        return all(abs(v - integral(k)) < 1e-12 * size**k for k, v in enumerate(numbers))

    with suppress(NoClosedFormError, TooLargeError):
        curve = InverseNode(node).curve
        found = _all_branches(curve) if values else branches(curve, M, Z, agrees)[0]
        found = [branch for branch in found if agrees(branch.prefix)]
        if len(found := [b for b in found if agrees(b.moments(len(b.prefix) + 1))]) == 1:
            return found[0]
    return None
