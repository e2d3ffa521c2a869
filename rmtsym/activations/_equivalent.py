"""The kernel on a Gaussian mixture, to first order in high dimension."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym.activations._coefficients import Coefficients
from rmtsym.activations._mixture import GaussianMixture


def centred_equivalent(
    coefficients: Callable[[float], Coefficients], X: np.ndarray, labels: Any, mixture: Any
) -> np.ndarray:
    """P (d₁ XXᵀ + d₂ (ψψᵀ + 2 S) + d₀ I) P; see ``Activation.equivalent_kernel``."""
    if not isinstance(mixture, GaussianMixture):
        raise InvalidTypeError(
            f"mixture must be a GaussianMixture, got {shown(mixture)}. "
            f"Pass GaussianMixture(means, covariances)."
        )
    classes, dimension = mixture.means.shape
    if X.shape[1] != dimension or len(X) == 0:
        raise InvalidValueError(
            f"X must have the mixture's {dimension} columns and at least one row, got the shape "
            f"{X.shape}. Pass one row for each sample."
        )
    labels = real_array(labels, "labels")
    if labels.shape != (len(X),) or not np.isin(labels, range(classes)).all():
        raise InvalidValueError(
            f"labels must be {len(X)} integers from 0 to {classes - 1}, got {shown(labels)}. "
            f"Pass the class of each row of X."
        )
    labels = labels.astype(int)
    tau = np.trace(mixture.covariances, axis1=1, axis2=2)[labels].mean()
    if tau == 0:
        raise InvalidValueError("mixture has only zero covariances. Pass classes with some spread.")
    k = coefficients(tau)
    psi = np.sum((X - mixture.means[labels]) ** 2, axis=1) - tau
    flat = mixture.covariances.reshape(classes, -1)
    S = (flat @ flat.T)[np.ix_(labels, labels)]
    matrix = k.d1 * (X @ X.T) + k.d2 * (np.outer(psi, psi) + 2 * S) + k.d0 * np.eye(len(X))
    means = matrix.mean(axis=0)
    return matrix - np.add.outer(means, means) + means.mean()
