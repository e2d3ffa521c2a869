"""The least value of a function of one parameter, whose natural size is not known."""

from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]  # which is NaN where it does not exist

_STEPS = 10.0 ** np.arange(-10, 10.1, 0.5)  # the grid, in units of the start or of 1
_LEVEL = 1e-12  # the relative change that round-off can make
_STENCIL = 3e-4  # relatively, of the five points whose polynomial sharpens a minimum


def minimum(function: Function, start: float | None, may_be_negative: bool) -> float:
    """The point, which is infinite if the function falls for ever, and NaN if it never exists.

    It is the minimum that is reached downhill from a start. With none, the start is the best of a
    grid of points from 0 up. So negative points count only if they lie downhill from 0.
    """
    steps = _STEPS * abs(start or 1)
    grid = np.concatenate([-steps[::-1] if may_be_negative else [], [0], steps])
    values, zero = np.full(len(grid), np.nan), len(grid) - len(steps) - 1
    values[zero:] = function(grid[zero:])
    if start is not None:
        k = int(np.argmin(np.abs(grid - start)))
    else:
        k = zero + int(np.argmin(np.nan_to_num(values[zero:], nan=np.inf, posinf=np.inf)))
    if k >= zero and not np.isnan(values[k]):
        k = _downhill(values, k, zero)
    if may_be_negative and (k <= zero or np.isnan(values[k])):
        values[:zero] = function(grid[:zero])
        if np.isnan(values[k]):
            k = int(np.argmin(np.nan_to_num(values, nan=np.inf, posinf=np.inf)))
        k = _downhill(values, k, zero)
    if np.isnan(values[k]):
        return np.nan
    if k == zero:
        return 0.0
    if k in (0, len(grid) - 1):
        return np.sign(grid[k]) * np.inf
    return _refined(function, grid[k - 1 : k + 2], values[k - 1 : k + 2])


def _downhill(values: np.ndarray, k: int, zero: int) -> int:
    """The bottom of a valley of the grid. On a level bottom it is 0 or the grid's end."""
    while True:
        level = _LEVEL * abs(values[k]) if np.isfinite(values[k]) else 0
        low = high = k
        while low > 0 and values[low - 1] <= values[k] + level:
            low -= 1
        while high < len(values) - 1 and values[high + 1] <= values[k] + level:
            high += 1
        sides = range(k - 1, low - 1, -1), range(k + 1, high + 1)
        lower = ([j for j in side if values[j] < values[k] - level] for side in sides)
        ends = [side[0] for side in lower if side]
        if not ends:
            return (
                zero
                if low <= zero <= high
                else high
                if high == len(values) - 1
                else k
                if low
                else 0
            )
        k = min(ends, key=lambda j: values[j])


def _refined(function: Function, points: np.ndarray, values: np.ndarray) -> float:
    """By halving a bracket, and then by the polynomial through five points, as values are flat."""
    (low, best, high), least = points, values[1]
    while high - low > 4 * _STENCIL * abs(best) or (
        np.isnan(values).any() and high - low > 1e-9 * abs(best)
    ):
        points = np.array([low, (low + best) / 2, best, (best + high) / 2, high])
        left, right = function(points[[1, 3]])
        values = np.array([values[0], left, least, right, values[2]])
        k = 1 if left < least and not right < left else 3 if right < least else 2
        (low, best, high), values, least = points[k - 1 : k + 2], values[k - 1 : k + 2], values[k]
    offsets = np.arange(-2.0, 3)
    values = function(best * (1 + _STENCIL * offsets))
    if not np.isfinite(values).all():
        return float(best)
    turns = np.polynomial.Polynomial.fit(offsets, values - least, 4).deriv().roots()
    turn = min(map(complex, turns), key=abs, default=0j)
    return float(best * (1 + _STENCIL * turn.real)) if abs(turn) < 4 else float(best)
