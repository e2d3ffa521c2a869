"""The exact Hessian of a real network, to hold the Hessian model against."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.sizes import slices

_MAX_PARAMETERS = 10_000
_BLOCK = 1024  # samples worked on at once


def relu_network_hessian(
    W1: ArrayLike, W2: ArrayLike, X: ArrayLike, Y: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    """The exact Hessian of a two-layer ReLU network's squared loss, in two parts.

    The loss is ‖relu(X W₁ᵀ) W₂ᵀ − Y‖²/(2·samples), and its Hessian is H₀ + H₁. The parameters are
    ordered as ``W1.ravel()`` and then ``W2.ravel()``.

    Parameters
    ----------
    W1 : array_like, shape (hidden, inputs)
        The weights of the first layer.
    W2 : array_like, shape (outputs, hidden)
        The weights of the second layer.
    X : array_like, shape (samples, inputs)
        The inputs.
    Y : array_like, shape (samples, outputs)
        The targets.

    Returns
    -------
    h0 : ndarray
        The Gauss–Newton part H₀ = JᵀJ/samples, where J is the Jacobian of all the outputs.
    h1 : ndarray
        The rest, H₁, which is linear in the residuals.

    Raises
    ------
    ValueError
        If the shapes do not match, a sample is on the kink of a hidden unit, or the result
        overflows.
    TooLargeError
        If the network has more than 10 000 weights.

    Notes
    -----
    `Hessian` (Pennington and Bahri 2017) models the case of n inputs, hidden units and outputs,
    with N(0, 2/n) weights, N(0, 1) inputs, N(0, 2·energy) residuals, and ratio = 2n/samples.

    Examples
    --------
    >>> from rmtsym.models import relu_network_hessian
    >>> h0, h1 = relu_network_hessian([[2]], [[3]], X=[[1]], Y=[[5]])  # the loss is (ab − 5)²/2
    >>> h0 + h1
    array([[9., 7.],
           [7., 4.]])
    """
    W1, W2, X, Y = _checked(W1=W1, W2=W2, X=X, Y=Y)
    with np.errstate(over="ignore", invalid="ignore"):
        parts = _parts(W1, W2, X, Y)
    if not all(np.isfinite(part).all() for part in parts):
        raise InvalidValueError("the Hessian overflows. Scale down W1, W2, X or Y.")
    return parts


def _parts(
    W1: np.ndarray, W2: np.ndarray, X: np.ndarray, Y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    (hidden, inputs), outputs = W1.shape, len(W2)
    before = X @ W1.T
    if (kinks := (before == 0) & X.any(axis=1, keepdims=True)).any():
        sample, unit = np.argwhere(kinks)[0]
        raise InvalidValueError(
            f"X[{sample}] is on the kink of the hidden unit W1[{unit}], where the loss has no "
            f"Hessian. Perturb the weights, or drop the sample."
        )
    units = np.maximum(before, 0)
    residuals = units @ W2.T - Y

    # Each block needs the samples only through one product with ∂ units/∂W₁.
    products = np.zeros((W1.size + hidden + outputs, W1.size))
    for rows in slices(len(X), _BLOCK):
        slopes = ((before[rows, :, None] > 0) * X[rows, None, :]).reshape(-1, W1.size)
        products += np.hstack([slopes, units[rows], residuals[rows]]).T @ slopes
    with_slopes, with_units, with_residuals = np.split(products, [W1.size, W1.size + hidden])

    owner = np.repeat(np.arange(hidden), inputs)  # the hidden unit of each entry of W₁
    outgoing = W2[:, owner]
    first = outgoing.T @ outgoing * (with_slopes + with_slopes.T) / 2
    second = np.kron(np.eye(outputs), units.T @ units)
    mixed = (outgoing[:, None] * with_units).reshape(W2.size, W1.size)
    own = owner == np.arange(hidden)[:, None]
    curved = (with_residuals[:, None] * own).reshape(W2.size, W1.size)
    h0 = np.block([[first, mixed.T], [mixed, second]])
    h1 = np.block([[np.zeros_like(first), curved.T], [curved, np.zeros_like(second)]])
    return h0 / len(X), h1 / len(X)


def _checked(**given: Any) -> list[np.ndarray]:
    W1, W2, X, Y = arrays = [real_array(value, name) for name, value in given.items()]
    if not (
        all(array.ndim == 2 and array.size for array in arrays)
        and (X.shape[1], W2.shape[1]) == W1.shape[::-1]
        and Y.shape == (len(X), len(W2))
    ):
        raise InvalidValueError(
            f"W1, W2, X and Y must have the shapes (hidden, inputs), (outputs, hidden), (samples, "
            f"inputs) and (samples, outputs), got {W1.shape}, {W2.shape}, {X.shape} and {Y.shape}."
        )
    if W1.size + W2.size > _MAX_PARAMETERS:
        raise TooLargeError(
            f"W1 and W2 have {W1.size + W2.size} entries, and the limit is {_MAX_PARAMETERS}."
        )
    return arrays
