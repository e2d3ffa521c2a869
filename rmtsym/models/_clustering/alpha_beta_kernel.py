"""Spectral clustering with an inner-product kernel that weighs means against covariances."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact, is_formula
from rmtsym._core.types import Numbers
from rmtsym.laws import Law, Semicircle
from rmtsym.models._clustering import kernels
from rmtsym.models._clustering.base import Clustering
from rmtsym.models._clustering.classes import Classes, for_inner_products
from rmtsym.models._clustering.outliers import ROUNDOFF, Outlier, Spiked, gram_law

# Logarithms of α/β, in its own unit, between which the best is sought.
_SCAN = np.log(10) * np.r_[-13:-1, -1:1:0.125, 1:14]


class AlphaBeta(NamedTuple):
    alpha: float | sp.Expr
    beta: float | sp.Expr


@dataclass(frozen=True, eq=False, repr=False)
class AlphaBetaKernel(Clustering):
    r"""Spectral clustering with an inner-product kernel that weighs means against covariances.

    Only α = √p·f′(0) and β = f″(0)/2 matter, in dimension p. α weighs means that differ by order 1,
    and β covariances whose difference Δ has tr Δ² of order √p.

    Parameters
    ----------
    kernel : sympy.Expr or sympy.Lambda
        f, as an expression in one symbol, or a Lambda that may have parameters. An example is
        αu/√p + βu².
    mixture : GaussianMixture
        The classes, with covariances close to their pooled covariance C°.
    ratio : float, array_like or sympy.Expr
        The dimension over the number of samples.

    Raises
    ------
    TypeError
        If ``kernel`` is not a sympy expression, or ``mixture`` is not a `GaussianMixture`.
    ValueError
        If α and β are both 0, the classes are too far apart for the expansion, or the variance is
        spread over fewer than 10 dimensions.

    See Also
    --------
    rmtsym.estimators.AlphaBetaClustering : The method itself, for your data.

    Notes
    -----
    For centred data, the matrix is (Tiomoko Ali, Kammoun and Couillet 2018)

    .. math::

        \sqrt{p} \, \big( P K P + (f(0) + \tau f'(0)) \, P \big), \qquad
        K_{ij} = f(x_i^\top x_j / p), \quad K_{ii} = 0,

    where P centres and τ = tr C°/p. The bulk is the free sum of α times the spectrum of XXᵀ/p and a
    semicircle of variance 2β²(tr C°²/p)²/ratio.

    Examples
    --------
    >>> import numpy as np
    >>> import sympy as sp
    >>> import rmtsym as rmt
    >>> from rmtsym.models import AlphaBetaKernel
    >>> contrast, u = np.resize([1, -1], 100) * 0.2**0.5, sp.Symbol("u")
    >>> mixture = rmt.GaussianMixture([[0] * 100, [0.08**0.5] * 100], [1 + contrast, 1 - contrast])
    >>> model = AlphaBetaKernel(u / 10 + u**2, mixture, ratio=2)
    >>> print(f"{model.outliers()[0].location:.3f} {model.error():.3f}")
    4.000 0.129
    """

    _bias = 2.5  # samples are not normalised, so their lengths mix with both signals

    def __post_init__(self) -> None:
        super().__post_init__()
        self._classes  # noqa: B018 (it checks its hypotheses)
        if self.coefficients() == (0, 0):
            raise InvalidValueError(
                f"kernel must have f′(0) or f″(0) other than 0, got {self.kernel.expr}. "
                f"Pass one such as alpha*u/sqrt(p) + beta*u**2."
            )

    def coefficients(self) -> AlphaBeta:
        """The weights that the kernel gives to means and to covariances.

        Returns
        -------
        AlphaBeta
            A named tuple of ``alpha`` = √p·f′(0) and ``beta`` = f″(0)/2. They are floats, or
            formulas if the kernel has parameters.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import AlphaBetaKernel
        >>> u = sp.Symbol("u")
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> model = AlphaBetaKernel(u / 10 + u**2, mixture, ratio=2)
        >>> model.coefficients()
        AlphaBeta(alpha=1.0, beta=1.0)
        """
        return AlphaBeta(*self._expansion[1:])

    def optimal_alpha_over_beta(self) -> Numbers:
        """The α/β ≥ 0 that gives the greatest `alignment`, whatever the model's own kernel is.

        Returns
        -------
        float or ndarray
            The best α/β for each ratio. It is inf if β = 0 is best.

        Raises
        ------
        ValueError
            If ``ratio`` has symbols, or no α/β gives an informative outlier.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import AlphaBetaKernel
        >>> contrast, u = np.resize([0.5, -0.5], 100), sp.Symbol("u")
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.3] * 100], [1 + contrast, 1 - contrast])
        >>> print(AlphaBetaKernel(u, mixture, ratio=2).optimal_alpha_over_beta().round(3))
        0.847
        """
        if is_formula(self.ratio):
            self._require_numbers("optimal_alpha_over_beta")
        ratios = np.broadcast_to(np.asarray(self.ratio, float), self.shape)
        return np.reshape([self._optimum(ratio) for ratio in ratios.flat], self.shape)[()]

    def equivalent(self, X: ArrayLike, labels: ArrayLike) -> np.ndarray:
        """The expansion of `matrix` around 0, which is within order 1/√p of it in norm.

        Parameters
        ----------
        X : array_like, shape (samples, p)
            The data, with at least two rows, in the mixture's dimension p.
        labels : array_like of int, shape (samples,)
            The class of each row, counted from 0.

        Returns
        -------
        ndarray, shape (samples, samples)
            P(α·XXᵀ/p + β·Φ + β·T/p)P, where P centres.

        Raises
        ------
        ValueError
            If X or the labels do not fit the mixture, or the kernel has symbols.
        TooLargeError
            If X has more than 20 000 rows.

        Notes
        -----
        Let wᵢ be sample i less its class's mean, and Cᵢ that class's covariance. Then
        Φᵢⱼ = √p·((wᵢᵀwⱼ/p)² − tr CᵢCⱼ/p²) off the diagonal and 0 on it, and
        Tᵢⱼ = tr (Cᵢ − C°)(Cⱼ − C°)/√p.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import AlphaBetaKernel
        >>> u = sp.Symbol("u")
        >>> mixture = rmt.GaussianMixture([[0] * 100, [0.35] * 100], [1, 1])
        >>> model = AlphaBetaKernel(u / 10 + u**2, mixture, ratio=2)
        >>> X, labels = mixture.sample(50, rng=0)
        >>> difference = model.matrix(X) - model.equivalent(X, labels)
        >>> print(f"{np.linalg.norm(difference, 2):.1f}")  # it halves when p and n quadruple
        2.0
        """
        X = self._checked_data(X)
        labels, (alpha, beta), p = self._checked_labels(labels, X), self.coefficients(), self._size
        pairs, flat = np.ix_(labels, labels), self.mixture.covariances.reshape(-1, p * p)
        X, W = X - X.mean(axis=0), X - self.mixture.means[labels]
        phi = p**0.5 * ((W @ W.T / p) ** 2 - (flat @ flat.T)[pairs] / p**2)
        np.fill_diagonal(phi, 0)
        T = p**0.5 * self._classes.contrasts[pairs]
        return kernels.centred(alpha * X @ X.T / p + beta * (phi + T / p))

    @cached_property
    def _expansion(self) -> list[Any]:
        f, f1, f2 = kernels.derivatives(self.kernel, sp.S.Zero)
        return kernels.numbers_or_formulas(f, sp.sqrt(self._size) * f1, f2 / 2)

    @property
    def _classes(self) -> Classes:
        return for_inner_products(self.mixture)

    def _matrix(self, X: np.ndarray) -> np.ndarray:
        (f0, alpha, _), X, p = self._expansion, X - X.mean(axis=0), X.shape[1]
        products = X @ X.T / p
        np.fill_diagonal(products, 0)
        # In a higher dimension than the mixture's, the slope shrinks to keep α.
        K = kernels.applied(self.kernel, products) + alpha * (p**-0.5 - self._size**-0.5) * products
        np.fill_diagonal(K, f0 + self._classes.variance * alpha / p**0.5)
        return p**0.5 * kernels.centred(K)

    def _bulk(self) -> Law:
        alpha, beta = map(exact, self.coefficients(), ("alpha", "beta"))
        omega = exact(self._classes.second_moment, "tr C²/p")
        squares = Semicircle(2 * (beta * omega) ** 2 / self.ratio)
        return alpha * gram_law(self._classes, self.ratio) + squares

    def _isolated(self) -> list[Outlier]:
        (ratio,) = map(float, self._doubles("outliers", "ratio"))
        return self._spiked(*self.coefficients(), ratio).outliers()

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """Centring the data takes 2β·ratio/√p from α, which matters if the ratio is large.

        The eigenvectors and the skewness owe most of their bias to β's share of the noise.
        """
        (alpha, beta), omega = self.coefficients(), self._classes.second_moment
        variance = alpha**2 + 2 * omega * beta**2
        drift = 2 * float(self.ratio) * abs(alpha * beta) * omega**0.5 / variance
        factor = max(1, drift / Clustering._bias)
        if not name.startswith(("location", "bulk mean", "bulk deviation")):
            factor *= 1 - (1 - Clustering._bias / self._bias) * alpha**2 / variance
        return factor * super()._allowance(name, theory, n)

    def _spiked(self, alpha: float, beta: float, ratio: float) -> Spiked:
        classes = self._classes
        T = classes.contrasts * np.sqrt(self._size * np.outer(classes.shares, classes.shares))
        return Spiked(
            classes, ratio, alpha, 2 * (beta * classes.second_moment) ** 2 / ratio, beta * T
        )

    def _optimum(self, ratio: float) -> float:
        from scipy.optimize import minimize_scalar  # slow to import

        unit = self._classes.second_moment**0.5  # of α/β

        def loss(log: float) -> float:
            """Minus the alignment. Below the threshold it goes on, and leads back to it."""
            spiked = self._spiked(unit * np.exp(min(log, 0)), np.exp(-max(log, 0)), ratio)
            strengths, vectors = spiked.strengths()
            slopes = spiked.outlier_map(strengths)[1]
            alignments = slopes * np.sum(vectors**2, axis=0)
            return -alignments.max() if slopes.max() > 0 else -slopes[0]

        losses = np.array([loss(log) for log in _SCAN])
        dips = 1 + np.flatnonzero(losses[1:-1] < np.minimum(losses[:-2], losses[2:]) - ROUNDOFF)
        # Where round-off alone tells them apart, α = 0 or β = 0 is preferred.
        found = [(loss(end) - 1e-14, end) for end in (-np.inf, np.inf)]
        for k in {*dips, losses.argmin()}:
            bounds = _SCAN[max(k - 1, 0)], _SCAN[min(k + 1, len(_SCAN) - 1)]
            best = minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-8})
            found += [(best.fun, best.x), (losses[k], _SCAN[k])]
        least, log = min(found)
        if least > -ROUNDOFF:
            raise InvalidValueError(
                f"no α/β gives an informative outlier at ratio {ratio:.6g}, so none is best. "
                f"Lower the ratio, which means more samples."
            )
        return unit * np.exp(log)
