"""A word in a single symmetric matrix, which is a rational function of its eigenvalues."""

from collections.abc import Sequence

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.functions import function_of
from rmtsym._nodes.node import Node, Z


def of_one_matrix(word: Word, factors: Sequence[Factor]) -> Node | None:
    """The law of a word as a function of its one matrix, or None if it has others."""
    indices = {part.index for part in words.parts(word) if isinstance(part, Letter)}
    if len(indices) != 1 or (law := factors[indices.pop()].law) is None:
        return None
    return function_of(law, _formula(word))


def _formula(word: Word) -> sp.Expr:
    match word:
        case Times(coefficient, factors):
            return sp.Mul(coefficient, *map(_formula, factors))
        case Plus(terms):
            return sp.Add(*map(_formula, terms))
        case Inverted(inner):
            return 1 / _formula(inner)
    return sp.sqrt(Z) if word.root else Z
