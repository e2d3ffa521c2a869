"""The integrals of gradient flow on a Gaussian mixture, and the time at which its error is least.

Write c for the ratio, s for the signal, and x for an eigenvalue of XᵀX/samples. Training keeps a
share f(x) of the initial weights, and applies h(x) = (1 − f)/(x + weight_decay) to Xᵀy/samples.
Every prediction is an integral of these against two laws. ν is Marchenko–Pastur. ζ is how the
labels spread over the eigenvectors on the side of the samples, outlier included. In the bulk both
are multiples of the semicircle σ between the edges λ₋ and λ₊, so one rule serves all parameters:

    ν = σ/x,       ζ = ν·c·(s + c)/((s − √c)² + s·(λ₊ − x)).
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rmtsym._numerics.density.rules import edge_rule
from rmtsym.laws import Semicircle
from rmtsym.laws._internal import solver

_SOON = 1e-100  # stands for t = 0 if the weights start at 0, and so have no direction
_FIRST_STEPS = 32


class Moments(NamedTuple):
    """The mean and the variance of the margin y·wᵀx on new and on training data; and the loss."""

    test_mean: Any
    test_variance: Any
    train_mean: Any
    train_variance: Any
    train_loss: Any


@cache
def _semicircle() -> np.ndarray:
    """Each node's distance to the lower and the upper edge, and its weight."""
    edges, offsets, weights = edge_rule(solver(Semicircle(), "this model").table)
    return np.array([2 + edges + offsets, 2 - edges - offsets, weights])


def whole_steps(t: np.ndarray, step: np.ndarray) -> np.ndarray:
    """The steps that are complete at time t. Round-off does not lose the last one."""
    count = t / step
    return np.floor(count + np.minimum(1e-12 * count, 0.5))


class Flow:
    """One case. ``outlier`` is the top eigenvalue, and ``overlap`` its mass in ζ."""

    def __init__(
        self,
        ratio: float,
        signal: float,
        init_variance: float,
        weight_decay: float,
        step: float,
        outlier: float,
        overlap: float,
    ) -> None:
        c, s, root, (above, below, weights) = ratio, signal, np.sqrt(ratio), _semicircle()
        x = ((1 - c) / (1 + root)) ** 2 + root * above
        nu = weights / x
        zeta = nu * c * (s + c) / ((s - root) ** 2 + s * root * below)
        self.x = np.r_[0, x, outlier]
        self.nu = np.r_[max(c - 1, 0) / c, nu, 0]
        self.zeta = np.r_[max(1 - c, 0) / (1 + s), zeta, overlap]
        self.share, self.init_variance, self.step = s / (s + c), init_variance, step
        self.decay, self.singular = weight_decay, c == 1 and not weight_decay
        # f is e^(−rate·t), with the sign of `flips` after an odd number of steps.
        self.y = self.rates = self.x + weight_decay
        self.inverse = np.divide(1, self.y, out=np.zeros_like(self.y), where=self.y > 0)
        self.flips = step * self.y > 1
        if step:
            lost = np.minimum(step * self.y, 2 - step * self.y)
            self.rates = -np.log1p(-lost.clip(max=1 - 2**-53)) / step

    def _filters(self, t: np.ndarray, odd: Any) -> tuple[np.ndarray, np.ndarray]:
        """f and h, with a row for each time. Where y is 0, h is never used."""
        exponent = -np.minimum(t, 1e200)[:, None] * self.rates
        f, gone = np.exp(exponent), -np.expm1(exponent)
        negative = self.flips & odd
        return np.where(negative, -f, f), np.where(negative, 1 + f, gone) * self.inverse

    def _stepped(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """f and h after the last whole step."""
        if not self.step:
            return self._filters(t, False)
        count = whole_steps(np.minimum(t, 1e200), np.asarray(self.step))
        return self._filters(count * self.step, count[:, None] % 2 == 1)

    def moments(self, t: np.ndarray) -> Moments:
        """Every term that is summed is positive, so small results keep their digits."""
        f, h = self._stepped(t)
        if not self.init_variance:
            h[h.max(axis=1) < _SOON] = _SOON
        fit = self.x * h
        miss = np.where(self.y > 0, (self.decay + self.x * f) * self.inverse, 1)  # 1 − fit
        mean, left = fit @ self.zeta, self.init_variance * f**2
        norm, noise = (fit * h) @ self.zeta + left @ self.nu, left @ (self.x * self.nu)
        return Moments(
            self.share * mean,
            np.where(self.singular & np.isinf(t), np.inf, norm),
            mean,
            (fit - mean[:, None]) ** 2 @ self.zeta + noise,
            (miss**2 @ self.zeta + noise) / 2,
        )

    def optimal_time(self) -> float:
        """The best of all the local minima of the test error. Odd and even steps each have a
        smooth curve through them, whose minima are rounded.
        """
        from scipy.optimize import brentq  # slow to import

        if not self.init_variance:
            return self.step
        first, last = 1e-3 / self.y[-1], 1e12 / max(self.rates[1:].min(), 1e-18)
        grid = np.r_[0, np.geomspace(first, last, int(6 * np.log10(last / first)))]
        times, falls = [], True
        for odd in (False, True) if self.flips.any() else (False,):

            def slope(t: float, odd: bool = odd) -> float:
                return self._slope(np.array([t]), odd)[0]

            rising = self._slope(grid, odd) > 0
            for i in np.flatnonzero(~rising[:-1] & rising[1:]):
                times.append(brentq(slope, grid[i], grid[i + 1], xtol=1e-16 / self.y[-1]))
            falls &= not rising[-1]
        if self.step:
            near = np.rint(np.array(times)[:, None] / self.step) + np.arange(-2, 3)
            times = list(self.step * np.union1d(near.clip(min=1), np.arange(1, _FIRST_STEPS)))
        # A curve that falls to the end comes first, to win against its own values at round-off.
        candidates = np.array([np.inf] * falls + times)
        mean, variance, *_ = self.moments(candidates)
        badness = variance / mean**2
        badness[0] *= 1 - 1e-14 * falls
        return candidates[badness.argmin()]

    def _slope(self, t: np.ndarray, odd: bool) -> np.ndarray:
        """A positive multiple of the test error's derivative, which never underflows.

        With ⟨·⟩ the mean under x·ζ, of mass M, the error grows with
        (M·Var h + init_variance·∫f² dν)/⟨h⟩². Centring h keeps the digits at early times.
        """
        f, h = self._filters(t, odd)
        mass = self.x @ self.zeta
        weights, fading = self.x * self.zeta / mass, self.nu * self.rates
        slowest = min(self.rates[weights > 0].min(), 2 * self.rates[fading > 0].min())

        def scaled(rates: np.ndarray) -> np.ndarray:
            return np.exp(-t[:, None] * (rates - slowest).clip(min=0))

        speed = np.where(self.flips & odd, -1, 1) * self.rates * self.inverse * scaled(self.rates)
        mean, growth = h @ weights, speed @ weights
        h, speed = h - mean[:, None], speed - growth[:, None]
        spread = mean * ((h * speed) @ weights) - growth * (h**2 @ weights)
        start = mean * (scaled(2 * self.rates) @ fading) + growth * (f**2 @ self.nu)
        return mass * spread - self.init_variance * start
