"""Tables made from other tables: that of a function of a matrix, and that of a mixture."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from flint import fmpq

from rmtsym._core.errors import InvalidValueError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.branches import HUGE, MonotoneBranch, RealFunction, branches, graded
from rmtsym._numerics.density.fit_in_doubles import Fitter, table_of
from rmtsym._numerics.density.panels import FADED
from rmtsym._numerics.density.samples import BLUR, Record, Sampler, Samples, simplest_between
from rmtsym._numerics.density.support import INFINITY, as_float
from rmtsym._numerics.density.table import Table

_LEVELS = (np.arange(100) + 0.5) / 100  # of the quantiles that a fit is checked at
_NEGLIGIBLE = 1e-20  # a mass on which the function need not be finite
_SAME = 64 * BLUR  # anchors that are this close, relatively, are one


def pushforward(
    table: Table, f: Callable[[np.ndarray], np.ndarray], atoms: Mapping[fmpq, fmpq], accuracy: float
) -> Table:
    """The table of f(A). Its density at y is the sum of ρ(x)/|f′(x)| over the x with f(x) = y.

    ``atoms`` are the images of A's. A range on which f is constant gives one more.
    """
    masses, monotone = Counter(atoms), list[MonotoneBranch]()
    with np.errstate(all="ignore"):
        seeds = f(table.ppf(_LEVELS))
        usual = np.quantile(np.abs(np.append(seeds[np.isfinite(seeds)], 0)), 0.75)
        for low, high, branch in _branches(table, RealFunction(f, usual)):
            if branch.constant is None:
                monotone.append(branch)
            elif (mass := table.mass_between(low, high)) > 0:
                same = (x for x in masses if float(x) == branch.constant)
                masses[next(same, rational(branch.constant))] += rational(mass)

    def sampler(y: np.ndarray) -> Samples:
        density, error = np.zeros((2, len(y)))
        for branch in monotone:
            taken, (x, shift, slope, slope_error) = branch.inverse(y)
            values = table.known_pdf(np.nan_to_num(x + shift * [[0], [-1], [1]]))
            density[taken] += values[0] / slope
            spread = np.ptp(values, axis=0) + _noise(table, values[0])
            error[taken] += (spread + values[0] * slope_error / slope) / slope
        return Samples.of(y, density, error)

    ends = (end for branch in monotone for end in branch.ends)
    anchors = [rational(y) if np.isfinite(y) else int(np.sign(y)) * INFINITY for y in ends]
    return _refitted(sampler, anchors, seeds, dict(masses), accuracy)


def overlay(
    tables: Sequence[Table], weights: Sequence[fmpq], atoms: Mapping[fmpq, fmpq], accuracy: float
) -> Table:
    """The table of a mixture that has these atoms."""
    terms = [(table, float(w)) for table, w in zip(tables, weights, strict=True) if table.fitted]
    spans = [span for table, _ in terms for span in table.support.spans]
    # One density keeps its panels, unless a new atom cuts one of its intervals in two.
    if len(terms) <= 1 and not any(s.low < x < s.high for s in spans for x in atoms):
        panels = [p._replace(series=w * p.series) for table, w in terms for p in table.fitted]
        return table_of(panels, atoms, accuracy * max([1, *(w for _, w in terms)]))

    def sampler(x: np.ndarray) -> Samples:
        values = [(table, w, table.known_pdf(x)) for table, w in terms]
        error = sum(w * _noise(table, density) for table, w, density in values)
        return Samples.of(x, np.sum([w * density for _, w, density in values], axis=0), error)

    anchors = [panel.anchor for table, _ in terms for panel in table.fitted]
    seeds = np.concatenate([table.ppf(_LEVELS) for table, _ in terms])
    return _refitted(sampler, anchors, seeds, atoms, accuracy)


def _noise(table: Table, density: np.ndarray) -> np.ndarray:
    """The size of the jumps of a table's density, where two of its panels meet."""
    return np.asarray(table.tolerance / 30 * density)


def _refitted(
    sampler: Sampler,
    anchors: Iterable[fmpq],
    seeds: np.ndarray,
    atoms: Mapping[fmpq, fmpq],
    accuracy: float,
) -> Table:
    """``seeds`` are points that show where the mass is."""
    kept: list[fmpq] = []
    for x in sorted({*anchors}):
        x = next((a for a in atoms if _is_same(a, x)), x)
        kept += [] if kept and _is_same(kept[-1], x) else [x]
    seeds = seeds[np.isfinite(seeds)]
    low, high = np.quantile(seeds, [0.25, 0.75])
    if kept == [-INFINITY, INFINITY]:
        kept.append(rational(simplest_between(*np.quantile(seeds, [0.4, 0.6]))))
    # An atom inside an interval cuts it in two.
    kept += [x for x in atoms if kept and min(kept) < x < max(kept)]
    record = Record(sampler)
    record.sample(seeds)
    scale = float(high - low or np.ptp(seeds) or abs(high) or 1)
    return table_of(Fitter(record, scale).between(kept), atoms, accuracy)


def _is_same(a: fmpq, b: fmpq) -> bool:
    return bool(abs(float(a - b)) <= _SAME * abs(float(a)))


def _branches(table: Table, function: RealFunction) -> list[tuple[float, float, MonotoneBranch]]:
    def grid(low: float, high: float) -> np.ndarray:
        x = graded(low, high, table.scale)
        if np.isinf(high - low):  # a tail is followed a little past its last mass
            outward = x if np.isinf(high) else x[::-1]
            heavy = table.known_pdf(outward) * np.abs(outward - outward[0]) > FADED**1.25
            x = np.sort(outward[: np.flatnonzero(np.append(True, heavy))[-1] + 3])
        finite = np.abs(function(x)) < HUGE
        mass = table.known_pdf(x) * np.gradient(x) if len(x) > 1 else np.zeros(len(x))
        if (bad := ~finite & (mass > _NEGLIGIBLE)).any():
            worst = x[bad][[np.argmax(mass[bad])]]
            raise InvalidValueError(
                f"f must be finite on the spectrum, but f({worst[0]:.6g}) = {function(worst)[0]}. "
                f"Shift or scale the law first."
            )
        return x[finite]

    found: list[tuple[float, float, MonotoneBranch]] = []
    for span in table.support.spans:
        low, high = as_float(span.low), as_float(span.high)
        for a, b in pairwise([low, *[0.0] * (low < 0 < high), high]):
            if table.mass_between(a, b) > 0:
                found += branches(function, a, b, grid)
    return found
