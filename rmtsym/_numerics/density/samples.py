"""A density that is known only through its values at doubles, each with an error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import rational

BLUR = 4 * np.finfo(float).eps  # by how much, relatively, rounding may have moved a point


class Samples(NamedTuple):
    """The density at some real points. One that is neither inside nor in a gap is undecided."""

    x: np.ndarray
    density: np.ndarray
    error: np.ndarray  # infinite where the density is unknown
    inside: np.ndarray  # whether the point is certainly in the support
    in_gap: np.ndarray  # whether it is certainly outside

    @classmethod
    def of(cls, x: np.ndarray, density: np.ndarray, error: np.ndarray | float = 0.0) -> "Samples":
        """The values of a function whose gaps need not be sought. NaN stands for unknown."""
        known = np.isfinite(density) & np.isfinite(error)
        density, error = np.where(known, density, 0), np.where(known, error, np.inf)
        return cls(x, density, error, density > 0, np.zeros(len(x), bool))

    def taken(self, index: np.ndarray | slice) -> "Samples":
        return Samples(*(field[index] for field in self))

    def noise(self, origin: float) -> np.ndarray:
        """The errors of samples in order, with the effect of rounding each x and x − origin."""
        if len(self.x) < 2:
            return self.error
        with np.errstate(all="ignore"):
            shares = BLUR * np.maximum(np.abs(self.x[1:]), abs(origin)) / np.diff(self.x)
            moves = np.abs(np.diff(self.density)) * shares
        return np.asarray(self.error + np.maximum(np.append(moves, 0), np.append(0, moves)))


Sampler = Callable[[np.ndarray], Samples]


class Record:
    """All the samples that have been taken, in order. A fit must meet every one of them."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self.known = sampler, Samples.of(np.zeros(0), np.zeros(0))

    def sample(self, x: np.ndarray) -> Samples:
        """The samples at some points, in their shape. No point is worked out twice."""
        if (new := np.setdiff1d(x, self.known.x)).size:
            with np.errstate(all="ignore"):
                both = Samples(*map(np.append, self.known, self._sampler(new)))
            self.known = both.taken(np.argsort(both.x))
        return self.known.taken(np.searchsorted(self.known.x, x))

    def between(self, low: float, high: float) -> Samples:
        """The samples strictly between two points, at which the density is known."""
        start, stop = np.searchsorted(self.known.x, [np.nextafter(low, np.inf), high])
        samples = self.known.taken(slice(start, stop))
        return samples.taken(np.isfinite(samples.error))


def distances(x: np.ndarray, origin: fmpq) -> np.ndarray:
    """|x − origin|, with all its digits however close the two are."""
    return np.asarray(np.abs((x - float(origin)) - float(origin - rational(float(origin)))))


def simplest_between(low: float, high: float) -> float:
    """The number with the fewest decimal digits in a range."""
    rounded = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
    return float(next(x for x in (0.0, *rounded, low) if low <= x <= high))


def unresolved(what: str) -> ConvergenceError:
    return ConvergenceError(
        f"double precision does not resolve {what}. The moments may still work, and so do pdf "
        f"and stieltjes at the points that it does resolve."
    )
