"""The ridge that a finite sample amounts to.

Ridge regression on a sample, with the ridge λ, shrinks the direction of each population eigenvalue
t > 0 by κ/(t + κ), as if it knew the population and had the larger ridge κ, where

    κ − λ = load · κ · E[t/(t + κ)].

``load`` is the number of such directions over the size of the sample. This is the equation of
Silverstein and Bai (1995) at z = −λ, for the reciprocal of the companion Stieltjes transform. In κ
it stays regular at λ = 0, and every error is a sum of positive terms, so nothing cancels.
"""

from collections.abc import Callable

import numpy as np

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.sizes import slices

Term = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BLOCK = 2**18  # ridges × eigenvalues worked on at once
_ROOTS = 2**14  # that are sought at once


class EffectiveRidge:
    """κ, and ``slope`` = dλ/dκ, for positive eigenvalues whose weights add up to 1.

    The slope is 1 − load · E[t²/(t + κ)²]. It is 0 only with λ = 0 and load = 1.
    """

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, load: np.ndarray, ridge: np.ndarray
    ) -> None:
        self._values, self._weights = values, weights
        positive = (ridge > 0) | (load > 1)
        self.kappa = np.zeros(load.shape)
        cases = np.flatnonzero(positive)
        for block in slices(cases.size, _ROOTS):
            i = cases[block]
            self.kappa.flat[i] = self._solve(load.flat[i], ridge.flat[i])
        spread = load * self.mean(lambda kept, lost: kept * lost)
        self.slope = np.where(positive, quotient(ridge, self.kappa) + spread, 1 - load)

    def mean(self, term: Term, factors: np.ndarray | float = 1.0) -> np.ndarray:
        """E[factors · term(kept, lost)] for each κ, where kept = t/(t + κ) and lost = κ/(t + κ)."""
        return self.each(lambda kept, lost: term(kept, lost) @ (self._weights * factors))

    def each(self, function: Term, kappa: np.ndarray | None = None, width: int = 0) -> np.ndarray:
        """One number for each κ, from its row of kept and its row of lost.

        ``width`` is that of any other row that the function makes of them.
        """
        kappa, t = self.kappa if kappa is None else kappa, self._values
        blocks = np.array_split(kappa.reshape(-1, 1), 1 + kappa.size * (t.size + width) // _BLOCK)
        results = [function(t / (t + block), block / (t + block)) for block in blocks]
        return np.concatenate(results).reshape(kappa.shape)

    def _solve(self, load: np.ndarray, ridge: np.ndarray) -> np.ndarray:
        from scipy.optimize.elementwise import find_root

        def excess(log_kappa: np.ndarray, load: np.ndarray, ridge: np.ndarray) -> np.ndarray:
            kappa = np.exp(log_kappa)
            kept = self.each(lambda kept, _: kept @ self._weights, kappa)
            lost = self.each(lambda _, lost: lost @ self._weights, kappa)
            # Two forms of one number. Near load = 1 only the second keeps a small κ.
            return np.where(load > 2, 1 - load * kept, 1 - load + load * lost) - ridge / kappa

        with np.errstate(all="ignore"):
            least = np.where(ridge > 0, ridge, (1 - 1 / load) * self._values.min())
            most = ridge + load * (self._values @ self._weights)
            bracket = np.log(least) - 0.1, np.log(most) + 0.1
            tolerances = {"xatol": 2.0**-52, "xrtol": 2.0**-51, "fatol": 0}
            root = find_root(excess, bracket, args=(load, ridge), tolerances=tolerances)
        if (failed := ~root.success | (root.x < np.log(np.finfo(float).tiny))).any():
            k = np.argmax(failed)
            raise ConvergenceError(
                f"the effective ridge, between {least[k]:.3g} and {most[k]:.3g}, is out of the "
                f"range of doubles. Rescale the data and the ridge."
            )
        return np.exp(root.x)


def quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top/bottom for numbers that are not negative, where 0/0 is 0 and 1/0 is inf."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(top == 0, 0.0, top / bottom)
