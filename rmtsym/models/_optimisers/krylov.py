"""Conjugate gradients and MINRES on real matrices, as they would run in exact arithmetic."""

from collections.abc import Callable, Iterator

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]


def conjugate_gradients(
    times: Operator, target: np.ndarray, steps: int, solved: float = 0
) -> Iterator[tuple[np.ndarray, float]]:
    """Iterates for times(x) = target from 0, with the squared norms of their residuals.

    Each residual is orthogonalised against the earlier ones, without which round-off delays
    convergence. The run ends early if the residual falls to the share ``solved`` of the first.
    """
    x, residual, direction = np.zeros(len(target)), target, target
    size = first = target @ target
    basis = np.empty((min(steps, len(target)), len(target)))
    yield x, size
    for k in range(len(basis)):
        image = times(direction)
        if size <= solved**2 * first or (curvature := direction @ image) <= 0:
            return
        basis[k] = residual / np.sqrt(size)
        x, residual = x + size / curvature * direction, residual - size / curvature * image
        for _ in range(2):
            residual = residual - basis[: k + 1].T @ (basis[: k + 1] @ residual)
        size, before = residual @ residual, size
        direction = residual + size / before * direction
        yield x, size


def minimal_residuals(
    run: Iterator[tuple[np.ndarray, float]],
) -> Iterator[tuple[np.ndarray, float]]:
    """MINRES from conjugate gradients: the least mean of orthogonal residuals (Weiss, 1990)."""
    x, size = next(run)
    yield x, size
    for other, other_size in run:
        share = size / (size + other_size)
        x, size = x + share * (other - x), share * other_size
        yield x, size
