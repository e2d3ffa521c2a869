"""Which words are R-diagonal, and the laws of the singular values of their free factors.

A matrix is R-diagonal if multiplying it by a free Haar matrix changes none of its moments. A
Gaussian or Haar matrix is. So is its product with any free matrix, a sum of free ones, an inverse,
a power, and a product of two free symmetric matrices with even laws (Nica & Speicher 1997).
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import NoClosedFormError, RmtsymError
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.convolutions import free_sum
from rmtsym._nodes.expressions.factors import Factor, GaussianFactor, WignerFactor, adjoint
from rmtsym._nodes.expressions.finite_rank import columns_of
from rmtsym._nodes.expressions.node import products
from rmtsym._nodes.expressions.products import signed
from rmtsym._nodes.leaves import Wigner, point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.node import M, Node, Z, in_doubles
from rmtsym._nodes.powers import power

_ONE = sp.S.One


class Gram(NamedTuple):
    """The law of AᵀA and its side, for a factor A; and the side of any inverse that A is in."""

    law: Node
    side: sp.Expr
    within: sp.Expr = sp.S.Zero

    def inverted(self, side: sp.Expr) -> "Gram":
        if self.within not in (0, side):
            raise NoClosedFormError("inverses of different sides are nested.")
        return self._replace(within=side - self.within)


def grams(word: Word, factors: Sequence[Factor]) -> list[Gram] | None:
    """Those of a word that has the eigenvalues of an R-diagonal matrix, or else None."""
    if words.has(word, Blocks):
        return None
    with suppress(RmtsymError):  # the pencil may serve where the law of a factor is out of reach
        return _Recogniser(factors).cyclic(word)
    return None


def conjugated(number: sp.Expr) -> sp.Expr:
    """Every symbol counts as real."""
    return number.subs(sp.I, -sp.I)


def squared_modulus(number: sp.Expr) -> sp.Expr:
    """Every symbol counts as real. The root of one need not be."""
    real = {s: sp.Dummy(real=True) for s in number.free_symbols if not s.is_real}
    is_split = not any(
        p.xreplace(real).is_real is None
        for p in number.atoms(sp.Pow)
        if not p.exp.is_Integer and not p.has(sp.I)
    )
    square = sp.expand(number * conjugated(number))
    return square if is_split else sp.Abs(square)


class _Recogniser:
    def __init__(self, factors: Sequence[Factor]) -> None:
        self._factors = factors

    def cyclic(self, word: Word) -> list[Gram] | None:
        """AB and BA have the same eigenvalues but for zeros, so a product may be turned round."""
        coefficient, parts = words.flattened(word)
        for k in sorted(range(len(parts)), key=lambda k: -len(_runs([*parts[k:], *parts[:k]]))):
            if self._is_diagonal(turned := Times(coefficient, (*parts[k:], *parts[:k]))):
                return self._grams(turned)
        return None

    def _is_diagonal(self, word: Word) -> bool:
        parts = words.flattened(word)[1]
        if len(runs := _runs(parts)) > 1:
            even = [self._is_even(run) for run in runs]
            pairs = pairwise(even)
            return any(map(self._is_diagonal, runs)) or any(map(all, pairs))
        mirrored = [adjoint(part, self._factors) for part in parts[1::2]]
        if not (_are_alike(parts) or (len(parts) % 2 and _are_alike([*parts[::2], *mirrored]))):
            return False  # it is neither a power nor A·Aᵀ⋯A
        match parts[0]:
            case Letter(index):
                factor = self._factors[index]
                return isinstance(factor, GaussianFactor) or factor.is_orthogonal
            case Inverted(inner):
                return self._is_diagonal(inner)
            case Plus(terms):
                own = [words.indices(term) for term in terms]
                are_free = sum(map(len, own)) == len(words.indices(parts[0]))
                return are_free and all(map(self._is_diagonal, terms))
        return False

    def _is_even(self, word: Word) -> bool:
        """Whether it is one symmetric matrix whose law is that of its negative."""
        letter, *others = words.flattened(word)[1]
        if others or not isinstance(letter, Letter) or letter != Letter(letter.index):
            return False
        factor = self._factors[letter.index]
        if isinstance(factor, WignerFactor) or isinstance(factor.law, Wigner):
            return True
        masses = factor.law.masses if factor.law else None
        return bool(masses and all(masses.get(-x) == mass for x, mass in masses.items()))

    def _grams(self, word: Word) -> list[Gram]:
        coefficient, parts = words.flattened(word)
        found = [Gram(point(squared_modulus(coefficient)), sp.oo)]
        for run in _runs(parts):
            first, *others = run.factors
            if others and not (self._is_diagonal(run) and _are_alike(run.factors)):
                found.append(self._gram(run))
            elif isinstance(first, Inverted):
                own = self._grams(first.inner) * len(run.factors)
                found += [gram.inverted(columns_of(first, self._factors).size) for gram in own]
            else:  # a power has the singular values of a product of free copies
                found += [self._gram(first)] * len(run.factors)
        return found

    def _gram(self, word: Word) -> Gram:
        side, (coefficient, parts) = columns_of(word, self._factors).size, words.flattened(word)
        word = Times(_ONE, tuple(parts))
        mirror = adjoint(word, self._factors)
        if len(parts) == 1 and isinstance(parts[0], Plus) and self._is_diagonal(word):
            law = self._sum(parts[0].terms, side)
        elif any(c.has(sp.I) for c in words.coefficients(word)):
            raise NoClosedFormError("the singular values need real coefficients.")
        elif len(parts) > 1 and words.standard(mirror) == words.standard(word):
            law = power(products(self._factors).law(word, side), 2)
        else:
            law = products(self._factors).law(Times(_ONE, (mirror, word)), side)
        if len(words.indices(word)) > 1 and not law.free_symbols and in_doubles(law):
            raise NoClosedFormError("the pencil in the plane is the more accurate.")
        return Gram(affine(law, squared_modulus(coefficient), sp.S.Zero), side)

    def _sum(self, terms: Sequence[Word], side: sp.Expr) -> Node:
        """Give each singular value a random sign. Those of the sum are then a free sum."""
        total = Plus(
            tuple(
                Times(sp.sqrt(squared_modulus(c)) if c.has(sp.I) else c, tuple(own))
                for c, own in map(words.flattened, terms)
            )
        )
        square = Times(_ONE, (adjoint(total, self._factors), total))
        if law := products(self._factors).parted(square, side):
            return law
        if columns_of(adjoint(total, self._factors), self._factors).size != side:
            raise NoClosedFormError("a sum of rectangles is no free sum.")
        return power(reduce(free_sum, map(self._signed, total.terms)), 2)

    def _signed(self, word: Word) -> Node:
        (coefficient, parts), (law, side, _) = words.flattened(word), self._gram(word)
        if law.masses:
            return signed({_root(x): mass for x, mass in law.masses.items()})
        if isinstance(parts[0], Letter) and not parts[1:] and self._factors[parts[0].index].grows:
            return Wigner.checked(coefficient**2 * side)
        return Implicit.checked(law.curve.xreplace({M: M / Z, Z: Z**2}))


def _are_alike(parts: Sequence[Word]) -> bool:
    return len({*map(words.standard, parts)}) == 1


def _root(square: sp.Expr) -> sp.Expr:
    """Either root."""
    return sp.powdenest(sp.sqrt(sp.factor(square)), force=True)


def _runs(parts: Sequence[Word]) -> list[Times]:
    """A product, cut wherever the factors before and after share no matrix."""
    own = [*map(words.indices, parts)]
    cuts = [k for k in range(len(parts) + 1) if not set().union(*own[:k]) & set().union(*own[k:])]
    return [Times(_ONE, tuple(parts[a:b])) for a, b in pairwise(cuts)]
