"""What the models of spectral clustering share: their predictions, and how those are measured."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from scipy.special import ndtr

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sampling import MAX_SIDE, checked_side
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

    kernel: Any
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
        """The limiting spectrum of `matrix`, without its outliers."""
        self._require_scalars("bulk")
        return self._bulk()

    def outliers(self) -> tuple[Outlier, ...]:
        """The isolated eigenvalues of `matrix` and their eigenvectors, from the top down.

        Each has a ``location``; an ``alignment``, the squared length of the unit eigenvector's
        projection on the class indicators; and for each class the ``means`` and ``spreads`` of the
        eigenvector's entries, times √samples. It is ``informative`` if it has any alignment.
        """
        self._require_scalars("outliers")
        return self._found

    def alignment(self) -> Any:
        """The greatest alignment of an outlier, and 0 if there is none."""
        return self._over_cases(lambda case: case._best.alignment if case._found else 0.0)

    def error(self) -> Any:
        """The share of two classes' samples that the sign of the best eigenvector gets wrong."""
        if (count := len(self.mixture.shares)) != 2:
            raise InvalidValueError(
                f"error needs a mixture of two classes, got {count}. Use the means and spreads of "
                f"outliers()."
            )
        return self._over_cases(Clustering._error)

    def matrix(self, X: Any) -> np.ndarray:
        """The matrix whose spectrum is predicted, for data with one row for each sample."""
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

    def simulate(self, n: int, rng: Any = None) -> dict[str, Any]:
        """One data set in dimension n, with n/ratio samples, and what is measured on its matrix.

        n is the mixture's dimension, or a multiple of it. Then the mixture is repeated, with the
        differences between its classes shrunk so that all predictions stay the same. A model with
        arrays gives no eigenvalues, and masks the outliers that some of its cases lack.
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
