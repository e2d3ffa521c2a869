"""How the noise that some components leave differs from white noise.

Removing a component also removes the noise along it. That is put back at its expected size, so
that white noise looks even and independent whatever was removed.
"""

from functools import cached_property

import numpy as np
from scipy.special import betaincinv, chdtrc

from rmtsym.spikes._components.principal import Principal

_MAX_LAG = 30
_NEAR_REPEAT = 0.8  # the correlation from which two lines may count as one
_PAIR_WORK = 2e10  # the multiplications that a search for such pairs may take


class Remainder:
    """A matrix less its first components."""

    def __init__(self, principal: Principal, removed: int) -> None:
        self._rest, self._voids = principal.remainder(removed)
        self._principal, self._removed = principal, removed

    def lines(self, axis: int) -> "Lines":
        others = (self._principal.features, self._principal.samples)[axis] - self._removed
        return Lines(self._rest.T if axis else self._rest, self._voids[axis], others)

    def excess_kurtosis(self) -> float:
        """That of the entries, or 0 if it could be chance."""
        gaussian = 1 + 2 / self._principal.beta
        rows, columns = (_unevenness(1 - _squares(void).sum(axis=1)) for void in self._voids)
        excess = _unevenness(_squares(self._rest)) - gaussian * rows * columns
        return excess if abs(excess) > 4 * np.sqrt(24 / self._rest.size) else 0.0


class Lines:
    """The rows or the columns of a remainder, each with this many degrees of freedom."""

    def __init__(self, lines: np.ndarray, void: np.ndarray, freedom: int) -> None:
        self._void, self._freedom, self._left = void, freedom, len(void) - void.shape[1]
        self._lines = lines * (self._left**0.5 / np.linalg.norm(lines))
        self._beta = 2 if np.iscomplexobj(lines) else 1

    @cached_property
    def variances(self) -> np.ndarray:
        """Their mean is 1."""
        return _squares(self._lines).sum(axis=1) + _squares(self._void).sum(axis=1)

    @cached_property
    def whole(self) -> np.ndarray:
        """With more entries, that stand for the noise which was removed."""
        return np.ascontiguousarray(np.c_[self._lines, self._void])

    def unevenness(self, has_entries: bool) -> tuple[float, float]:
        """The p-value of equal variances, and their scatter beyond chance, times the freedom.

        As in Levene's test, chance is measured within the lines, so heavy tails raise no alarm.
        """
        squares, weights = _squares(self._lines), (1 - _squares(self._void).sum(axis=1)) ** 2
        chance = 2 / self._beta * weights.sum() / self._freedom
        if has_entries:
            chance = max(chance, squares.shape[1] * squares.var(axis=1, ddof=1).sum())
        scatter = ((self.variances - 1) ** 2).sum()
        degrees = min(weights.sum() ** 2 / (weights**2).sum(), self._left * (self._left + 1) / 2)
        excess = (scatter - chance) / len(weights) * self._freedom
        return float(chdtrc(degrees, degrees * scatter / chance)), excess

    def memory(self) -> tuple[float, int]:
        """The p-value of no serial correlation, and the last lag at which there clearly is some."""
        lags = np.arange(1, longest_lag(len(self._lines)) + 1)
        squares = np.ascontiguousarray(_squares(self._lines))
        chance = np.array([np.vdot(squares[:-k], squares[k:]) for k in lags])
        # What was removed correlates the entries within a line.
        chance = chance * squares.shape[1] / min(self._freedom, squares.shape[1])
        sums = np.abs([np.vdot(self.whole[:-k], self.whole[k:]) for k in lags])
        scores = self._beta * sums**2 / np.maximum(chance, np.finfo(float).eps)
        # The lag k gets the share 1/(k·(k + 1)) of the level, as short lags are the likeliest.
        p_values = chdtrc(self._beta, scores) * lags * (lags + 1)
        return p_values.min(initial=1), int(lags[p_values < 1e-3].max(initial=1))

    def repeats(self, removed: int, level: float) -> np.ndarray:
        """Which lines are nearly a multiple of an earlier one, beyond chance at this level."""
        whole, found = np.c_[self._lines, self._void[:, :removed]], np.zeros(len(self._void), bool)
        if self._freedom < 4 or len(whole) * whole.size > _PAIR_WORK:
            return found
        whole /= np.maximum(np.linalg.norm(whole, axis=1, keepdims=True), np.finfo(float).eps)
        shapes = self._beta * (self._freedom - 1) / 2, self._beta / 2
        least = max(1 - betaincinv(*shapes, 2 * level / len(whole) ** 2), _NEAR_REPEAT**2)
        for start in range(0, len(whole), 500):
            products = whole[start : start + 500] @ whole[: start + 500].conj().T
            found[start : start + 500] = np.tril(_squares(products) > least, start - 1).any(axis=1)
        return found


def longest_lag(lines: int) -> int:
    return min(lines // 8, _MAX_LAG)


def _squares(values: np.ndarray) -> np.ndarray:
    return (values * values.conj()).real


def _unevenness(values: np.ndarray) -> float:
    return float(np.mean(values**2) / np.mean(values) ** 2)
