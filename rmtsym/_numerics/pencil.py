"""The matrix Dyson equation of a linear pencil, in doubles, for many constant parts at once.

G = (constant − Σ)⁻¹ holds the normalised traces of the blocks of the pencil's inverse. Gaussian
matrices make entries of Σ that are linear in G. A symmetric matrix that is used p times makes a
p × p block S, a function of the block g of G between its uses (Belinschi, Mai & Speicher 2017).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.arithmetic import DOUBLES, approximate
from rmtsym._numerics.solutions import Solutions
from rmtsym._numerics.system import System

_MAX_NEWTON = 7
_ON_THE_WAY = 1e-4
_MAX_STEPS = 400


class Rule(ABC):
    """The block S, as a function of a stack of matrices."""

    cavity: bool  # whether the argument is κ = (1 + g·S)⁻¹·g, rather than g
    shift = 0.0  # what has been taken off the matrix, and so off S

    @abstractmethod
    def __call__(self, argument: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """S, and its derivatives along ``moves``, whose second axis is 1 in the argument and S."""


@dataclass
class RationalRule(Rule):
    """S = R(g), from the coefficients of the numerator and denominator of R, the highest first."""

    top: Sequence[float]
    bottom: Sequence[float]
    cavity = False

    def __call__(self, argument: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sides = []
        for coefficients in (self.bottom, self.top):
            total, slope = 0 * argument, 0 * moves
            for c in coefficients:
                slope = slope @ argument + total @ moves
                total = total @ argument + c * np.eye(argument.shape[-1])
            sides += [total, slope]
        return _quotient(*sides)


@dataclass
class SpectralRule(Rule):
    """S = E[t·(1 − tκ)⁻¹]·E[(1 − tκ)⁻¹]⁻¹, over some weighted values t.

    If those are a Gauss rule for the law of ``system``, that takes over where it is too coarse.
    """

    values: np.ndarray
    weights: np.ndarray
    system: System | None = None
    cavity = True

    def __post_init__(self) -> None:
        # κ would be infinite where the matrix itself is inverted.
        self.shift = 0.382 * self.values.max() + 0.618 * self.values.min()
        self.values = self.values - self.shift

    def __call__(self, argument: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In the eigenbasis the derivative is a divided difference (Daleckii & Krein 1951)."""
        argument, one, t = np.nan_to_num(argument), np.eye(argument.shape[-1]), self.values
        eigenvalues, vectors = np.linalg.eig(argument)
        terms = 1 / (1 - eigenvalues[..., None] * t)
        mass = terms @ self.weights
        s = terms @ (self.weights * t) / mass
        deviations = (t - s[..., None]) * terms
        differences = (deviations * self.weights) @ deviations.mT
        if self.system is not None and (near := self._is_near(eigenvalues)).any():
            omega, diagonal = 1 / eigenvalues[near], np.einsum("...ii->...i", differences).copy()
            s[near], slopes = _self_energy(self.system, omega + self.shift)
            s[near] -= self.shift
            diagonal[near] = -slopes * omega**2
            rise, run = (v[..., :, None] - v[..., None, :] for v in (s, eigenvalues))
            exact = np.where(run == 0, diagonal[..., None], rise / run)
            differences = np.where(near[..., :, None] | near[..., None, :], exact, differences)
        inverse = _solve(vectors, one)
        value = (vectors * s[..., None, :]) @ inverse
        slope = vectors @ (differences * (inverse @ moves @ vectors)) @ inverse
        if (k := ~(np.abs(inverse).max(axis=(1, 2, 3)) < 1e3)).any():  # κ may be defective
            terms = _solve(one - t[:, None, None] * argument[k], one)
            sides = []
            for weights in (self.weights, self.weights * t):
                pairs = np.einsum("t,ktab,ktcd->kadbc", weights * t, terms, terms, optimize=True)
                sides.append(np.einsum("t,ktab->kab", weights, terms)[:, None])
                sides.append(np.einsum("kadbc,kvbc->kvad", pairs, moves[k], optimize=True))
            value[k], slope[k] = _quotient(*sides)
        return value, slope

    def _is_near(self, eigenvalues: np.ndarray) -> np.ndarray:
        """Each node of Gauss's rule gains twice the log of a Bernstein ellipse through a pole."""
        low, high = self.values.min(), self.values.max()
        zeta = (2 / eigenvalues - low - high) / (high - low)
        return 2 * len(self.values) * np.abs(np.arccosh(zeta).real) < 32


