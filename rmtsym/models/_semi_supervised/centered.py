"""Centred-kernel regularisation: its predictions and simulation, whatever describes the data."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Measurements, Model
from rmtsym._core.types import Argument, Result, Seed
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

    def accuracy(self, g: Argument | None = None) -> Result:
        """The fraction of the unlabelled samples whose score has the right sign.

        Parameters
        ----------
        g : float, array_like or sympy.Expr, optional
            The setting, from near 0 for Laplacian regularisation up to a bound of at most 1: see
            the model's class. An array broadcasts with the parameters. By default it is
            `optimal_g`.

        Returns
        -------
        float, ndarray or sympy.Expr
            The probability that the Gaussian `scores` are negative in the first class and positive
            in the second, weighted by the classes' shares.

        Raises
        ------
        ValueError
            If g is out of its range, or a `CenteredMixtureRegularization` has symbols.

        Examples
        --------
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> model = CenteredKernelRegularization(signal=1.5, labelled=0.5, unlabelled=2)
        >>> model.accuracy([0.01, 0.5, 0.99]).round(3)
        array([0.79 , 0.841, 0.826])
        """
        return self._accuracy(self._setting(g).noise)

    def optimal_g(self) -> Result:
        """The setting g with the highest `accuracy`.

        Returns
        -------
        float, ndarray or sympy.Expr
            The g that minimises the scores' variance over their squared separation. For a
            `CenteredMixtureRegularization` it may be the limit 0.

        Raises
        ------
        ValueError
            If a `CenteredMixtureRegularization` has symbols.

        Examples
        --------
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> CenteredKernelRegularization(1.5, 0.5, unlabelled=[0.1, 2, 100]).optimal_g().round(3)
        array([0.074, 0.671, 0.992])
        """
        return self._setting(None).g

    def laplacian_accuracy(self) -> Result:
        """The accuracy of Laplacian regularisation, which is the limit of `accuracy` as g → 0.

        Returns
        -------
        float, ndarray or sympy.Expr
            The accuracy. It does not depend on the number of unlabelled samples.

        Raises
        ------
        ValueError
            If a `CenteredMixtureRegularization` has symbols.

        Examples
        --------
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> CenteredKernelRegularization(1.5, 0.5, [0.1, 100]).laplacian_accuracy().round(3)
        array([0.789, 0.789])
        """
        return self._accuracy(self._laplacian_noise())

    def scores(self, g: Argument | None = None) -> Scores:
        """The Gaussian law of an unlabelled sample's score, in each of the two classes.

        Parameters
        ----------
        g : float, array_like or sympy.Expr, optional
            The setting, from near 0 for Laplacian regularisation up to a bound of at most 1: see
            the model's class. An array broadcasts with the parameters. By default it is
            `optimal_g`.

        Returns
        -------
        Scores
            A named tuple of ``means`` and ``variances``, each a pair. The model's class has their
            formulas.

        Raises
        ------
        ValueError
            If g is out of its range, or a `CenteredMixtureRegularization` has symbols.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> model = CenteredKernelRegularization(signal=1.5, labelled=0.5, unlabelled=2)
        >>> means, variances = model.scores(0.5)
        >>> np.round(means, 4), np.round(variances, 4)
        (array([-0.25,  0.25]), array([0.0625, 0.0625]))
        """
        setting = self._setting(g)
        return self._scores(setting.separation, setting.noise)

    def multiplier(self, g: Argument | None = None) -> Result:
        """The Lagrange multiplier α that gives the setting g, for the kernel K = XXᵀ/p.

        A distance kernel needs −2f′α + f(0) − f + τf′ instead, with f and f′ taken at the mean
        squared distance τ.

        Parameters
        ----------
        g : float, array_like or sympy.Expr, optional
            The setting, from near 0 for Laplacian regularisation up to a bound of at most 1: see
            the model's class. An array broadcasts with the parameters. By default it is
            `optimal_g`.

        Returns
        -------
        float, ndarray or sympy.Expr
            α. For `CenteredKernelRegularization` it is (1 + g/S)(1 + cᵤS/g).

        Raises
        ------
        ValueError
            If g is out of its range, or a `CenteredMixtureRegularization` has symbols.

        Examples
        --------
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> model = CenteredKernelRegularization(signal=1.5, labelled=0.5, unlabelled=2)
        >>> model.multiplier([0.1, 0.5]).round(3)
        array([33.067,  9.333])
        """
        return self._setting(g).multiplier

    def simulate(self, n: int, rng: Seed = None, *, g: float | None = None) -> Measurements:
        """Classify one random data set with the kernel exp(−u/τ), at one setting g.

        The norm of the scores is held at its predicted value, and the multiplier is measured.

        Parameters
        ----------
        n : int
            The dimension. With a mixture, it is a multiple of the mixture's dimension.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.
        g : float, optional
            The setting. By default it is `optimal_g`.

        Returns
        -------
        dict
            "accuracy", "laplacian_accuracy", "multiplier", and the "separation" of the two classes'
            mean scores.

        Raises
        ------
        ValueError
            If the model has symbols, g is an array or out of its range, the best g is 0, or n gives
            a class fewer than 2 labelled or 2 unlabelled samples.
        TooLargeError
            If there are more than 20 000 samples.

        Examples
        --------
        >>> from rmtsym.models import CenteredKernelRegularization
        >>> model = CenteredKernelRegularization(signal=1.5, labelled=0.5, unlabelled=2)
        >>> print(f"{model.simulate(100, rng=0)['accuracy']:.2f} {model.accuracy():.2f}")
        0.88 0.85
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
