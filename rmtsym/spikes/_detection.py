"""Which principal components are signal."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym._core.exact import exact
from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.spikes._principal import Principal, principal
from rmtsym.tracy_widom import _centring, _share

_BEYOND_DOUBT = 1e-6
_LEAST_BULK = 10  # fewer eigenvalues, left over from more outliers, would fit any law
_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """What `detect` found. It prints as a table, and `rmtsym.plot` draws it."""

    count: int  # of the components that are signal
    noise_variance: float  # of one entry of X
    p_values: np.ndarray  # this and the next three have one entry for each component counted
    strengths: np.ndarray  # θ, where the true variance along it is noise_variance·(1 + θ)
    overlaps: np.ndarray  # the expected squared cosine with the true direction
    components: np.ndarray  # unit rows, with a 0 for each constant column
    eigenvalues: np.ndarray  # those of the sample covariance that are not 0, largest first
    threshold: float  # what the first eigenvalue that was not counted had to exceed
    alpha: float
    samples: int  # the degrees of freedom, which are one fewer than the rows
    features: int  # the columns that are not constant
    bulk_fits: bool  # whether the other eigenvalues follow Marchenko and Pastur's law
    doubts: tuple[str, ...]  # each reason not to trust the count

    @property
    def trusted(self) -> bool:
        """Whether the noise looks as the test assumes."""
        return not self.doubts

    def bulk(self) -> Law:
        """The law of the eigenvalues that were not counted, zeros included, for white noise."""
        samples, features = self.samples - self.count, self.features - self.count
        mean = self.eigenvalues[self.count :].sum() / features
        return MarchenkoPastur(sp.Rational(features, samples), mean)

    def __repr__(self) -> str:
        lines = [
            f"{self.count} component{'s' * (self.count != 1)} at alpha = {self.alpha:g}, "
            f"noise variance {self.noise_variance:.4g}, threshold {self.threshold:.4g}",
            f"{'The' if self.bulk_fits else 'No'} bulk fits Marchenko–Pastur.",
        ]
        if self.count:
            lines.append("     eigenvalue    p-value   strength    overlap")
        columns = self.eigenvalues, self.p_values, self.strengths, self.overlaps
        for k in range(min(self.count, _SHOWN)):
            lines.append(f"{k:<4}" + "".join(f"{column[k]:11.3g}" for column in columns))
        if self.count > _SHOWN:
            lines.append(f"and {self.count - _SHOWN} more")
        return "\n".join([*lines, *(f"Not to be trusted: {doubt}" for doubt in self.doubts)])


def detect(X: Any, alpha: float = 0.01) -> Detection:
    """Find the principal components of X, with one row for each sample, that are not white noise.

    The columns are centred, and constant ones are left out. Each eigenvalue in turn is compared
    with the sum of itself and the smaller ones, by a Tracy–Widom test, until one is not significant
    (Kritchman & Nadler 2008). So the noise level need not be known, and the chance of counting a
    component too many is about ``alpha``. Strengths and overlaps invert the formulas of Baik and
    Silverstein (2006) and Paul (2007).

    The noise must have independent entries of one variance. Where it plainly has not, a
    UserWarning says why, and ``trusted`` is false.

    >>> X = np.random.default_rng(0).standard_normal((1000, 200))
    >>> X[:, :2] *= [3, 2]
    >>> found = detect(X)
    >>> found.count, found.strengths.round(), found.trusted
    (2, array([8., 3.]), True)
    """
    level = exact(alpha, "alpha")
    if level.free_symbols or not 0 < float(level) < 1:
        raise InvalidValueError(f"alpha must be between 0 and 1, such as 0.01, got {shown(alpha)}.")
    alpha, data = float(level), principal(X)
    kurtosis = data.excess_kurtosis(removed=len(_significant(data, _BEYOND_DOUBT, 0)))
    p_values = _significant(data, alpha, kurtosis)
    count, ratio = len(p_values), data.features / data.samples
    eigenvalues = data.energies / data.samples

    # An outlier takes the noise of one row and one column with it, and a weak one takes more.
    noise = data.energies[count:].sum() / ((data.samples - count) * (data.features - count))
    noise *= 1 + (1 / _strengths(eigenvalues[:count] / noise, ratio)).sum() / (data.samples - count)
    strengths = _strengths(eigenvalues[:count] / noise, ratio)
    overlaps = np.maximum(1 - ratio / strengths**2, 0) / (1 + ratio / strengths)

    fits = _misfit(data, count) <= 1
    doubts = tuple(_doubts(data, count, kurtosis, fits))
    if doubts:
        warnings.warn(f"the count of {count} cannot be trusted: {' '.join(doubts)}", stacklevel=2)
    components = np.zeros((count, len(data.varies)))
    components[:, data.varies] = data.right[:count]
    units = data.unit**2
    arrays = p_values, strengths, overlaps, components, eigenvalues * units
    for array in arrays:
        array.flags.writeable = False
    threshold = _threshold(data, count, alpha, kurtosis) / data.samples
    return Detection(
        count,
        float(noise * units),
        *arrays,
        threshold=float(threshold * units),
        alpha=alpha,
        samples=data.samples,
        features=data.features,
        bulk_fits=fits and len(eigenvalues) - count >= min(count, _LEAST_BULK),
        doubts=doubts,
    )


def _sides(data: Principal, removed: int) -> tuple[int, int]:
    """Beside strong components, the rest is noise with a row and a column fewer for each."""
    shorter, longer = sorted((data.samples - removed, data.features - removed))
    return shorter, longer


def _lift(kurtosis: float, shorter: int, longer: int) -> float:
    """The factor by which the excess kurtosis of the entries moves the edge, to first order.

    For light tails and a short side that overshoots, so there the test is left on the safe side.
    """
    if kurtosis < 0 and shorter < 50:
        return 1.0
    return min(1 + kurtosis / np.sqrt((shorter + 2) * (longer + 2)), _most_lift(shorter, longer))


def _most_lift(shorter: int, longer: int) -> float:
    """Past two of its own scales, the edge is set by a few large entries, and not by the law."""
    center, scale = _centring.wishart(shorter, longer, beta=1, second_order=True)
    return 1 + 2 * scale / center


def _significant(data: Principal, alpha: float, kurtosis: float) -> np.ndarray:
    """The p-values below alpha, up to the first that is not. The last eigenvalue is noise."""
    shares = data.energies / np.cumsum(data.energies[::-1])[::-1]
    p_values = []
    for k, share in enumerate(shares[:-1]):
        sides = _sides(data, k)
        if (p_value := _share.p_value(share / _lift(kurtosis, *sides), *sides)) >= alpha:
            break
        p_values.append(p_value)
    return np.array(p_values)


def _threshold(data: Principal, count: int, alpha: float, kurtosis: float) -> float:
    """The energy at which the next component would have been counted, the others staying put."""
    sides, others = _sides(data, count), data.energies[count + 1 :].sum()
    share = _share.critical(alpha, *sides) * _lift(kurtosis, *sides) if others else 1
    return others * share / (1 - share) if share < 1 else np.inf


def _strengths(locations: np.ndarray, ratio: float) -> np.ndarray:
    """The θ with (1 + θ)(1 + ratio/θ) = location, or the threshold √ratio inside the bulk."""
    half = np.maximum((locations - 1 - ratio) / 2, np.sqrt(ratio))
    return half + np.sqrt(np.maximum(half**2 - ratio, 0))


def _misfit(data: Principal, count: int) -> float:
    """The mean squared rank displacement of the bulk, over what white noise very seldom exceeds."""
    bulk = data.energies[count:][::-1]
    ranks = len(bulk) * _white(*_sides(data, count)).cdf(bulk / bulk.mean())
    displacement = np.mean((ranks - np.arange(len(bulk)) - 0.5) ** 2)
    return float(displacement / (1 + np.log(len(bulk)) / 4))


@lru_cache(maxsize=32)
def _white(shorter: int, longer: int) -> Law:
    return MarchenkoPastur(sp.Rational(shorter, longer))


def _doubts(data: Principal, count: int, kurtosis: float, fits: bool) -> Iterator[str]:
    if not fits:
        yield (
            "The other eigenvalues do not follow Marchenko–Pastur, so the noise is not white. "
            "Standardise columns that have different units, and whiten noise that is correlated."
        )
    if (left := len(data.energies) - count) < count:
        yield (
            f"Only {left} of {left + count} eigenvalues are left to measure the noise by. "
            f"The data may have no floor of white noise."
        )
    if _lift(kurtosis, *_sides(data, count)) == _most_lift(*_sides(data, count)):
        yield (
            f"The noise has heavy tails, with an excess kurtosis of {kurtosis:.3g}. "
            f"Clip or transform the data."
        )
    for k in range(count):
        if entry := data.lone_entry(k):
            yield f"Component {k} is mostly the one entry at {list(entry)}. Check that value."
            break
