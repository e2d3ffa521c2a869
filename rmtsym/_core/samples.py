"""The checks of a matrix of samples, and of the eigenvalues of their covariance."""

from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.sampling import MAX_SIDE

SINGLE_ZERO = 1e-6  # what single precision may leave of an eigenvalue 0, over the largest


def require_shape(x: np.ndarray, least: tuple[int, int]) -> None:
    if x.ndim != 2 or len(x) < least[0] or x.shape[1] < least[1]:
        columns = f" and {least[1]} column{'s' * (least[1] > 1)}" if least[1] else ""
        raise InvalidValueError(
            f"X must be a matrix with a row for each of at least {least[0]} samples{columns}, "
            f"got the shape {x.shape}."
        )
    if min(x.shape) > MAX_SIDE:
        raise TooLargeError(
            f"X has the shape {x.shape}, and its shorter side's limit is {MAX_SIDE}."
        )


def require_squarable(unit: float) -> None:
    if not 1e-140 < unit < 1e140:
        raise InvalidValueError(
            f"X has entries of size {unit:.3g}, whose squares overflow or underflow. Rescale it."
        )


def eigenvalue_roundoff(values: np.ndarray) -> float:
    """What double precision may leave of an eigenvalue 0."""
    return 4 * np.finfo(float).eps * len(values) ** 0.5 * values.max()


def covariance_spectrum(eigenvalues: Any, samples: int, name: str) -> tuple[np.ndarray, int]:
    """The eigenvalues of a sample covariance, largest first, and how many of them are not 0."""
    values = real_array(eigenvalues, name)
    if values.ndim != 1 or not values.size or not values.max() > 0:
        raise InvalidValueError(
            f"{name} must be a list with some that are positive, got the shape {values.shape}."
        )
    values = np.sort(values)[::-1]
    single = SINGLE_ZERO * values[0]
    if values[-1] < -single or (len(values) > samples and values[samples] > single):
        raise InvalidValueError(
            f"{name} must be those of a covariance of {samples} samples, of which none is "
            f"negative and at most {samples} are positive. Got {(values > single).sum()} positive "
            f"ones, and the least {values[-1]:.3g}."
        )
    # Those that must be 0, and any that came out negative, show the size of the round-off.
    shown = max(-values[-1], np.abs(values[samples:]).max(initial=0))
    return values, int((values[:samples] > max(eigenvalue_roundoff(values), 4 * shown)).sum())
