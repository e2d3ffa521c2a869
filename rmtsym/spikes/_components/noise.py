"""The search for a model of the noise.

It starts from white noise, and looks at what the components leave. The clearest departure from
white noise joins the model, which is fitted and whitens the data, and so on until none is left.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainccinv

from rmtsym._core.progress import progress
from rmtsym.spikes._components.counting import (
    BEYOND_DOUBT,
    LEAST_BULK,
    ByGap,
    ByIndependence,
    ByLevel,
    ByShare,
    Count,
)
from rmtsym.spikes._components.observed import COLUMNS, ROWS, Observed
from rmtsym.spikes._components.principal import Principal, principal, whitened
from rmtsym.spikes._components.remainder import Remainder, longest_lag
from rmtsym.spikes._components.whitening import Whitening

_CLEAR = 1e-4  # the p-value at which a departure from white noise joins the model
_SUSPECT = 0.05  # and the one at which it is tried, to see whether it explains a weak component
_ROUNDS, _STEPS = 6, 30  # of additions to a model, and of steps in one fit
_FAILURES = 3  # the fits that may count much of the bulk, before the search gives up
_HOPELESS = 12  # John's statistic, of mean 1 and deviation 2, at which a fit must gain or stop
_LONE = 0.5  # the share of a line in the components, from which it may be one of them
_WIDE = 1.5  # the least ratio of two eigenvalues that counts as a wide gap
_LEAST_COUNTS = 5  # the entries above its least that a column of counts needs, to have a scale
_LEAST_LINE = 8  # the entries that the scale of a line needs

Whitenings = tuple[Whitening, Whitening]


@dataclass(frozen=True)
class Explanation:
    """A model of the noise, and the components that stand out of it."""

    data: Observed
    whitenings: Whitenings
    test: Count

    @property
    def name(self) -> str:
        rows, columns = self.whitenings
        fewer = (
            len(rows.kept) + len(columns.kept) < len(self.data.matrix) + self.data.matrix.shape[-1]
        )
        if (
            isinstance(self.test, ByGap)
            or (isinstance(self.test, ByShare) and self.test.longer is not None)
            or rows.order
            or columns.order
        ):
            return "correlated"
        if (
            self.data.is_counts
            and not isinstance(self.test, ByIndependence)
            and columns.scales is not None
        ):
            return "counts"
        if rows.scales is not None or fewer:
            return "correlated"
        return "white" if columns.scales is None else "columns"

    @cached_property
    def has_floor(self) -> bool:
        """Whether enough eigenvalues are left to be noise, or a wide gap sets them apart."""
        energies, count = self.test.principal.energies, self.test.count
        left = len(energies) - count
        if left >= count * (1 if self.name == "white" else 2) or count <= 1:
            return True
        is_apart = left > 2 and energies[count - 1] / energies[count] > max(
            energies[count] / energies[count + left // 2], _WIDE
        )
        return is_apart and left >= min(count, LEAST_BULK)

    def lone_lines(self, axis: int) -> np.ndarray:
        """The rows or columns that lie mostly within the components, far beyond chance."""
        count = self.test.count
        shares = (np.abs(self.test.principal.vectors(count)[axis]) ** 2).sum(axis=1)
        if not 0 < count < len(shares):
            return np.zeros(0, int)
        chance = betainccinv(count / 2, (len(shares) - count) / 2, 1e-3 / len(shares))
        return np.flatnonzero(shares > max(chance, _LONE))

    @property
    def has_heavy_tails(self) -> bool:
        return isinstance(self.test, ByShare) and self.test.has_heavy_tails

    @property
    def holds(self) -> bool:
        """Whether the bulk is no wider than this model says, which is what could add components."""
        test = self.test
        if isinstance(test, ByGap):
            return test.has_edge
        assert isinstance(test, ByShare)
        p_value = test.width(test.count)[0]
        return self.has_floor and p_value > _CLEAR and (p_value > 0.9 or test.fits)


class Departure(NamedTuple):
    p_value: float
    whitenings: Whitenings


def explain(data: Observed, noise: str, alpha: float, variance: float | None) -> Explanation:
    """The model that ``noise`` names, or for "auto" the simplest that holds."""
    plain = _unchanged(data)
    if noise == "counts":
        return _grown(_fitted(data, _for_counts(data, plain), alpha))
    if noise == "columns":
        return _or_independent(_fitted(data, _scaled(data, plain, COLUMNS), alpha))
    white = Explanation(data, plain, _white_test(data, principal(data), alpha, variance))
    if noise == "white" or variance is not None:
        return white
    found = white if noise == "auto" and _has_only_weak_signal(white) else _grown(white)
    if noise == "correlated" and found.name != "correlated":
        return _or_independent(replace(found, test=ByGap(found.test.principal, alpha)))
    return found


def _white_test(data: Observed, own: Principal, alpha: float, variance: float | None) -> ByShare:
    test = ByShare(own, alpha) if variance is None else ByLevel(own, alpha, variance=variance)
    firm = replace(test, alpha=BEYOND_DOUBT).count
    if ROWS not in data.axes or firm == len(own.energies):
        return test
    return replace(test, kurtosis=Remainder(own, firm).excess_kurtosis())


# ---- Choosing


def _has_only_weak_signal(white: Explanation) -> bool:
    """Many strong components bring weak ones with them. Those hide in the bulk and widen it a
    little, which in large data is plain to see, and is no reason to doubt white noise."""
    test = white.test
    assert isinstance(test, ByShare)
    shorter, longer = test.sides(test.count)
    widening = longer / test.width(test.count)[1] - 1 + 6 / shorter  # with three standard errors
    return (test.p_values < BEYOND_DOUBT**2).sum() >= 5 and widening < 0.04 and test.fits


def _grown(found: Explanation) -> Explanation:
    data, alpha = found.data, found.test.alpha
    failures = 0
    for _ in range(_ROUNDS):
        failures += not found.holds and found.test.count > len(found.test.principal.energies) / 5
        if failures > _FAILURES:
            break
        departures = sorted(_departures(found), key=lambda own: own.p_value)
        is_clear = bool(departures) and departures[0].p_value < _CLEAR
        is_poor = is_clear or not found.holds or found.has_heavy_tails
        if found.name == "white" and data.is_counts and (is_poor or _follow_rates(found)):
            found = _fitted(data, _for_counts(data, found.whitenings), alpha)
        elif is_clear:
            found = _fitted(data, departures[0].whitenings, alpha)
        elif data.axes and found.whitenings[COLUMNS].scales is None and not found.has_floor:
            found = _fitted(data, _scaled(data, found.whitenings, COLUMNS), alpha)
        else:
            found = _without_the_doubtful(found, departures) if found.holds else found
            break
    if found.holds or found.has_heavy_tails:
        return found
    return _with_unknown_dependence(found)


def _follow_rates(found: Explanation) -> bool:
    """Whether a component is one column of counts, whose higher mean explains its variance."""
    means = np.asarray(found.data.mean)[found.data.varies]
    return bool((means[found.lone_lines(COLUMNS)] > 1.2 * np.median(means)).any())


def _departures(found: Explanation) -> Iterator[Departure]:
    """Each way in which the noise may not be white yet, with the model that would allow for it."""
    data, test, own = found.data, found.test, found.test.principal
    assert isinstance(test, ByShare)
    if not data.axes:
        return
    # Where nearly every eigenvalue was counted, the rest would show nothing.
    removed = test.count if found.has_floor else min(test.count, len(own.energies) // 3)
    remainder, whitenings = Remainder(own, removed), found.whitenings
    for axis in reversed(data.axes):
        lines, side = remainder.lines(axis), whitenings[axis]
        if side.scales is None and (axis == COLUMNS or own.features - removed >= _LEAST_LINE):
            p_value, excess = lines.unevenness(ROWS in data.axes)
            if excess > 1 or len(side.kept) <= len(own.basis):  # less cannot move the edge
                yield Departure(p_value, _scaled(data, whitenings, axis))
        p_value, order = lines.memory()
        if (order := min(max(order, 2 * side.order), longest_lag(len(side.kept)))) > side.order:
            longer = replace(side, filter=np.r_[1.0, np.zeros(order)])
            yield Departure(p_value, _with(whitenings, axis, longer))
        if not (test.has_heavy_tails or side.order) and (
            (repeats := lines.repeats(removed, _CLEAR)).any()
        ):
            scales = None if side.scales is None else side.scales[~repeats]
            fewer = Whitening(side.kept[~repeats], scales)
            if len(fewer.kept) >= max(len(side.kept) / 10, 4):
                yield Departure(_CLEAR / 2, _with(whitenings, axis, fewer))


def _without_the_doubtful(found: Explanation, departures: list[Departure]) -> Explanation:
    """A slight departure is believed only if it explains a component that is itself slight."""
    data, test = found.data, found.test
    assert isinstance(test, ByShare)
    firm = int((test.p_values < BEYOND_DOUBT**2).sum())

    def rivals() -> Iterator[tuple[Explanation, int]]:
        if test.count > 1 and data.is_standardised and found.whitenings[COLUMNS].scales is None:
            yield _fitted(data, _scaled(data, found.whitenings, COLUMNS), test.alpha), 1
        if test.count > firm:
            for departure in departures:
                if departure.p_value < _SUSPECT:
                    yield _fitted(data, departure.whitenings, test.alpha), firm
            # A long filter only approximates the dependence, and may leave some.
            is_rough = any(side.order > 2 for side in found.whitenings)
            is_wide = is_rough or test.width(test.count)[0] < _SUSPECT
            if is_wide and test.sides(test.count)[0] >= LEAST_BULK:
                yield replace(found, test=test.widened()), firm

    fewer = (own for own, least in rivals() if least <= own.test.count < test.count and own.holds)
    return next(fewer, found)


def _with_unknown_dependence(found: Explanation) -> Explanation:
    """Slight dependence only widens the bulk. With more, its edge is all that can be relied on."""
    test = found.test
    assert isinstance(test, ByShare)
    if found.has_floor and test.sides(test.count)[0] >= LEAST_BULK:
        wider = test.widened()
        is_slight = wider.sides(0)[1] > test.sides(0)[1] / 2
        if is_slight and wider.count <= ByGap(test.principal, test.alpha).count + 2 and wider.fits:
            return replace(found, test=wider)
    whitenings = found.whitenings
    for axis in found.data.axes:
        if whitenings[axis].scales is not None:
            whitenings = _scaled(found.data, whitenings, axis)
    if any(side.is_fitted for side in whitenings):
        return _or_independent(_fitted(found.data, whitenings, test.alpha, by_gaps=True))
    return _or_independent(replace(found, test=ByGap(test.principal, test.alpha)))


def _or_independent(found: Explanation) -> Explanation:
    """Where no model holds, the components are those that independent columns would not give."""
    if found.holds:
        return found
    data, plain = found.data, _unchanged(found.data)
    whitenings = _scaled(data, plain, COLUMNS) if data.axes else plain
    own = whitened(data, whitenings) if data.axes else found.test.principal
    variance = own.tails[0] / (own.samples * own.features)
    return Explanation(data, whitenings, ByIndependence(own, found.test.alpha, variance=variance))


def _unchanged(data: Observed) -> Whitenings:
    return Whitening(np.arange(len(data.matrix))), Whitening(np.arange(data.matrix.shape[-1]))


def _with(whitenings: Whitenings, axis: int, side: Whitening) -> Whitenings:
    return (whitenings[ROWS], side) if axis == COLUMNS else (side, whitenings[COLUMNS])


def _scaled(data: Observed, whitenings: Whitenings, axis: int) -> Whitenings:
    """With scales along an axis. Columns start from their norms, so their units do not matter."""
    side, x = whitenings[axis], data.matrix
    if axis == ROWS and data.is_counts:  # a row of zeros has no noise
        side = replace(side, kept=side.kept[(x > x.min(axis=0)).any(axis=1)[side.kept]])
    elif axis == ROWS:  # nor has padding, which shows as equal rows
        _, kinds, counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        norms = np.linalg.norm(x, axis=1)
        is_padding = (counts[kinds] > 1) & (norms < 0.3 * norms.mean())
        side = replace(side, kept=side.kept[~is_padding[side.kept]])
    scales = np.linalg.norm(x, axis=0) if axis == COLUMNS else np.ones(len(x))
    return _with(whitenings, axis, replace(side, scales=scales[side.kept]))


def _for_counts(data: Observed, whitenings: Whitenings) -> Whitenings:
    """With scales for the columns. The rarest are left out, as chance alone makes them alike."""
    common = np.flatnonzero((data.matrix > data.matrix.min(axis=0)).sum(axis=0) >= _LEAST_COUNTS)
    if len(common) >= _LEAST_LINE:
        whitenings = _with(whitenings, COLUMNS, Whitening(common))
    return _scaled(data, whitenings, COLUMNS)


# ---- Fitting


def _fitted(
    data: Observed, whitenings: Whitenings, alpha: float, by_gaps: bool = False
) -> Explanation:
    """At the least rank that leaves no more components, when the model is fitted beside it.

    A fit at too high a rank turns single lines into components. So each starts from a lower one.
    """
    own, scaled = whitened(data, whitenings), sum(side.scales is not None for side in whitenings)
    test = ByGap(own, alpha) if by_gaps else ByShare(own, alpha, scaled_axes=scaled)
    low = Explanation(data, whitenings, test)
    size = len(low.test.principal.energies)
    best, too_low, rank = None, -1, 0
    for _ in progress(range(size), "fitting the noise"):
        found = _refined(low, rank)
        if found.test.count <= rank:
            best, enough = found, rank
        else:
            low, too_low = found, rank
        if best:
            rank = (too_low + enough) // 2
        else:  # Past a third of the eigenvalues, only a wide gap can leave a floor.
            leap = rank + 1 if rank < 5 else max(3 * rank // 2, found.test.count // 4)
            leap = min(leap, max(size // 3, min(size // 2, LEAST_BULK)))
            rank = min(max(leap, _next_gap(found.test, rank)), found.test.count, size - 2)
        if rank <= too_low:
            break
    return best or low


def _next_gap(test: Count, rank: int) -> int:
    """The rank at the widest gap among the components past this rank, if it dwarfs the others."""
    gaps = -np.diff(np.log(test.principal.energies[rank : test.count + 1]))
    is_wide = len(gaps) > 3 and gaps.max() > max(np.log(_WIDE), 3 * np.median(gaps))
    return rank + 1 + int(gaps.argmax()) if is_wide else 0


def _refined(found: Explanation, rank: int) -> Explanation:
    """The model for which the noise beside this many components is white.

    For the scales of columns that is factor analysis by maximum likelihood, and for those of rows
    and columns together it is Sinkhorn's iteration on the squared noise.
    """
    data, whitenings, own = found.data, found.whitenings, found.test.principal
    fitted = [axis for axis in reversed(data.axes) if whitenings[axis].is_fitted]
    shorter, longer = own.sides(0)
    tolerance = 0.02 / (longer**0.5 * shorter ** (1 / 6))  # of the edge's own relative scatter
    excess = np.inf
    for _ in range(_STEPS if fitted else 0):
        change = 0.0
        for axis in fitted:
            lines, side = Remainder(own, rank).lines(axis), whitenings[axis]
            if side.scales is not None:
                side = side.rescaled(variances := lines.variances.clip(0.1, 10))
                change = max(change, np.log(variances).std())
            if side.order:
                old, side = side.filter, side.refiltered(lines.whole)
                change = max(change, float(np.linalg.norm(side.filter - old)))
            whitenings = _with(whitenings, axis, side)
            own = whitened(data, whitenings)
            rank = min(rank, len(own.energies) - 1)  # a scale that runs away may cost a dimension
        edge = own.energies[rank:].mean() * (1 + (shorter / longer) ** 0.5) ** 2
        if change < max(5 * tolerance, np.log(own.energies[rank] / edge) / 20):
            break
        bulk = own.energies[rank:] / own.energies[rank:].mean()
        before, excess = excess, bulk.var() * (longer - rank) - len(bulk)
        if excess > max(_HOPELESS, 0.8 * before):
            break
    return Explanation(data, whitenings, replace(found.test, principal=own))
