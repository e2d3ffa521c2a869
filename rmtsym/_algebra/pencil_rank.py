"""The kernel of a word in free matrices, bounded exactly by one in matrices modulo a prime.

Free matrices are in general position, so their kernel is no larger than that of any others with the
same eigenspace dimensions, and random ones of a moderate side attain it. That tells an atom from a
cluster of eigenvalues too narrow for floating point.
"""

import random
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import add, mul

import sympy as sp
from flint import nmod, nmod_mat

from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word

_PRIME = 2**61 - 1


def nullities(
    word: Word,
    shapes: Sequence[tuple[int, int]],
    multiplicities: Mapping[int, Mapping[sp.Rational, int]],
    points: Sequence[sp.Rational],
    side: int,
) -> list[int]:
    """Those of word − x at some points, for a word with rational coefficients and no roots.

    ``multiplicities`` has the atoms of each symmetric letter. Its other eigenvalues are simple.
    """
    draw = random.Random(0)

    def noise(count: int) -> list[int]:
        return [draw.randrange(_PRIME) for _ in range(count)]

    @cache
    def value(part: Word) -> nmod_mat | nmod:
        match part:
            case Times(coefficient, factors):
                return reduce(mul, map(value, factors), _residue(coefficient))
            case Plus(terms):
                values = [*map(value, terms)]
                size = next((v.nrows() for v in values if isinstance(v, nmod_mat)), 0)
                return reduce(add, (_square(v, size) if size else v for v in values))
            case Inverted(inner):
                return v.inv() if isinstance(v := value(inner), nmod_mat) else 1 / v
        assert isinstance(part, Letter)
        rows, columns = shapes[part.index][:: -1 if part.transposed else 1]
        matrix = nmod_mat(rows, columns, noise(rows * columns), _PRIME)
        if part.index not in multiplicities:
            return matrix
        atoms = [_residue(x) for x, k in multiplicities[part.index].items() for _ in range(k)]
        return matrix * _diagonal([*atoms, *noise(rows)][:rows]) * matrix.inv()

    whole = _square(value(word), side)
    return [side - (whole - _square(_residue(x), side)).rank() for x in points]


def _residue(number: sp.Rational) -> nmod:
    return nmod(number.p, _PRIME) / nmod(number.q, _PRIME)


def _square(value: nmod_mat | nmod, side: int) -> nmod_mat:
    return value if isinstance(value, nmod_mat) else _diagonal([value] * side)


def _diagonal(values: Sequence[nmod | int]) -> nmod_mat:
    matrix = nmod_mat(len(values), len(values), _PRIME)
    for k, value in enumerate(values):
        matrix[k, k] = value
    return matrix
