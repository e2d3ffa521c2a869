"""The size of each component without its noise, and the best estimate of their sum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym.spikes._components.counting import ByGap, ByIndependence, ByLevel, ByShare, strengths
from rmtsym.spikes._components.noise import Explanation


class Sizes(NamedTuple):
    """In the units of the whitened matrix."""

    noise: float  # the variance of one entry
    energies: np.ndarray  # of the signal alone
    overlaps: tuple[np.ndarray, np.ndarray]  # the squared cosines, over the rows and the columns


def sizes(found: Explanation) -> Sizes:
    test, own, count = found.test, found.test.principal, found.test.count
    samples, features, top = own.samples, own.features, own.energies[:count]
    # An outlier takes the noise of one row and one column with it, and a weak one takes more.
    noise = own.tails[count] / max((samples - count) * (features - count), 1)
    if isinstance(test, ByGap | ByIndependence) or (isinstance(test, ByShare) and test.longer):
        return _beside_any_bulk(noise, top, own.energies[count:], samples - count, features - count)
    ratio = features / samples
    if isinstance(test, ByLevel):
        noise = test.variance
    else:
        noise *= 1 + (1 / strengths(top / (samples * noise), ratio)).sum() / (samples - count)
    theta = strengths(top / (samples * noise), ratio)
    visible = np.maximum(1 - ratio / theta**2, 0)
    overlaps = visible / (1 + 1 / theta), visible / (1 + ratio / theta)
    return Sizes(noise, theta * samples * noise, overlaps)


def _beside_any_bulk(
    noise: float, top: np.ndarray, bulk: np.ndarray, rows: int, columns: int
) -> Sizes:
    """By the D-transform of the bulk as it is (Benaych-Georges & Nadakuditi 2012)."""
    shares = bulk / (top[:, None] - bulk)
    left, right = (1 + shares.sum(axis=1) / side for side in (rows, columns))
    steepness = (shares * (1 + shares)).sum(axis=1)
    slope = 1 + steepness * (1 / (rows * left) + 1 / (columns * right))  # −d log D/d log energy
    return Sizes(
        noise, top / (left * right), ((left / slope).clip(0, 1), (right / slope).clip(0, 1))
    )


@dataclass(frozen=True)
class Factors:
    """The components' part of X is scores·loadings, in the coordinates of X."""

    scores: np.ndarray
    loadings: np.ndarray
    observed: np.ndarray  # the singular values after whitening
    sizes: Sizes

    def shrunk(self, loss: str) -> np.ndarray:
        """With the singular values of least loss (Gavish & Donoho 2017; Leeb 2022)."""
        left, right = np.sqrt(self.sizes.overlaps)
        factors = {
            "frobenius": left * right,
            "nuclear": np.maximum(left * right - np.sqrt((1 - left**2) * (1 - right**2)), 0),
            "operator": np.minimum(left, right) / np.maximum(np.maximum(left, right), 1e-300),
        }
        if not isinstance(loss, str) or loss not in factors:
            raise InvalidValueError(f"loss must be one of {list(factors)}, got {shown(loss)}.")
        values = factors[loss] * np.sqrt(self.sizes.energies)
        return self.scores * (values / self.observed) @ self.loadings


def factors(found: Explanation, own: Sizes) -> Factors:
    """Each axis is regressed on the singular vectors of the other, so no whitening is inverted."""
    data, (rows, columns), count = found.data, found.whitenings, found.test.count
    left, right = found.test.principal.vectors(count)
    observed = np.sqrt(found.test.principal.energies[:count])
    loadings = np.zeros((count, len(data.varies)), data.matrix.dtype)
    loadings[:, data.varies] = left.conj().T @ rows(data.matrix) * data.unit
    return Factors(columns(data.matrix.T).T @ right / observed, loadings, observed, own)
