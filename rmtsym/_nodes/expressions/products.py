"""The law of a symmetric word, as free sums and products of the laws of its parts.

Parts that share no matrix are free. So A·M·Aᵀ has the eigenvalues of AᵀA ⊠ M, apart from zeros, and
a deep network needs one small equation for each layer in place of one pencil for them all.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import chain

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Letter, Plus, Times, Word
from rmtsym._nodes.convolutions import free_product, free_sum
from rmtsym._nodes.expressions.factors import (
    Factor,
    HaarFactor,
    WignerFactor,
    adjoint,
    is_fresh_gaussian,
)
from rmtsym._nodes.expressions.finite_rank import columns_of
from rmtsym._nodes.expressions.lowering import for_pencil, rescaled
from rmtsym._nodes.expressions.node import anonymous
from rmtsym._nodes.expressions.one_matrix import of_one_matrix
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Atomic, Wigner, Wishart, merged, point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import companion
from rmtsym._nodes.node import Node
from rmtsym._nodes.powers import power

_ONE, _ZERO = sp.S.One, sp.S.Zero


class Products:
    """Words in some matrices, each of which may be used in one law only."""

    def __init__(self, factors: Sequence[Factor]) -> None:
        self._factors = [factor.rebuilt({}, fresh=True) for factor in factors]

    def parted(self, word: Word, side: sp.Expr) -> Node | None:
        """The law of a word with this side, or None if it does not fall into free parts."""
        coefficient, parts = words.flattened(word)
        if not parts or coefficient == 0:
            return point(coefficient)
        law = self._alone(Times(_ONE, tuple(parts)))
        if law is None and len(parts) == 1 and isinstance(parts[0], Plus):
            law = self._sum(parts[0].terms, side)
        elif law is None:
            law = self._sandwich(parts, side)
        return law and affine(law, coefficient, _ZERO)

    def law(self, word: Word, side: sp.Expr) -> Node:
        return self.parted(word, side) or self._by_pencil(word, side)

    def _by_pencil(self, word: Word, side: sp.Expr) -> Node:
        word, kept = words.renumbered(word)
        word, factors = rescaled(word, [self._factors[k] for k in kept], side)
        return anonymous(for_pencil(Traces((word,), (0,), factors)))

    def _transposed(self, word: Word) -> Word:
        return adjoint(word, self._factors)

    def _alone(self, word: Word) -> Node | None:
        """The law of a function of one symmetric matrix."""
        if words.has(word, Blocks) or len(own := words.indices(word)) != 1:
            return None
        if isinstance(factor := self._factors[own.pop()], WignerFactor):
            factor = WignerFactor(factor.rows, factor.rows, Wigner.checked(factor.rows))
        return of_one_matrix(words.renumbered(word)[0], [factor])

    def _sum(self, terms: Sequence[Word], side: sp.Expr) -> Node | None:
        """Terms that are linked through shared matrices stay together."""
        groups: list[list[Word]] = []
        for term in terms:
            linked = [g for g in groups if words.indices(term) & words.indices(Plus(tuple(g)))]
            groups = [g for g in groups if g not in linked] + [[*chain(*linked), term]]
        # Two block matrices share their blocks, and so are not free from each other.
        if len(groups) == 1 or any(words.has(term, Blocks) for term in terms):
            return None
        return reduce(free_sum, (self.law(Plus(tuple(group)), side) for group in groups))

    def _sandwich(self, parts: Sequence[Word], side: sp.Expr) -> Node | None:
        """A·M·Aᵀ, with the shortest A that shares no matrix with M."""
        if words.has(Times(_ONE, tuple(parts)), Blocks):
            return None
        for k in range(1, len(parts) // 2 + 1):
            if words.standard(self._transposed(parts[k - 1])) != words.standard(parts[-k]):
                return None
            outer, middle = Times(_ONE, tuple(parts[:k])), Times(_ONE, tuple(parts[k:-k]))
            if not middle.factors:
                return self._gram(self._transposed(outer), side)
            if words.letters(outer) and words.indices(outer).isdisjoint(words.indices(middle)):
                inner = columns_of(outer, self._factors).size
                gram = self._gram(outer, inner) or self._by_pencil(
                    Times(_ONE, (self._transposed(outer), outer)), inner
                )
                return companion(
                    free_product(gram, self.law(middle, inner)), sp.cancel(inner / side)
                )
        return None

    def _gram(self, word: Word, side: sp.Expr) -> Node | None:
        """The law of AᵀA, which has this side, if A is one matrix or is Gaussian given the rest."""
        coefficient, parts = words.flattened(word)
        letter = parts[0] if len(parts) == 1 else None
        if isinstance(letter, Letter) and (factor := self._factors[letter.index]).is_orthogonal:
            kept, share = (
                sp.cancel(s.size / factor.whole) for s in factor.sides(letter.transposed)
            )
            corner = companion(free_product(_projection(kept), _projection(share)), 1 / share)
            return affine(point(_ONE) if kept == 1 else corner, coefficient**2, _ZERO)
        if law := self._alone(Times(_ONE, (self._transposed(word), word))):
            return law
        rows = columns_of(self._transposed(word), self._factors).size
        if law := self._gaussian(word, rows, side) or self._shifted_rotation(word, side):
            return law
        law = self._gaussian(self._transposed(word), side, rows)
        return law and companion(law, sp.cancel(rows / side))

    def _gaussian(self, word: Word, rows: sp.Expr, side: sp.Expr) -> Node | None:
        """A = Σ GᵢBᵢ, where each Gaussian Gᵢ occurs once, has rows of covariance Σ BᵢᵀBᵢ."""
        squares = []
        for coefficient, own in words.summands(word):
            if not (own and is_fresh_gaussian(own[0], word, self._factors)):
                return None
            rest = Times(coefficient, tuple(own[1:]))
            squares.append(Times(_ONE, (self._transposed(rest), rest)))
        covariance = self.law(Plus(tuple(squares)), side)
        return free_product(covariance, Wishart.checked(sp.cancel(side / rows), rows))

    def _shifted_rotation(self, word: Word, side: sp.Expr) -> Node | None:
        """A = c + MU, with a Haar matrix U and few singular values in M, is a residual layer.

        Give each singular value a random sign. Those of A are then the free sum of those of c and
        of M (Nica & Speicher 1997).
        """
        terms = sorted(words.summands(word), key=lambda term: len(term[1]))
        if len(terms) != 2 or terms[0][1] or not terms[1][1]:
            return None
        (shift, _), (scale, parts) = terms
        for end, rest in (parts[0], parts[1:]), (parts[-1], parts[:-1]):
            haar = self._factors[end.index] if isinstance(end, Letter) else None
            other = Times(_ONE, tuple(rest))
            is_haar = isinstance(haar, HaarFactor) and haar.is_whole
            if is_haar and words.indices(end).isdisjoint(words.indices(other)):
                squares = self.parted(Times(_ONE, (self._transposed(other), other)), side)
                if squares and squares.masses:
                    values = {scale * sp.sqrt(x): mass for x, mass in squares.masses.items()}
                    return power(free_sum(signed({shift: _ONE}), signed(values)), 2)
        return None


def signed(masses: Mapping[sp.Expr, sp.Expr]) -> Node:
    """The law of these values, each with a random sign."""
    halves = ((sign * x, mass / 2) for x, mass in masses.items() for sign in (1, -1))
    return Atomic(frozenset(merged(halves).items()))


def _projection(share: sp.Expr) -> Node:
    return point(_ONE) if share == 1 else Atomic(frozenset({(_ZERO, 1 - share), (_ONE, share)}))
