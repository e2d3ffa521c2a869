"""Centred-kernel regularisation: its predictions and simulation, whatever describes the data."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Model
from rmtsym.models._clustering import graph
from rmtsym.models._semi_supervised.base import Scores, Trial, counts_in, sign_accuracy


class Setting(NamedTuple):
    """What one value of the Lagrange multiplier leads to."""

    g: Any
    multiplier: Any
    separation: Any  # of the two classes' mean scores
    noise: Any  # the variance of the scores, over the squared separation


@dataclass(frozen=True, eq=False, repr=False)
class Centered(Model):
    """A subclass has the parameters ``labelled`` and ``unlabelled``."""

    _plotted = ("accuracy", "laplacian_accuracy")

    def accuracy(self, g: Any = None) -> Any:
        """The share of unlabelled samples whose score has the right sign. None is the best g."""
        return self._accuracy(self._setting(g).noise)

    def optimal_g(self) -> Any:
        """The g with the highest accuracy."""
        return self._setting(None).g

    def laplacian_accuracy(self) -> Any:
        """That of Laplacian regularisation, the limit as g → 0. Unlabelled data do not help it."""
        return self._accuracy(self._laplacian_noise())

    def scores(self, g: Any = None) -> Scores:
        """The ``means`` and ``variances`` of the two classes' scores, which are Gaussian."""
        setting = self._setting(g)
        return self._scores(setting.separation, setting.noise)

    def multiplier(self, g: Any = None) -> Any:
        """The α that gives g for K = XXᵀ/p. A distance kernel needs −2f′α + f(0) − f + τf′."""
        return self._setting(g).multiplier

    def simulate(self, n: int, rng: Any = None, *, g: Any = None) -> dict[str, Any]:
        """One data set in dimension n, classified with the kernel exp(−u/τ) at one value of g.

        The norm of the scores is held at its predicted value, and the multiplier is measured.
        """
        if g is not None and real_array(g, "g").ndim:
            raise InvalidValueError(f"simulate takes one g, got the shape {np.shape(g)}.")
        return self._for_each_case(partial(Centered._simulate, g=g), n, rng)

    @property
    @abstractmethod
    def _shares(self) -> Any: ...

    @abstractmethod
    def _setting(self, g: Any) -> Setting:
        """For a user's g, or the best if it is None."""

    @abstractmethod
    def _laplacian_noise(self) -> Any: ...

    @abstractmethod
    def _draw(
        self, n: int, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """Rows class after class, and their mean variance."""

    def _scores(self, separation: Any, noise: Any) -> Scores:
        first, second = self._shares if isinstance(noise, sp.Expr) else map(float, self._shares)
        return Scores((-second * separation, first * separation), (noise * separation**2,) * 2)

    def _accuracy(self, noise: Any) -> Any:
        shares = self._shares if isinstance(noise, sp.Expr) else map(float, self._shares)
        return sign_accuracy(self._scores(1, noise), shares)

    def _checked_g(self, g: Any, bound: np.ndarray) -> np.ndarray:
        g, bound = np.broadcast_arrays(self._broadcast(real_array(g, "g"), "g"), bound)
        if (bad := (g < 1e-50) | (g >= bound)).any():
            raise InvalidValueError(
                f"g must be above 0 (at least 1e-50) and below {bound[bad][0]:.6g}, where the "
                f"multiplier meets the kernel's spectrum, got {g[bad][0]}. Omit it for the best."
            )
        return g

    def _simulate(self, n: int, rng: np.random.Generator, g: Any = None) -> dict[str, Any]:
        from scipy.optimize import brentq  # slow to import

        shares, (means, variances) = np.array(self._shares, float), self.scores(g)
        if not variances[0]:
            raise InvalidValueError(
                "the best g is 0, where the scores vanish. Pass a small g to simulate."
            )
        counts = counts_in(
            n, *np.outer(self._doubles("simulate", "labelled", "unlabelled"), shares)
        )
        X, variance = self._draw(n, counts, rng)
        trial = Trial.of(sp.Lambda(graph.U, sp.exp(-graph.U)), X / np.sqrt(2 * variance), counts)
        (laplacian,) = trial.laplacian([trial.balanced_labels], [-1])

        K, known = trial.K, trial.known
        graph.centre(K)
        values, vectors = np.linalg.eigh(K[np.ix_(~known, ~known)])
        norm = np.sqrt(counts[1] @ np.add(np.square(means), variances))
        load = vectors.T @ K[np.ix_(~known, known)] @ (trial.labels - trial.labels.mean()) / norm
        depths = values[-1] - values
        excess = brentq(
            lambda x: np.linalg.norm(load / (x + depths)) - 1,
            abs(load[-1]) / 2,
            2 * np.linalg.norm(load),
        )
        scores = norm * vectors @ (load / (excess + depths))
        first, second = trial.by_class(scores)
        return {
            "accuracy": trial.accuracy(scores),
            "laplacian_accuracy": trial.accuracy(laplacian),
            "separation": second.mean() - first.mean(),
            # exp(−u/τ) has f(0) − f + τf′ = 1 − 2/e, and −2f′ = 1/(e·variance).
            "multiplier": (np.e * (values[-1] + excess - 1) + 2) * variance,
        }

    def _theory(self) -> dict[str, Any]:
        names = "accuracy", "laplacian_accuracy", "multiplier"
        separation = self._setting(None).separation
        return {name: getattr(self, name)() for name in names} | {"separation": separation}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return (0.2 if name in self._plotted else 0.7 * theory) / np.sqrt(n)

    def _work(self, n: int) -> float:
        return (n * float(sum(self._doubles("verify", "labelled", "unlabelled")))) ** 3

    def _sweep(self) -> Self:
        (unlabelled,) = self._doubles("plot", "unlabelled")
        changes: dict[str, Any] = {"unlabelled": unlabelled * np.geomspace(1 / 8, 2, 60)}
        return replace(self, **changes)
