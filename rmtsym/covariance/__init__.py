"""Sample covariance matrices, each as a `Law`. Data have one row for each sample."""

from rmtsym.covariance._grouped import per_sample, variance_profile
from rmtsym.covariance._law import CovarianceLaw
from rmtsym.covariance._separable import (
    doubly_correlated,
    information_plus_noise,
    sample_covariance,
)

__all__ = [
    "CovarianceLaw",
    "doubly_correlated",
    "information_plus_noise",
    "per_sample",
    "sample_covariance",
    "variance_profile",
]
