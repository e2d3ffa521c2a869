"""Spectral clustering: k-means on the extreme eigenvectors of a kernel matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans

from rmtsym._core.arrays import generator
from rmtsym._core.errors import ConvergenceError, InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import integer, non_negative
from rmtsym._core.types import Seed
from rmtsym.activations import Activation, relu
from rmtsym.estimators._input import (
    Distances,
    all_or_nothing,
    limited,
    names,
    number,
    own_errors,
    samples,
)
from rmtsym.models._clustering import graph

_BLOCK = 500  # random features at a time
_SIDES = {"auto": 0, "largest": 1, "smallest": -1}


class _SpectralClustering(ClusterMixin, BaseEstimator, ABC):
    n_clusters: int
    n_components: int | None
    random_state: Seed

    @abstractmethod
    def _matrix(self, X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        """A symmetric matrix, a trivial eigenvector of it, and 1 or −1 for the end to look at."""

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, *, sources: ArrayLike | None = None
    ) -> Self:
        """Cluster the rows of X, by k-means on the extreme eigenvectors of their kernel matrix.

        A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The data.
        y : None
            Ignored.
        sources : array_like, shape (samples,), optional
            The name of each row's source. The eigenvectors are then averaged over the rows of a
            source, which divides their noise variance by the number of those rows, and the sources
            are clustered.

        Returns
        -------
        self
            The estimator, with ``labels_``, ``embedding_`` and ``eigenvalues_`` set.

        Raises
        ------
        ValueError
            If X, ``sources`` or a parameter is invalid, or the eigenvectors tell apart fewer than
            ``n_clusters`` samples or sources.
        ConvergenceError
            If the eigenvectors are not determined, as the last eigenvalue ties with the next.
        TooLargeError
            If X has more than 20 000 rows.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import KernelSpectralClustering
        >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
        >>> fitted = KernelSpectralClustering(random_state=0).fit(X, sources=list("aabbccdd"))
        >>> fitted.labels_ == fitted.labels_[0]
        array([ True,  True,  True,  True, False, False, False, False])
        """
        with all_or_nothing(self):
            X, rng = samples(self, X, fitting=True), generator(self.random_state)
            source = _source_numbers(sources, len(X))
            clusters = integer(self.n_clusters, "n_clusters", least=1)
            count = max(clusters - 1, 1) if self.n_components is None else self.n_components
            if (count := integer(count, "n_components", least=1)) >= len(X):
                raise InvalidValueError(
                    f"n_components, by default n_clusters − 1, must be below the {len(X)} samples, "
                    f"got {count}."
                )
            self.eigenvalues_, vectors = _extreme(*self._matrix(X, rng), count)
            sizes = np.bincount(source)
            means = np.column_stack([np.bincount(source, v) / sizes for v in vectors.T])
            if (distinct := len(np.unique(means.round(12), axis=0))) < clusters:
                raise InvalidValueError(
                    f"n_clusters must be at most the {distinct} samples or sources that the "
                    f"eigenvectors tell apart, got {clusters}."
                )
            k_means = KMeans(clusters, n_init=10, random_state=rng.integers(2**32))
            self.labels_ = k_means.fit_predict(means, sample_weight=sizes)[source]
            self.embedding_ = means[source]
        return self


class KernelSpectralClustering(_SpectralClustering):
    r"""Spectral clustering by the normalised Laplacian of a distance kernel.

    Parameters
    ----------
    n_clusters : int, default 2
        The number of clusters.
    kernel : sympy.Expr, optional
        f, as an expression in one symbol. By default it is exp(−u/τ), where τ is the mean squared
        distance. f(τ) and the degrees must be positive.
    normalize : bool, default False
        Whether to scale each row to the norm √p, so that u is the squared distance of unit vectors.
        A kernel with f′(τ) = 0, which separates classes by the shapes of their covariances, needs
        this (Couillet and Kammoun 2016).
    side : {"auto", "largest", "smallest"}, default "auto"
        The end of the spectrum to use. Means show at the end that has the sign of −f′, and
        covariances at that of f″. "auto" is the former, unless f′(τ) = 0.
    n_components : int, optional
        The number of eigenvectors, by default n_clusters − 1 and at least 1.
    random_state : int or numpy.random.Generator, optional
        The seed or generator for k-means.

    Attributes
    ----------
    labels_ : ndarray, shape (samples,)
        The cluster of each row.
    embedding_ : ndarray, shape (samples, n_components)
        The unit eigenvectors, averaged over the rows of each source.
    eigenvalues_ : ndarray, shape (n_components,)
        Their eigenvalues, the most extreme first.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    rmtsym.models.LaplacianClustering : Its spectrum and error on a Gaussian mixture.

    Notes
    -----
    For n samples in dimension p, it runs k-means on eigenvectors of (Couillet and Benaych-Georges
    2016)

    .. math::

        L = n \, D^{-1/2} \Big( K - \frac{d d^\top}{d^\top 1} \Big) D^{-1/2}, \qquad
        K_{ij} = f(\|x_i - x_j\|^2 / p),

    where d = K1 and D = diag(d). In high dimension only f, f′ and f″ at τ matter.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.estimators import KernelSpectralClustering
    >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
    >>> labels = KernelSpectralClustering(random_state=0).fit_predict(X)
    >>> labels == labels[0]
    array([ True,  True,  True,  True, False, False, False, False])
    """

    def __init__(
        self,
        n_clusters: int = 2,
        kernel: sp.Expr | None = None,
        *,
        normalize: bool = False,
        side: str = "auto",
        n_components: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.normalize = normalize
        self.side = side
        self.n_components = n_components
        self.random_state = random_state

    def _matrix(self, X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        if not isinstance(self.side, str) or self.side not in _SIDES:
            raise InvalidValueError(f"side must be one of {list(_SIDES)}, got {shown(self.side)}.")
        if not isinstance(self.normalize, bool | np.bool_):
            raise InvalidTypeError(f"normalize must be True or False, got {shown(self.normalize)}.")
        kernel = Distances(self.kernel, _on_the_sphere(X) if self.normalize else X)
        if kernel.flat and not self.normalize:
            raise InvalidValueError(
                f"a kernel that turns at τ needs rows of equal norm, as the noise of the norms "
                f"hides the classes: {kernel}. Pass normalize=True and a kernel with f′(2) = 0."
            )
        matrix = kernel()
        degrees = graph.normalise(matrix)
        matrix *= len(X)
        weight = kernel.curvature if kernel.flat else -kernel.slope
        return matrix, np.sqrt(degrees), _SIDES[self.side] or (1 if weight > 0 else -1)


class AlphaBetaClustering(_SpectralClustering):
    r"""Spectral clustering by the α-β kernel, which weighs means against covariances.

    Parameters
    ----------
    n_clusters : int, default 2
        The number of clusters.
    alpha, beta : float, default 1.0
        The weights of differences in mean and in covariance: not negative, and not both 0. Only
        their ratio matters, and it is meant for entries of variance about 1.
    n_components : int, optional
        The number of eigenvectors, by default n_clusters − 1 and at least 1.
    random_state : int or numpy.random.Generator, optional
        The seed or generator for k-means.

    Attributes
    ----------
    labels_ : ndarray, shape (samples,)
        The cluster of each row.
    embedding_ : ndarray, shape (samples, n_components)
        The unit eigenvectors, averaged over the rows of each source.
    eigenvalues_ : ndarray, shape (n_components,)
        Their eigenvalues, the most extreme first.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    rmtsym.models.AlphaBetaKernel : Its spectrum, error and best α/β on a Gaussian mixture.

    Notes
    -----
    With the data centred, Kᵢⱼ = f(xᵢᵀxⱼ/p) and Kᵢᵢ = 0. It runs k-means on the top eigenvectors of
    (Tiomoko Ali, Kammoun and Couillet 2018)

    .. math::

        \sqrt{p} \, (P K P + \tau f'(0) P), \qquad f(u) = \frac{\alpha u}{\sqrt{p}} + \beta u^2,

    where P = I − 11ᵀ/n and τ is the mean of ‖x‖²/p.

    Examples
    --------
    Two classes of 20 rows differ only in their covariances:

    >>> import numpy as np
    >>> from rmtsym.estimators import AlphaBetaClustering
    >>> spreads = np.repeat([[2, 0.5], [0.5, 2]], 20, axis=0).repeat(50, axis=1)
    >>> X = spreads * np.random.default_rng(0).normal(size=(40, 100))
    >>> labels = AlphaBetaClustering(alpha=0, beta=1, random_state=0).fit_predict(X)
    >>> np.flatnonzero(np.diff(labels))
    array([19])
    """

    def __init__(
        self,
        n_clusters: int = 2,
        alpha: float = 1.0,
        beta: float = 1.0,
        *,
        n_components: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.alpha = alpha
        self.beta = beta
        self.n_components = n_components
        self.random_state = random_state

    def _matrix(self, X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        alpha = number(self.alpha, "alpha", non_negative)
        beta = number(self.beta, "beta", non_negative)
        if alpha == beta == 0:
            raise InvalidValueError("alpha and beta are both 0. Make at least one positive.")
        X, p = X - X.mean(axis=0), X.shape[1]
        matrix = X @ X.T / p
        tau = matrix.diagonal().mean()
        matrix *= alpha + beta * np.sqrt(p) * matrix
        np.fill_diagonal(matrix, alpha * tau)
        graph.centre(matrix)
        return matrix, np.ones(len(X)), 1


class RandomFeatureClustering(_SpectralClustering):
    r"""Spectral clustering by the Gram matrix of random features.

    X is taken as it is, so scale it to rows of norm about 1. The origin matters: on centred data an
    even activation cannot see the means.

    Parameters
    ----------
    n_clusters : int, default 2
        The number of clusters.
    activation : Activation, optional
        σ. By default it is the ReLU.
    n_features : int, optional
        N, at most 10⁶. By default it is infinite: the matrix is the activation's kernel, and no W
        is drawn.
    n_components : int, optional
        The number of eigenvectors, by default n_clusters − 1 and at least 1.
    random_state : int or numpy.random.Generator, optional
        The seed or generator for W and for k-means.

    Attributes
    ----------
    labels_ : ndarray, shape (samples,)
        The cluster of each row.
    embedding_ : ndarray, shape (samples, n_components)
        The unit eigenvectors, averaged over the rows of each source.
    eigenvalues_ : ndarray, shape (n_components,)
        Their eigenvalues, the most extreme first.
    n_features_in_ : int
        The number of columns of X.

    Notes
    -----
    It runs k-means on the top eigenvectors of (Liao and Couillet 2018)

    .. math:: \frac{1}{N} P F F^\top P, \qquad F = \sigma(X W^\top),

    where W has N rows of N(0, 1) entries, and P = I − 11ᵀ/n.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.activations import erf
    >>> from rmtsym.estimators import RandomFeatureClustering
    >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
    >>> labels = RandomFeatureClustering(2, erf, n_features=64, random_state=0).fit_predict(X / 10)
    >>> np.flatnonzero(np.diff(labels))
    array([3])
    """

    def __init__(
        self,
        n_clusters: int = 2,
        activation: Activation | None = None,
        n_features: int | None = None,
        *,
        n_components: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.activation = activation
        self.n_features = n_features
        self.n_components = n_components
        self.random_state = random_state

    def _matrix(self, X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Any, int]:
        activation = relu if self.activation is None else self.activation
        if not isinstance(activation, Activation):
            raise InvalidTypeError(
                f"activation must be an Activation, got {shown(activation)}. Take one from "
                f"rmtsym.activations, or wrap a function as Activation(function)."
            )
        if self.n_features is None:
            matrix = activation.kernel(X)
        else:
            count = limited(self.n_features, "n_features")
            matrix = np.zeros((len(X), len(X)))
            for start in range(0, count, _BLOCK):
                W = rng.standard_normal((min(_BLOCK, count - start), X.shape[1]))
                features = activation(X @ W.T) / np.sqrt(count)
                if (size := np.abs(features).max()) > 1e100:
                    raise InvalidValueError(
                        f"activation gives features of size {size:.1e}, too large to multiply. "
                        f"Scale X to rows of norm about 1."
                    )
                matrix += features @ features.T
        graph.centre(matrix)
        return matrix, np.ones(len(X)), 1


def _on_the_sphere(X: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.mean(X**2, axis=1, keepdims=True))
    if not sizes.all():
        raise InvalidValueError(
            f"normalize needs rows that are not 0, but row {sizes.argmin()} of X is. Drop it."
        )
    X = X / sizes
    if np.ptp(X, axis=0).max() < graph.ROUND_OFF:
        raise InvalidValueError(
            "normalize needs rows that differ in direction, but those of X don't."
        )
    return X


def _source_numbers(sources: Any, n: int) -> np.ndarray:
    """The source of each row, counted from 0."""
    if sources is None:
        return np.arange(n)
    with own_errors():
        sources = np.asarray(names(sources))
        if sources.shape != (n,) or any(name is None or name != name for name in sources):
            raise ValueError(
                f"sources must name the source of each of the {n} rows of X, with none missing, "
                f"got {shown(sources)} of shape {sources.shape}."
            )
        return np.unique(sources, return_inverse=True)[1]


def _extreme(
    matrix: np.ndarray, trivial: np.ndarray, side: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenpairs at one end, but for the trivial one. The matrix is overwritten."""
    n, size = len(matrix), max(matrix.max(), -matrix.min())
    matrix /= side * (size or 1)
    # Deflated to 0, the trivial eigenvalue might still be extreme. So it goes past the other end.
    norm = np.linalg.norm(matrix)
    matrix -= np.outer(trivial, 3 * norm / (trivial @ trivial) * trivial)
    values, vectors = eigh(matrix.T, subset_by_index=(n - count - 1, n - 1), overwrite_a=True)
    if values[1] - values[0] <= graph.ROUND_OFF * norm:
        raise ConvergenceError(
            f"the eigenvectors are not determined, as eigenvalues {count} and {count + 1} are "
            f"equal to working precision. A kernel that is too narrow, too wide or of low rank "
            f"does this. Change it, the scale of X, or n_components."
        )
    return side * size * values[:0:-1], vectors[:, :0:-1]
