"""The distribution function of a long list of doubles, before they are all made exact."""

import numpy as np

from rmtsym._core.exact import exact
from rmtsym._numerics.roundoff import listed_zeros

_MANY = 2000
_MOVE = 2e-14  # more than making a double exact moves it, relatively


class ManyFloats:
    """Only the values that a point nearly touches are made exact, to see which side it is on."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(values)
        self._values = np.where(listed_zeros(values), 0.0, values)[order]
        weights = weights[order].astype(np.longdouble)
        below, above = np.append(0, weights.cumsum()), np.append(weights[::-1].cumsum()[::-1], 0)
        self._below, self._above = (
            (below / below[-1]).astype(float),
            (above / above[0]).astype(float),
        )

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "ManyFloats | None":
        """None for a short list, and for any that the exact checks might refuse."""
        shares = np.ones(values.shape) if weights is None else weights
        if not (values.size >= _MANY and values.dtype == shares.dtype == float):
            return None
        is_sound = values.shape == shares.shape and np.isfinite(values).all() and shares.min() >= 0
        return (
            cls(values, shares)
            if is_sound and (weights is None or abs(shares.sum() - 1) < 1e-14)
            else None
        )

    def _count(self, x: np.ndarray) -> np.ndarray:
        flat = x.ravel()
        margin = _MOVE * np.abs(np.nan_to_num(flat))
        low, high = (self._values.searchsorted(flat + s * margin, "right") for s in (-1, 1))
        for k in np.flatnonzero(low < high):
            near, counts = np.unique(self._values[low[k] : high[k]], return_counts=True)
            low[k] += counts @ [float(exact(value, "values")) <= flat[k] for value in near]
        return low.reshape(x.shape)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._below[self._count(x)])

    def sf(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._above[self._count(x)])
