"""Centred-kernel regularisation on two classes of any shares, with any common covariance."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Parameter, Rule
from rmtsym.activations import GaussianMixture
from rmtsym.models._clustering.classes import for_distances
from rmtsym.models._semi_supervised.base import draw, moderate, require_two_classes
from rmtsym.models._semi_supervised.centered import Centered, Setting

_SCAN = np.arange(-70, 60, 0.25)  # logarithms of h, over its scale, where minima are sought


@dataclass(frozen=True, eq=False, repr=False)
class CenteredMixtureRegularization(Centered):
    r"""Semi-supervised learning with a centred kernel, on two classes with a common covariance.

    This is the method of `CenteredKernelRegularization`, with predictions in numbers only. The
    labels are ∓1 less their mean.

    Parameters
    ----------
    mixture : GaussianMixture
        Two classes in dimension p, with means Δμ apart and the covariance C. Its shares c₁ and c₂
        hold among the labelled and the unlabelled samples alike.
    labelled : float, array_like or sympy.Expr
        cₗ > 0, the number of labelled samples over the dimension p.
    unlabelled : float, array_like or sympy.Expr
        cᵤ > 0, the number of unlabelled samples over p.

    Raises
    ------
    TypeError
        If ``mixture`` is not a `GaussianMixture`.
    ValueError
        If the mixture does not have two classes with different means and equal covariances, its
        distances do not concentrate, or a parameter is outside 1e-9 to 1e9.

    Notes
    -----
    With R = (I − ξC)⁻¹, the multiplier is cᵤ/ξ + tr CR/p. The scores have the means −c₂E and c₁E
    and the variance σ², where (Mai and Couillet 2021)

    .. math::

        g = c_1 c_2 \, \xi \, \Delta\mu^\top R \, \Delta\mu, \qquad
        \zeta = c_1 c_2 \, \xi^2 \Delta\mu^\top R C R \, \Delta\mu, \qquad
        \eta = \xi^2 \operatorname{tr} C R C R / p,

        E = \frac{2 c_l \, g}{c_u (1 - g)}, \qquad
        \sigma^2 = \frac{c_1 c_2 E^2}{1 - \eta / c_u}
        \Big( \frac{\zeta}{g^2} + \frac{\eta}{c_u} + \frac{\eta (1 - g)^2}{g^2 c_l} \Big),

    while g < 1 and η < cᵤ. If the unlabelled data mostly show directions that are not Δμ, the best
    g is the limit 0.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> from rmtsym.models import CenteredMixtureRegularization
    >>> mixture = rmt.GaussianMixture([[0] * 100, [0.25] * 100], [[0.5, 1.5] * 50] * 2, [3, 7])
    >>> model = CenteredMixtureRegularization(mixture, labelled=0.5, unlabelled=2)
    >>> print(f"{model.accuracy():.3f} {model.laplacian_accuracy():.3f}")
    0.746 0.723
    """

    mixture: GaussianMixture
    labelled: Parameter
    unlabelled: Parameter

    _notation: ClassVar = {"labelled": "c_l", "unlabelled": "c_u"}
    _rules: ClassVar[Mapping[str, Rule]] = dict.fromkeys(
        ("labelled", "unlabelled"), partial(moderate, decades=9)
    )

    def __post_init__(self) -> None:
        require_two_classes(self.mixture)
        first, second = self.mixture.covariances
        if np.abs(first - second).max() > 1e-12 * first.max():
            raise InvalidValueError(
                "mixture must have equal covariances, as there is no theory here for others. "
                "Pass the pooled covariance for both classes."
            )
        if np.array_equal(*self.mixture.means):
            raise InvalidValueError("mixture must have two different means, got equal ones.")
        super().__post_init__()

    @property
    def _shares(self) -> Any:
        return self.mixture.shares

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self.mixture.means.shape[1]

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """The eigenvalues of C, and the part of c₁c₂‖Δμ‖² along each eigenvector."""
        values, vectors = np.linalg.eigh(self.mixture.covariances[0])
        (step,) = np.diff(self.mixture.means, axis=0) @ vectors
        return np.array([values.clip(min=0), self._shares.prod() * step**2])

    def _setting(self, g: Any) -> Setting:
        paths = np.frompyfunc(partial(_Path, *self._spectrum), 2, 1)(
            *self._doubles("accuracy", *self._rules)
        )
        if g is None:
            g, multiplier, separation, noise = np.vectorize(_Path.best, "dddd")(paths)
            noise = np.where(g > 0, noise, self._laplacian_noise() / self._shares.prod())
        else:
            g = self._checked_g(g, np.vectorize(lambda path: path.greatest_g)(paths))
            _, multiplier, separation, noise = np.vectorize(_Path.given, "dddd")(paths, g)
        return Setting(g[()], multiplier[()], separation[()], self._shares.prod() * noise)

    def _laplacian_noise(self) -> Any:
        (t, signal), (labelled,) = self._spectrum, self._doubles("laplacian_accuracy", "labelled")
        return self._shares.prod() * (t @ signal + np.mean(t**2) / labelled) / signal.sum() ** 2

    def _draw(
        self, n: int, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        return draw(self.mixture, n, counts, rng), for_distances(self.mixture).variance


class _Path:
    """The settings of one case, along h: how far 1/ξ is above the least value that it may have.

    At h = 0 either g is 1 or η is cᵤ. So 1 − g and 1 − η/cᵤ are sums of positive terms, and keep
    their digits however near the best h is to 0. The noise here lacks the factor c₁c₂.
    """

    def __init__(
        self, values: np.ndarray, signal: np.ndarray, labelled: float, unlabelled: float
    ) -> None:
        self.unit, self.labelled, self.unlabelled = values[-1], labelled, unlabelled
        self.t, self.signal = values / self.unit, signal / self.unit
        self.depths = (self.unit - values) / self.unit

        def loads(height: float) -> np.ndarray:
            r = 1 / (height + self.depths)
            return np.array([r @ self.signal, np.mean((self.t * r) ** 2) / unlabelled])

        low, high = (unlabelled * self.t.size) ** -0.5, unlabelled**-0.5 + self.signal.sum()
        self.least = _zero(lambda height: 1 / loads(height).max() - 1, low / 2, 2 * high)
        self.greatest_g, self.greatest_load = loads(self.least) / loads(self.least).max()

    def _sums(self, h: Any) -> tuple[Any, ...]:
        """The eigenvalues r of ξR; then g, 1 − g, η, 1 − η/cᵤ and the noise times the last."""
        t, h = self.t, np.asarray(h)[..., None]
        first, r = 1 / (self.least + self.depths), 1 / (self.least + self.depths + h)
        g, eta, fall = r @ self.signal, r**2 @ t**2 / t.size, h * r * first
        rest = 1 - self.greatest_g + fall @ self.signal
        slack = 1 - self.greatest_load + (fall * (r + first)) @ t**2 / t.size / self.unlabelled
        top = (r**2 @ (t * self.signal) + eta * rest**2 / self.labelled) / g**2
        return r, g, rest, eta, slack, top + eta / self.unlabelled

    def _at(self, h: float) -> Setting:
        r, g, rest, _, slack, top = self._sums(h)
        multiplier = self.unlabelled * (1 + self.least + h) + np.mean(self.t * (1 + self.t * r))
        separation = 2 * self.labelled * g / (self.unlabelled * rest)
        return Setting(g, self.unit * multiplier, separation, top / slack)

    def _slope(self, h: Any) -> Any:
        """A positive multiple of the noise's derivative. With r centred, only its zeros cancel."""
        r, g, rest, eta, slack, top = self._sums(h)
        weights, squares = r * self.signal / g[..., None], (self.t * r) ** 2 / self.t.size
        centred = -self.depths * r * r[..., -1:]
        centred -= np.vecdot(weights, centred)[..., None]
        of_means = (1 + self.least + h) * np.vecdot(weights, centred**2) / g
        of_labels = eta * g * np.vecdot(weights, r) - rest * np.vecdot(squares, centred)
        of_unlabelled = (slack + top) * np.vecdot(squares, r) / self.unlabelled
        return slack * (rest * of_labels / (self.labelled * g**2) - of_means) - of_unlabelled

    def given(self, g: float) -> Setting:
        first, odds = 1 / (self.least + self.depths), (self.greatest_g - g) / g

        def excess(h: float) -> float:
            return h * np.average(first, weights=self.signal / (1 / first + h)) - odds

        return self._at(_zero(excess, odds * self.least / 2, 2 * odds * (self.least + 1)))

    def best(self) -> Setting:
        """The best local minimum of the noise, or the limit g → 0 if the noise falls to the end."""
        grid = self.least * np.exp(_SCAN)
        rising = self._slope(grid) > 0
        found = [
            self._at(_zero(self._slope, grid[i], grid[i + 1]))
            for i in np.flatnonzero(~rising[:-1] & rising[1:])
        ]
        limit = Setting(0, np.inf, 0, self._at(1e20 * grid[-1]).noise)
        return min(found + [limit] * (not rising[-1]), key=lambda setting: setting.noise)


def _zero(function: Callable[[float], Any], low: float, high: float) -> float:
    from scipy.optimize import brentq  # slow to import

    return brentq(function, low, high, xtol=1e-300, maxiter=500)
