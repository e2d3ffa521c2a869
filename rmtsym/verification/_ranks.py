"""How well eigenvalues fit a law, measured in ranks.

Eigenvalues are rigid: the i-th of n stays within a rank or two of the quantile (i − ½)/n, where
one of n independent draws would stray by √n. A Kolmogorov–Smirnov p-value assumes the latter, and
so passes laws that are plainly wrong.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.verification._planning import Forecast
from rmtsym.verification._report import Check

# Round-off may excuse a shift of at most this share of the bulk's width. The bound on round-off
# follows the largest eigenvalue, so without a limit one huge outlier would excuse any bulk.
_MOST_BLUR = 0.002
_DECILES = np.array([0.1, 0.9])  # between which that width is measured, clear of any outliers
_SCALE_ERRORS = np.geomspace(1e-6, 0.99, 512)  # among which a resolution is sought, 3% apart


def threshold(n: int, trials: int) -> float:
    """A floor for finite-size bias, plus a fluctuation that grows like log n and averages out."""
    return float(1 + 0.6 * np.log(n) / trials)


def compare(law: Law, eigenvalues: np.ndarray) -> tuple[Check, ...]:
    """The checks of a law against one sorted row of eigenvalues for each trial."""
    trials, n = eigenvalues.shape
    atoms = {float(x): float(mass) for x, mass in law.atoms().items()}
    bulk = n * float(1 - sum(law.atoms().values()))
    if law.support() and bulk < 1:
        raise InvalidValueError(
            f"n = {n} puts {bulk:.2g} eigenvalues in the continuous part of {law}, too few to "
            f"check it. Use n of at least {int(np.ceil(n / bulk))}."
        )
    if not law.support() and n * (least := min(atoms.values())) <= 0.5 and len(atoms) <= n:
        raise InvalidValueError(
            f"n = {n} puts no eigenvalue on the lightest atom of {law}, so it cannot be checked. "
            f"Use n of at least {int(np.ceil(1 / least))}."
        )
    limit = threshold(n, trials) * Traits(law).spectra
    test = _Test(limit, bulk if law.support() else 0.0, blur_for(law, eigenvalues))
    rows = [_displacement(law, eigenvalues, test)]
    if _is_bounded(law):
        rows.append(Check("mean", float(law.mean()), float(eigenvalues.mean())))
        rows.append(Check("variance", float(law.var()), float(eigenvalues.var())))
    for x, mass in atoms.items() if len(atoms) <= 4 else ():
        share = float(np.mean(np.abs(eigenvalues - x) <= test.blur))
        rows.append(Check(f"atom at {x:.6g}", mass, share))
    return tuple(rows)


def forecast(check: Check, size: int) -> Forecast:
    """The resolution to expect at other sizes. It is a rank or two, however many the trials."""
    present = min(check.resolution or 0.0, 1.0)
    return lambda n, trials: np.full(len(trials), present * size / n)


@dataclass(frozen=True)
class _Test:
    """The test of ranks. ``bulk`` counts the eigenvalues in the law's continuous part."""

    limit: float
    bulk: float
    blur: float

    def window(self, eigenvalues: np.ndarray) -> np.ndarray:
        """An eigenvalue owns the ranks of everything within round-off of it, such as an atom's."""
        return np.array([np.nextafter(eigenvalues - self.blur, -np.inf), eigenvalues + self.blur])

    def statistic(self, levels: np.ndarray) -> float:
        """The mean squared displacement, from the law's cdf at the two ends of each window."""
        n = levels.shape[-1]
        (lowest, highest), rank = n * levels, np.arange(n) + 0.5
        displacement = np.clip(rank, lowest, highest) - rank
        if not self.bulk:  # then an eigenvalue that is on no atom has no rank at all
            displacement[lowest == highest] = n
        return float((displacement.mean(axis=0) ** 2).sum() / (self.bulk or n))


