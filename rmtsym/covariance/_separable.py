"""The models that the calculus of laws can express."""

from __future__ import annotations

from rmtsym._core.exact import positive
from rmtsym._core.types import Scalar, Values
from rmtsym._nodes.noise import Noisy
from rmtsym.covariance._law import CovarianceLaw
from rmtsym.laws import CompoundFreePoisson, Law, MarchenkoPastur
from rmtsym.laws._population import as_covariance


def sample_covariance(population: Law | Values, ratio: Scalar) -> CovarianceLaw:
    r"""The spectrum of YᵀY/samples, for independent rows of covariance C (Silverstein 1995).

    It is the free product of C's spectrum and the Marchenko–Pastur law. With p columns, the
    deterministic equivalent of the resolvent is

    .. math::

        Q = (tC - z)^{-1}, \qquad t = 1 - c - c z m, \qquad m = \frac1p \operatorname{tr} Q.

    Parameters
    ----------
    population : array_like or Law
        C, its eigenvalues, or their law. A law has no eigenvectors, and so gives no resolvent.
    ratio : number or sympy.Expr
        c, the number of columns of Y over the number of samples.

    Returns
    -------
    CovarianceLaw
        A `~rmtsym.Law` that also has ``resolvent(z)`` and ``bilinear_form(f, a, b)``, which predict
        the entries of functions of the matrix.

    Raises
    ------
    ValueError
        If ``population`` is not a covariance, or ``ratio`` is not positive.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.covariance.sample_covariance([1, 3, 7], 0.1).edges().round(3).tolist()
    [[0.6, 1.285], [1.936, 3.999], [4.928, 9.984]]
    """
    law, *frame = as_covariance(population, "population")
    return CovarianceLaw._framed((law @ MarchenkoPastur(ratio))._node, *frame)


def doubly_correlated(rows: Law | Values, columns: Law | Values, ratio: Scalar) -> CovarianceLaw:
    r"""The spectrum of YᵀY/samples for Y = √T·X·√C (Zhang 2006; Paul & Silverstein 2009).

    X has independent entries of variance 1. With n samples and p columns, the deterministic
    equivalent of the resolvent is

    .. math::

        Q = (tC - z)^{-1}, \qquad t = \frac1n \operatorname{tr} T (1 + c e T)^{-1}, \qquad
        e = \frac1p \operatorname{tr} CQ.

    Parameters
    ----------
    rows : array_like or Law
        T, the covariance between samples: a matrix, its eigenvalues, or their law.
    columns : array_like or Law
        C, the covariance between variables, in any of the same forms.
    ratio : number or sympy.Expr
        c = p/n, whatever the sizes of ``rows`` and ``columns``.

    Returns
    -------
    CovarianceLaw
        A `~rmtsym.Law` that also has ``resolvent(z)`` and ``bilinear_form(f, a, b)``, which predict
        the entries of functions of the matrix.

    Raises
    ------
    ValueError
        If ``rows`` or ``columns`` is not a covariance, or ``ratio`` is not positive.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> rmt.covariance.doubly_correlated([0.5, 2], [1, 3], sp.Symbol("c")).var()
    17*c/2 + 25/16
    """
    ratio = positive(ratio, "ratio")
    weighted = CompoundFreePoisson(1 / ratio, ratio * as_covariance(rows, "rows").law)
    law, *frame = as_covariance(columns, "columns")
    return CovarianceLaw._framed((law @ weighted)._node, *frame)


def information_plus_noise(
    signal: Law | Values, ratio: Scalar, noise_variance: Scalar
) -> CovarianceLaw:
    r"""The spectrum of YᵀY/samples for Y = A + σX, a fixed matrix in white noise.

    With p columns, the deterministic equivalent of the resolvent is (Dozier & Silverstein 2007)

    .. math::

        Q = \big( S/b - bz + \sigma^2 (1 - c) \big)^{-1}, \qquad b = 1 + \sigma^2 c m, \qquad
        m = \frac1p \operatorname{tr} Q.

    Parameters
    ----------
    signal : array_like or Law
        S = AᵀA/samples, its eigenvalues, or their law.
    ratio : number or sympy.Expr
        c, the number of columns of Y over the number of samples.
    noise_variance : number or sympy.Expr
        σ², the variance of one entry of the noise.

    Returns
    -------
    CovarianceLaw
        A `~rmtsym.Law` that also has ``resolvent(z)`` and ``bilinear_form(f, a, b)``, which predict
        the entries of functions of the matrix.

    Raises
    ------
    ValueError
        If ``signal`` is not a covariance, a parameter is out of range, or c > 1 while less than a
        fraction 1 − 1/c of the eigenvalues of S are 0.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> law = rmt.covariance.information_plus_noise([0, 4], 0.5, noise_variance=0.5)
    >>> law.mean(), len(law.support())
    (5/2, 2)
    """
    law, *frame = as_covariance(signal, "signal")
    return CovarianceLaw._framed(Noisy.checked(law._node, ratio, noise_variance), *frame)
