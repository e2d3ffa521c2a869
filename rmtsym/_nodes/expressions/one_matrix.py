"""A word in a single symmetric matrix, which is a rational function of its eigenvalues."""

from collections.abc import Sequence

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Word
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.functions import function_of
from rmtsym._nodes.node import Node, Z


def of_one_matrix(word: Word, factors: Sequence[Factor]) -> Node | None:
    """The law of a word as a function of its one matrix, or None if it has others."""
    indices = words.indices(word)
    if len(indices) != 1 or (law := factors[min(indices)].law) is None or words.has(word, Blocks):
        return None
    return function_of(law, words.commuted(word, [Z] * len(factors)))
