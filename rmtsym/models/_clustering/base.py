"""What the models of spectral clustering share: their predictions, and how those are measured."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.special import ndtr

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import positive
from rmtsym._core.model import Measurements, Model, Parameter, Rule
from rmtsym._core.sampling import MAX_SIDE, checked_side
from rmtsym._core.types import Result, Seed
from rmtsym.activations import GaussianMixture
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.models._clustering.classes import Classes, copies_of, require_mixture
from rmtsym.models._clustering.kernels import as_kernel
from rmtsym.models._clustering.outliers import Outlier

_WORK_OF_AN_ENTRY = 200  # of drawing one entry of the data, in the units of `_work`


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Model):
    """A kernel matrix of a Gaussian mixture, with ``ratio`` dimensions for each sample."""

    kernel: sp.Expr | sp.Lambda
    mixture: GaussianMixture
    ratio: Parameter

    _largest_entry: ClassVar[float] = 1e70  # of the data, whose fourth powers must be doubles
    _rules: ClassVar[Mapping[str, Rule]] = {"ratio": positive}
    _bias = 1.5  # here over √p, in units of the prediction's own scale

    def __post_init__(self) -> None:
        object.__setattr__(self, "kernel", as_kernel(self.kernel))
        require_mixture(self.mixture)
        super().__post_init__()

    # ---- Predictions

    def bulk(self) -> Law:
        """The limiting spectrum of `matrix`, without its outliers.

        Returns
        -------
        Law
            The law that the model's class describes, as a new matrix at each call.

        Raises
        ------
        ValueError
            If a parameter is an array.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import AlphaBetaKernel
        >>> u = sp.Symbol("u")
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> model = AlphaBetaKernel(u / 10 + u**2, mixture, ratio=2)
        >>> model.bulk().var()
        3/2
        """
        self._require_scalars("bulk")
        return self._bulk()

    def outliers(self) -> tuple[Outlier, ...]:
        """The isolated eigenvalues of `matrix` and their eigenvectors, from the top down.

        Returns
        -------
        tuple of Outlier
            Each has these attributes:

            - ``location``, the eigenvalue;
            - ``alignment``, the squared length of the unit eigenvector's projection on the class
              indicators;
            - ``means`` and ``spreads``, for each class the mean and the standard deviation of the
              eigenvector's entries, times √samples;
            - ``informative``, whether it has any alignment.

        Raises
        ------
        ValueError
            If a parameter is an array, or the kernel is too flat or too narrow for the dimension.
            Also if the model has symbols, except in `SubspaceClustering`.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> (outlier,) = LaplacianClustering(kernel, mixture, ratio=2).outliers()
        >>> print(f"{outlier.location:.3f} {outlier.alignment:.3f}")
        4.076 0.593
        """
        self._require_scalars("outliers")
        return self._found

    def alignment(self) -> Result:
        """How well the best eigenvector of `matrix` lines up with the classes.

        Returns
        -------
        float, ndarray or sympy.Expr
            The greatest ``alignment`` among the `outliers`, from 0 to 1. It is 0 if there are none.

        Raises
        ------
        ValueError
            If the kernel is too flat or too narrow for the dimension. Also if the model has
            symbols, except in `SubspaceClustering`.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> LaplacianClustering(kernel, mixture, ratio=[0.5, 2, 10]).alignment().round(3)
        array([0.714, 0.593, 0.   ])
        """
        return self._over_cases(lambda case: case._best.alignment if case._found else 0.0)

    def error(self) -> Result:
        """The fraction of two classes' samples that the sign of the best eigenvector gets wrong.

        Returns
        -------
        float, ndarray or sympy.Expr
            The mean over the classes, weighted by their shares, of the standard normal tail at
            ``abs(mean)/spread`` for the outlier with the greatest `alignment`. It is 1/2 if there
            is no outlier.

        Raises
        ------
        ValueError
            If the mixture does not have two classes, or `alignment` raises.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> LaplacianClustering(kernel, mixture, ratio=[0.5, 2, 10]).error().round(3)
        array([0.057, 0.114, 0.5  ])
        """
        if (count := len(self.mixture.shares)) != 2:
            raise InvalidValueError(
                f"error needs a mixture of two classes, got {count}. Use the means and spreads of "
                f"outliers()."
            )
        return self._over_cases(Clustering._error)

    def matrix(self, X: ArrayLike) -> np.ndarray:
        """The matrix whose spectrum the model predicts, built from your data.

        Parameters
        ----------
        X : array_like, shape (samples, p)
            The data, with at least two rows, in the mixture's dimension p.

        Returns
        -------
        ndarray, shape (samples, samples)
            The symmetric matrix that the model's class describes.

        Raises
        ------
        ValueError
            If X has the wrong shape, or the kernel has symbols or is not finite on the data.
        TooLargeError
            If X has more than 20 000 rows.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> model = LaplacianClustering(kernel, mixture, ratio=0.5)
        >>> X, labels = mixture.sample(200, rng=0)
        >>> top = np.linalg.eigvalsh(model.matrix(X))[-1]
        >>> print(f"{top:.0f} {model.outliers()[0].location:.0f}")
        10 10
        """
        return self._matrix(self._checked_data(X))

    def _error(self) -> Any:
        if not self._found:
            return 0.5
        best, total = self._best, 0
        for share, mean, spread in zip(self.mixture.shares, best.means, best.spreads, strict=True):
            if isinstance(mean, sp.Expr) or self._repeats.free_symbols:
                score = sp.sqrt(self._repeats / 2) * abs(mean) / spread
                total += positive(share, "share") * sp.erfc(score) / 2
            elif spread > 0:
                total += share * ndtr(-(float(self._repeats) ** 0.5) * abs(mean) / spread)
        return total

    @cached_property
    def _found(self) -> tuple[Outlier, ...]:
        return tuple(self._isolated())

    @property
    def _best(self) -> Outlier:
        return max(self._found, key=lambda outlier: outlier.alignment)

    @property
    def _repeats(self) -> sp.Expr:
        """How many samples come from each source."""
        return sp.S.One

    def _over_cases(self, prediction: Callable[[Clustering], Any]) -> Any:
        if self.free_symbols:
            return prediction(self)
        values = [float(prediction(self._case(index))) for index in np.ndindex(self.shape)]
        return np.reshape(values, self.shape)[()]

    @property
    @abstractmethod
    def _classes(self) -> Classes:
        """The mixture as the theory sees it, checked against its hypotheses."""

    @abstractmethod
    def _bulk(self) -> Law: ...

    @abstractmethod
    def _isolated(self) -> list[Outlier]: ...

    @abstractmethod
    def _matrix(self, X: np.ndarray) -> np.ndarray:
        """For data whose dimension is any multiple of the mixture's."""

    # ---- Arguments

    def _checked_data(self, X: Any) -> np.ndarray:
        if self.kernel.free_symbols:
            self._require_numbers("a matrix")
        X = real_array(X, "X")
        if X.ndim != 2 or len(X) < 2 or X.shape[1] != self._size:
            raise InvalidValueError(
                f"X must have the mixture's {self._size} columns and at least two rows, got the "
                f"shape {X.shape}. Pass one row for each sample."
            )
        if len(X) > MAX_SIDE:
            raise TooLargeError(f"X has {len(X)} rows, and the limit is {MAX_SIDE}.")
        if (size := np.abs(X).max()) > self._largest_entry:
            raise InvalidValueError(
                f"the entries of X must be at most {self._largest_entry:g} in size, got "
                f"{size:.3g}. Change the units."
            )
        return X

    def _checked_labels(self, labels: Any, X: np.ndarray) -> np.ndarray:
        labels, count = real_array(labels, "labels"), len(self.mixture.shares)
        if labels.shape != (len(X),) or not np.isin(labels, range(count)).all():
            raise InvalidValueError(
                f"labels must be {len(X)} integers from 0 to {count - 1}, got {shown(labels)}. "
                f"Pass the class of each row of X."
            )
        return labels.astype(int)

    # ---- Simulation

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self.mixture.means.shape[1]

    @property
    def _plotted(self) -> tuple[str, ...]:  # type: ignore[override]
        numbers = ("alignment", "error") if len(self.mixture.shares) == 2 else ("alignment",)
        return numbers if self.shape else ("bulk",)

    def simulate(self, n: int, rng: Seed = None) -> Measurements:
        """Draw one data set, and measure the spectrum and the eigenvectors of its `matrix`.

        Parameters
        ----------
        n : int
            The dimension, which gives n/ratio samples. It is the mixture's dimension, or a multiple
            of it. Then the mixture is repeated, with the differences between its classes shrunk so
            that all predictions stay the same.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        dict
            The "eigenvalues"; the "bulk" with its mean, deviation and skewness; the best
            "alignment"; and "location 0", "alignment 0" and so on for the predicted outliers. Two
            classes add the "error", and the best eigenvector's mean and spread in each class. A
            model with arrays gives no eigenvalues, and masks the outliers that some of its cases
            lack.

        Raises
        ------
        ValueError
            If the model has symbols, or n is not such a multiple or gives a class fewer than 4
            independent samples or sources.
        TooLargeError
            If n or n/ratio is above 20 000.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> model = LaplacianClustering(kernel, mixture, ratio=0.5)
        >>> print(f"{model.simulate(100, rng=0)['alignment']:.2f} {model.alignment():.2f}")
        0.71 0.71
        """
        if not self.shape:
            return super().simulate(n, rng)
        n, rng = checked_side(n), generator(rng)
        runs = [self._case(index).simulate(n, rng) for index in np.ndindex(self.shape)]
        names = {name: None for run in runs for name in run if np.ndim(run[name]) == 0}
        stacked = {k: np.reshape([run.get(k, np.nan) for run in runs], self.shape) for k in names}
        return {k: np.ma.masked_invalid(v) if np.isnan(v).any() else v for k, v in stacked.items()}

    def _draw(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Data in which the samples of a source are neighbours, and their labels."""
        copies = copies_of(self.mixture, n)
        repeats = int(self._repeats)
        sources = int(sp.floor(n / (self.ratio * repeats) + sp.S.Half))
        if sources * repeats > MAX_SIDE:
            raise TooLargeError(f"n/ratio is {sources * repeats}, and the limit is {MAX_SIDE}.")
        if sources * self.mixture.shares.min() < 4:
            raise InvalidValueError(
                f"n must give each class at least 4 independent sources, got {n}, which gives "
                f"{sources} in all. Pass a larger multiple of {self._size}."
            )
        block = self.mixture if copies == 1 else self._classes.block(copies)
        draws = [block.sample(sources, rng=rng) for _ in range(repeats * copies)]
        X = np.hstack([rows for rows, _ in draws]).reshape(-1, n)
        return X, np.repeat(draws[0][1], repeats)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        X, labels = self._draw(n, rng)
        samples, repeats, sizes = len(X), int(self._repeats), np.bincount(labels)
        values, vectors = np.linalg.eigh(self._matrix(X))
        # Every one of the matrices has a null vector that is constant, or nearly.
        kept = np.delete(np.arange(samples), np.abs(vectors.sum(axis=0)).argmax())[::-1]
        values, vectors = values[kept], vectors[:, kept] * samples**0.5
        classes = np.split(vectors, np.cumsum(sizes)[:-1])
        means = np.array([entries.mean(axis=0) for entries in classes])
        alignments = sizes @ means**2 / samples

        ranks = [outlier._rank(samples) for outlier in self._found]
        best = self._best._rank(samples) if ranks else max(0, -1, key=lambda i: alignments[i])
        bulk = np.delete(values, ranks)[::-1]
        measured = {
            "eigenvalues": values[::-1],
            "bulk": bulk,
            **_shape(bulk.mean(), bulk.var(), np.mean((bulk - bulk.mean()) ** 3)),
            "alignment": alignments[best],
        }
        for i, rank in enumerate(ranks):
            measured |= {f"location {i}": values[rank], f"alignment {i}": alignments[rank]}
        if len(sizes) == 2:
            averages = vectors[:, best].reshape(-1, repeats).mean(axis=1)
            wrong = np.mean((averages > 0) != labels[::repeats])
            measured["error"] = min(wrong, 1 - wrong)
            measured |= _entries(means[:, best], [entries[:, best].std() for entries in classes])
        return measured

    def _theory(self) -> dict[str, Any]:
        """The bulk is checked by its moments: an error of 1/√p moves ranks by √p."""
        theory = _shape(*self._cumulants)
        for i, outlier in enumerate(self._found):
            theory |= {f"location {i}": outlier.location, f"alignment {i}": outlier.alignment}
        if not self._found:
            theory["alignment"] = 0.0
        if len(self.mixture.shares) == 2 and self._found and self._best.informative:
            theory |= {**_entries(self._best.means, self._best.spreads), "error": self.error()}
        return theory

    @cached_property
    def _cumulants(self) -> list[float]:
        return [float(value) for value in Traits(self._bulk()).cumulants(3)[-3:]]

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """Of order 1/√p, where p is the number of dimensions that the variance is spread over,
        plus the usual 1/samples.
        """
        p = self._classes.effective_dimension * n / self._size
        unit = self._bias * (p**-0.5 + float(self.ratio) / n)
        mean, deviation = self._cumulants[0], self._cumulants[1] ** 0.5
        scales = {
            "location": max(abs(theory - mean), self._roughness * deviation),
            "bulk mean": self._roughness * deviation,
            "bulk deviation": self._roughness * deviation,
            "bulk skewness": self._roughness * (1 + abs(theory) + float(self.ratio) ** -0.5),
            "spread": self._roughness,
            "error": 1 / 2,
        }
        return unit * scales.get(name.rstrip(" 0123456789"), 1)

    def _grain(self, name: str, n: int) -> float:
        return float(self.ratio * self._repeats) / n if name == "error" else 0.0  # one source

    def _scale(self, name: str) -> float:
        """The bulk's width for an eigenvalue, and 1 for what has no unit."""
        return self._cumulants[1] ** 0.5 if name.startswith(("location", "bulk mean")) else 1.0

    def _work(self, n: int) -> float:
        samples = n / float(self.ratio)
        return samples**3 + samples * n * (samples / 8 + _WORK_OF_AN_ENTRY)

    @property
    def _roughness(self) -> float:
        """How much larger than usual the terms are that the expansion drops from the noise."""
        return 1.0

    def _outliers(self) -> np.ndarray:
        """The locations that a plot marks."""
        return np.array([outlier.location for outlier in self._found])


def _shape(mean: float, variance: float, third: float) -> dict[str, Any]:
    deviation = variance**0.5
    return {"bulk mean": mean, "bulk deviation": deviation, "bulk skewness": third / deviation**3}


def _entries(means: Any, spreads: Any) -> dict[str, Any]:
    """Those of the best eigenvector in each class. Its sign is arbitrary."""
    return {f"mean {a}": abs(mean) for a, mean in enumerate(means)} | {
        f"spread {a}": spread for a, spread in enumerate(spreads)
    }