def _self_energy(system: System, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """h and h′ of a law, in either half plane."""
    upper = omega.real + 1j * np.abs(omega.imag)
    if system.explicit and system.size == 1:
        state = system.guess(DOUBLES, upper)
    else:
        state = [*approximate(Solutions(system, upper.real, upper.imag).certify().state)]
    tangent = system.linearise(DOUBLES, upper, state, 1)
    pair = np.array([system.value(DOUBLES, state) + tangent.shift, tangent.slope])
    h, slope = np.where(omega.imag < 0, pair.conj(), pair)
    return h, slope


def _quotient(*sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """B⁻¹·T and its derivative, from B, T and theirs."""
    bottom, bottom_slope, top, top_slope = sides
    inverse = _solve(bottom, np.eye(bottom.shape[-1]))
    return inverse @ top, inverse @ (top_slope - bottom_slope @ inverse @ top)


class Uses(NamedTuple):
    """A symmetric matrix, which the pencil has at each (rows[a], columns[a]) with the factor −1."""

    rows: Sequence[int]
    columns: Sequence[int]
    rule: Rule


class Gaussian(NamedTuple):
    """The pencil has −weight·X, or −weight·Xᵀ, at (row, column), with these ``sides``."""

    row: int
    column: int
    letter: tuple[int, bool]
    weight: complex
    sides: tuple[float, ...]


def _solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """With NaN for each matrix of a stack that is singular."""
    singular = np.asarray(~np.isfinite(np.linalg.slogdet(a)[1]))[..., None, None]
    return np.where(
        singular, np.nan, np.linalg.solve(np.where(singular, np.eye(a.shape[-1]), a), b)
    )


class PencilEquation:
    """The unknowns are terms of Σ: one for each pair of Gaussian edges, then each block S."""

    def __init__(
        self,
        size: int,
        gaussians: Sequence[Gaussian],
        uses: Sequence[Uses],
        loops: Sequence[int] = (),
    ) -> None:
        self.loops = loops  # the rows that define inverses
        self.size, self.gaussians, self.uses = size, gaussians, uses
        terms = [
            (e.row, f.column, e.column, f.row, e.weight * f.weight * e.sides[1])
            for e, f in product(gaussians, repeat=2)
            if f.letter == (e.letter[0], not e.letter[1])
        ]
        self.blocks = []
        for rows, columns, _ in uses:
            pairs = [*product(range(len(rows)), repeat=2)]
            self.blocks.append(slice(len(terms), len(terms) + len(pairs)))
            terms += [(rows[a], columns[b], columns[a], rows[b], 1) for a, b in pairs]
        # The S of atoms has poles, near which a linear model of it is poor. It does not depend on
        # itself, so one such block can be made exact before each step.
        discrete = (isinstance(rule, SpectralRule) and not rule.system for *_, rule in uses)
        self._leader = next(compress(self.blocks, discrete), None)
        table = np.array(terms, dtype=complex).reshape(-1, 5).T
        self._i, self._l, self._j, self._k = table[:4].real.astype(int)
        self._weights, self.count = table[4], len(terms)
        self.diagonal = (2 * self._i < size) == (2 * self._l < size)  # in a Hermitised equation

    def hermitised(self) -> PencilEquation:
        """That of [[0, P], [P*, 0]]. The lower left corner of its inverse is P⁻¹."""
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

    def energy(self, unknowns: np.ndarray) -> np.ndarray:
        total = np.zeros((len(unknowns), self.size, self.size), dtype=complex)
        np.add.at(total.T, (self._l, self._i), unknowns.T)
        return total

    def resolvent(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        return _solve(constants - self.energy(unknowns), np.eye(self.size))

    def read(self, g: np.ndarray) -> np.ndarray:
        """The entries of G that the unknowns depend on, with their weights."""
        return self._weights * g[:, self._j, self._k]

    def step(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """Newton's step towards the fixed point."""
        image, slopes = self.linearised(constants, unknowns)
        return _solve(np.eye(self.count) - slopes, (image - unknowns)[..., None])[..., 0]

    def linearised(self, constants: np.ndarray, unknowns: np.ndarray) -> tuple[np.ndarray, ...]:
        """The fixed-point map and its Jacobian. Unknown v moves G by G[:, i_v]·G[l_v, :]."""
        g = self.resolvent(constants, unknowns)
        image = self.read(g)
        slopes = (
            g[:, self._j[:, None], self._i]
            * g[:, self._l, self._k[:, None]]
            * self._weights[:, None]
        )
        for block, (rows, _, rule) in zip(self.blocks, self.uses, strict=True):
            p = len(rows)
            small, s = (v[:, block].reshape(-1, p, p) for v in (image, unknowns))
            moves = slopes[:, block].transpose(0, 2, 1).reshape(len(g), -1, p, p)
            units = np.eye(p * p).reshape(-1, p, p)
            s = s - rule.shift * np.eye(p)
            if rule.cavity:
                left = _solve(np.eye(p) + small @ s, np.eye(p))
                small = left @ small
                moves = left[:, None] @ moves @ (np.eye(p) - s @ small)[:, None]
                moves[:, block] -= small[:, None] @ units @ small[:, None]
            value, slope = rule(small[:, None], moves)
            image[:, block] = (value + rule.shift * np.eye(p)).reshape(len(g), -1)
            slopes[:, block] = slope.reshape(len(g), -1, p * p).mT
        return image, slopes

    def newton(
        self, constants: np.ndarray, unknowns: np.ndarray, goal: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The solutions, and which were reached by steps that shrank fast enough to trust."""
        unknowns, good = unknowns.copy(), np.zeros(len(unknowns), dtype=bool)
        i, limit = np.arange(len(unknowns)), np.full(len(unknowns), np.inf)
        for count in range(_MAX_NEWTON + 5 * (goal < _ON_THE_WAY)):
            if self._leader is not None:
                image = self.linearised(constants[i], unknowns[i])[0]
                unknowns[i, self._leader] = image[:, self._leader]
            step = self.step(constants[i], unknowns[i])
            unknowns[i] += step
            sizes = np.abs(unknowns[i])
            # What is tiny beside the rest may be 0 by symmetry, and then it is all round-off.
            floor = 1e-11 / goal * np.minimum(sizes.max(axis=1, initial=1e-200, keepdims=True), 1)
            change = (np.abs(step) / np.maximum(sizes, floor)).max(axis=1, initial=0)
            length = np.linalg.norm(np.delete(step, self._leader or [], axis=1), axis=1)
            good[i] = change <= goal
            go = ~good[i] & (length <= limit[i])
            limit[i], i = length / 2 if count else 2 * length, i[go]
            if not len(i):
                break
        return unknowns, good

    def descend(
        self,
        constants: Callable[[np.ndarray, np.ndarray], np.ndarray],
        heights: np.ndarray,
        floors: np.ndarray,
        verdict: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, ...]],
        start: np.ndarray | float = 0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower some paths from heights where ``start`` is near. Returns solutions and heights.

        ``constants(i, y)`` gives the pencils of the paths i at the heights y, and
        ``verdict(i, y, unknowns)`` which solutions are physical, and which paths may stop there.
        """
        count = len(heights)
        unknowns = np.zeros((count, self.count), dtype=complex) + start
        heights, stride, started = heights.copy(), np.full(count, np.log(3)), np.zeros(count, bool)
        i, powers = np.arange(count), np.zeros(unknowns.shape)
        for _ in range(_MAX_STEPS):
            y = np.where(
                started[i], np.maximum(heights[i] * np.exp(-stride[i]), floors[i]), heights[i]
            )
            fall = np.log(y / heights[i])[:, None]
            guess = unknowns[i] * np.exp(powers[i] * fall)
            solved, good = self.newton(constants(i, y), guess, _ON_THE_WAY)
            physical, settled = verdict(i, y, np.nan_to_num(solved))
            good &= physical
            # Near a singular point each unknown goes like a power of the height.
            fitted = np.log(np.abs(solved / unknowns[i])) / fall
            powers[i] = np.where(good[:, None] & (abs(abs(fitted) - 2.2) < 2), fitted, 0)
            unknowns[i[good]], heights[i[good]] = solved[good], y[good]
            heights[i[~good & ~started[i]]] *= 4
            stride[i] = np.where(
                good,
                np.minimum(1.4 * stride[i], np.log(100)),
                stride[i] / np.where(started[i], 3, 1.3),
            )
            started[i[good]] = True
            i = i[~(good & (settled | (y <= floors[i]))) & (stride[i] > 0.01)]
            if not len(i):
                break
        return unknowns, heights
