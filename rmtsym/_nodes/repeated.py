"""Sums and products of laws that may share a matrix.

Free operands give a free convolution. Otherwise the operands are read as the matrices that they
are: + and @ are those of matrices, down to the largest parts that are free from all the rest.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any, NoReturn

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.convolutions import Product, Sum, free_product, free_sum
from rmtsym._nodes.defined import Defined
from rmtsym._nodes.expression import Expression, Worded
from rmtsym._nodes.inverse import Inverse
from rmtsym._nodes.leaves import Leaf, point
from rmtsym._nodes.maps import Affine, affine
from rmtsym._nodes.node import POWER, PRODUCT, SINGLE, SUM, Node, Printer, Values
from rmtsym._nodes.powers import Power, power
from rmtsym._nodes.traces import Factor


def added(left: Node, right: Node) -> Node:
    if left.tags & right.tags or _is_literal(left) or _is_literal(right):
        return _read(Plus, left, right)
    return free_sum(left, right)


def multiplied(left: Node, right: Node) -> Node:
    sides = (left, right)
    if (
        left.tags & right.tags
        or any(map(_is_literal, sides))
        or all(side.is_non_negative() is False for side in sides)
    ):
        return _read(Times, left, right)
    return free_product(left, right)


def _is_literal(node: Node) -> bool:
    """Whether a node may have no law of its own for a convolution to start from."""
    while isinstance(node, Affine | Power | Inverse):
        node = node.inner
    return isinstance(node, Unreal | Polynomial)


def _identity(node: Node) -> Hashable:
    return node, tuple(part.tag for part in node.walk() if isinstance(part, Leaf))


def _read(operation: type, left: Node, right: Node) -> Node:
    """Open up every part that has a matrix which also occurs outside the copies of that part."""
    roots = (left, right)
    uses = Counter(tag for root in roots for tag in _tags(root))
    copies = Counter(_identity(part) for root in roots for part in _opened(root))
    variables: dict[Hashable, Node] = {}

    def word(node: Node) -> Word:
        own = Counter(_tags(node))
        alone = all(uses[tag] == copies[_identity(node)] * k for tag, k in own.items())
        if node.constant is not None:
            return Times(node.constant)
        if alone and not isinstance(node, Affine | Power) and not _has_literal(node):
            variables.setdefault(_identity(node), node)
            return Letter([*variables].index(_identity(node)))
        match node:
            case Affine(inner, scale, offset):
                scaled = Times(scale, (word(inner),))
                return scaled if offset == 0 else Plus((scaled, Times(offset)))
            case Power(inner, k):
                return Times(sp.S.One, (word(inner),) * k)
            case Inverse(inner):
                return Inverted(word(inner))
            case Sum(a, b):
                return Plus((word(a), word(b)))
            case Product(a, b):
                return Times(sp.S.One, (word(a), word(b)))
            case _Literal():
                letters = [*map(word, node.children)]
                return words.rewritten(node.word, lambda letter: letters[letter.index])
        raise InvalidValueError(
            f"{left.text(str)} and {right.text(str)} share a random matrix through "
            f"{node.text(str)}, which is not the same polynomial of it on both sides. Use .copy() "
            f"for an independent matrix."
        )

    pair = (word(left), word(right))
    return _simplest(
        Plus(pair) if operation is Plus else Times(sp.S.One, pair), [*variables.values()]
    )


def _opened(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Affine | Power | Inverse | Sum | Product | _Literal):
        for child in node.children:
            yield from _opened(child)


def _tags(node: Node) -> list[int]:
    """With their repetitions."""
    ends = (
        p
        for p in _opened(node)
        if not isinstance(p, Affine | Power | Inverse | Sum | Product | _Literal)
    )
    return [tag for part in ends if part.constant is None for tag in part.tags]


def _has_literal(node: Node) -> bool:
    return any(isinstance(part, _Literal) for part in _opened(node))


def _simplest(word: Word, laws: Sequence[Node]) -> Node:
    """A word in free matrices as a node, in the plain calculus of laws wherever that can say it."""
    factors = tuple(Factor(sp.S.One, sp.S.One, law) for law in laws)
    terms = words.monomials(word)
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
    node = Polynomial(word, factors)
    if not node.is_self_adjoint():
        return Unreal(word, factors)
    if not node.free_symbols and not node.is_polynomial and node.traces.singular_inverse():
        raise InvalidValueError(
            f"an inverse in {node.text(str)} is singular in the limit, and an expression that "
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


class _Literal(Worded):
    """A word in the matrices of some laws."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        word = words.rewritten(self.word, number=lambda c: c.xreplace(values))
        return _simplest(word, [child.rebuilt(values, fresh) for child in self.children])

    binding = SUM

    def text(self, show: Printer) -> str:
        names = [chr(ord("A") + k) if k < 26 else f"A{k}" for k in range(len(self.factors))]
        meanings = (
            f"{name} = {law.text(show)}" for name, law in zip(names, self.children, strict=True)
        )
        where = ", where " if show is str else r",\ \text{where } "
        return _text(self.word, names, show, SUM) + where + ", ".join(meanings)


def _text(word: Word, names: Sequence[str], show: Printer, binding: int) -> str:
    match word:
        case Letter(index):
            return names[index]
        case Inverted(inner):
            own, text = (
                POWER,
                _text(inner, names, show, SINGLE) + ("**-1" if show is str else "^{-1}"),
            )
        case Plus(terms):
            own, text = (
                SUM,
                " + ".join(_text(t, names, show, SUM) for t in terms).replace("+ -", "- "),
            )
        case Times(c, factors):
            product = (" @ " if show is str else " ").join(
                _text(f, names, show, PRODUCT) for f in factors
            )
            number = f"({show(c)})" if c.is_Add else show(c)
            scale = {1: "", -1: "-"}.get(c, number + ("*" if show is str else r"\,"))
            own, text = PRODUCT if c == 1 else SUM, scale + product if factors else number
    return text if own >= binding else f"({text})"


@dataclass(frozen=True)
class Polynomial(_Literal, Expression):
    """A symmetric one."""


@dataclass(frozen=True)
class Monomial(_Literal, Defined):
    """One such as A·B·A, which has the spectrum of a free product."""

    def define(self) -> Node:
        node = _free_product(self.word, self.children)
        assert node is not None
        return node


@dataclass(frozen=True)
class Unreal(_Literal):
    """One that is not symmetric. It has no law, but may yet become a part of one that is."""

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InvalidValueError(
            f"{self.text(str)} is not symmetric, so its spectrum need not be real. A @ B needs "
            f"free matrices, one of them with no negative eigenvalues. Shift one of them, or add "
            f"the transpose, as in A @ B + B @ A."
        )

    curve = system = landmarks = property(_refuse)
    moments = cumulants = matrix = is_non_negative = _refuse
