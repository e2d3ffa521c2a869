"""The terms of a word that pass through a finite side, as u·uᵀ does."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.rewriting import summed
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.expressions.factors import Factor

_ONE = sp.S.One

Dyads = list[tuple[Word, Word]]  # a sum of products of a few columns and as many rows


def widths_of(word: Word, kinds: Sequence[Factor]) -> tuple[Side, ...]:
    """The columns of each block of a word. There are none for a multiple of the identity."""
    if isinstance(word, Letter):
        return (kinds[word.index].sides(word.transposed)[1],)
    if isinstance(word, Blocks):
        return word.widths
    return next(filter(None, (widths_of(part, kinds) for part in words.children(word)[::-1])), ())


def columns_of(word: Word, kinds: Sequence[Factor]) -> Side:
    """The columns of a word that is no multiple of the identity."""
    widths = widths_of(word, kinds)
    return Side(sp.Add(*(side.size for side in widths)), all(side.is_finite for side in widths))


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
                if widths_of(factor, kinds) and columns_of(factor, kinds).is_finite:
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
        case Blocks(rows, heights, widths):
            if any(side.is_finite for side in heights + widths):
                raise InvalidValueError(
                    "a block with a finite side is supported only inside a form such as "
                    "v.T @ A @ v. Write it as a term u @ u.T of its own."
                )
            cells = [
                [without_finite_rank(e, kinds) if e else (None, []) for e in row] for row in rows
            ]
            bulk = replace(word, rows=tuple(tuple(rest for rest, _ in row) for row in cells))
            for i, j in product(range(len(heights)), range(len(widths))):
                left, right = words.embedding(heights, i), words.embedding(widths, j)
                right = words.transposed(right, lambda _: True)
                dyads += [
                    (Times(_ONE, (left, c)), Times(_ONE, (r, right))) for c, r in cells[i][j][1]
                ]
    return (bulk if dyads else word), dyads
