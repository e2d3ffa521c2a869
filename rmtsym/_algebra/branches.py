"""The branches of a curve P(m, z) = 0 that look like a Stieltjes transform at infinity."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.radicals import roots
from rmtsym._algebra.ring import (
    Polynomial,
    Ring,
    by_degree,
    coefficients,
    factor_list,
    factored,
    trimmed,
)
from rmtsym._algebra.walls import singular_parts
from rmtsym._core.errors import TooLargeError

_U, _T = sp.Dummy("u"), sp.Dummy("t")
_MAX_LENGTH = 300  # of a moment with symbols, past which the next ones take minutes

Wanted = Callable[[Sequence[sp.Expr]], bool]


@dataclass(frozen=True)
class Branch:
    """m = −Σ momentₖ z^(−k−1).

    The first moments are ``prefix``. With t = 1/z, what is left of the series, over the power of t
    that the last of them has, is the one solution u(t) → 0 of Σ rows[i][j] uⁱ tʲ = 0.
    """

    prefix: tuple[sp.Expr, ...]
    rows: tuple[tuple[sp.Expr, ...], ...]

    def moments(self, order: int) -> list[sp.Expr]:
        pivot = factored(self.rows[1][0])
        rows = [[-c / pivot for c in row] for row in self.rows]
        if pivot.has(sp.CRootOf):
            rows = [[*map(factored, row)] for row in rows]
        rows[0][0] = rows[1][0] = sp.S.Zero
        rest = series.fixed_point(*rows, order=order + 1 - len(self.prefix))
        return [*self.prefix, *rest[1:]][: order + 1]

    def replaced(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Branch":
        """With values for some symbols."""
        prefix, *rows = (tuple(c.xreplace(values) for c in r) for r in (self.prefix, *self.rows))
        return Branch(prefix, tuple(rows))

    @property
    def transitions(self) -> list[sp.Expr]:
        """Expressions that vanish or are singular where this branch meets another at infinity."""
        return [self.rows[1][0], *singular_parts(sp.Tuple(*self.prefix))]


@dataclass(frozen=True)
class Tail:
    """z + 1/m ≈ centre + amplitude·z^exponent: a branch with an infinite variance."""

    centre: sp.Expr
    amplitude: complex
    exponent: float


def tails(curve: sp.Expr, m: sp.Symbol, z: sp.Symbol) -> list[Tail]:
    """The branches of a curve without symbols that could be laws with an infinite variance.

    Each side of Newton's polygon gives the leading terms of some branches of h = z + 1/m. Such a
    term must keep h in the lower half plane, and tell its branch from all the others.
    """

    def leading(centre: sp.Expr) -> Iterator[tuple[Fraction, sp.Expr, int]]:
        rows = _rows(curve.xreplace({m: 1 / (centre + _U - 1 / _T), z: 1 / _T}))
        corners = [
            (i, *next((j, c) for j, c in enumerate(row) if c != 0))
            for i, row in enumerate(rows)
            if any(row)
        ]
        for power in {Fraction(b[1] - a[1], b[0] - a[0]) for a, b in combinations(corners, 2)}:
            top = max(i * power - j for i, j, _ in corners)
            side = sum(c * _U**i for i, j, c in corners if i * power - j == top)
            for factor, order in factor_list(side, _U):
                if factor.has(_U) and factor != _U:
                    yield power, factor, order

    centres = [r for p, f, _ in leading(sp.S.Zero) if p == 0 for r in roots(f, _U) or ()]
    found = []
    for centre in {sp.S.Zero, *centres}:
        for power, factor, order in leading(centre):
            amplitudes = np.roots([complex(c) for c in coefficients(factor, _U)[::-1]])
            ends = np.outer(amplitudes, [1, np.exp(1j * np.pi * float(power))])
            downward = (ends.imag <= 1e-12 * abs(ends)).all(axis=1) & (
                ends.imag < -1e-9 * abs(ends)
            ).any(axis=1)
            if order == 1 and -1 < power < (1 if centre == 0 else 0):
                found += [Tail(centre, complex(a), float(power)) for a in amplitudes[downward]]
    return found


def branches(
    curve: sp.Expr, m: sp.Symbol, z: sp.Symbol, wanted: Wanted = lambda moments: True
) -> tuple[list[Branch], int]:
    """The branches with m ~ −1/z that have real moments, and how many others there are.

    This is Newton's polygon method, kept to whole powers of 1/z. A branch is dropped as soon as
    its first moments are not ``wanted``.
    """
    rows = _rows(curve.xreplace({m: -_T * (1 + _U), z: 1 / _T}))
    count = next(i for i, row in enumerate(rows) if row[0] != 0)
    found = list(_follow((sp.S.One,), rows, wanted)) if count else []
    return found, count - len(found)


def _rows(polynomial: sp.Expr) -> tuple[tuple[sp.Expr, ...], ...]:
    """The coefficients of uⁱ tʲ, after dividing by the highest power of t."""
    ring = Ring([polynomial], [_U, _T])

    def entry(c: Polynomial) -> sp.Expr:
        return factored(ring.related(c))

    by_u = by_degree(ring.numerator(polynomial), 0)
    rows = [trimmed([*map(entry, by_degree(row, 1))], sp.S.Zero) for row in by_u]
    rows = trimmed(rows, [sp.S.Zero])
    common = min(j for row in rows for j, c in enumerate(row) if c != 0)
    return tuple(tuple(row[common:] or [sp.S.Zero]) for row in rows)


def _follow(
    prefix: tuple[sp.Expr, ...], rows: tuple[tuple[sp.Expr, ...], ...], wanted: Wanted
) -> Iterator[Branch]:
    if rows[1][0] != 0:
        yield Branch(prefix, rows)
        return
    zoomed = _rows(
        sum(c * _U**i * _T ** (i + j) for i, row in enumerate(rows) for j, c in enumerate(row))
    )
    leading = sum(row[0] * _U**i for i, row in enumerate(zoomed))
    for factor, _ in factor_list(leading, _U):
        for root in (roots(factor, _U, tidy=True, ordered=False) or []) if factor.has(_U) else []:
            if not wanted((*prefix, root)):
                continue
            if root.free_symbols and (length := sp.count_ops(root)) > _MAX_LENGTH:
                raise TooLargeError(
                    f"a moment is a nested root with {length} operations, and the limit is "
                    f"{_MAX_LENGTH}. Give the symbols values with subs."
                )
            shifted = sum(
                c * (root + _U) ** i * _T**j
                for i, row in enumerate(zoomed)
                for j, c in enumerate(row)
            )
            yield from _follow((*prefix, root), _rows(shifted), wanted)
