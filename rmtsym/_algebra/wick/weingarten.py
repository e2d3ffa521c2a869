"""The Weingarten functions of the orthogonal and the unitary group, with no characters.

They are the weights of the pairings in a moment of a Haar matrix of side n. Each depends on a type:
the half-lengths of the loops that two pairings make together.
"""

from collections import Counter
from functools import cache
from math import prod

from flint import fmpz_mat, fmpz_poly
from sympy.utilities.iterables import partitions

Type = tuple[int, ...]  # a partition, largest part first


@cache
def shifts(degree: int, is_real: bool) -> list[int]:
    """The s of each factor n + s of the `denominator`: one for each box of a Young diagram."""
    found: Counter[int] = Counter()
    for shape in _types(degree):
        found |= Counter((1 + is_real) * j - i for i, row in enumerate(shape) for j in range(row))
    return [*found.elements()]


@cache
def denominator(degree: int, is_real: bool) -> fmpz_poly:
    """A common one for all types up to this degree."""
    return prod((fmpz_poly([shift, 1]) for shift in shifts(degree, is_real)), start=fmpz_poly([1]))


@cache
def numerators(degree: int, is_real: bool) -> dict[Type, fmpz_poly]:
    """Each type's function of n, times the `denominator` of this degree.

    Orthogonality gives (n + S)·x = b, where the whole numbers in S split a loop or join two, and b
    comes from the degree below (Collins & Matsumoto 2017). As x is a polynomial in n, long division
    finds it, from its highest coefficient down.
    """
    if degree == 0:
        return {(): fmpz_poly([1])}
    types, lower = _types(degree), numerators(degree - 1, is_real)
    lift = denominator(degree, is_real) // denominator(degree - 1, is_real)
    known = [lift * lower[own[:-1]] if own[-1] == 1 else fmpz_poly() for own in types]
    moves = fmpz_mat(
        [[row[other] for other in types] for row in (_moves(t, is_real) for t in types)]
    )
    columns = [fmpz_mat(len(types), 1)]
    for power in range(max(own.degree() for own in known), -1, -1):
        columns.append(fmpz_mat([[own[power]] for own in known]) - moves * columns[-1])
    assert columns.pop().is_zero(), "the division must leave no remainder"
    return {own: fmpz_poly([c[k, 0] for c in columns[::-1]]) for k, own in enumerate(types)}


def _moves(own: Type, is_real: bool) -> Counter[Type]:
    """One row of S: the last loop is turned round, split in two, or joined to another."""
    *rest, last = own
    found = Counter({own: is_real * (last - 1)})
    for j in range(1, last):
        found[_type(*rest, j, last - j)] += 1
    for k, other in enumerate(rest):
        found[_type(*rest[:k], *rest[k + 1 :], last + other)] += (1 + is_real) * other
    return found


def _type(*parts: int) -> Type:
    return tuple(sorted(parts, reverse=True))


def _types(degree: int) -> list[Type]:
    return [_type(*Counter(own).elements()) for own in partitions(degree)]
