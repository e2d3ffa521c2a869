"""From a population's eigenvalues to those that its sample covariance is expected to have.

All is in u = a + ib = −1/m̃, with z(u) = u + c·u·Σ w·t/(u − t). Each real a has one b ≥ 0 at which z
is real, and that z rises with a (Biane 1997; Ledoit & Wolf 2017). The number of eigenvalues above z
has a closed form in u, so no density is integrated, and there is no branch to choose.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

_RANK_ERROR = 0.002  # to which an eigenvalue's place is solved
_GOE = 0.25  # which makes the variance of one spacing that of a Gaussian orthogonal matrix
_LEAST_VARIANCE = 0.04  # of any combination of eigenvalues, in spacings


@dataclass(frozen=True)
class Population:
    """Positive eigenvalues, largest first, with their multiplicities and the number of samples."""

    values: np.ndarray
    counts: np.ndarray
    samples: int

    @cached_property
    def shares(self) -> np.ndarray:
        """The products c·w."""
        return self.counts / self.samples

    def lifted(self, a: np.ndarray) -> np.ndarray:
        """u, with the b that solves c·Σ w·t²/|u − t|² = 1, or 0. Newton's method climbs to it."""
        weights, gaps = self.shares * self.values**2, (a[:, None] - self.values) ** 2
        square = np.maximum((weights - gaps).max(axis=1), 0)
        for _ in range(60):
            inverse = 1 / (gaps + square[:, None])
            total = inverse @ weights
            square = square + np.maximum(total - 1, 0) * total / (inverse**2 @ weights)
            if total.max() < 1 + 1e-6:  # and the step just taken has squared that
                break
        return a + 1j * np.sqrt(square)

    def above(self, u: np.ndarray) -> np.ndarray:
        """The expected number of eigenvalues above z(u), with its correction for real entries."""
        at = Points(self, u)
        angle = (1 - self.shares.sum()) * np.angle(u) + at.angles @ self.shares
        count = self.samples / np.pi * (angle + at.eigenvalues * _reciprocal(u).imag)
        return count + np.angle(at.slopes) * (u.imag > 0) / (2 * np.pi)

    def at_ranks(self, ranks: np.ndarray) -> "Points":
        """The expected eigenvalues that have these numbers of others above them."""
        t, reach, targets = self.values, 1.01 * self.shares.sum() ** 0.5, ranks + 0.5
        widths = t * np.sqrt(self.shares)
        grid = np.unique(np.r_[t - widths, t + widths, t[0] * (1 + reach), -reach * t[::4], 0])
        counts = self.above(self.lifted(grid))
        index = np.searchsorted(-np.minimum.accumulate(counts), -targets).clip(1, len(grid) - 1)
        ends, misses = grid[[index - 1, index]], counts[[index - 1, index]] - targets
        found, last, left = (
            np.empty(len(ranks), complex),
            np.full(len(ranks), -1),
            np.arange(len(ranks)),
        )
        for _ in range(80):  # the rule of false position, in its Illinois form
            (low, high), (over, under) = ends[:, left], misses[:, left]
            found[left] = u = self.lifted(low + (high - low) * over / (over - under))
            miss = self.above(u) - targets[left]
            side = (miss < 0).astype(int)
            misses[1 - side, left] /= 1 + (side == last[left])
            ends[side, left], misses[side, left], last[left] = u.real, miss, side
            if not (left := left[np.abs(miss) > _RANK_ERROR]).size:
                break
        return Points(self, found)

    def in_null_space(self) -> float:
        """The mean of vᵀCv over the directions that a wide sample misses."""
        t, excess = self.values, self.shares.sum() - 1
        ends = np.log([excess * t.min() / 2, 2 * excess * t.max()])
        return np.exp(brentq(lambda y: self.shares @ (t / (np.exp(y) + t)) - 1, *ends)) / excess


@dataclass(frozen=True)
class Points:
    """Some places u in the spectrum of a population's sample covariance."""

    population: Population
    u: np.ndarray

    @cached_property
    def _quotients(self) -> np.ndarray:
        return self.population.values * _reciprocal(self.u[:, None] - self.population.values)

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        return (self.u * (1 + self._quotients @ self.population.shares)).real

    @property
    def slopes(self) -> np.ndarray:
        """z′(u)."""
        return 1 - self._quotients**2 @ self.population.shares

    @property
    def angles(self) -> np.ndarray:
        return np.arctan2(self.u.imag[:, None], self.u.real[:, None] - self.population.values)

    @property
    def variances(self) -> np.ndarray:
        """vᵀCv along each sample eigenvector v (Ledoit & Péché 2011)."""
        return np.abs(self.u) ** 2 / self.eigenvalues

    @property
    def overlaps(self) -> np.ndarray:
        """Those of each v with each eigenspace of C. They are also ∂log λ/∂log t."""
        own = self.population
        return self.variances[:, None] * np.abs(self._quotients) ** 2 * (own.shares / own.values)

    @property
    def spacings(self) -> np.ndarray:
        """The mean distance between neighbours, in log λ."""
        return np.pi * self.variances / (self.population.samples * self.u.imag)

    def whitening(self) -> np.ndarray:
        """V^−½, for the covariance V of log λ. Rigidity makes its entries fall like a logarithm."""
        u, spacings = self.u, self.spacings
        blur = np.minimum(_GOE * spacings * self.eigenvalues / np.abs(self.slopes), 2 * u.imag)
        far, near = (np.abs(u[:, None] - v) ** 2 + np.outer(blur, blur) for v in (u.conj(), u))
        values, vectors = np.linalg.eigh(np.log(far / near) / (2 * np.pi**2))
        return (vectors / np.sqrt(np.maximum(values, _LEAST_VARIANCE))).T / spacings


def _reciprocal(z: np.ndarray) -> np.ndarray:
    return z.conj() / np.maximum(z.real**2 + z.imag**2, 1e-300)
