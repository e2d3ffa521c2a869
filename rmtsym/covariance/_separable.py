"""The models that the calculus of laws can express."""

from typing import Any

from rmtsym._core.exact import positive
from rmtsym._nodes.noise import Noisy
from rmtsym.covariance._law import CovarianceLaw
from rmtsym.laws import CompoundFreePoisson, MarchenkoPastur
from rmtsym.laws._population import as_covariance


def sample_covariance(population: Any, ratio: Any) -> CovarianceLaw:
    """YᵀY/samples, where the rows of Y are independent with the covariance C (Silverstein 1995).

    ``population`` is C, its eigenvalues, or their law, and ``ratio`` is c = columns/samples.
    The resolvent's equivalent is Q = (t·C − z)⁻¹, with t = 1 − c − c·z·m and m = tr Q/columns.

    >>> import numpy as np
    >>> law = sample_covariance([1, 3, 7], 0.1)
    >>> np.round(law.support(), 3).tolist()
    [[0.6, 1.285], [1.936, 3.999], [4.928, 9.984]]
    """
    law, *frame = as_covariance(population, "population")
    return CovarianceLaw._framed((law @ MarchenkoPastur(ratio))._node, *frame)


def doubly_correlated(rows: Any, columns: Any, ratio: Any) -> CovarianceLaw:
    """YᵀY/samples for Y = T^½·X·C^½ (Zhang 2006; Paul & Silverstein 2009).

    ``rows`` is T, the covariance between samples, and ``columns`` is C, that between variables.
    Each is a matrix, its eigenvalues, or their law. ``ratio`` is c = columns/samples, whatever the
    sizes of the first two. The resolvent's equivalent is Q = (t·C − z)⁻¹, with
    t = tr T(1 + c·e·T)⁻¹/samples and e = tr CQ/columns.

    >>> import sympy as sp
    >>> doubly_correlated([0.5, 2], [1, 3], sp.Symbol("c")).var()
    17*c/2 + 25/16
    """
    ratio = positive(ratio, "ratio")
    weighted = CompoundFreePoisson(1 / ratio, ratio * as_covariance(rows, "rows").law)
    law, *frame = as_covariance(columns, "columns")
    return CovarianceLaw._framed((law @ weighted)._node, *frame)


def information_plus_noise(signal: Any, ratio: Any, noise_variance: Any) -> CovarianceLaw:
    """YᵀY/samples for Y = A + σX, a fixed matrix in white noise (Dozier & Silverstein 2007).

    ``signal`` is S = AᵀA/samples, its eigenvalues, or their law. ``ratio`` is c = columns/samples;
    if it is above 1, a share 1 − 1/c of those eigenvalues must be 0. The resolvent's equivalent is
    Q = (S/b − b·z + σ²(1 − c))⁻¹, with b = 1 + σ²·c·m and m = tr Q/columns.

    >>> law = information_plus_noise([0, 4], 0.5, noise_variance=0.5)
    >>> law.mean(), len(law.support())
    (5/2, 2)
    """
    law, *frame = as_covariance(signal, "signal")
    return CovarianceLaw._framed(Noisy.checked(law._node, ratio, noise_variance), *frame)
