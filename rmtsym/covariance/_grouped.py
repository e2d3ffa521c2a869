"""The models whose samples do not share one covariance."""

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.symbolic_arrays import parameters
from rmtsym._nodes.grouped import Grouped
from rmtsym.covariance._law import CovarianceLaw


def variance_profile(variances: Any) -> CovarianceLaw:
    """YᵀY/samples, where Y has independent entries with these variances (Girko 1990).

    ``variances`` has one row for each sample, so its shape sets the ratio. The resolvent's
    equivalent is diagonal (Hachem, Loubaton & Najim 2007), with means over the rows j:

        1/Qᵢᵢ = mean vⱼᵢ/(1 + δⱼ) − z,    δⱼ = Σᵢ vⱼᵢ·Qᵢᵢ/samples.

    A small array stands for its enlargement, in which each entry is a block. Up to 12 distinct rows
    and columns together, the law does all that any other does. Beyond that it is solved in doubles,
    to about 1e-11, and cannot be composed with other laws.

    >>> law = variance_profile([[1, 0.25], [1, 0.25], [4, 2], [4, 2]])
    >>> law.mean(), law.stieltjes(-1).real.round(6).item()
    (29/16, 0.482129)
    """
    profile = parameters(variances, "variances", (2,), "an array with one row for each sample")
    return CovarianceLaw._of(Grouped.checked(profile, np.full(len(profile), sp.S.One), "variances"))


def per_sample(covariances: Any, counts: Any) -> CovarianceLaw:
    """YᵀY/samples, where ``counts[a]`` rows of Y have the covariance ``covariances[a]``.

    The covariances are matrices of one side, or each is the list of its diagonal entries. The ratio
    is that side over the sum of the counts, which need not be whole. The resolvent's equivalent is
    (Wagner et al. 2012; Benaych-Georges & Couillet 2016)

        Q = (Σ countₐ·Cₐ/(1 + δₐ)/samples − z)⁻¹,    δₐ = tr CₐQ/samples.

    Covariances that commute are a `variance_profile`. Others are solved in doubles, to about 1e-11,
    and their law cannot be composed with other laws.

    >>> law = per_sample([[[1, 0], [0, 3]], [[2, 1], [1, 1]]], [1, 3])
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
