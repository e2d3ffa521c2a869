"""The least value of a function of one parameter, whose natural size is not known."""

from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]  # which is NaN where it does not exist

# The decades by which the points of a walk lie from its start. Short steps come first, so that the
# slope at the start sets the direction, and a peak such as that of double descent is not jumped.
_DECADES = np.r_[0.001, 0.003, 0.01, 0.03, 0.1:2.95:0.1, 3:10:0.5, 10:61:2]
_SURVEY = 10.0 ** np.arange(-10, 10.1, 0.5)  # where a start is looked for
_BATCH = 8  # points that are evaluated together
_LEVEL = 1e-12  # the relative change that round-off can make
_STENCIL = 3e-4  # relatively, of the five points whose polynomial sharpens a minimum


def minimum(function: Function, start: float | None, may_be_negative: bool) -> float:
    """The point, which is infinite if the function falls for ever, and NaN if it never exists.

    It is the minimum that is reached downhill from a start. With none, the start is the best of a
    grid of points from 0 up. So negative points count only if they lie downhill from 0.
    """
    if start is None or np.isnan(function(np.array([start]))[0]):
        start = _lowest(function, np.r_[0, _SURVEY])
    if np.isnan(start) and may_be_negative:
        start = _lowest(function, -_SURVEY)
    if np.isnan(start):
        return np.nan
    for _ in range(2):  # a valley that was found in long strides is walked again in short ones
        walk = _Walk(function, start or _SURVEY[0], may_be_negative)
        k = walk.bottom()
        if k == walk.zero:
            return 0.0
        if k in (0, len(walk.points) - 1):
            return np.sign(walk.points[k]) * np.inf
        if 1e-3 < (start := walk.points[k]) / walk.points[walk.start] < 1e3:
            break
    return _refined(function, walk.points[k - 1 : k + 2], walk.values[k - 1 : k + 2])


def _lowest(function: Function, points: np.ndarray) -> float:
    values = function(points)
    return np.nan if np.isnan(values).all() else points[np.nanargmin(values)]


class _Walk:
    """Points on both sides of a start. The function is evaluated only at those that are reached."""

    def __init__(self, function: Function, start: float, may_be_negative: bool) -> None:
        sizes = abs(start) * 10.0 ** np.r_[-_DECADES[::-1], 0, _DECADES]
        self.points = np.r_[-sizes[::-1] if may_be_negative else [], 0, sizes]
        self.zero, self.start = (int(np.searchsorted(self.points, x)) for x in (0, start))
        self.values = np.full(len(self.points), np.nan)
        self._function, self._is_known = function, np.zeros(len(self.points), bool)

    def _value(self, k: int, direction: int = 0) -> float:
        """The next few points in the direction of the walk are evaluated along with it."""
        if not self._is_known[k]:
            batch = np.unique((k + direction * np.arange(_BATCH)).clip(0, len(self.points) - 1))
            self.values[batch], self._is_known[batch] = self._function(self.points[batch]), True
        return self.values[k]

    def _along_level(self, k: int, direction: int) -> tuple[int, bool]:
        """The first point that is lower, and True; or the last one that is level, and False."""
        height, last = self._value(k), k
        level = _LEVEL * abs(height) if np.isfinite(height) else 0
        if (self.zero - k) * direction > 0 and np.isclose(
            self._value(self.zero), height, _LEVEL, 0
        ):
            last = self.zero  # nothing happens on the way there
        while 0 <= last + direction < len(self.points):
            if (value := self._value(last + direction, direction)) < height - level:
                return last + direction, True
            # A side or a ratio does not exist at 0, but the function may tend to its least there.
            if value > height + level or (np.isnan(value) and last + direction != self.zero):
                break
            last += direction
        return last, False

    def bottom(self) -> int:
        """The bottom of the valley that holds the start. On a level one it is 0, or an end."""
        k = self.start
        while True:
            ends = [self._along_level(k, direction) for direction in (-1, 1)]
            if not (lower := [j for j, is_lower in ends if is_lower]):
                (low, _), (high, _) = ends
                limits = (j for j in (self.zero, len(self.points) - 1, 0) if low <= j <= high)
                return next(limits, k)
            k = min(lower, key=self._value)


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
