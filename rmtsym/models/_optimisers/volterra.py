"""The Volterra equation of SGD, solved by its Laplace transform.

The eigenvalues x are in units of their mean, ⟨·⟩ is the sum over the positive ones, and κ is the
step over the largest step. In the time τ = 2·step·mean·t the equation is

    Ψ(τ) = floor + ⟨a(x)·e^(−τx)⟩ + κ ∫ ⟨x²·e^(−(τ − s)x)⟩ Ψ(s) ds,

and ∫ e^(τz) Ψ dτ = (⟨a/(x − z)⟩ − floor/z)/D(z), with D(z) = 1 − κ·⟨x²/(x − z)⟩. All its
singularities are real, so Talbot's contour inverts it, at the same cost for every τ.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._numerics.density.rules import DEPTH, edge_rule
from rmtsym.laws import Law
from rmtsym.laws._internal import solver
from rmtsym.models._training import MAX_TIME

_ROUNDOFF = 2.0**-50
_TOLERANCE = 1e-9


def _talbot(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points p and weights with f(1) = Re Σ weight·F(p), where F is f's Laplace transform.

    The contour is that of Trefethen, Weideman and Schmelzer (2006). Its error is 3.89^(−count).
    """
    angle = np.pi * np.arange(1, count, 2) / count
    cotangent = 1 / np.tan(0.6407 * angle)
    p = count * (0.5017 * angle * cotangent - 0.6122 + 0.2645j * angle)
    tangent = 0.5017 * (cotangent - 0.6407 * angle * (1 + cotangent**2)) + 0.2645j
    return p, -2j * np.exp(p) * tangent


_POINTS, _WEIGHTS = _talbot(28)


class WeightedSpectrum(NamedTuple):
    """Nodes and weights that stand for the positive eigenvalues of a law."""

    x: np.ndarray
    weights: np.ndarray
    edge: float  # the least of them
    heights: np.ndarray  # x − edge, unrounded

    def at_edge(self, values: np.ndarray) -> float:
        """⟨values/(x − edge)⟩. It is inf unless the nodes nearest to the edge add nothing."""
        if not self.heights.all():
            return np.inf
        terms = self.weights * values / self.heights
        nearest = self.heights < 1e4 * DEPTH * self.heights.max()
        return terms.sum() if terms[nearest].sum() <= 1e-6 * terms.sum() else np.inf


@lru_cache(maxsize=32)
def positive_part(law: Law) -> WeightedSpectrum:
    atoms = np.array([(x, 0, mass) for x, mass in law.atoms().items() if x != 0], float)
    rule = edge_rule(solver(law, "this model").table)
    edges, offsets, weights = np.hstack([atoms.reshape(-1, 3).T, rule])
    edge, mean = edges.min(), float(law.mean())
    return WeightedSpectrum(
        (edges + offsets) / mean, weights, edge / mean, (edges - edge + offsets) / mean
    )


@dataclass(frozen=True)
class Volterra:
    """The equation with a(x) = signal·x + noise."""

    spectrum: WeightedSpectrum
    kappa: float
    signal: float
    noise: float
    floor: float

    @cached_property
    def rate(self) -> float:
        """Λ, where Ψ(τ) − Ψ(∞) is of order e^(−Λτ): the zero of D below the edge, or the edge."""
        from scipy.optimize import brentq  # slow to import

        x, weights, edge, _ = self.spectrum

        def denominator(z: float) -> float:
            return self._denominator(z, 1 / (x - z))

        low, high = 0.0, edge * (1 - _ROUNDOFF)
        if self.kappa > 1:
            low, high = -2 * self.kappa * (weights @ x**2), 0.0
        elif denominator(high) > 0:
            return edge
        return brentq(denominator, low, high, xtol=1e-300, rtol=_ROUNDOFF, maxiter=500)

    def _denominator(self, z: Any, resolvent: np.ndarray) -> Any:
        """D(z), in the form that does not cancel. Their difference is κ·(⟨x⟩ − 1), which is 0."""
        x, weights, *_ = self.spectrum
        if self.kappa > 2:
            return 1 - self.kappa * (resolvent @ (weights * x**2))
        return 1 - self.kappa - self.kappa * z * (resolvent @ (weights * x))

    def limit(self) -> float:
        """Ψ(∞)."""
        x, weights, edge, _ = self.spectrum
        if self.kappa < 1 or not (self.signal or self.noise):
            return self.floor and self.floor / (1 - self.kappa)
        if self.kappa > 1 or self.floor:
            return np.inf
        # At the largest step D(z) is about −z·⟨1⟩, so a forcing that dies out leaves a constant.
        inverse = weights @ (1 / x) if edge else self.spectrum.at_edge(np.ones_like(x))
        return self.signal + (self.noise and self.noise * inverse / weights.sum())

    def at(self, tau: float) -> float:
        """Ψ(τ). Each part's contour passes its slowest term, so a tiny loss keeps its digits."""
        x, weights, *_ = self.spectrum
        forcing = weights * (self.signal * x + self.noise)
        if np.isinf(tau) or not forcing.any():
            return self.limit()
        if tau * max(x.max(), -self.rate) < _ROUNDOFF:
            return self.floor + forcing.sum()
        total, error = self._inverted(tau, self.rate, forcing, 0)
        if self.floor:
            settled, slip = self._inverted(tau, min(self.rate, 0), 0 * forcing, self.floor)
            total, error = total + settled, error + slip
        if error > _TOLERANCE * total:
            raise ConvergenceError(
                f"at 2·step·mean·t = {tau:.3g} the loss has fallen so far that round-off may be "
                f"{error / max(abs(total), error):.0e} of it. Use a smaller t, or limit_loss()."
            )
        return total

    def _inverted(
        self, tau: float, slowest: float, forcing: np.ndarray, floor: float
    ) -> tuple[float, float]:
        """What a forcing and a floor add to Ψ(τ), and its round-off."""
        if abs(slowest) * tau > 1500:  # beyond the range of a double, whatever the factor
            return 0.0 if slowest > 0 else np.inf, 0.0
        if tau > MAX_TIME:
            raise TooLargeError(f"2·step·mean·t is {tau:.3g}, and the limit is {MAX_TIME}.")
        z = slowest - _POINTS / tau
        resolvent = 1 / (self.spectrum.x - z[:, None])
        terms = _WEIGHTS * (resolvent @ forcing - floor / z) / self._denominator(z, resolvent)
        sums = np.array([terms.real.sum(), _ROUNDOFF * np.abs(terms).sum()])
        with np.errstate(over="ignore", divide="ignore"):
            total, error = np.sign(sums) * np.exp(np.log(np.abs(sums) / tau) - slowest * tau)
        return total, error
