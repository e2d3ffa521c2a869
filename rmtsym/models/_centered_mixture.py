"""Centred-kernel regularisation on two classes of any shares, with any common covariance."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Parameter, Rule
from rmtsym.activations import GaussianMixture
from rmtsym.models._centered import Centered, Setting
from rmtsym.models._clustering_classes import for_distances
from rmtsym.models._semi_supervised import draw, moderate, require_two_classes

# The best x is sought at these logarithms of its distance from the edge.
_SCAN = np.arange(-30, 4, 0.1)


@dataclass(frozen=True, eq=False, repr=False)
class CenteredMixtureRegularization(Centered):
    """`CenteredKernelRegularization` for two classes with a common covariance C, in numbers only.

    The classes have the mixture's shares c₁ and c₂ among the labelled and the unlabelled samples
    alike, and the labels are ∓1 less their mean. With R = (I − ξC)⁻¹, the multiplier is
    cᵤ/ξ + tr CR/p, and the mean scores are −c₂E and c₁E, where

        g = c₁c₂ξ ΔμᵀRΔμ,     ζ = c₁c₂ξ² ΔμᵀRCRΔμ,     η = ξ² tr CRCR/p,     E = 2cₗg/(cᵤ(1 − g)),
        σ² = c₁c₂E² [ζ/g² + η/cᵤ + η(1 − g)²/(g²cₗ)] / (1 − η/cᵤ),     while g < 1 and η < cᵤ.

    If the unlabelled data mostly show directions that are not Δμ, the best g is the limit 0.

    >>> mixture = GaussianMixture([[0] * 100, [0.25] * 100], [[0.5, 1.5] * 50] * 2, [3, 7])
    >>> model = CenteredMixtureRegularization(mixture, labelled=0.5, unlabelled=2)
    >>> print(f"{model.accuracy():.3f} {model.laplacian_accuracy():.3f}")
    0.746 0.723
    """

    mixture: GaussianMixture
    labelled: Parameter
    unlabelled: Parameter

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

    def _sums(self, x: Any) -> tuple[Any, ...]:
        """g, ζ, η and tr CR/p, at 1/ξ = λmax(C) + eˣ. The first three fall as x grows."""
        t, signal = self._spectrum
        r = 1 / (np.exp(x)[..., None] + (t[-1] - t))  # the eigenvalues of ξR
        return r @ signal, r**2 @ (t * signal), r**2 @ t**2 / t.size, (1 + t * r) @ t / t.size

    def _at(self, x: Any, labelled: Any, unlabelled: Any) -> Setting:
        g, zeta, eta, trace = self._sums(x)
        noise = (zeta + eta * (1 - g) ** 2 / labelled) / g**2 + eta / unlabelled
        return Setting(
            g,
            unlabelled * (self._spectrum[0, -1] + np.exp(x)) + trace,
            2 * labelled * g / (unlabelled * (1 - g)),
            self._shares.prod() * noise / (1 - eta / unlabelled),
        )

    def _setting(self, g: Any) -> Setting:
        from scipy.optimize import brentq, minimize_scalar  # slow to import

        t, signal = self._spectrum

        def edge(unlabelled: float) -> float:
            """The x at which g reaches 1, or η reaches cᵤ."""

            def excess(x: float) -> float:
                g, _, eta, _ = self._sums(x)
                return max(g, eta / unlabelled) - 1

            far = t[-1] / unlabelled**0.5
            return brentq(
                excess, *np.log([far / 2 / t.size**0.5, 2 * (far + signal.sum())]), xtol=1e-15
            )

        def given(g: float, edge: float) -> float:
            return brentq(
                lambda x: self._sums(x)[0] - g, edge, np.log(2 * signal.sum() / g), xtol=1e-15
            )

        def best(labelled: float, unlabelled: float, edge: float) -> float:
            def noise(y: Any) -> Any:
                return self._at(edge + np.exp(y), labelled, unlabelled).noise

            y = _SCAN[noise(_SCAN).argmin()]
            return edge + np.exp(
                minimize_scalar(noise, bounds=(y - 0.1, y + 0.1), options={"xatol": 1e-9}).x
            )

        labelled, unlabelled = self._doubles("accuracy", *self._rules)
        edges = np.vectorize(edge)(unlabelled)
        if g is not None:
            x = np.vectorize(given, [float])(
                self._checked_g(g, self._sums(edges)[0] * (1 - 1e-9)), edges
            )
            return self._at(x, labelled, unlabelled)
        found = self._at(np.vectorize(best)(labelled, unlabelled, edges), labelled, unlabelled)
        limit = Setting(0, np.inf, 0, self._laplacian_noise())
        better = found.noise < (1 - 1e-13) * limit.noise
        return Setting(*(np.where(better, *pair)[()] for pair in zip(found, limit, strict=True)))

    def _laplacian_noise(self) -> Any:
        (t, signal), (labelled,) = self._spectrum, self._doubles("laplacian_accuracy", "labelled")
        return self._shares.prod() * (t @ signal + np.mean(t**2) / labelled) / signal.sum() ** 2

    def _draw(
        self, n: int, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        return draw(self.mixture, n, counts, rng), for_distances(self.mixture).variance
