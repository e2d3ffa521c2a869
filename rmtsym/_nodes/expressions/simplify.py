"""Words in the matrices of some free laws, and the simplest node that has the law of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.printing import plain
from rmtsym._nodes.convolutions import free_product, free_sum
from rmtsym._nodes.expressions.factors import Factor, InvariantFactor
from rmtsym._nodes.expressions.node import Expression
from rmtsym._nodes.expressions.word import Worded
from rmtsym._nodes.inverse import inverse
from rmtsym._nodes.leaves import point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.named import Defined
from rmtsym._nodes.node import POWER, PRODUCT, SINGLE, SUM, Node, Printer, Values
from rmtsym._nodes.powers import power


def simplest(word: Word, laws: Sequence[Node]) -> Node:
    """A word in free matrices as a node, in the plain calculus of laws wherever that can say it."""
    factors, terms = _factors(laws), words.monomials(word)
    if terms is not None:
        constant = terms.pop((), sp.S.Zero)
        runs = {
            letters: [(k.index, len([*run])) for k, run in groupby(letters)] for letters in terms
        }
        firsts = [run[0][0] for run in runs.values()]
        if all(len(run) == 1 for run in runs.values()) and len(set(firsts)) == len(firsts):
            parts = (
                affine(power(laws[k], e), terms[letters], sp.S.Zero)
                for letters, ((k, e),) in runs.items()
            )
            return affine(reduce(free_sum, parts, point(sp.S.Zero)), sp.S.One, constant)
        if len(runs) == 1 and _free_product(word, laws) is not None:
            return Monomial(word, factors)
    node = SymmetricWord(word, factors)
    if not node.is_self_adjoint():
        return Asymmetric(word, factors)
    if not node.free_symbols and not node.is_polynomial and node.traces.singular_inverse():
        raise InvalidValueError(
            f"an inverse in {node} is singular in the limit, and an expression that "
            f"repeats a matrix must be bounded. Add a ridge to the inverted matrix."
        )
    return node


def _free_product(word: Word, laws: Sequence[Node]) -> Node | None:
    """The law of one monomial, if rotating its letters makes it a product of free powers."""
    terms = words.monomials(word) or {}
    constant = terms.pop((), sp.S.Zero)
    ((letters, coefficient),) = terms.items()
    order = [letter.index for letter in letters]
    if sum(a != b for a, b in zip(order, order[1:] + order[:1], strict=True)) > len(set(order)):
        return None
    parts = [power(laws[k], order.count(k)) for k in dict.fromkeys(order)]
    if sum(part.is_non_negative() is False for part in parts) > 1:
        return None
    return affine(reduce(free_product, parts), coefficient, constant)


def sandwich(index: int, inner: Word, laws: Sequence[Node]) -> Expression:
    """A^½·inner·A^½, where A is the law with this index."""
    root = Letter(index, root=True)
    return _Sandwich(Times(sp.S.One, (root, inner, root)), _factors(laws))


def _factors(laws: Sequence[Node]) -> tuple[Factor, ...]:
    return tuple(InvariantFactor(sp.S.One, sp.S.One, law) for law in laws)


class _Lettered(Worded):
    """A word that is printed with a letter for each law."""

    binding = SUM

    def text(self, show: Printer) -> str:
        names = [chr(ord("A") + k) if k < 26 else f"A{k}" for k in range(len(self.factors))]
        meanings = (
            f"{name} = {law.text(show)}" for name, law in zip(names, self.children, strict=True)
        )
        where = ", where " if show is plain else r",\ \text{where } "
        return _text(self.word, names, show, SUM) + where + ", ".join(meanings)


def _text(word: Word, names: Sequence[str], show: Printer, binding: int) -> str:
    match word:
        case Letter(index, _, root):
            return names[index] + root * ("**(1/2)" if show is plain else "^{1/2}")
        case Inverted(inner):
            own, text = (
                POWER,
                _text(inner, names, show, SINGLE) + ("**-1" if show is plain else "^{-1}"),
            )
        case Plus(terms):
            own, text = (
                SUM,
                " + ".join(_text(t, names, show, SUM) for t in terms).replace("+ -", "- "),
            )
        case Times(c, factors):
            product = (" @ " if show is plain else " ").join(
                _text(f, names, show, PRODUCT) for f in factors
            )
            number = f"({show(c)})" if c.is_Add else show(c)
            scale = {1: "", -1: "-"}.get(c, number + ("*" if show is plain else r"\,"))
            own, text = PRODUCT if c == 1 else SUM, scale + product if factors else number
    return text if own >= binding else f"({text})"


@dataclass(frozen=True)
class _Sandwich(_Lettered, Expression):
    """A word between two square roots. So it is no `Literal`, and is never opened up."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        word = words.rewritten(self.word, number=lambda c: c.xreplace(values))
        return _Sandwich(word, _factors([child.rebuilt(values, fresh) for child in self.children]))


class Literal(_Lettered):
    """A word in the matrices of some laws."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        word = words.rewritten(self.word, number=lambda c: c.xreplace(values))
        return simplest(word, [child.rebuilt(values, fresh) for child in self.children])


@dataclass(frozen=True)
class SymmetricWord(Literal, Expression):
    """A word that equals its transpose."""


@dataclass(frozen=True)
class Monomial(Literal, Defined):
    """A word such as A·B·A, which has the spectrum of a free product."""

    def define(self) -> Node:
        node = _free_product(self.word, self.children)
        assert node is not None
        return node


@dataclass(frozen=True)
class Asymmetric(Literal, Defined):
    """A word that is not symmetric. It may yet become a part of one that is, so whether it has a
    law of its own is decided only when something is asked of it.
    """

    def define(self) -> Node:
        if node := self._convolution(self.word) or self._factored():
            return node
        raise InvalidValueError(
            f"{self} is not symmetric, so its spectrum need not be real. Add the "
            f"transpose, as in A @ B + B @ A, or use .copy() where an independent matrix is meant. "
            f"For a square root, as in A^½·B·A^½, write the matrix out for spectrum()."
        )

    def _convolution(self, word: Word) -> Node | None:
        """Operands that share no matrix combine as plain laws do."""
        match word:
            case Inverted(inner):
                return inverse(self._law(inner))
            case Plus(terms) if words.are_apart(terms):
                return reduce(free_sum, map(self._law, terms))
            case Times(c, factors) if words.are_apart([factor for factor, _ in groupby(factors)]):
                powers = (power(self._law(f), len([*run])) for f, run in groupby(factors))
                return affine(reduce(free_product, powers), c, sp.S.Zero)
        return None

    def _factored(self) -> Node | None:
        """A·S and S·A have the spectrum of A^½·S·A^½, which is real if A ⪰ 0 and S is symmetric."""
        terms = words.monomials(self.word) or {}
        constant = terms.pop((), sp.S.Zero)
        for end, others in (0, slice(1, None)), (-1, slice(-1)):
            if len(ends := {letters[end] for letters in terms}) != 1:
                continue
            rest = Plus(tuple(Times(c, letters[others]) for letters, c in terms.items()))
            whole = sandwich((letter := ends.pop()).index, rest, self.children)
            if self._law(letter).is_non_negative() is not False and whole.is_self_adjoint():
                product = self._convolution(Times(sp.S.One, (letter, rest)))
                return affine(product or whole, sp.S.One, constant)
        return None

    def _law(self, part: Word) -> Node:
        word, own = words.renumbered(part)
        return simplest(word, [self.children[k] for k in own])
