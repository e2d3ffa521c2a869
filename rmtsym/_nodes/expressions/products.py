"""The law of a symmetric word, as free sums and products of the laws of its parts.

Parts that share no matrix are free. So A·M·Aᵀ has the eigenvalues of AᵀA ⊠ M, apart from zeros, and
a deep network needs one small equation for each layer in place of one pencil for them all.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import chain

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Times, Word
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
from rmtsym._nodes.expressions.one_matrix import of_one_matrix
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.inverse import inverse
from rmtsym._nodes.leaves import Atomic, Wigner, Wishart, point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import companion
from rmtsym._nodes.node import Node
from rmtsym._nodes.powers import power

_ONE, _ZERO = sp.S.One, sp.S.Zero


class Products:
    """Words in some matrices, each of which may be used in one law only.

    ``by_pencil`` gives the law of a part that falls into no smaller ones.
    """

    def __init__(self, factors: Sequence[Factor], by_pencil: Callable[[Traces], Node]) -> None:
        self._pencil = by_pencil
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
            law = self._sandwich(parts, side) or self._power(parts, side)
        return law and affine(law, coefficient, _ZERO)

    def law(self, word: Word, side: sp.Expr) -> Node:
        return self.parted(word, side) or self._by_pencil(word, side)

    def _by_pencil(self, word: Word, side: sp.Expr) -> Node:
        word, kept = words.renumbered(word)
        word, factors = rescaled(word, [self._factors[k] for k in kept], side)
        return self._pencil(for_pencil(Traces((word,), (0,), factors)))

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
        if any(words.has(term, Blocks) for term in terms):
            return None
        if len(groups) == 1:
            return self._common_ends(terms, side)
        return reduce(free_sum, (self.law(Plus(tuple(group)), side) for group in groups))

    def _common_ends(self, terms: Sequence[Word], side: sp.Expr) -> Node | None:
        """A·M₁·Aᵀ + A·M₂·Aᵀ is A·(M₁ + M₂)·Aᵀ."""
        own = [*map(words.flattened, terms)]
        ends = {(words.standard(p[0]), words.standard(p[-1])) if p[1:] else None for _, p in own}
        if len(own) < 2 or len(ends) > 1 or None in ends:
            return None
        middle, (first, *_, last) = Plus(tuple(Times(c, tuple(p[1:-1])) for c, p in own)), own[0][1]
        return self._sandwich([first, middle, last], side)

    def _power(self, parts: Sequence[Word], side: sp.Expr) -> Node | None:
        """A power of a symmetric sum, or the inverse of one, if that sum falls into free parts."""
        first = parts[0].inner if isinstance(parts[0], Inverted) else parts[0]
        keys = {words.standard(part) for part in (*parts, self._transposed(parts[0]))}
        if len(keys) > 1 or not isinstance(first, Plus) or not (law := self.parted(first, side)):
            return None
        return power(law if first is parts[0] else inverse(law), len(parts))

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
        if law := self._power([*parts, *parts], side) if len(parts) == 1 else None:
            return affine(law, coefficient**2, _ZERO)
        rows = columns_of(self._transposed(word), self._factors).size
        if law := self._gaussian(word, rows, side):
            return law
        if law := self._shifted_rotation(word, side) if rows == side else None:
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
        """A = B + MU, with a Haar matrix U and few singular values in B and M, as a residual layer.

        Give each singular value a random sign. Those of A are then the free sum of those of B and
        of M (Nica & Speicher 1997).
        """
        terms = words.summands(word)
        for (c, base), (scale, parts) in (terms, terms[::-1]) if len(terms) == 2 else ():
            for end, rest in ((parts[0], parts[1:]), (parts[-1], parts[:-1])) if parts else ():
                haar = self._factors[end.index] if isinstance(end, Letter) else None
                pair = Times(c, tuple(base)), Times(scale, tuple(rest))
                is_haar = isinstance(haar, HaarFactor) and haar.is_whole
                if is_haar and words.are_apart([end, *pair]):
                    first, second = (self._singular_values(part, side) for part in pair)
                    if first and second:
                        return power(free_sum(signed(first), signed(second)), 2)
        return None

    def _singular_values(self, word: Word, side: sp.Expr) -> dict[sp.Expr, sp.Expr] | None:
        """Their masses, if they are few. Each may have either sign."""
        scale, parts = words.flattened(word)
        own = Times(_ONE, tuple(parts))
        squares = self.parted(Times(_ONE, (self._transposed(own), own)), side)
        masses = squares.masses if squares else None
        return {scale * sp.sqrt(x): mass for x, mass in masses.items()} if masses else None


def signed(masses: Mapping[sp.Expr, sp.Expr]) -> Node:
    """The law of these values, each with a random sign."""
    halves = ((sign * x, mass / 2) for x, mass in masses.items() for sign in (1, -1))
    return Atomic.of(halves)


def _projection(share: sp.Expr) -> Node:
    return point(_ONE) if share == 1 else Atomic.of([(_ZERO, 1 - share), (_ONE, share)])
