"""Spectral clustering with the normalised Laplacian of a distance kernel."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from rmtsym import covariance
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import exact
from rmtsym.laws import Law
from rmtsym.models._clustering import graph, kernels
from rmtsym.models._clustering.base import Clustering
from rmtsym.models._clustering.classes import Classes, for_distances
from rmtsym.models._clustering.outliers import Outlier, Spiked, gram_law
from rmtsym.models._clustering.unequal_covariances import Unequal

_EQUAL_TRACES = 1e-12  # relatively, which leaves room for round-off only
_SECOND_ORDER = 2.5  # the constant in the bias of order 1/p, measured on random mixtures
# The bias for each unit of `_tilt`: of an eigenvector's entries, and of the error over its root.
# The second was measured at up to 0.29, for seven kernels and shares from 0.1 to 0.3.
_TILT_OF_ENTRIES, _TILT_OF_ERROR = 1 / 2, 1 / 3


class Expansion(NamedTuple):
    """The coefficients of the Laplacian's equivalent. See `LaplacianClustering.coefficients`."""

    distance: float | sp.Expr
    scale: float | sp.Expr
    trace_weight: float | sp.Expr
    shape_weight: float | sp.Expr
    shift: float | sp.Expr


@dataclass(frozen=True, eq=False, repr=False)
class LaplacianClustering(Clustering):
    r"""Spectral clustering of a Gaussian mixture by the normalised Laplacian of a distance kernel.

    The n samples have the dimension p = ratio·n. All ‖xᵢ − xⱼ‖²/p are near τ = 2 tr C°/p, where C°
    is the pooled covariance, so only the kernel's expansion at τ matters.

    Parameters
    ----------
    kernel : sympy.Expr or sympy.Lambda
        f, as an expression in one symbol, or a Lambda that may have parameters. It needs f(τ) > 0
        and f′(τ) ≠ 0.
    mixture : GaussianMixture
        The classes, whose means differ by order 1 and traces by order √p.
    ratio : float, array_like or sympy.Expr
        The dimension over the number of samples.

    Raises
    ------
    TypeError
        If ``kernel`` is not a sympy expression, or ``mixture`` is not a `GaussianMixture`.
    ValueError
        If the kernel is not as above, the classes are too far apart for the expansion, or the
        variance is spread over fewer than 10 dimensions.

    See Also
    --------
    rmtsym.estimators.KernelSpectralClustering : The method itself, for your data.

    Notes
    -----
    The matrix is (Couillet and Benaych-Georges 2016)

    .. math::

        L = n \, D^{-1/2} \Big( K - \frac{d d^\top}{d^\top 1} \Big) D^{-1/2}, \qquad
        K_{ij} = f(\|x_i - x_j\|^2 / p),

    where K keeps its diagonal, d = K1 and D = diag(d). Errors are of order 1/√p, or 1/p if the
    traces are equal.

    Examples
    --------
    >>> import sympy as sp
    >>> import rmtsym as rmt
    >>> from rmtsym.models import LaplacianClustering
    >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
    >>> kernel = sp.exp(-sp.Symbol("u") / 2)
    >>> model = LaplacianClustering(kernel, mixture, ratio=2)
    >>> print(f"{model.alignment():.3f} {model.error():.3f}")
    0.593 0.114
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.coefficients()

    def coefficients(self) -> Expansion:
        """The mean squared distance τ, and the weights in `equivalent`, from f, f′ and f″ at τ.

        Returns
        -------
        Expansion
            A named tuple of floats, or of formulas if the kernel has parameters:

            - ``distance``, τ;
            - ``scale``, κ = −2f′/f;
            - ``trace_weight``, a = f′/(2f) − f″/(2f′), which is 0 for a Gaussian kernel;
            - ``shape_weight``, b = −f″/f′;
            - ``shift``, F = (f(0) − f + τf′)/f.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> np.round(LaplacianClustering(kernel, mixture, ratio=2).coefficients(), 3)
        array([2.   , 1.   , 0.   , 0.5  , 0.718])
        """
        return self._expansion

    @cached_property
    def _expansion(self) -> Expansion:
        tau = exact(2 * self._classes.variance, "the mean squared distance")
        f, f1, f2 = kernels.derivatives(self.kernel, tau)
        f0 = kernels.on_diagonal(self.kernel)
        if f.is_positive is False:
            raise InvalidValueError(
                f"kernel must be positive at the mean squared distance {float(tau):.6g}, got "
                f"{sp.N(f, 3)}. Add a constant to it."
            )
        if f1.is_zero:
            raise InvalidValueError(
                f"kernel must have a slope at the mean squared distance {float(tau):.6g}, got 0 "
                f"for {self.kernel.expr}. Use SubspaceClustering."
            )
        weights = -2 * f1 / f, f1 / (2 * f) - f2 / (2 * f1), -f2 / f1, (f0 - f + tau * f1) / f
        return Expansion(*kernels.numbers_or_formulas(tau, *weights))

    def bulk(self) -> Law:
        """The limiting spectrum of `matrix`, without its outliers.

        Returns
        -------
        Law
            κ times the spectrum of XXᵀ/p, plus F, with the `coefficients` κ and F.

        Raises
        ------
        ValueError
            If ``ratio`` is an array, or the kernel is too flat or too narrow for the dimension.
            Also if the model has symbols and the covariances are not multiples of one matrix.
        TooLargeError
            If the covariances do not commute, or have too many distinct eigenvalues. The other
            predictions have no such limit.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LaplacianClustering
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> kernel = sp.exp(-sp.Symbol("u") / 2)
        >>> bulk = LaplacianClustering(kernel, mixture, ratio=2).bulk()
        >>> np.array(bulk.support(), float).round(3)
        array([[0.804, 3.632]])
        """
        law = super().bulk()
        if not self._classes.alike:
            try:
                law.mean()
            except TooLargeError as error:
                raise TooLargeError(
                    "the covariances do not commute, or have too many distinct eigenvalues, for "
                    "their law to be shifted and scaled. Take rmtsym.covariance.per_sample of "
                    "them: its positive x are the bulk's scale·x/ratio + shift, with the "
                    "coefficients(). The other predictions have no such limit."
                ) from error
        return law

    def equivalent(self, X: ArrayLike, labels: ArrayLike) -> np.ndarray:
        """The expansion of `matrix` around τ, which is within order 1/√p of it in norm.

        Parameters
        ----------
        X : array_like, shape (samples, p)
            The data, with at least two rows, in the mixture's dimension p.
        labels : array_like of int, shape (samples,)
            The class of each row, counted from 0.

        Returns
        -------
        ndarray, shape (samples, samples)
            P(κ·(XXᵀ/p + a·ssᵀ + b·T/p) + F)P, with the `coefficients` κ, a, b and F. P centres,
            sᵢ = ‖xᵢ − x̄‖²/p, and Tᵢⱼ = tr (Cᵢ − C°)(Cⱼ − C°)/p, where Cᵢ is the covariance of the
            class of sample i, scaled to the trace of C°.

        Raises
        ------
        ValueError
            If X or the labels do not fit the mixture, or the kernel has symbols.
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
        >>> model = LaplacianClustering(kernel, mixture, ratio=2)
        >>> X, labels = mixture.sample(50, rng=0)
        >>> L = model.matrix(X)
        >>> difference = L - model.equivalent(X, labels)
        >>> print(f"{np.linalg.norm(difference, 2) / np.linalg.norm(L, 2):.2f}")
        0.08
        """
        X = self._checked_data(X)
        labels, (_, scale, a, b, shift) = self._checked_labels(labels, X), self._expansion
        X, p = X - X.mean(axis=0), X.shape[1]
        s, T = np.sum(X**2, axis=1) / p, self._classes.contrasts[np.ix_(labels, labels)]
        H = X @ X.T / p + a * np.outer(s, s) + b * T / p
        return kernels.centred(scale * H + shift * np.eye(len(X)))

    @property
    def _classes(self) -> Classes:
        return for_distances(self.mixture)

    def _matrix(self, X: np.ndarray) -> np.ndarray:
        return kernels.laplacian(self.kernel, X / X.shape[1] ** 0.5)

    def _bulk(self) -> Law:
        classes, (_, scale, _, _, shift) = self._classes, self._expansion
        if not self.free_symbols:
            self._require_small_remainder()
        if classes.alike:
            return scale * gram_law(classes, self.ratio) + shift
        self._require_numbers("the bulk of covariances with different shapes")
        shapes = classes.shapes if classes.diagonals is None else classes.diagonals
        counts = [
            exact(share, "share") * classes.dimension / self.ratio for share in classes.shares
        ]
        noise = covariance.per_sample(shapes, counts).companion(self.ratio) / self.ratio
        return scale * noise + shift

    def _isolated(self) -> list[Outlier]:
        (ratio,) = map(float, self._doubles("outliers", "ratio"))
        self._require_small_remainder()
        classes, (_, scale, a, b, shift) = self._classes, self._expansion
        # s is the traces of the classes, plus a fluctuation with the variance 2 tr Cₐ²/p².
        fluctuation = 2 * (classes.second_moment + classes.shares @ classes.contrasts.diagonal())
        traces = np.r_[classes.traces, fluctuation**0.5]
        signal = a * np.outer(traces, traces) + block_diag(b * classes.contrasts, 0)
        if classes.alike:
            root = np.sqrt(np.r_[classes.shares, 1])
            found = Spiked(classes, ratio, 1, 0, signal * np.outer(root, root)).outliers()
        else:
            found = Unequal(classes, ratio, signal).outliers()
        mapped = [o._mapped(scale, shift) for o in found if self._clears_the_atom(o, ratio)]
        return sorted(mapped, key=lambda outlier: -outlier.location)

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """With equal traces, the terms of order 1/√p have mean 0, and the bias is of order 1/p."""
        usual = super()._allowance(name, theory, n)
        if np.ptp(self._classes.sizes) > _EQUAL_TRACES or name == "alignment":
            return usual
        return min(usual, self._second_order(name, theory, n))

    def _second_order(self, name: str, theory: float, n: int) -> float:
        """The squares of the dropped terms, and what one eigenvalue does among all the samples."""
        classes, roughness = self._classes, self._roughness
        p, one_sample = classes.effective_dimension * n / self._size, float(self.ratio) / n
        unit = _SECOND_ORDER * (roughness**2 / p + one_sample) + self._past_quadratic(p)
        # The distance between the means adds to τ, which rescales and shifts the whole spectrum.
        separation = classes.shares @ np.sum(classes.means**2, axis=1) / classes.variance
        drift = unit + roughness * separation / n
        mean, deviation = self._cumulants[0], self._cumulants[1] ** 0.5
        kind, _, number = name.partition(" ")
        if kind == "bulk":
            removed = one_sample * np.abs(self._outliers() - mean).sum()
            bend = abs(self.coefficients().shape_weight) * classes.second_moment**0.5
            return {
                "mean": 2 * drift * deviation + removed,
                "deviation": drift * deviation,
                "skewness": unit * (1 + abs(theory)) * (1 + bend),
            }[number]
        outlier = self._found[int(number)] if kind in ("location", "alignment") else self._best
        # An outlier mixes with its nearest neighbour, in second-order perturbation theory.
        gap = max(self._gap(outlier) / deviation, np.finfo(float).eps)
        if kind == "location":
            return drift * (abs(theory - mean) + deviation / gap)
        mixing = unit * (1 + gap**-2) / 2
        if kind == "error":
            tilt = _TILT_OF_ERROR * self._tilt(n) * theory**0.5
            return mixing * (theory**0.5 / 4 + mixing / 2) + tilt
        return mixing + _TILT_OF_ENTRIES * self._tilt(n)

    def _tilt(self, n: int) -> float:
        """How much the classes' degrees and squared norms differ, though their traces do not.

        A small class lies further from the overall mean than a large one, and the expansion drops
        that distance from its trace.
        """
        _, scale, a, _, _ = self._expansion
        return float((abs(scale) / 2 + abs(a)) * np.ptp(np.sum(self._classes.means**2, axis=1)) / n)

    def _gap(self, outlier: Outlier) -> float:
        """The distance to the rest of the spectrum."""
        others = [other.location for other in self._found if other is not outlier]
        return float(np.abs(np.r_[self._landmarks, others] - outlier.location).min())

    @cached_property
    def _landmarks(self) -> np.ndarray:
        bulk = self._bulk()
        return np.array([*np.ravel(bulk.support()), *bulk.atoms()], float)

    def _past_quadratic(self, p: float) -> float:
        """What the kernel's Taylor polynomial misses, over its linear term, two standard
        deviations from the mean squared distance.
        """
        tau = self.coefficients().distance
        f, slope, curvature = graph.taylor(self.kernel, tau)
        steps = np.array([-2, 2]) * tau * np.sqrt(2 / p)
        rest = (
            graph.evaluate(self.kernel, tau + steps) - f - steps * (slope + curvature * steps / 2)
        )
        return float(np.abs(rest / (slope * steps)).max())

    @property
    def _roughness(self) -> float:
        traces = np.abs(self._classes.traces).max() / self._classes.variance
        return 1 + (self._remainders.sum() * self._classes.effective_dimension**0.5 + traces) / 2

    @property
    def _remainders(self) -> np.ndarray:
        """The widths of two spectra that the expansion drops, over that of XXᵀ/p: of the squared
        inner products, and of the scatter that unequal degrees give the shift.
        """
        _, _, _, b, shift = self._expansion
        variances = 2 * b**2 * self._classes.second_moment, shift**2 * float(self.ratio) / 2
        return np.sqrt(np.array(variances) / self._size)

    def _require_small_remainder(self) -> None:
        if (sizes := self._remainders).max() >= 1:
            fault, fix = [("flat", "Use SubspaceClustering"), ("narrow", "Widen it")][
                sizes.argmax()
            ]
            raise InvalidValueError(
                f"kernel {self.kernel.expr} is too {fault} for dimension {self._size}: the noise "
                f"that the expansion drops is {sizes.max():.3g} times what it keeps, and the limit "
                f"is 1. {fix}, or raise the dimension."
            )

    def _clears_the_atom(self, outlier: Outlier, ratio: float) -> bool:
        """In the limit, the weakest signal leaves the atom of XXᵀ at 0. But the dropped noise
        blurs the atom, and a spike comes out of a blur only if it exceeds its standard deviation.
        """
        (tau, _, _, b, shift), axes, p = self._expansion, self._classes.axes, self._size
        if (mass := 1 - ratio * axes.counts[axes.variances > 0].sum() / p) <= 0:
            return True
        # In the null space of X, the products of norms and inner products leave a diagonal too.
        omega, diagonal = self._classes.second_moment, tau * b + shift / 2
        blur = np.sqrt(2 * omega / p * (mass * b**2 * omega / ratio + diagonal**2))
        distance = abs(outlier.location)
        if outlier.informative and blur < distance < 3 * blur:
            raise InvalidValueError(
                f"at ratio {ratio:.6g}, an informative outlier is only {distance / blur:.2f} times "
                f"as far from the bulk's atom as dimension {p} blurs that atom. Between 1 and 3 "
                f"times, its alignment is far from the limit. Raise the dimension, or use "
                f"SubspaceClustering."
            )
        return distance > blur
