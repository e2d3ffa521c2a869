"""The one door from a user's covariance, in any of its forms, to a law."""

from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.symbolic_arrays import parameters
from rmtsym._nodes.covariance_arrays import doubles, eigensystem, has_symbols, symmetric
from rmtsym.laws._catalogue import as_law
from rmtsym.laws._law import Law

_WANTED = "a law, a list of eigenvalues, or a square matrix (for data Y, pass Y.T @ Y / len(Y))"


class Covariance(NamedTuple):
    law: Law
    values: np.ndarray | None  # the eigenvalues, unless only their law was given
    vectors: np.ndarray | None  # the eigenvectors, unless they are the axes


def as_covariance(value: Any, name: str) -> Covariance:
    """A covariance, from a law, a list of eigenvalues, a matrix, or its one eigenvalue."""
    values = vectors = None
    if not isinstance(value, Law) and (np.iterable(value) or isinstance(value, sp.MatrixBase)):
        values = parameters(value, name, (1, 2), _WANTED).copy()
        if values.size in values.shape:
            values, value = values.ravel(), np.asarray(value).ravel()
        elif values.shape[0] != values.shape[1]:
            raise InvalidValueError(f"{name} must be {_WANTED}, got the shape {values.shape}.")
        elif np.count_nonzero(values != 0) == np.count_nonzero(np.diag(values) != 0):
            values = value = np.diag(values)
        elif has_symbols(values):
            raise InvalidValueError(
                f"{name} is a matrix with symbols in it. Pass its eigenvalues, or use per_sample."
            )
        else:
            values, vectors = eigensystem(doubles(symmetric(values, name)))
            value = values
    law = as_law(value, name)
    if law._node.is_non_negative() is False:
        raise InvalidValueError(
            f"{name} must have no negative eigenvalues, got {law}. If they are round-off, clip "
            f"them at 0."
        )
    return Covariance(law, values, vectors)
