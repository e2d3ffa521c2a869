"""The models whose samples do not share one covariance."""

from __future__ import annotations

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.symbolic_arrays import parameters
from rmtsym._core.types import Values
from rmtsym._nodes.grouped import Grouped
from rmtsym.covariance._law import CovarianceLaw


def variance_profile(variances: Values) -> CovarianceLaw:
    r"""The spectrum of YᵀY/samples, where each entry of Y has its own variance (Girko 1990).

    The entries are independent. The deterministic equivalent Q of the resolvent is diagonal
    (Hachem, Loubaton & Najim 2007). With n samples,

    .. math::

        \frac{1}{Q_{ii}} = \frac1n \sum_j \frac{v_{ji}}{1 + \delta_j} - z, \qquad
        \delta_j = \frac1n \sum_i v_{ji} Q_{ii}.

    Parameters
    ----------
    variances : array_like
        The variances vⱼᵢ, with one row j for each sample, so the shape sets the ratio. A small
        array stands for its enlargement, in which each entry is a block.

    Returns
    -------
    CovarianceLaw
        A `~rmtsym.Law` that also has ``resolvent(z)`` and ``bilinear_form(f, a, b)``, which predict
        the entries of functions of the matrix.

    Raises
    ------
    ValueError
        If ``variances`` does not have two axes, or has a negative entry.

    Notes
    -----
    Up to 12 distinct rows and columns together, the law does all that any other does. Beyond that
    it is solved in double precision, to about 1e-11, and cannot be composed with other laws.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> law = rmt.covariance.variance_profile([[1, 0.25], [1, 0.25], [4, 2], [4, 2]])
    >>> law.mean(), law.stieltjes(-1).real.round(6).item()
    (29/16, 0.482129)
    """
    profile = parameters(variances, "variances", (2,), "an array with one row for each sample")
    return CovarianceLaw._of(Grouped.checked(profile, np.full(len(profile), sp.S.One), "variances"))


def per_sample(covariances: Values, counts: Values) -> CovarianceLaw:
    r"""The spectrum of YᵀY/samples, where each group of rows of Y has its own covariance.

    With nₐ independent rows of covariance Cₐ, and n rows in all, the deterministic equivalent of
    the resolvent is (Wagner et al. 2012; Benaych-Georges & Couillet 2016)

    .. math::

        Q = \Big( \sum_a \frac{n_a}{n} \frac{C_a}{1 + \delta_a} - z \Big)^{-1}, \qquad
        \delta_a = \frac1n \operatorname{tr} C_a Q.

    Parameters
    ----------
    covariances : array_like
        The Cₐ: matrices of one side, or for each the list of its diagonal entries.
    counts : array_like
        The nₐ, which need not be whole. The ratio is the side over their sum.

    Returns
    -------
    CovarianceLaw
        A `~rmtsym.Law` that also has ``resolvent(z)`` and ``bilinear_form(f, a, b)``, which predict
        the entries of functions of the matrix.

    Raises
    ------
    ValueError
        If the shapes do not match, or a matrix is not a covariance.

    Notes
    -----
    Covariances that commute are a `variance_profile`. Others are solved in double precision, to
    about 1e-11, and their law cannot be composed with other laws.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> law = rmt.covariance.per_sample([[[1, 0], [0, 3]], [[2, 1], [1, 1]]], [1, 3])
    >>> law.moment(2), law.stieltjes(-1).real.round(6).item()
    (73/16, 0.489841)
    """
    wanted = "a list of square matrices of one side, or of their diagonals"
    array = parameters(covariances, "covariances", (2, 3), wanted)
    if array.ndim == 3 and array.shape[1] != array.shape[2]:
        raise InvalidValueError(f"covariances must be {wanted}, got the shape {array.shape}.")
    sizes = parameters(counts, "counts", (1,), "a list with one number for each covariance")
    if len(sizes) != len(array):
        raise InvalidValueError(
            f"counts must have one entry for each of the {len(array)} covariances, got "
            f"{len(sizes)}. For one covariance C, write per_sample([C], [samples])."
        )
    return CovarianceLaw._of(Grouped.checked(array, sizes, "covariances"))
