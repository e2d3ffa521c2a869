"""Semi-supervised classification on the graph of a distance kernel.

Each method gives the unlabelled samples scores φ that are a matrix of kernel values times some
coefficients. The same sum scores a new sample, so `predict` agrees with `transduction_` on them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from typing import Any, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.linalg import eigh, lstsq
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from rmtsym._core.errors import ConvergenceError, InvalidValueError
from rmtsym._core.exact import exact, integer, positive
from rmtsym._core.sizes import slices
from rmtsym.estimators._input import Distances, all_or_nothing, limited, number, own_errors, samples
from rmtsym.estimators._labels import indicators, labelled
from rmtsym.models._clustering import graph

_BLOCK = 1000  # new samples at a time
_CLIP = np.log(1e6)  # an iterated matrix has its eigenvalues within this of 1, in the logarithm


class _GraphClassifier(ClassifierMixin, BaseEstimator, ABC):
    kernel: sp.Expr | None

    @abstractmethod
    def _solve(self, K: np.ndarray, known: np.ndarray, members: np.ndarray) -> np.ndarray:
        """The scores of all samples, given the class indicators of the known. It overwrites K."""

    @abstractmethod
    def _extend(self, K: np.ndarray) -> np.ndarray:
        """The scores of new samples, from their kernel values against the old."""

    def fit(
        self, X: ArrayLike, y: ArrayLike, *, classes: Collection[Hashable] | None = None
    ) -> Self:
        """Classify the rows of X for which y is −1, from all the rows and the other labels.

        A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The labelled and the unlabelled samples.
        y : array_like, shape (samples,)
            The label of each row, or −1 for a row without one.
        classes : array_like or set, optional
            The classes that you expect, so that one without labels raises.

        Returns
        -------
        self
            The estimator, with ``classes_``, ``transduction_`` and ``scores_`` set.

        Raises
        ------
        ValueError
            If X or a parameter is invalid, y has fewer than two classes or does not match
            ``classes``, or the kernel does not decrease at the mean squared distance.
        ConvergenceError
            If the graph and the labels do not determine the scores, as when a narrow kernel cuts
            samples off from every label.
        TooLargeError
            If X has more than 20 000 rows.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import LaplacianClassifier
        >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
        >>> y = [3, -1, -1, -1, -1, -1, -1, 7]
        >>> LaplacianClassifier().fit(X, y, classes=[3, 7]).transduction_
        array([3, 3, 3, 3, 7, 7, 7, 7])
        """
        with all_or_nothing(self):
            X = samples(self, X, fitting=True)
            self.classes_, known, members = indicators(y, len(X), classes)
            self._distances = Distances(self.kernel, X)
            if self._distances.slope >= 0 or self._distances.flat:
                raise InvalidValueError(
                    f"kernel must be decreasing near τ, for close samples to get like scores, but "
                    f"{self._distances}. Pass one such as exp(-u/2)."
                )
            self.scores_ = _decisions(self._solve(self._distances(), known, members))
            self.transduction_ = self._choose(self.scores_)
            self.transduction_[known] = self.classes_[members.argmax(axis=1)]
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The scores of new samples, from their kernel values against the fitted ones.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The samples, with the columns of the fitted data.

        Returns
        -------
        ndarray, shape (samples,) or (samples, classes)
            A score for each row and class. For two classes it is the second's less the first's.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If X has other columns, or a row so far away that its kernel values are all 0.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import LaplacianClassifier
        >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
        >>> classifier = LaplacianClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7])
        >>> np.sign(classifier.decision_function([[-1] * 50, [1] * 50]))
        array([-1.,  1.])
        """
        check_is_fitted(self)
        X = samples(self, X, fitting=False)
        blocks = (self._distances(X[rows]) for rows in slices(len(X), _BLOCK))
        return _decisions(np.vstack([self._extend(_in_reach(K)) for K in blocks]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the highest score, for each new sample.

        The samples join the fitted graph without changing it.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The samples, with the columns of the fitted data.

        Returns
        -------
        ndarray, shape (samples,)
            One of ``classes_`` for each row.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If X has other columns, or a row so far away that its kernel values are all 0.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import LaplacianClassifier
        >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
        >>> classifier = LaplacianClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7])
        >>> classifier.predict([[-1] * 50, [1] * 50])
        array([3, 7])
        """
        return self._choose(self.decision_function(X))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of `predict` on the rows that have a label.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The samples, with the columns of the fitted data.
        y : array_like, shape (samples,)
            The true labels. Rows marked −1 do not count.
        sample_weight : array_like, shape (samples,), optional
            The weight of each row.

        Returns
        -------
        float
            The weighted fraction of the labelled rows that are predicted correctly.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        ValueError
            If no row has a label, the lengths differ, or `predict` refuses X.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import LaplacianClassifier
        >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
        >>> classifier = LaplacianClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7])
        >>> classifier.score(X, [3, 3, -1, -1, -1, -1, 7, 7])
        1.0
        """
        predicted = self.predict(X)
        known, labels = labelled(y, len(predicted))
        if not known.any():
            raise InvalidValueError("y must have a label to score against, got only -1.")
        with own_errors():
            check_consistent_length(known, sample_weight)
            weights = None if sample_weight is None else np.asarray(sample_weight)[known]
            return accuracy_score(labels, predicted[known], sample_weight=weights)

    def _choose(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_[
            scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        ]


class LaplacianClassifier(_GraphClassifier):
    r"""Semi-supervised classification by Laplacian regularisation, without its two biases.

    Parameters
    ----------
    kernel : sympy.Expr, optional
        f, as an expression in one symbol. It must not be negative, and must decrease at the mean
        squared distance τ. By default it is exp(−u/τ).
    exponent : float, default -1.0
        α. In high dimension it must be within O(1/√p) of −1, or else the class with the smaller
        spread wins. 0 is the standard Laplacian and −1/2 the symmetric one.
    power : int, default 1
        m, for the iterated form with Lᵐ in the place of L (after Zhou and Belkin 2011). It may
        run into the thousands: the eigenvalues of Lᵐ are kept within 1e±6 times its second least.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The sorted labels, without −1.
    transduction_ : ndarray, shape (samples,)
        The label of each fitted row, as given or as found.
    scores_ : ndarray, shape (samples,) or (samples, classes)
        The scores of the fitted rows, in the form of `decision_function`.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    rmtsym.models.LaplacianRegularization : Its accuracy on a Gaussian mixture.

    Notes
    -----
    In dimension p, the scores φ minimise (Mai and Couillet 2018)

    .. math::

        \sum_{i, j} K_{ij} \, (d_i^\alpha \varphi_i - d_j^\alpha \varphi_j)^2, \qquad
        K_{ij} = f(\|x_i - x_j\|^2 / p), \qquad d = K 1,

    with φ held at the labels y where they are known. With D = diag(d) and L = I − D^(−1−α) K D^α,
    that is φᵤ = −Lᵤᵤ⁻¹ Lᵤₗ y. The labels of a class are 1 over their number, or else the class with
    most labels would win.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.estimators import LaplacianClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
    >>> LaplacianClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7]).transduction_
    array([3, 3, 3, 3, 7, 7, 7, 7])
    """

    def __init__(
        self, kernel: sp.Expr | None = None, *, exponent: float = -1.0, power: int = 1
    ) -> None:
        self.kernel = kernel
        self.exponent = exponent
        self.power = power

    def _solve(self, K: np.ndarray, known: np.ndarray, members: np.ndarray) -> np.ndarray:
        # In ψ = d^(α + 1/2) φ, every exponent has the symmetric Laplacian I − D^(−1/2) K D^(−1/2).
        self._tilt = number(self.exponent, "exponent", exact) + 0.5
        power = limited(self.power, "power")
        degrees = graph.normalise(_non_negative(K))
        self._degree = degrees.mean()
        factors = self._factors(degrees)
        labels = _balanced(members) * factors[known]
        if power == 1:
            scores = coefficients = graph.propagate(K, known, labels, 1)
        else:
            values, vectors = eigh(K.T, overwrite_a=True)
            if (gap := 1 - values[-2]) < graph.ROUND_OFF:
                raise ConvergenceError(
                    f"a power above 1 needs a connected graph, but the Laplacian's second "
                    f"eigenvalue is {gap:.1e}. Widen the kernel."
                )
            scores, coefficients = _iterated(values, vectors, 1, gap, power, known, labels)
        self._coefficients = coefficients / np.sqrt(degrees)[:, None]
        return scores / factors

    def _extend(self, K: np.ndarray) -> np.ndarray:
        degrees = _non_negative(K).sum(axis=1)
        return K @ self._coefficients / np.sqrt(degrees)[:, None] / self._factors(degrees)

    def _factors(self, degrees: np.ndarray) -> np.ndarray:
        logarithms = self._tilt * np.log(degrees / self._degree)
        if np.abs(logarithms).max() > 600:
            raise InvalidValueError(
                f"exponent is {self.exponent}, and the degrees to that power are beyond the range "
                f"of a double. Pass an exponent near −1."
            )
        return np.exp(logarithms)[:, None]


class CenteredKernelClassifier(_GraphClassifier):
    r"""Semi-supervised classification with a centred kernel, which gains from unlabelled data.

    Parameters
    ----------
    kernel : sympy.Expr, optional
        f, as an expression in one symbol. It must decrease at the mean squared distance τ. By
        default it is exp(−u/τ).
    epsilon : float, optional
        ε, from 1e-9 to 1e9, which sets α = (1 + ε) λmax(K̃ᵤᵤ). A small ε trusts the unlabelled data,
        as spectral clustering does, and a large one only the labels, as the Laplacian does. By
        default it is 0.03 for two classes. For k classes it grows by 4m(1 − λₖ₋₁/λmax), as the
        first of the k − 1 eigenvectors that they need would otherwise drown the others.
    power : int, default 1
        m, for the iterated form with (αI − K̃)ᵐ in the place of αI − K̃. Above 1, α is
        (1 + ε) λmax(K̃), and the eigenvalues of the power are kept within 1e12 times its least.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The sorted labels, without −1.
    transduction_ : ndarray, shape (samples,)
        The label of each fitted row, as given or as found.
    scores_ : ndarray, shape (samples,) or (samples, classes)
        The scores of the fitted rows, in the form of `decision_function`.
    n_features_in_ : int
        The number of columns of X.

    See Also
    --------
    rmtsym.models.CenteredKernelRegularization : Its accuracy on two Gaussian classes.

    Notes
    -----
    With Kᵢⱼ = f(‖xᵢ − xⱼ‖²/p), P = I − 11ᵀ/n and K̃ = PKP, the scores φ minimise Σ K̃ᵢⱼ (φᵢ − φⱼ)²,
    with φ held at the centred labels y where they are known, and ‖φᵤ‖ fixed. That is (Mai and
    Couillet 2021)

    .. math:: \varphi_u = (\alpha I - \tilde K_{uu})^{-1} \tilde K_{ul} \, y.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.estimators import CenteredKernelClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
    >>> CenteredKernelClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7]).transduction_
    array([3, 3, 3, 3, 7, 7, 7, 7])
    """

    def __init__(
        self, kernel: sp.Expr | None = None, *, epsilon: float | None = None, power: int = 1
    ) -> None:
        self.kernel = kernel
        self.epsilon = epsilon
        self.power = power

    def _solve(self, K: np.ndarray, known: np.ndarray, members: np.ndarray) -> np.ndarray:
        power = limited(self.power, "power")
        epsilon = None if self.epsilon is None else number(self.epsilon, "epsilon", positive)
        if epsilon is not None and not 1e-9 <= epsilon <= 1e9:
            raise InvalidValueError(f"epsilon must be between 1e-9 and 1e9, got {self.epsilon}.")
        noise = graph.ROUND_OFF * np.linalg.norm(K)
        if np.abs(K).sum() - np.abs(K.diagonal()).sum() <= noise:
            raise InvalidValueError(
                "kernel is 0 between all the samples, to working precision. Widen it, or rescale X."
            )
        self._means = graph.centre(K)
        if power == 1:
            free = known if known.all() else ~known
            values = eigh(K[np.ix_(free, free)].T, eigvals_only=True, overwrite_a=True)
        else:
            values, vectors = eigh(K.T, overwrite_a=True)
        if values[-1] <= noise:
            raise InvalidValueError(
                f"the centred kernel must have an eigenvalue clear above 0, got at most "
                f"{values[-1]:.1e}. Pass unlabelled samples away from the mean of X."
            )
        if epsilon is None:
            least = values[1 - members.shape[1] :][0]  # of those that the classes need
            epsilon = 0.03 + 4 * power * (1 - least / values[-1])
        alpha, labels = (1 + epsilon) * values[-1], _balanced(members)
        if power == 1:
            scores = graph.propagate(K, known, labels, alpha)
            self._coefficients = scores / alpha
        else:
            gap = epsilon * values[-1] * np.exp(_CLIP / power)
            scores, self._coefficients = _iterated(
                values, vectors, alpha, gap, power, known, labels
            )
        return scores

    def _extend(self, K: np.ndarray) -> np.ndarray:
        K = K - self._means
        return (K - K.mean(axis=1, keepdims=True)) @ self._coefficients


class ManifoldClassifier(_GraphClassifier):
    """Semi-supervised classification by least squares on a graph's smoothest eigenvectors.

    Parameters
    ----------
    kernel : sympy.Expr, optional
        f, as an expression in one symbol. It must not be negative, and must decrease at the mean
        squared distance τ. By default it is exp(−u/τ).
    n_components : int, optional
        The number of eigenvectors, by default that of the classes, and at most that of the labels.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The sorted labels, without −1.
    transduction_ : ndarray, shape (samples,)
        The label of each fitted row, as given or as found.
    scores_ : ndarray, shape (samples,) or (samples, classes)
        The scores of the fitted rows, in the form of `decision_function`.
    n_features_in_ : int
        The number of columns of X.

    Notes
    -----
    Let Kᵢⱼ = f(‖xᵢ − xⱼ‖²/p) and D = diag(K1). The class indicators of the labelled samples are
    fitted on the eigenvectors of

    .. math:: I - D^{-1/2} K D^{-1/2}

    with the least eigenvalues, the trivial one included (after Belkin and Niyogi 2004).

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.estimators import ManifoldClassifier
    >>> X = np.random.default_rng(0).normal(size=(8, 50)) + np.repeat([-1, 1], 4)[:, None]
    >>> ManifoldClassifier().fit(X, [3, -1, -1, -1, -1, -1, -1, 7]).transduction_
    array([3, 3, 3, 3, 7, 7, 7, 7])
    """

    def __init__(self, kernel: sp.Expr | None = None, *, n_components: int | None = None) -> None:
        self.kernel = kernel
        self.n_components = n_components

    def _solve(self, K: np.ndarray, known: np.ndarray, members: np.ndarray) -> np.ndarray:
        n, count = len(K), members.shape[1] if self.n_components is None else self.n_components
        if (count := integer(count, "n_components", least=1)) > len(members):
            raise InvalidValueError(
                f"n_components must be at most the {len(members)} labels, got {count}."
            )
        degrees = graph.normalise(_non_negative(K))
        values, vectors = eigh(K.T, subset_by_index=(max(n - count - 1, 0), n - 1))
        tied = count < n and values[1] - values[0] < graph.ROUND_OFF
        values, vectors = values[-count:], vectors[:, -count:]
        fit, _, _, singular = lstsq(vectors[known], members)
        if tied or min(np.abs(values).min(), singular[-1]) < graph.ROUND_OFF:
            raise ConvergenceError(
                f"the graph and the labels do not determine a fit on {count} eigenvectors. Widen "
                f"a kernel that cuts samples off from every label, or change n_components."
            )
        self._coefficients = (vectors / values) @ fit / np.sqrt(degrees)[:, None]
        return vectors @ fit

    def _extend(self, K: np.ndarray) -> np.ndarray:
        return K @ self._coefficients / np.sqrt(_non_negative(K).sum(axis=1, keepdims=True))


def _balanced(members: np.ndarray) -> np.ndarray:
    """Labels that sum to 0. Each class has the weight 1, whatever its number of labels."""
    return members / members.sum(axis=0) - 1 / len(members)


def _decisions(scores: np.ndarray) -> np.ndarray:
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def _non_negative(K: np.ndarray) -> np.ndarray:
    if K.min() < 0:
        raise InvalidValueError(
            f"kernel must not be negative, as it weighs the edges of a graph, got {K.min():.3g} "
            f"for a pair of samples. Add a constant to it, or use CenteredKernelClassifier."
        )
    return K


def _in_reach(K: np.ndarray) -> np.ndarray:
    if (np.abs(K).max(axis=1) < np.finfo(float).tiny).any():
        raise InvalidValueError(
            "X has a row so far from the fitted samples that the kernel is 0 for all of them. "
            "Drop it, or widen the kernel."
        )
    return K


def _iterated(
    values: np.ndarray,
    vectors: np.ndarray,
    alpha: float,
    unit: float,
    power: int,
    known: np.ndarray,
    labels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The scores G₋ₗ Gₗₗ⁻¹ y for G = g(K) = ((αI − K)/unit)^(−m), and their coefficients on K.

    Gₗₗ has twelve decades of eigenvalues, so the system is solved through its square root. Off the
    diagonal G is K·h(K), with the divided difference h(ν) = (g(ν) − g(0))/ν.
    """

    def gain(value: Any) -> np.ndarray:
        distance = np.maximum((alpha - value) / unit, np.finfo(float).tiny)
        return np.exp(np.clip(-power * np.log(distance), -_CLIP, _CLIP))

    root = np.sqrt(gain(values))
    fit = lstsq(vectors[known] * root, labels, lapack_driver="gelsy")[0]
    slope = np.zeros_like(values)
    np.divide(root**2 - gain(0), values, out=slope, where=np.abs(values) > graph.ROUND_OFF * alpha)
    return vectors @ (root[:, None] * fit), vectors @ ((slope / root)[:, None] * fit)
