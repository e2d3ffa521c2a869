"""Sums and products of laws that may share a matrix.

Free operands give a free convolution. Otherwise the operands are read as the matrices that they
are: + and @ are those of matrices, down to the largest parts that are free from all the rest.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from operator import add, mul

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.convolutions import Product, Sum, free_product, free_sum
from rmtsym._nodes.expressions.simplify import (
    Asymmetric,
    Literal,
    Monomial,
    SymmetricWord,
    sandwich,
    simplest,
)
from rmtsym._nodes.functions import as_formula, function_of
from rmtsym._nodes.inverse import InverseNode, inverse
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.maps import Affine, Function, affine
from rmtsym._nodes.node import Node, Z
from rmtsym._nodes.powers import Power, power
from rmtsym._numerics.pencil.solver import PencilSolver


def added(left: Node, right: Node) -> Node:
    if joint := _of_one_matrix(left, right, add):
        return joint
    if left.tags & right.tags or _is_literal(left) or _is_literal(right):
        terms, laws = _read(left, right)
        return simplest(Plus(terms), laws)
    return free_sum(left, right)


def multiplied(left: Node, right: Node) -> Node:
    if joint := _of_one_matrix(left, right, mul):
        return joint
    sides = (left, right)
    if (
        left.tags & right.tags
        or any(map(_is_literal, sides))
        or all(side.is_non_negative() is False for side in sides)
    ):
        factors, laws = _read(left, right)
        return simplest(Times(sp.S.One, factors), laws)
    return free_product(left, right)


def _of_one_matrix(left: Node, right: Node, combine: Callable[..., sp.Expr]) -> Node | None:
    """Two formulas in one matrix as a single one, unless both are rational, and so are words."""
    (first, f), (second, g) = as_formula(left), as_formula(right)
    if first.constant is not None or (f.is_rational_function(Z) and g.is_rational_function(Z)):
        return None
    return function_of(first, combine(f, g)) if _identity(first) == _identity(second) else None


def raised(node: Node, exponent: int) -> Node:
    """A whole power. It may be symmetric though the matrix is not, as a commutator's square is."""
    result = power(node, abs(exponent))
    if isinstance(result, Power) and isinstance(_core(result), Asymmetric):
        (word,), laws = _read(result)
        if not isinstance(whole := simplest(word, laws), Asymmetric):
            result = whole
    return inverse(result) if exponent < 0 else result


def transposed(node: Node) -> Node:
    """The transpose, from which only a product of matrices differs."""
    if not any(isinstance(part, Product | Monomial | Asymmetric) for part in _opened(node)):
        return node
    match node:
        case Product(left, right):
            return Product(transposed(right), transposed(left))
        case Sum(left, right):
            return Sum(transposed(left), transposed(right))
        case Literal():
            word = words.transposed(node.word, lambda index: True)
            return simplest(word, [*map(transposed, node.children)])
    assert isinstance(node, Function)
    return replace(node, inner=transposed(node.inner))


def solvable(node: Node) -> Node:
    """The same law as one expression, if a part of it is solved by a pencil."""
    match node:
        case Affine(inner, scale, offset) if (whole := solvable(inner)) is not inner:
            return affine(whole, scale, offset)
        case Asymmetric():
            return solvable(node.definition)
        case Power() | InverseNode() | Sum() if _has_pencil(node):
            (word,), laws = _read(node)
            return whole if isinstance(whole := simplest(word, laws), SymmetricWord) else node
        case Product(a, b) if _has_pencil(node):
            for outer, inner in (a, b), (b, a):
                if not _has_literal(outer) and outer.is_non_negative():
                    (word,), laws = _read(inner)
                    if (root := sandwich(len(laws), word, [*laws, outer])).is_self_adjoint():
                        return root
    return node


def _has_pencil(node: Node) -> bool:
    return any(
        isinstance(part, SymmetricWord) and isinstance(part.solver, PencilSolver)
        for part in _opened(node)
    )


def _is_literal(node: Node) -> bool:
    """Whether a node may have no law of its own for a convolution to start from."""
    return isinstance(_core(node), Asymmetric | SymmetricWord)


def _core(node: Node) -> Node:
    """The matrix that a node is a rational function of."""
    return _core(node.inner) if isinstance(node, Affine | Power | InverseNode) else node


def _identity(node: Node) -> Hashable:
    return node, tuple(part.tag for part in node.walk() if isinstance(part, Leaf))


def _read(*roots: Node) -> tuple[tuple[Word, ...], list[Node]]:
    """A word for each root, and the free laws that are their letters.

    Every part is opened up that has a matrix which also occurs outside the copies of that part.
    """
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
            case InverseNode(inner):
                return Inverted(word(inner))
            case Sum(a, b):
                return Plus((word(a), word(b)))
            case Product(a, b):
                return Times(sp.S.One, (word(a), word(b)))
            case Literal():
                letters = [*map(word, node.children)]
                return words.rewritten(node.word, lambda letter: letters[letter.index])
        raise InvalidValueError(
            f"{' and '.join(str(root) for root in roots)} share a random matrix through "
            f"{node}, which is not the same polynomial of it on both sides. Use .copy() "
            f"for an independent matrix, and .map() for any function of one matrix."
        )

    return tuple(map(word, roots)), [*variables.values()]


def _opened(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Affine | Power | InverseNode | Sum | Product | Literal):
        for child in node.children:
            yield from _opened(child)


def _tags(node: Node) -> list[int]:
    """The tags of the matrices in a node, with their repetitions."""
    ends = (
        p
        for p in _opened(node)
        if not isinstance(p, Affine | Power | InverseNode | Sum | Product | Literal)
    )
    return [tag for part in ends if part.constant is None for tag in part.tags]


def _has_literal(node: Node) -> bool:
    return any(isinstance(part, Literal) for part in _opened(node))
