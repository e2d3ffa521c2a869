"""The free sum or product of a known noise and a signal whose weights on a grid are sought.

With G(z) = ∫ μ(dt)/(z − t), a change in the signal's law changes the result by ω′·δG_A(ω), where ω
is the signal's subordination function. That holds for sums and products alike. So the weights are
fitted by Gauss and Newton's method, and no transform of the noise is ever inverted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from rmtsym._core.errors import ConvergenceError
from rmtsym.laws import Law

_STEP, _TOLERANCE = 1e-5, 1e-8  # of a difference quotient and of ω, over the height of ω


@dataclass(frozen=True)
class Noisy:
    """A signal with these weights at these nodes, plus or times the noise."""

    noise: Law
    is_sum: bool
    nodes: np.ndarray
    weights: np.ndarray

    def _signal(self, omega: np.ndarray) -> np.ndarray:
        return 1 / (omega[:, None] - self.nodes) @ self.weights

    def _noise(self, omega: np.ndarray) -> np.ndarray:
        return -self.noise.stieltjes(omega)

    def _handed_on(self, z: np.ndarray, omega: np.ndarray, cauchy: Callable) -> np.ndarray:
        """The other side's argument, from one side's (Belinschi & Bercovici 2007)."""
        g = cauchy(omega)
        return z + 1 / g - omega if self.is_sum else z * g / (omega * g - 1)

    def _mapped(self, z: np.ndarray, omega: np.ndarray) -> np.ndarray:
        return self._handed_on(z, self._handed_on(z, omega, self._signal), self._noise)

    def subordination(self, z: np.ndarray, start: np.ndarray) -> np.ndarray:
        """ω, the map's one fixed point above the axis. Newton's step is taken if it helps."""
        omega, image = start, self._mapped(z, start)
        for _ in range(500):
            miss, step = image - omega, _STEP * omega.imag
            if (np.abs(miss) <= _TOLERANCE * np.abs(omega)).all():
                return omega
            trial = omega + miss / (1 - (self._mapped(z, omega + step) - image) / step)
            trial = np.where(trial.imag > omega.imag / 4, trial, omega + miss / 2)
            is_better = np.abs(self._mapped(z, trial) - trial) < np.abs(miss)
            omega = np.where(is_better, trial, omega + miss / 2)
            image = self._mapped(z, omega)
        raise ConvergenceError(f"the free convolution with {self.noise} did not converge.")

    def cauchy(self, z: np.ndarray, omega: np.ndarray) -> np.ndarray:
        """G of the sum or the product."""
        return self._signal(omega) * (1 if self.is_sum else omega / z)

    def means(self, z: np.ndarray) -> np.ndarray:
        """vᵀAv along the eigenvectors at Re z (Bun, Allez, Bouchaud & Potters 2016).

        A height above the axis blurs the eigenvalues even where there is no noise. That part is
        taken out, so that weak noise gives a weak correction.
        """
        omega = self.subordination(z, z)
        if self.is_sum:
            g = self._signal(omega)
            return z.real + ((omega - z) * g).imag / g.imag
        t = omega * self._signal(omega) - 1
        return z.real * (omega * t).imag / (z * t).imag

    def fitted(self, eigenvalues: np.ndarray, z: np.ndarray) -> Self:
        """With the weights whose G is nearest that of some eigenvalues, at the points z."""
        observed = np.mean(1 / (z[:, None] - eigenvalues), axis=1)

        def misses(own: Noisy, omega: np.ndarray) -> np.ndarray:
            return (z.imag * (observed - own.cauchy(z, omega))).view(float)

        own, omega, share = self, self.subordination(z, z), 1.0
        for _ in range(30):
            step, miss = _STEP * z.imag, misses(own, omega)
            image, shift = own._mapped(z, omega), _STEP * omega.imag
            slope = (own._mapped(z + step, omega) - image) / step
            slope /= 1 - (own._mapped(z, omega + shift) - image) / shift
            columns = (
                np.ascontiguousarray(z.imag * slope / (omega - self.nodes[:, None])).view(float).T
            )
            system = np.vstack([columns, np.full(len(self.nodes), 100)])
            weights = nnls(system, np.r_[miss + columns @ own.weights, 100], maxiter=10**5)[0]
            trial = replace(
                own, weights=own.weights + share * (weights / weights.sum() - own.weights)
            )
            moved = trial.subordination(z, omega)
            gain = 1 - np.linalg.norm(misses(trial, moved)) / np.linalg.norm(miss)
            own, omega, share = (trial, moved, 1.0) if gain > 0 else (own, omega, share / 3)
            if abs(gain) < 1e-3:
                break
        return own
