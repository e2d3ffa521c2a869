"""What the models of semi-supervised learning share: Gaussian scores, and partly labelled data."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import ndtr

from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import positive
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._core.types import Numbers
from rmtsym.activations import GaussianMixture
from rmtsym.models._clustering import graph
from rmtsym.models._clustering.classes import copies_of, for_distances, require_mixture


class Scores(NamedTuple):
    """The Gaussian law of an unlabelled sample's score, for each of the two classes."""

    means: tuple[Numbers | sp.Expr, Numbers | sp.Expr]
    variances: tuple[Numbers | sp.Expr, Numbers | sp.Expr]


def moderate(value: Any, name: str, decades: int = 50) -> sp.Expr:
    """A positive parameter that is within some decades of 1."""
    result, limit = positive(value, name), sp.Integer(10) ** decades
    if result.is_number and not 1 / limit <= result <= limit:
        raise InvalidValueError(
            f"{name} must be between 1e-{decades} and 1e{decades}, got {sp.N(result, 3)}."
        )
    return result


def require_two_classes(mixture: Any) -> None:
    require_mixture(mixture)
    if len(mixture.shares) != 2:
        raise InvalidValueError(
            f"mixture must have two classes, got {len(mixture.shares)}. The classifiers in "
            f"rmtsym.estimators take any number."
        )
    for_distances(mixture)  # which raises unless the distances concentrate


def sign_accuracy(scores: Scores, shares: Any) -> Any:
    """The chance that a score is negative in the first class, or positive in the second."""
    total = 0
    for sign, share, mean, variance in zip((-1, 1), shares, *scores, strict=True):
        if isinstance(mean, sp.Expr):
            total += (
                positive(share, "share") * (1 + sp.erf(sign * mean / sp.sqrt(2 * variance))) / 2
            )
        else:
            total += share * ndtr(sign * mean / np.sqrt(variance))
    return total


class Trial(NamedTuple):
    """A kernel matrix, the class of each of its rows as ∓1, and which of those are known."""

    K: np.ndarray
    truth: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, kernel: sp.Lambda, X: np.ndarray, counts: np.ndarray) -> "Trial":
        """From rows that come class after class, with the labelled first in each."""
        X = (X - X.mean(axis=0)) / np.sqrt(X.shape[1])
        truth, known = np.repeat([[-1, -1, 1, 1], [1, 0, 1, 0]], counts.T.ravel(), axis=1)
        return cls(graph.weights(kernel, X, X), truth, known == 1)

    @property
    def labels(self) -> np.ndarray:
        return self.truth[self.known]

    @property
    def balanced_labels(self) -> np.ndarray:
        """∓1 over the number of labels of the class."""
        return self.labels / np.where(self.labels > 0, sum(self.labels > 0), sum(self.labels < 0))

    def laplacian(self, labels: Any, exponents: Any) -> np.ndarray:
        """The unlabelled scores of Laplacian regularisation: a row for each list of labels."""
        symmetric = self.K.copy()
        degrees = graph.normalise(symmetric)
        factors = np.power.outer(degrees / degrees.mean(), np.add(exponents, 0.5))
        scores = graph.propagate(
            symmetric, self.known, np.transpose(labels) * factors[self.known], 1
        )
        return (scores / factors)[~self.known].T

    def by_class(self, scores: np.ndarray) -> list[np.ndarray]:
        return [scores[self.truth[~self.known] == sign] for sign in (-1, 1)]

    def accuracy(self, scores: np.ndarray) -> float:
        return float(np.mean(np.sign(scores) == self.truth[~self.known]))


def counts_in(dimension: int, labelled: Any, unlabelled: Any) -> np.ndarray:
    """Two rows of two counts, from the same for each dimension."""
    counts = np.rint(dimension * np.array([labelled, unlabelled], float))
    if counts.sum() > MAX_SIDE:
        raise TooLargeError(
            f"n = {dimension} gives {counts.sum():.3g} samples, and the limit is {MAX_SIDE}."
        )
    if counts.min() < 2:
        raise InvalidValueError(
            f"n is the dimension, and must give each class 2 labelled and 2 unlabelled samples, "
            f"got {dimension}, which gives {counts[0].tolist()} and {counts[1].tolist()}."
        )
    return counts.astype(int)


def draw(
    mixture: GaussianMixture, dimension: int, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Rows class after class, in a multiple of the mixture's dimension."""
    copies = copies_of(mixture, dimension)
    block = _block(mixture, copies, tuple(counts.sum(axis=0)))
    return np.hstack([block.sample(int(counts.sum()), rng=rng)[0] for _ in range(copies)])


@lru_cache(maxsize=1)
def _block(mixture: GaussianMixture, copies: int, sizes: tuple[int, ...]) -> GaussianMixture:
    block = for_distances(mixture).block(copies)
    return GaussianMixture(block.means, block.covariances, sizes)
