"""The matrix Dyson equation of a linear pencil, in doubles, for many constant parts at once.

G = (constant − Σ)⁻¹ holds the normalised traces of the blocks of the pencil's inverse. Gaussian
matrices make entries of Σ that are linear in G. A symmetric matrix makes a block S = shift + T⁻¹,
which may be infinite. So the pencil gets a border that holds T, and S is never formed:

    ⎡ constant − shift    1 ⎤
    ⎣        −1          −T ⎦   has the Schur complement   constant − S.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.pencil.fixed_point import ROUNDING, FixedPoint, Solved, times
from rmtsym._numerics.pencil.self_energy import SelfEnergyRule, inverted


class Uses(NamedTuple):
    """A symmetric matrix, which the pencil has at each (rows[a], columns[a]) with the factor −1."""

    rows: Sequence[int]
    columns: Sequence[int]
    rule: SelfEnergyRule


class Gaussian(NamedTuple):
    """The pencil has −weight·X, or −weight·Xᵀ, at (row, column), with these ``sides``."""

    row: int
    column: int
    letter: tuple[int, bool]
    weight: complex
    sides: tuple[float, ...]


class PencilTerms(NamedTuple):
    """Each unknown is a term of Σ at (row, column), and depends on weight·G[left, right]."""

    row: np.ndarray
    column: np.ndarray
    left: np.ndarray
    right: np.ndarray
    weight: np.ndarray
    blocks: list[slice]  # those of each symmetric matrix, which follow the Gaussian ones


class PencilEquation(FixedPoint):
    """The unknowns are one term of Σ for each pair of Gaussian edges, and then each block T."""

    def __init__(
        self,
        size: int,
        gaussians: Sequence[Gaussian],
        uses: Sequence[Uses],
        loops: Sequence[int] = (),
    ) -> None:
        self.loops = loops  # the rows that define inverses
        self.size, self.gaussians, self.uses = size, gaussians, uses
        ends = np.cumsum([size, *(len(rows) for rows, _, _ in uses)])
        self.borders = [*map(np.arange, ends, ends[1:])]
        self.frame = np.zeros((ends[-1],) * 2, dtype=complex)
        for border, (rows, columns, rule) in zip(self.borders, uses, strict=True):
            self.frame[rows, columns] -= rule.shift
            self.frame[rows, border], self.frame[border, columns] = rule.unit, -1
        self.terms, self._mirrored = self._listed(False), self._listed(True)
        self.blocks, self.count = self.terms.blocks, len(self.terms.row)
        if uses:  # all unknowns may be 0, but a block T is computed from terms of the order of 1
            self.least_size = 1
        self.is_real = not self.terms.weight.imag.any()
        self.far = np.zeros(self.count, dtype=complex)  # the unknowns where G is 0
        for block, (rows, _, rule) in zip(self.blocks, uses, strict=True):
            self.far[block] = rule.far * np.eye(len(rows)).ravel()

    def _listed(self, mirrored: bool) -> PencilTerms:
        """A Gaussian edge pairs with each transpose of itself, in the pencil or in its adjoint."""
        terms: list[tuple[complex, ...]] = [
            (e.row, f.row, e.column, f.column, e.weight * np.conj(f.weight) * e.sides[1])
            if mirrored
            else (e.row, f.column, e.column, f.row, e.weight * f.weight * e.sides[1])
            for e, f in product(self.gaussians, repeat=2)
            if f.letter == (e.letter[0], e.letter[1] == mirrored)
        ]
        blocks = []
        for border, (rows, columns, rule) in zip(self.borders, self.uses, strict=True):
            right, weight = (columns, 1) if mirrored else (rows, -rule.unit)
            pairs = [*product(range(len(rows)), repeat=2)]
            blocks.append(slice(len(terms), len(terms) + len(pairs)))
            terms += [(border[a], border[b], columns[a], right[b], weight) for a, b in pairs]
        table = np.array(terms, dtype=complex).reshape(-1, 5).T
        row, column, left, right = table[:4].real.astype(int)
        return PencilTerms(row, column, left, right, table[4], blocks)

    def hermitised(self) -> PencilEquation:
        """The equation of [[0, P], [P*, 0]]. The lower left corner of its inverse is P⁻¹."""
        n = self.size
        gaussians = [e._replace(column=n + e.column) for e in self.gaussians] + [
            Gaussian(
                n + e.column,
                e.row,
                (e.letter[0], not e.letter[1]),
                np.conj(e.weight),
                e.sides[::-1],
            )
            for e in self.gaussians
        ]
        uses = [
            Uses([*rows, *(n + j for j in columns)], [*(n + j for j in columns), *rows], rule)
            for rows, columns, rule in self.uses
        ]
        return PencilEquation(2 * n, gaussians, uses)

    def halved(self, corner: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """A start for this equation, from the `hermitised` one's unknowns and lower left corner."""
        start, end = np.zeros((len(corner), self.count), complex), unknowns.shape[1]
        own = slice(self.blocks[0].start if self.uses else None)
        terms = self.terms
        start[:, own] = terms.weight[own] * corner[:, terms.left[own], terms.right[own]]
        for block, (rows, _, _) in zip(self.blocks[::-1], self.uses[::-1], strict=True):
            p = len(rows)
            whole = unknowns[:, end - 4 * p * p : end].reshape(-1, 2 * p, 2 * p)
            start[:, block], end = whole[:, :p, :p].reshape(-1, p * p), end - 4 * p * p
        return start

    def gaussian_terms(self, g: np.ndarray) -> np.ndarray:
        """The unknowns that a stack of G gives. The blocks T are still to be filled in."""
        return self.terms.weight * g[:, self.terms.left, self.terms.right]

    def corners(self, g: np.ndarray, unknowns: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """T and κ of each symmetric matrix, at one solution. G's corner there is (κ − T)⁻¹."""
        blocks = (
            unknowns[b].reshape(len(k), -1) for b, k in zip(self.blocks, self.borders, strict=True)
        )
        pairs = zip(blocks, self.borders, strict=True)
        return [(t, t + inverted(g[np.ix_(k, k)])) for t, k in pairs]

    def _bordered(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        matrix = np.repeat(self.frame[None], len(unknowns), axis=0)
        matrix[:, : self.size, : self.size] += constants
        np.subtract.at(matrix.T, (self.terms.column, self.terms.row), unknowns.T)
        return matrix

    def _block(self, k: int, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """T for the symmetric matrix k, and its derivative."""
        return self.uses[k].rule(argument, mirrored)

    def linearised(
        self,
        constants: np.ndarray,
        unknowns: np.ndarray,
        direction: np.ndarray | None,
        mirrored: bool = False,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """G, the fixed-point map, and its Jacobian, with one more column for each direction."""
        n = self.size
        terms = self._mirrored if mirrored else self.terms
        matrix = self._bordered(constants, unknowns)
        g = self._inverse(matrix)

        def moves(inverse: np.ndarray, part: slice) -> np.ndarray:
            """A term at (i, l) moves an inverse by its column i times its row l."""
            left = inverse[:, terms.left[part]] * terms.weight[part, None]
            right = (inverse.conj() if mirrored else inverse.mT)[:, terms.right[part]]
            found = left[:, :, terms.row] * right[:, :, terms.column]
            if direction is None:
                return found
            drifts = (
                -((left[:, :, :n] @ own) * right[:, :, :n]).sum(axis=2, keepdims=True)
                for own in direction.reshape(-1, n, n)
            )
            return np.concatenate([found, *drifts], axis=2)

        image = self.gaussian_terms(g)
        slopes = [moves(g, slice(terms.blocks[0].start if self.uses else None))]
        for k, (rows, columns, rule) in enumerate(self.uses):
            seen = g
            if rule.cavity:  # the pencil with the shift in place of this matrix
                border, rest = self.borders[k], matrix.copy()
                rest[:, border], rest[:, :, border], rest[:, border, border] = 0, 0, 1
                seen = self._inverse(rest)
            value, slope = self._block(k, rule.unit * seen[:, columns][:, :, rows], mirrored)
            image[:, self.blocks[k]] = value.reshape(len(g), -1)
            slopes.append(slope @ moves(seen, terms.blocks[k]))
        return g, image, np.concatenate(slopes, axis=1)

    def spread(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """A spectral radius that is below 1 at the physical solution, and at no other.

        With iη added, the Hermitised equation has one solution with Im G < 0 (Helton, Rashid Far &
        Speicher 2007). A solution of the pencil's own equation is the limit of that one just if a
        positive map, which gives the diagonal blocks to first order in η, is a contraction.
        """
        slopes = self.linearised(constants, unknowns, None, mirrored=True)[2]
        finite = np.isfinite(slopes).all(axis=(1, 2))
        slopes[~finite] = 0
        # The map keeps matrices Hermitian, so it is a real one in the coordinates Re X + Im X.
        eigenvalues = np.linalg.eigvals(slopes.real + slopes.imag[:, :, self._transposes])
        return np.where(finite, np.abs(eigenvalues).max(axis=1, initial=0), np.inf)

    @cached_property
    def _transposes(self) -> list[int]:
        """For the mirrored term of each pair of edges, that of the pair the other way round."""
        letters = [e.letter for e in self.gaussians]
        letters += [(-1 - k, False) for k, own in enumerate(self.uses) for _ in own.rows]
        pairs = [
            (e, f) for e, f in product(range(len(letters)), repeat=2) if letters[e] == letters[f]
        ]
        return [pairs.index(pair[::-1]) for pair in pairs]

    def entry(
        self, solved: Solved, place: tuple[int, int], direction: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One entry of G, its derivative along the direction, and an estimate of its error."""
        left, right, n = solved.g[:, place[0]], solved.g[:, :, place[1]], self.size
        gradient = left[:, self.terms.row] * right[:, self.terms.column]
        value, last = left[:, place[1]], (gradient * solved.step).sum(axis=1)
        slope = (gradient * solved.tangent).sum(axis=1)
        slope -= ((left[:, :n] @ direction) * right[:, :n]).sum(axis=1)
        levers = np.abs(times(solved.gain.mT, gradient)) + np.abs(gradient)
        noise = ROUNDING * ((levers * np.abs(solved.unknowns)).sum(axis=1) + np.abs(value))
        return value + last, slope, noise + np.abs(last)
