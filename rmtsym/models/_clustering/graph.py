"""The graph that a distance kernel puts on data, for the models and the estimators alike."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import ConvergenceError, InvalidValueError
from rmtsym._core.lambdify import vectorised
from rmtsym._core.sizes import slices

U = sp.Dummy("u", nonnegative=True)
ROUND_OFF = 1e-12  # an eigenvalue of a matrix of norm 1 that is below this cannot be told from 0
_BLOCK = 2**20  # entries of a kernel matrix at a time, so that no temporary is as large as it


def derivative(kernel: sp.Lambda, order: int, point: sp.Expr = U) -> sp.Expr:
    """A derivative as a formula. Where it would be a Dirac delta, it is NaN."""
    formula = sp.diff(kernel(U), U, order).replace(
        sp.DiracDelta, lambda x, *_: sp.Piecewise((sp.nan, sp.Eq(x, 0)), (0, True))
    )
    return formula.subs(U, point)


@lru_cache(maxsize=256)
def _compiled(kernel: sp.Lambda, order: int) -> Callable[..., np.ndarray]:
    return vectorised([U], derivative(kernel, order))


def evaluate(kernel: sp.Lambda, u: Any, order: int = 0) -> np.ndarray:
    """The kernel, or a derivative of it, at each of some squared distances."""
    name = "kernel" + "′" * order
    try:
        values = np.asarray(_compiled(kernel, order)(u))
    except (NameError, NotImplementedError, TypeError, ValueError) as error:
        raise InvalidValueError(
            f"{name} cannot be evaluated for {kernel.expr}. Build it from smooth functions that "
            f"numpy or scipy has."
        ) from error
    if (bad := ~np.isfinite(values) | np.iscomplex(values)).any():
        raise InvalidValueError(
            f"{name} must be real and finite, but for {kernel.expr} it is {values[bad][0]} at "
            f"u = {np.asarray(u)[bad][0]:.6g}. Pass a kernel that is finite from u = 0 on, and "
            f"smooth near the mean squared distance τ."
        )
    return values.real


def taylor(kernel: sp.Lambda, tau: Any) -> list[np.ndarray]:
    """f, f′ and f″ at τ, which are all that data of high dimension see of a kernel."""
    if (bad := evaluate(kernel, tau) <= 0).any():
        raise InvalidValueError(
            f"kernel must be positive at the mean squared distance τ = "
            f"{np.asarray(tau)[bad][0]:.6g}, but {kernel.expr} is not, or underflows. Widen it, "
            f"add a constant to it, or rescale the data."
        )
    return [evaluate(kernel, tau, order) for order in range(3)]


def turns(kernel: sp.Lambda, tau: Any, dimension: int) -> np.ndarray:
    """Whether f′ vanishes so near τ that the typical distances lie on both sides."""
    reach = np.array([-0.5, 0, 0.5]) / np.sqrt(dimension)
    before, at, after = np.sign(evaluate(kernel, np.multiply.outer(1 + reach, tau), 1))
    return (at == 0) | (before * after < 0)


def weights(kernel: sp.Lambda, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """f(‖x − y‖²) over the rows of X and of Y, which the caller has centred and scaled."""
    matrix, lengths = X @ Y.T, np.vecdot(Y, Y)
    for rows in slices(len(X), 1 + _BLOCK // len(Y)):
        u = np.add.outer(np.vecdot(X[rows], X[rows]), lengths) - 2 * matrix[rows]
        if X is Y:
            np.fill_diagonal(u[:, rows], 0)
        matrix[rows] = evaluate(kernel, np.maximum(u, 0))
    return matrix


def centre(K: np.ndarray) -> np.ndarray:
    """Overwrite a symmetric K with PKP, where P = I − 11ᵀ/n, and return its former row means."""
    means = K.mean(axis=1)
    K -= means
    K -= (means - means.mean())[:, None]
    return means


def normalise(K: np.ndarray) -> np.ndarray:
    """Overwrite a symmetric K with D^(−1/2) K D^(−1/2), and return the degrees."""
    degrees = K.sum(axis=1)
    if (degrees <= 0).any():
        raise InvalidValueError(
            f"kernel must give each sample a positive degree Σⱼ Kᵢⱼ, got {degrees.min():.3g} for "
            f"row {degrees.argmin()}. Widen the kernel, or add a constant to it."
        )
    K /= np.sqrt(degrees)
    K /= np.sqrt(degrees)[:, None]
    return degrees


def propagate(K: np.ndarray, known: np.ndarray, labels: np.ndarray, alpha: float) -> np.ndarray:
    """Scores that equal the labels on the known rows, and solve Kφ = αφ on the others."""
    from scipy.linalg import lapack  # slow to import

    scores = np.empty((len(K), *labels.shape[1:]))
    scores[known] = labels
    if known.all():
        return scores
    system = K[np.ix_(~known, ~known)]
    system /= -alpha
    system[np.diag_indices_from(system)] += 1
    factor, failed = lapack.dpotrf(system.T, overwrite_a=True)
    if failed or lapack.dpocon(factor, 1)[0] < ROUND_OFF:
        raise ConvergenceError(
            "the labels do not determine the scores: the system for the unlabelled samples is not "
            "positive definite to working precision. Some of them are cut off from every label, "
            "or weights are negative. Widen the kernel, or label a sample in each group."
        )
    scores[~known] = lapack.dpotrs(factor, K[np.ix_(~known, known)] @ labels / alpha)[0]
    return scores
