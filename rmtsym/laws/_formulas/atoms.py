"""The atoms of a law with symbols, from those of its operands."""

from collections.abc import Callable, Mapping
from itertools import combinations, product
from operator import add, mul

import sympy as sp

from rmtsym._algebra.conditions import simplified
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import NoClosedFormError
from rmtsym._nodes.convolutions import Product, Sum
from rmtsym._nodes.copies import ProductOfCopies, SumOfCopies
from rmtsym._nodes.density import FormulaDensity
from rmtsym._nodes.functions import AbsolutePower, Mapped
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode, Wigner, Wishart, merged
from rmtsym._nodes.maps import Affine, Function
from rmtsym._nodes.mixtures import Overlay
from rmtsym._nodes.named import Defined
from rmtsym._nodes.node import Node
from rmtsym._nodes.noise import Noisy

Masses = Mapping[sp.Expr, sp.Expr]


class GenericAtoms:
    """The rules of Bercovici and Voiculescu (1998) and Belinschi (2003), with Max for their cases.

    They take distinct formulas for distinct locations, and every part to have a density that may
    have one. ``exceptions`` collects the expressions at whose zeros that fails. ``otherwise`` gives
    the atoms of a node that has no such rule.
    """

    def __init__(self, domain: list[sp.Expr], otherwise: Callable[[Node], Masses]) -> None:
        self._domain, self._otherwise = domain, otherwise
        self.exceptions: list[sp.Expr] = []

    def of(self, node: Node) -> Masses:
        if node.masses or not node.free_symbols:
            return node.masses or node.atoms
        masses = merged(self._by_rule(node).items())
        return merged((x, simplified(mass, self._domain)) for x, mass in masses.items())

    def _by_rule(self, node: Node) -> Masses:
        zero = sp.S.Zero
        match node:
            case Wigner(variance):
                self.exceptions.append(variance)
                return {}
            case UniformNode() | FormulaDensity():
                return {}
            case Wishart(ratio):
                return {zero: _larger(0, 1 - 1 / ratio)}
            case Noisy(_, ratio, variance):
                self.exceptions.append(variance)
                return {zero: _larger(0, 1 - 1 / ratio)}
            case InverseNode(inner):  # `subs` refuses the values at which there is an atom at 0
                return node.moved({x: mass for x, mass in self.of(inner).items() if x != 0})
            case Mapped() if not isinstance(node, AbsolutePower) or not node.exponent.is_number:
                raise NoClosedFormError(
                    f"{node} has an atom wherever its function is constant, which has no formula. "
                    f"Give the symbols values with subs."
                )
            case SumOfCopies(inner, copies):
                own = self._apart(inner).items()
                return {_tidy(copies * x): _larger(0, 1 - copies * (1 - w)) for x, w in own}
            case ProductOfCopies(inner, copies):
                masses = {zero: zero, **self._apart(inner, zero)}
                kept = {
                    x**copies: _larger(0, 1 - copies * (1 - w)) for x, w in masses.items() if x != 0
                }
                return {**kept, zero: masses[zero]}
            case Function(inner):
                self.exceptions += [node.scale] if isinstance(node, Affine) else []
                return node.moved(self.of(inner))
            case Overlay():
                terms = ((w, self.of(part)) for part, w in node.terms)
                return merged((x, w * mass) for w, own in terms for x, mass in own.items())
            case Sum(left, right):
                return self._shared(self._apart(left), self._apart(right), add)
            case Product(left, right):
                sides = [{zero: zero, **self._apart(side, zero)} for side in (left, right)]
                kernel = _larger(*(side.pop(zero) for side in sides))
                return {**self._shared(sides[0], sides[1], mul), zero: kernel}
            case Defined():
                return self.of(node.definition)
        return self._otherwise(node)

    def _apart(self, node: Node, *others: sp.Expr) -> Masses:
        """An operand's atoms. Two that meet are one, and may then be heavy enough to survive."""
        masses = merged((_plain(x), mass) for x, mass in self.of(node).items())
        self.exceptions += [a - b for a, b in combinations({*masses, *others}, 2)]
        return masses

    @staticmethod
    def _shared(left: Masses, right: Masses, combine: Callable[..., sp.Expr]) -> Masses:
        """Two eigenspaces meet if their dimensions add up to more than the whole."""
        pairs = product(left.items(), right.items())
        return merged((_tidy(combine(x, y)), _larger(0, p + q - 1)) for (x, p), (y, q) in pairs)


def _larger(first: sp.Expr | int, second: sp.Expr) -> sp.Expr:
    """With symbols it is left for `simplified` to decide, which is quicker at that than sympy."""
    return sp.Max(first, second, evaluate=not (first - second).free_symbols)


def _plain(location: sp.Expr) -> sp.Expr:
    """The number that a formula cancels to, if it does."""
    return own if location.free_symbols and (own := factored(location)).is_number else location


def _tidy(location: sp.Expr) -> sp.Expr:
    return sp.expand(location) if location.is_polynomial() else factored(location)
