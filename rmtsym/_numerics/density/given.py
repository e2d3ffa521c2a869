"""The table of a density that the user gave as a function."""

from collections.abc import Callable

import numpy as np
from flint import fmpq

from rmtsym._core.errors import InvalidValueError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.fit_in_doubles import (
    Fitter,
    InfiniteMassError,
    missing_mass,
    table_of,
)
from rmtsym._numerics.density.panels import Panel
from rmtsym._numerics.density.samples import Record, Samples, simplest_between
from rmtsym._numerics.density.support import as_float
from rmtsym._numerics.density.table import Table

ACCURACY = 1e-12
LEVELS = (np.arange(64) + 0.5) / 64  # of the quantiles that show where the mass is
_MASS_TOLERANCE = 1e-8  # within which a normalising constant is taken to be rounded
_ROUNDOFF = 1e-14  # of the peak: a formula may cancel to so small a negative value
_DECADES = 30  # on each side of 1, in which mass is sought
_NARROW = 1e-2  # a bulk that is this share of its distance from the ends gets its own anchor

GivenDensity = Callable[[np.ndarray], np.ndarray]


def fitted(
    density: GivenDensity, low: fmpq, high: fmpq, name: str, quantiles: np.ndarray | None = None
) -> list[Panel]:
    """The panels of a probability density on an interval, whose ends may be ±INFINITY.

    Without the ``quantiles`` at `LEVELS`, a scan finds where the mass is.
    """
    ends = as_float(low), as_float(high)
    with np.errstate(all="ignore"):
        checked = _Checked(density, name, *_scan(density, *ends, quantiles))
        seeds = checked.seeds() if quantiles is None else quantiles
        first, median, third = np.quantile(seeds[: len(LEVELS)], [0.25, 0.5, 0.75])
        scale, reach = third - first, min(median - ends[0], ends[1] - median)
        if not scale > 0:
            raise InvalidValueError(
                f"{name} has half of its mass at x = {median:.6g}, as far as doubles can tell. "
                f"For a point mass, use Atoms and Mixture."
            )
        anchors = [low, high]
        if scale < _NARROW * reach:
            anchors.append(rational(simplest_between(median - scale / 8, median + scale / 8)))
        record = Record(checked.samples)
        record.sample(seeds[(ends[0] < seeds) & (seeds < ends[1])])
        try:
            panels = Fitter(record, scale).between(anchors)
        except InfiniteMassError as error:
            raise InvalidValueError(
                f"{name} must integrate to 1, but its integral diverges at x = {error.args[0]:.6g}."
                f" Check the formula and its support."
            ) from None
    mass = 1 - missing_mass(panels, {})
    if not abs(mass - 1) <= _MASS_TOLERANCE:
        raise InvalidValueError(
            f"{name} must integrate to 1 over ({ends[0]:.6g}, {ends[1]:.6g}), got {mass:.12g}. "
            f"Divide it by that number. If a narrow peak was missed, give it a support of its own "
            f"and join the laws with Mixture."
        )
    return [panel._replace(series=panel.series / mass) for panel in panels]


def tabulate(panels: list[Panel]) -> Table:
    return table_of(panels, {}, ACCURACY)


def _scan(
    density: GivenDensity, low: float, high: float, quantiles: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Points on every scale around 0 and the ends, and the density at them."""
    per_decade, across = (200, 4001) if quantiles is None else (1, 0)
    distances = np.logspace(-_DECADES, _DECADES, 2 * _DECADES * per_decade + 1)
    centres = [end for end in (0, low, high) if np.isfinite(end)]
    parts = [centre + sign * distances for centre in centres for sign in (-1, 1)]
    parts += [np.linspace(low, high, across)] if np.isfinite(high - low) else []
    x = np.unique(np.concatenate(parts + ([] if quantiles is None else [quantiles])))
    x = x[(low < x) & (x < high)]
    values = density(x)
    for _ in range(3 if quantiles is None else 0):  # closer looks at where the mass seems to be
        finer = np.setdiff1d(_quantiles(x, values, (np.arange(1000) + 0.382) / 1000), x)
        order = np.argsort(np.append(x, finer))
        x, values = np.append(x, finer)[order], np.append(values, density(finer))[order]
    return x, values


def _quantiles(x: np.ndarray, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    heights = np.where(np.isfinite(values), np.abs(values), 0)
    below = np.append(0, np.cumsum(np.diff(x) * (heights[1:] + heights[:-1])))
    return np.interp(levels * below[-1], below, x)


class _Checked:
    """A user's function, which must be a density wherever it is sampled."""

    def __init__(self, density: GivenDensity, name: str, x: np.ndarray, values: np.ndarray) -> None:
        self._density, self._name, self._x, self._values = density, name, x, values
        (defined,) = np.nonzero(~np.isnan(values))
        masses = np.abs(values[defined]) * np.gradient(x)[defined]
        masses[~np.isfinite(masses)] = 0
        self._peak = abs(values[defined[np.argmax(masses)]]) if len(defined) else 0.0
        # Once a density has faded out, its formula may overflow to ∞/∞ or 0·∞.
        self._range = [-np.inf, np.inf]
        for side, last in ((0, masses[:2]), (-1, masses[-2:])) if len(defined) else ():
            if last.max() < 1e-30 * masses.max():
                self._range[side] = x[defined[side]]
        self._require_values(x, self._faded(x, values))
        if not self._peak:
            raise InvalidValueError(
                f"{name} is 0 at all the {len(x)} points that were tried. If its mass lies in a "
                f"narrow range, pass that as the support."
            )

    def _faded(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        outside = (x < self._range[0]) | (x > self._range[1])
        return np.where(outside & np.isnan(values), 0, values)

    def _require_values(self, x: np.ndarray, values: np.ndarray) -> None:
        """A single point may be undefined or infinite, as 0 is for sin(x)/x."""
        undefined = ~np.isfinite(values)
        run = undefined[2:] & undefined[1:-1] & undefined[:-2]
        if (run := run & (x[2:] - x[:-2] > 1e-9 * np.abs(x[2:]))).any():
            k = 1 + np.flatnonzero(run)[np.argmin(np.abs(np.log(np.abs(x[1:-1][run]))))]
            raise InvalidValueError(
                f"{self._name} must be a real number on its support, got {values[k]} at "
                f"x = {x[k]:.6g}. Pass the support on which it is defined."
            )
        if (values < -_ROUNDOFF * self._peak).any():
            k = np.nanargmin(values)
            raise InvalidValueError(
                f"{self._name} must not be negative, got {values[k]:.6g} at x = {x[k]:.6g}. Pass "
                f"the support on which it is a density."
            )

    def seeds(self) -> np.ndarray:
        """The quantiles at `LEVELS`, and then the highest peaks."""
        values = np.nan_to_num(self._values, posinf=0)
        (peaks,) = np.nonzero((values[1:-1] > values[:-2]) & (values[1:-1] > values[2:]))
        highest = 1 + peaks[np.argsort(-values[peaks + 1])[: len(LEVELS)]]
        return np.append(_quantiles(self._x, values, LEVELS), self._x[highest])

    def samples(self, x: np.ndarray) -> Samples:
        values = self._faded(x, self._density(x))
        self._require_values(x, np.nan_to_num(values, posinf=0))
        return Samples.of(x, np.maximum(values, 0))
