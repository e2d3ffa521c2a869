"""A linear map of the rows, or of the columns, that makes their noise even and independent.

Such a map leaves the rank of a signal as it is, so the test for white noise may follow it.
"""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True)
class Whitening:
    """Keep some lines, divide each by its scale, and subtract what its predecessors predict."""

    kept: np.ndarray
    scales: np.ndarray | None = None  # one for each line that is kept
    filter: np.ndarray = field(default_factory=lambda: np.ones(1))  # of an autoregression

    @property
    def order(self) -> int:
        return len(self.filter) - 1

    @property
    def is_fitted(self) -> bool:
        return self.scales is not None or self.order > 0

    def __call__(self, lines: np.ndarray) -> np.ndarray:
        """The first lines have too few predecessors, and give no line of the result."""
        lines = lines[self.kept] if len(self.kept) < len(lines) else lines
        lines = lines if self.scales is None else lines / self.scales[:, None]
        result = lines[self.order :]
        for lag, weight in enumerate(self.filter[1:], start=1):
            result = result + weight * lines[self.order - lag : -lag]
        return result

    def rescaled(self, variances: np.ndarray) -> "Whitening":
        """Corrected for the variances that its result still has."""
        factors = np.sqrt(variances / np.exp(np.log(variances).mean()))
        return replace(self, scales=self.scales * np.r_[np.ones(self.order), factors])

    def refiltered(self, white: np.ndarray) -> "Whitening":
        """With the least-squares autoregression of the noise that it turned into these lines."""
        from scipy.signal import lfilter  # slow to import

        lags = np.arange(self.order + 1)
        growth = np.abs(np.roots(self.filter)).max(initial=1)  # would overflow, if above 1
        noise = lfilter([1], self.filter / growth**lags, white, axis=0)
        # sums[h][i] is the sum over t of the products of the lines t − i and t − i − h.
        products = (np.vecdot(noise[h:], noise[: len(noise) - h]) for h in lags)
        sums = [np.cumsum(own)[::-1] for own in products]
        upper = np.array([[sums[j - i][i] if j >= i else 0 for j in lags] for i in lags])
        gram = upper + np.triu(upper, 1).conj().T
        return replace(self, filter=np.r_[1, -np.linalg.lstsq(gram[1:, 1:], gram[1:, 0])[0]])