def _displacement(law: Law, eigenvalues: np.ndarray, test: _Test) -> Check:
    """The row that decides."""
    levels = law.cdf(test.window(eigenvalues))
    check = Check("rank displacement", statistic=test.statistic(levels), threshold=test.limit)
    if check.passed:
        return replace(check, resolution=_resolution(law, eigenvalues, levels, test))
    lenient = replace(test, blur=_roundoff(law, eigenvalues))
    if lenient != test and lenient.statistic(law.cdf(lenient.window(eigenvalues))) <= test.limit:
        note = (
            f"round-off hides the bulk. Beside an eigenvalue of {np.abs(eigenvalues).max():.3g} it "
            f"may reach {lenient.blur:.2g}, so the law can be neither confirmed nor ruled out. "
            f"Centre the data, compute in float64, or leave the outliers out."
        )
        return replace(check, resolution=np.inf, note=note)
    # Eigenvalues that fail say nothing of the test's power, so the law's quantiles stand in.
    n = eigenvalues.shape[1]
    ideal = law.ppf((np.arange(n)[None] + 0.5) / n)
    return replace(check, resolution=_resolution(law, ideal, law.cdf(test.window(ideal)), test))


def _resolution(law: Law, eigenvalues: np.ndarray, levels: np.ndarray, test: _Test) -> float:
    """The least error of scale that fails, be the law wider or narrower, about 0 or its median.

    The second centre matters for a narrow bulk far from 0, whose place is easier to see than its
    width. The ``levels`` at hand give a bulk's cdf to within a rank, without more solves.
    """
    points, levels = np.sort(test.window(eigenvalues), axis=None), np.sort(levels, axis=None)
    cdf: Callable[..., Any] = partial(np.interp, xp=points, fp=levels) if test.bulk else law.cdf
    centres = [0.0, float(np.median(eigenvalues))]
    if not test.bulk and np.ptp(eigenvalues) <= 2 * test.blur:
        # A single atom has no width to get wrong, and at 0 it has no place to get wrong either.
        centres = [0.0] if eigenvalues.any() else []

    def is_seen(error: float) -> bool:
        twins = (c + (eigenvalues - c) / (1 + e) for c in centres for e in (error, -error))
        return all(test.statistic(cdf(test.window(twin))) > test.limit for twin in twins)

    least = bisect_left(_SCALE_ERRORS, True, key=is_seen)
    return float(np.append(_SCALE_ERRORS, np.inf)[least])


# ---- Round-off


def blur_for(law: Law, eigenvalues: np.ndarray) -> float:
    """How far from its place under the law an eigenvalue may be, on account of round-off."""
    return min(_roundoff(law, eigenvalues), _MOST_BLUR * min(_width(law), _finest_part(law)))


def _roundoff(law: Law, eigenvalues: np.ndarray) -> float:
    """How far computed eigenvalues may be from the true ones.

    Values that all fit in single precision are taken to have been computed in it. The largest
    values of a heavy tail are left out, or the bound would swallow the whole bulk.
    """
    with np.errstate(over="ignore", under="ignore"):
        single = np.array_equal(eigenvalues, eigenvalues.astype(np.float32))
    epsilon = np.finfo(np.float32 if single else float).eps
    size = np.quantile(np.abs(eigenvalues), 1 if _is_bounded(law) else 0.99)
    return float(epsilon * (16 if single else 8 * eigenvalues.shape[-1] ** 0.5) * size)


def _width(law: Law) -> float:
    """The distance between the outer deciles of the continuous part, or else of the atoms."""
    places, masses = np.array(sorted(law.atoms().items()), float).reshape(-1, 2).T
    if law.support():
        # The continuous mass below each atom tells which atoms lie below each decile.
        wanted = _DECILES * float(1 - sum(law.atoms().values()))
        is_below = law.cdf(places) - masses.cumsum() < wanted[:, None]
        return float(np.ptp(law.ppf(wanted + is_below @ masses)))
    if not places.any():
        return np.inf
    # A kernel sets no scale, however heavy it is, and a lone atom has its own.
    places, masses = places[places != 0], masses[places != 0]
    low, high = np.quantile(places, _DECILES, weights=masses, method="inverted_cdf")
    return float(high - low or abs(high))


def _finest_part(law: Law) -> float:
    """The least length that a tenth of the law depends on, however far apart its parts lie.

    That is the gap between two heavy atoms, or the length of the narrowest intervals.
    """
    heavy = sorted(float(x) for x, mass in law.atoms().items() if float(mass) >= _DECILES[0])
    lengths = [*np.diff(heavy)]
    if len(edges := law.edges()) > 1:
        masses, widths = np.diff(law.cdf(edges))[:, 0], np.diff(edges)[:, 0]
        order = np.argsort(widths)
        lengths += [*widths[order][masses[order].cumsum() >= _DECILES[0]]]
    return float(min(lengths, default=np.inf))


def _is_bounded(law: Law) -> bool:
    return bool(np.isfinite(law.ppf([0, 1])).all())
