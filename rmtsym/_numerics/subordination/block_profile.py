"""The Dyson equation of a profile with few blocks, as a system in every arithmetic."""

from collections.abc import Sequence

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import Arithmetic, Operand, approximate, fractional, rational
from rmtsym._numerics.system import LawSystem, SheetTest, State, Tangent


def _hull(top: float) -> tuple[fmpq, fmpq]:
    return fmpq(0), rational(top * (1 + 2.0**-40))


def _dot(first: Sequence[Operand], second: Sequence[Operand]) -> Operand:
    return sum(a * b for a, b in zip(first, second, strict=True))


class BlockSystem(LawSystem):
    """Gᵢ = 1/(z − hᵢ), hᵢ = Σ nₐ·sₐᵢ·tₐ and 1/tₐ = 1 − Σ wᵢ·sₐᵢ·Gᵢ, with G = Σ wᵢGᵢ.

    Block (a, i) has nₐ rows and wᵢ columns for each column of the whole, and the variance sₐᵢ.
    The unknowns are h = Σ wᵢhᵢGᵢ/G, and the t.
    """

    def __init__(self, s: np.ndarray, n: np.ndarray, w: np.ndarray, top: float) -> None:
        self.n, self.w = n, w
        self.to_columns, self.to_rows = (s * n[:, None]).T, s * w
        self.size, self.cost, self.hull = len(n) + 1, s.size, _hull(top)
        self.mean = n @ s @ w

    def _numbers(self, arithmetic: Arithmetic, table: np.ndarray) -> list[list[Operand]]:
        return [[arithmetic.number(value) for value in row] for row in table]

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        g = 1 / (z - arithmetic.number(self.mean))
        t = [1 / (1 - g * arithmetic.number(sum(row))) for row in self.to_rows]
        return [_dot(t, [arithmetic.number(v) for v in self.w @ self.to_columns]), *t]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h, *t = state
        to_columns, to_rows, (w,) = (
            self._numbers(arithmetic, table)
            for table in (self.to_columns, self.to_rows, self.w[None])
        )
        hs = [_dot(t, row) for row in to_columns]
        gs = [1 / (z - own) for own in hs]
        rows = []
        for a, (ta, row) in enumerate(zip(t, to_rows, strict=True)):
            square, gains = ta * ta, [g * g * s for g, s in zip(gs, row, strict=True)]
            coupling = (_dot(gains, column) * square for column in zip(*to_columns, strict=True))
            jacobian = [int(a == b) - entry for b, entry in enumerate(coupling)]
            rows.append([*jacobian, ta - square * (1 - _dot(gs, row)), -square * sum(gains)])
        pivots, shifts, slopes = _eliminate(rows)

        shares = [g * share for g, share in zip(gs, w, strict=True)]
        total = sum(shares)
        exact = _dot(shares, hs) / total
        # ∂h/∂hᵢ = wᵢ(Gᵢ/G)², and ∂h/∂z is 1 minus their sum, in a form that does not cancel.
        levers = [share * g / (total * total) for share, g in zip(shares, gs, strict=True)]
        by_t = [_dot(levers, column) for column in zip(*to_columns, strict=True)]
        deviations = [(exact - own) * g for own, g in zip(hs, gs, strict=True)]
        shift = exact - h + _dot(by_t, shifts)
        slope = _dot(by_t, slopes) - _dot([d * d for d in deviations], w)
        # In a gap the fixed point attracts if the pivots are positive, as an M-matrix's are.
        tests = [SheetTest(z, -ta, pivot, side) for ta, pivot in zip(t, pivots, strict=True)]
        return Tangent(shift, slope, [shift, *shifts], [slope, *slopes], [None] * self.size, tests)

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        """Each column with hᵢ > z counts, and each row with tₐ < 0."""
        t = state[1:]
        gaps = [z - _dot(t, row) for row in self._numbers(arithmetic, self.to_columns)]
        negative = np.array([approximate(value).real < 0 for value in [*gaps, *t]])
        return np.append(self.w, self.n) @ negative.astype(int).astype(object)

    def levels(self) -> set[fmpq]:
        found = {fmpq(0)}
        for share in np.append(self.w, self.n):
            found |= {fractional(level + share) for level in found}
        return found


def _eliminate(rows: list[list[Operand]]) -> tuple[list[Operand], list[Operand], list[Operand]]:
    """The pivots, and the solutions for two right sides, by Gauss and Jordan.

    Near the physical solution the matrix is diagonally dominant after scaling, so no rows swap.
    """
    pivots = []
    for k in range(len(rows)):
        pivots.append(rows[k][0])
        own = [entry / pivots[k] for entry in rows[k][1:]]
        rows = [
            own if a == k else [e - row[0] * o for e, o in zip(row[1:], own, strict=True)]
            for a, row in enumerate(rows)
        ]
    first, second = zip(*rows, strict=True)
    return pivots, list(first), list(second)
