"""The terms of a word that pass through a finite side, as u·uᵀ does."""

from collections.abc import Sequence

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.rewriting import summed
from rmtsym._algebra.words import Inverted, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.expressions.factors import Factor, Side

_ONE = sp.S.One

Dyads = list[tuple[Word, Word]]  # a sum of products of a few columns and as many rows


def columns_of(word: Word, kinds: Sequence[Factor]) -> Side:
    """The columns of a word that has a letter."""
    last = words.letters(word)[-1]
    return kinds[last.index].sides(last.transposed)[1]


def without_finite_rank(word: Word, kinds: Sequence[Factor]) -> tuple[Word | None, Dyads]:
    """A word with large sides as its bulk, which is None if it is 0, plus terms of finite rank."""
    dyads: Dyads = []
    match word:
        case Plus(terms):
            parts = [without_finite_rank(term, kinds) for term in terms]
            dyads = [dyad for _, own in parts for dyad in own]
            bulk = summed([part for part, _ in parts])
        case Inverted(inner):  # (A + CR)⁻¹ = A⁻¹ − A⁻¹C·R(A + CR)⁻¹
            rest, own = without_finite_rank(inner, kinds)
            if rest is None:
                raise InvalidValueError("an inverse is singular, as its matrix has finite rank.")
            bulk = Inverted(rest)
            dyads = [(Times(-_ONE, (bulk, c)), Times(_ONE, (r, word))) for c, r in own]
        case Times(coefficient, factors):
            for k, factor in enumerate(factors, start=1):
                if words.letters(factor) and columns_of(factor, kinds).is_finite:
                    return None, [(Times(coefficient, factors[:k]), Times(_ONE, factors[k:]))]
            bulks: list[Word] = []
            for k, factor in enumerate(factors, start=1):
                rest, own = without_finite_rank(factor, kinds)
                dyads += [
                    (Times(coefficient, (*bulks, c)), Times(_ONE, (r, *factors[k:])))
                    for c, r in own
                ]
                if rest is None:
                    return None, dyads
                bulks.append(rest)
            bulk = Times(coefficient, tuple(bulks))
    return (bulk if dyads else word), dyads
