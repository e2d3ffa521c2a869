"""What a symmetric matrix adds to the self-energy of a pencil that uses it p times.

That is a p × p block S = h(ω), where h is the matrix's own self-energy and ω is what the rest of
the pencil presents to it (Belinschi, Mai & Speicher 2017). Both have poles at real points. So a
rule works with κ = (ω − shift)⁻¹ and T = (S − shift)⁻¹, for a shift off the real axis.

A rule also gives the derivative of T, which has the form X ↦ −E[d·X·d] for some matrices d. Its
mirrored form X ↦ E[d·X·d*] is the positive map that tells whether a solution is physical.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.arithmetic import DOUBLES, approximate
from rmtsym._numerics.density.rules import edge_rule
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.newton.certify import Solutions, blocks
from rmtsym._numerics.system import LawSystem

Weighted = tuple[np.ndarray, np.ndarray]  # values, and their weights

_ASIDE = 0.618 + 1.309j  # the shift, in standard deviations from the mean


def inverted(stack: np.ndarray) -> np.ndarray:
    """The inverses of a stack of matrices, with NaN for each that is singular."""
    try:
        return np.linalg.inv(stack)
    except np.linalg.LinAlgError:
        singular = np.asarray(~np.isfinite(np.linalg.slogdet(stack)[1]))[..., None, None]
        one = np.eye(stack.shape[-1])
        return np.where(singular, np.nan, np.linalg.inv(np.where(singular, one, stack)))


class SelfEnergyRule(ABC):
    """The rule of a matrix over its standard deviation, ``unit``, so that T has no dimension."""

    cavity: bool  # whether the argument is κ, rather than the block g of G between the uses
    far = -1 / _ASIDE  # T where ω is infinite

    def __init__(self, mean: float, variance: float) -> None:
        self.unit = variance**0.5 or abs(mean) or 1.0
        self.shift = mean + self.unit * _ASIDE
        self.size = 2.0 ** math.frexp(abs(mean) + self.unit)[1]  # a power of 2 near its norm

    @abstractmethod
    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """T for a stack of matrices, and the map E[d·X·d] or its mirror, as p² × p² matrices."""


class Rescaled(SelfEnergyRule):
    """The rule of a matrix over its ``size``. Neither T nor its argument has a dimension."""

    def __init__(self, rule: SelfEnergyRule) -> None:
        self._rule, self.cavity, self.size = rule, rule.cavity, 1.0
        self.unit, self.shift = rule.unit / rule.size, rule.shift / rule.size

    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._rule(argument, mirrored)


class RationalRule(SelfEnergyRule):
    """S = R(g), from the coefficients of the numerator and denominator of R, the lowest first."""

    cavity = False

    def __init__(self, top: Sequence[float], bottom: Sequence[float]) -> None:
        size = max(len(top), len(bottom), 2)
        p, q = (np.pad(c, (0, size - len(c))) / bottom[0] for c in (top, bottom))
        super().__init__(p[0], p[1] - p[0] * q[1])
        p, q = np.array([(p - p[0] * q) / self.unit, q]) / self.unit ** np.arange(size)
        self._fraction = np.array([q, p - _ASIDE * q])
        # Bézout's matrix has the coefficients of (p(a)·q(b) − q(a)·p(b))/(a − b).
        cross = np.outer(p, q) - np.outer(q, p)
        self._bezout = np.array(
            [[np.trace(cross[i + 1 :, j::-1]) for j in range(size - 1)] for i in range(size - 1)]
        )

    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        one = np.broadcast_to(np.eye(argument.shape[-1]), argument.shape)
        powers = np.stack([*accumulate([argument] * len(self._bezout), np.matmul, initial=one)], 1)
        top, bottom = np.einsum("st,ktab->skab", self._fraction, powers)
        inverse = inverted(bottom)
        d = powers[:, :-1] @ inverse[:, None]
        return top @ inverse, _sandwich(np.einsum("st,ktab->ksab", self._bezout, d), d, mirrored)


class DiscreteRule(SelfEnergyRule):
    """T = κ + E[τ·(1 − τκ)⁻¹]⁻¹ and d = (τT − 1)·(1 − τκ)⁻¹, over weighted values shift + τ."""

    cavity = True

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, bulk: tuple[float, float] | None = None
    ) -> None:
        """A law with a heavy tail passes what stands for its mean and variance, as ``bulk``."""
        mean = bulk[0] if bulk else float(weights @ values)
        super().__init__(mean, bulk[1] if bulk else float(weights @ (values - mean) ** 2))
        self._atoms = _Atoms((values - mean) / self.unit - _ASIDE, weights)

    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """In the eigenbasis the derivative is a divided difference (Daleckii & Krein 1951)."""
        argument = np.where(np.isfinite(argument), argument, 0)
        kappa, vectors = np.linalg.eig(argument)
        t, differences = self._scalars(kappa, mirrored)
        inverse = inverted(vectors)
        value = (vectors * t[:, None, :]) @ inverse
        into, back = (
            _sandwich(left[:, None], (left if mirrored else right)[:, None], mirrored)
            for left, right in ((inverse, vectors), (vectors, inverse))
        )
        slope = (back * differences.reshape(len(t), 1, -1)) @ into
        apart = (np.abs(kappa[:, :, None] - kappa[:, None, :]) + np.eye(len(t.T))).min(axis=(1, 2))
        skew = np.fmin(np.abs(inverse).max(axis=(1, 2)), np.inf)
        value[(skew > 1e6) & (apart < 1e-5)] = np.nan  # unless a sum can replace it
        defective = (skew > 1e2) & (apart < 1e-2)
        for atoms, k in (
            self._exact_atoms(kappa, t, np.flatnonzero(defective)) if defective.any() else ()
        ):
            for part in blocks(k, len(atoms.tau)):
                value[part], slope[part] = atoms.matrices(argument[part], mirrored)
        return value, slope

    def _scalars(self, kappa: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._atoms.scalars(kappa, mirrored)

    def _exact_atoms(
        self, kappa: np.ndarray, t: np.ndarray, k: np.ndarray
    ) -> Iterator[tuple[_Atoms, np.ndarray]]:
        """Sums that need no eigenvectors, each with those matrices k that it is right for."""
        yield self._atoms, k


class ContinuousRule(DiscreteRule):
    """The values are Gauss's rule for a law, whose own equations take over near its spectrum."""

    def __init__(self, gauss: Weighted, atoms: Weighted, system: LawSystem, table: Table) -> None:
        super().__init__(*gauss)
        self._values, self._masses, self._system, self._table = gauss[0], atoms, system, table
        self._blur = 1e-14 * (self.unit + abs(self.shift))

    def _is_near(self, kappa: np.ndarray) -> np.ndarray:
        """Each node of Gauss's rule gains twice the log of a Bernstein ellipse through a pole."""
        low, high = self._atoms.tau[[0, -1]]
        zeta = (2 / kappa - low - high) / (high - low)
        return 2 * len(self._values) * np.abs(np.arccosh(zeta).real) < 36

    def _scalars(self, kappa: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        t, differences = self._atoms.scalars(kappa, mirrored)
        if not (near := self._is_near(kappa)).any():
            return t, differences
        omega, h = (self.shift + self.unit / v for v in (kappa, t))
        slope = np.zeros_like(h)
        h[near], slope[near] = self._self_energy(omega[near])
        real = near & (np.abs(omega.imag) < self._blur / 4)
        # Round-off must not choose the side of the cut.
        h[real & (np.abs(h.imag) > 1e-4 * self.unit + 1e3 * self._blur * np.abs(slope))] = np.nan
        t = np.where(near, self.unit / (h - self.shift), t)

        def pairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return values[:, :, None], (values.conj() if mirrored else values)[:, None, :]

        rise, run = np.subtract(*pairs(h)), np.subtract(*pairs(omega))
        tangent = np.add(*pairs(slope)) / np.add(*pairs(1.0 * near))
        # The quotient loses its digits where the points meet, unless the cut lies between them.
        met = (np.abs(run) < 1e-5 * self.unit) & (np.abs(rise - tangent * run) < self._blur)
        exact = -np.where(met, tangent, rise / run) * np.multiply(*pairs(t / kappa))
        if mirrored:  # at a pole of h, round-off would give these a phase
            np.einsum("kii->ki", exact)[real] = np.abs(slope * (t / kappa) ** 2)[real]
        return t, np.where(near[:, :, None] | near[:, None, :], exact, differences)

    def _exact_atoms(
        self, kappa: np.ndarray, t: np.ndarray, k: np.ndarray
    ) -> Iterator[tuple[_Atoms, np.ndarray]]:
        near = self._is_near(kappa[k]).any(axis=1)
        yield self._atoms, k[~near]
        for part in blocks(k[near], len(self._fine.tau)) if near.any() else ():
            miss = np.abs(self._fine.scalars(kappa[part], False)[0] - t[part]).max(axis=1)
            yield self._fine, part[miss < 1e-10 * np.maximum(np.abs(t[part]).max(axis=1), 1)]

    @cached_property
    def _fine(self) -> _Atoms:
        """Values that crowd towards the edges, and so serve any point outside the spectrum."""
        (edges, offsets, weights), (x, masses) = edge_rule(self._table), self._masses
        tau = (np.append(edges + offsets, x) - self.shift) / self.unit
        return _Atoms(tau, np.append(weights, masses))

    def _self_energy(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """h and h′, in either half plane."""
        system, upper = self._system, omega.real + 1j * np.abs(omega.imag)
        if system.explicit and system.size == 1:
            state = system.guess(DOUBLES, upper)
        else:
            state = [*self._states(upper)]
        tangent = system.linearise(DOUBLES, upper, state, 1)
        pair = np.array([system.value(DOUBLES, state) + tangent.shift, tangent.slope])
        h, slope = np.where(omega.imag < 0, pair.conj(), pair)
        return h, slope

    def _states(self, z: np.ndarray) -> np.ndarray:
        """By Newton's method from a point that was solved before, or else by a path from above."""
        state = np.zeros((self._system.size, len(z)), complex)
        lost: np.ndarray = np.ones(len(z), dtype=bool)
        if self._system.has_unique_branch:
            points, states = self._atlas
            state = states[:, np.abs(z[:, None] - points).argmin(axis=1)]
            for _ in range(12):
                tangent = self._system.linearise(DOUBLES, z, [*state], 1)
                state = state + tangent.shifts
                lost = np.asarray(~(np.abs(tangent.shifts) <= 1e-11 * np.abs(state)).all(axis=0))
                if not lost.any():
                    break
            lost |= ~np.asarray(tangent.physical(DOUBLES))
        if lost.any():
            state[:, lost] = self._solved(z[lost])
        return state

    @cached_property
    def _atlas(self) -> tuple[np.ndarray, np.ndarray]:
        anchors = np.unique(self._table.cells.anchor[1:])
        fan = np.outer(4.0 ** np.arange(-16, 0), np.exp([0.2j, 1.6j, 2.9j])).ravel()
        above = self._values[:, None] + self.unit * np.array([0.003j, 0.1j, 0.5j])
        points = np.append(anchors[:16, None] + self.unit * fan, above)
        return points, self._solved(points)

    def _solved(self, z: np.ndarray) -> np.ndarray:
        return approximate(Solutions(self._system, z.real, z.imag).certify().state)


class _Atoms(NamedTuple):
    """The sums of a `DiscreteRule`."""

    tau: np.ndarray
    weights: np.ndarray

    def scalars(self, kappa: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """T at each of a row of numbers, and E[d·d] or E[d·d*] at each pair of them."""
        terms = 1 / (1 - kappa[..., None] * self.tau)
        t = kappa + 1 / (terms @ (self.weights * self.tau))
        d = (self.tau * t[..., None] - 1) * terms
        return t, (d * self.weights) @ (d.conj() if mirrored else d).mT

    def matrices(self, kappa: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        one, tau = np.eye(kappa.shape[-1]), self.tau[:, None, None]
        terms = inverted(one - tau * kappa[:, None])
        t = kappa + inverted(np.einsum("t,ktab->kab", self.weights, tau * terms))
        d = (tau * t[:, None] - one) @ terms
        return t, _sandwich(d * self.weights[:, None, None], d, mirrored)


def _sandwich(left: np.ndarray, right: np.ndarray, mirrored: bool) -> np.ndarray:
    """The matrix of X ↦ Σ left·X·right, or Σ left·X·right*, with the sum along the second axis."""
    count, terms, p, _ = left.shape
    right = right.conj() if mirrored else right.mT
    pairs = left.reshape(count, terms, -1).mT @ right.reshape(count, terms, -1)
    return pairs.reshape(count, p, p, p, p).swapaxes(2, 3).reshape(count, p * p, p * p)
