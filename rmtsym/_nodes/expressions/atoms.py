"""The atoms of a symmetric word that has no equation, and the other points that may be singular."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from math import ceil, lcm

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.pencil_rank import nullities
from rmtsym._algebra.words import Blocks, Letter, Times, Word
from rmtsym._core.exact import exact
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym._numerics.pencil.find_support import unresolved
from rmtsym._numerics.pencil.resolvent import Resolvent

_SIDES = (24, 400)  # the least and the most, for the matrices that confirm an atom
_ROUNDING = sp.Rational(1, 20)  # more than rounding the masses to such a side takes off a kernel


def singular_points(
    word: Word, factors: Sequence[Factor], resolvent: Resolvent
) -> dict[sp.Expr, sp.Expr]:
    """The mass at each point where there may be an atom or a pole."""
    atoms = [f.law.atoms if f.law else {} for f in factors]
    denominator = mass_denominator(word, factors)
    sides = widths_of(word, factors)
    blocks = [_block(word, k) for k in range(len(sides))] if len(sides) > 1 else []
    candidates = [x for own in (word, *blocks) for x in _candidates(own, factors, atoms)]
    candidates = [*candidates, *(_of_blocks(word, atoms) if blocks else ())][::-1]
    points = [*{round(float(x) / resolvent.radius, 13): x for x in candidates}.values()]
    found = resolvent.atoms(np.array(points, dtype=float), denominator)
    masses = dict(zip(points, map(from_rational, found), strict=True))
    # An interval that is too narrow for doubles looks like an atom.
    bounds = _bounds(word, factors, [x for x in points if masses[x]], denominator)
    for x, bound in bounds.items():
        if masses[x] > bound:
            raise unresolved(f"the eigenvalues that crowd around x = {x}")
    return masses


def mass_denominator(word: Word, factors: Sequence[Factor]) -> int:
    """An atom's mass is a sum of whole multiples of the matrices' own masses and sides."""
    shares = [
        side * mass
        for f in factors
        for side, mass in product(
            (f.rows, f.columns), (1, *(f.law.atoms.values() if f.law else ()))
        )
    ]
    shares += [side.size for side in widths_of(word, factors)]
    return min(lcm(*(int(to_rational(share).q) for share in shares)), 10**18)


def _block(word: Word, k: int) -> Word:
    """The word with each block matrix replaced by its diagonal block k."""
    if not isinstance(word, Blocks):
        return words.mapped(word, lambda part: _block(part, k))
    return (word.rows[k][k] if k < min(len(word.heights), len(word.widths)) else None) or Times(
        sp.S.Zero
    )


def _heavy(atoms: Sequence[Mapping[sp.Expr, sp.Expr]]) -> Iterator[tuple[sp.Expr, ...]]:
    """Choices of an eigenvalue for each matrix, among 0 and its heavy atoms."""
    heavy = [[sp.S.Zero, *(x for x, mass in own.items() if 4 * mass > 1)] for own in atoms]
    return islice(product(*heavy), 64)


def _of_blocks(word: Word, atoms: Sequence[Mapping[sp.Expr, sp.Expr]]) -> Iterator[sp.Expr]:
    """Where eigenspaces meet, a block matrix is a small matrix of numbers, with its eigenvalues."""
    for choice in _heavy(atoms):
        with suppress(np.linalg.LinAlgError, ZeroDivisionError), np.errstate(all="ignore"):
            small = words.evaluated(
                word, [np.array([[float(x)]]) for x in choice], size=lambda _: 1
            )
            eigenvalues = np.linalg.eigvalsh(small)
            yield from (exact(x, "an atom") for x in eigenvalues[np.isfinite(eigenvalues)])


def _candidates(
    word: Word, factors: Sequence[Factor], atoms: Sequence[Mapping[sp.Expr, sp.Expr]]
) -> list[sp.Expr]:
    """Where eigenspaces meet, the word has its value at their eigenvalues.

    Those of heavy atoms may meet. So do any whose complements cannot fill the space, and that
    counts if the value does not depend on the other matrices.
    """
    letters = [sp.Dummy() for _ in factors]
    scalar = words.commuted(word, letters)
    choices = [dict(zip(letters, c, strict=True)) for c in _heavy(atoms)]
    meeting: list[tuple[dict, sp.Expr]] = [({}, sp.S.One)]
    for letter, own in zip(letters, atoms, strict=True):
        meeting += [
            ({**choice, letter: x}, room)
            for choice, share in meeting
            for x, mass in own.items()
            if (room := share + mass - 1) >= 0
        ]
    values = [sp.cancel(scalar.xreplace(c)) for c in [*choices, *(c for c, _ in meeting)]]
    if len(factors) == 1 and factors[0].law and scalar.is_rational_function(*letters):
        turns = sp.Poly(sp.numer(sp.together(scalar.diff(*letters))), *letters)
        if turns.domain.is_ZZ or turns.domain.is_QQ:  # where a function folds the spectrum
            folds = (scalar.subs(*letters, x.evalf(30)) for x in turns.real_roots())
            values += [sp.Rational(x) for x in folds if x.is_real]
    return [sp.S.Zero, *(x for x in values if x.is_number and x.is_real)]


def _bounds(
    word: Word, factors: Sequence[Factor], points: Sequence[sp.Expr], denominator: int
) -> dict[sp.Expr, sp.Expr]:
    """Upper bounds on the masses at some points, if exact arithmetic can give them."""
    atoms = {k: f.law.atoms for k, f in enumerate(factors) if f.law}
    numbers = [*points, *words.coefficients(word), *(x for own in atoms.values() for x in own)]
    most = int(_SIDES[1] / max([1, *(max(f.rows, f.columns) for f in factors)]))
    side = min(denominator * ceil(_SIDES[0] / denominator), most)
    is_exact = side % denominator == 0
    if (
        not (points and side >= _SIDES[0 if is_exact else 1] / 2)
        or not all(number.is_Rational for number in numbers)
        or words.has(word, Blocks)
        or any(isinstance(part, Letter) and part.root for part in words.parts(word))
    ):
        return {}
    shapes = [(ceil(float(side * f.rows)), ceil(float(side * f.columns))) for f in factors]
    counts = {
        k: {x: round(float(mass * shapes[k][0])) for x, mass in own.items()}
        for k, own in atoms.items()
    }
    try:
        found = nullities(word, shapes, counts, points, side)
    except ZeroDivisionError:  # rounding the sides has made an inverse singular
        return {}
    slack = 0 if is_exact else _ROUNDING
    return {x: sp.Rational(k, side) + slack for x, k in zip(points, found, strict=True)}
