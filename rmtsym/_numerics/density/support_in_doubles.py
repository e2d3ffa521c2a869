"""The table of a law whose support is not known in advance, from its samples and its transform.

An edge lies between a sample in the support and one in a gap. An interval that no sample has hit
shows itself in the part of the transform that the known intervals do not explain.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.cauchy import CauchyTransform
from rmtsym._numerics.density.exponent import LADDER
from rmtsym._numerics.density.fit_in_doubles import (
    MAX_ROUNDS,
    Fitter,
    InfiniteMassError,
    missing_mass,
    table_of,
)
from rmtsym._numerics.density.panels import Panel
from rmtsym._numerics.density.samples import (
    BLUR,
    Record,
    Sampler,
    Samples,
    simplest_between,
    unresolved,
)
from rmtsym._numerics.density.support import INFINITY, Interval, as_float
from rmtsym._numerics.density.table import Table, panel_mass

_GRID = (np.arange(-1, 41) + 0.382) / 40  # across the hull, and off any point of symmetry
_SECTIONS = np.arange(1, 6) / 6
_AROUND = np.outer([-1, 1], 30.0 ** -np.arange(1, 5)).ravel()  # a predicted edge, in brackets
_SHARP = 1e3  # the ratio of a density to its error from which an edge is extrapolated
_SETTLED = 1e-12  # the relative agreement of two extrapolations, of which the second is far better
_MAX_LEADS, _MAX_ZOOMS = 64, 30  # of a hunt: the places that it follows at once, and its steps

Field = Callable[[np.ndarray], np.ndarray]  # a transform or a density, with NaN where it is unknown


class _Bracket(NamedTuple):
    """A point in a gap and one in the support, and the edge between them if it is a square root."""

    outer: float
    inner: float
    predicted: float | None

    @property
    def width(self) -> float:
        return abs(self.inner - self.outer)

    @property
    def edge(self) -> float:
        ends = sorted([self.outer, self.inner])
        return simplest_between(*ends) if self.predicted is None else self.predicted

    def trials(self) -> np.ndarray:
        points = self.outer + (self.inner - self.outer) * _SECTIONS
        if self.predicted is None:
            return points
        return np.append(points, self.predicted + self.width * _AROUND)

    def final_doubt(self, before: "_Bracket") -> float | None:
        """How well the edge is placed, or None if another round would place it better."""
        new, old = self.predicted, before.predicted
        if new is not None and old is not None and abs(new - old) < _SETTLED * abs(new):
            return _SETTLED * abs(new)
        is_stuck = self.width > before.width / 2
        return self.width if is_stuck or self.width <= max(BLUR * abs(self.outer), 1e-300) else None


class SampledSurvey:
    """The anchors of a sampled density: the points where it may be singular, and its edges.

    Each has a doubt, the distance within which a sample may be on the wrong side of it.
    """

    def __init__(self, record: Record, anchors: Iterable[fmpq]) -> None:
        self.record, self.doubts = record, dict[fmpq, float]()
        self.add([-INFINITY, *anchors, INFINITY])

    def add(self, anchors: Iterable[fmpq]) -> None:
        for x in anchors:
            self.doubts.setdefault(x, 0.0 if abs(x) == INFINITY else 4 * BLUR * abs(float(x)))

    def spans(self) -> list[Interval]:
        """The intervals between anchors that the density fills, once every edge is an anchor."""
        for _ in range(MAX_ROUNDS):
            anchors = sorted(self.doubts)
            ends, doubts = np.array([(as_float(x), 4 * self.doubts[x]) for x in anchors]).T
            self.record.sample(ends[1:-2, None] + np.diff(ends[1:-1])[:, None] * [0.13, 0.47, 0.89])
            known = self.record.known
            k = np.searchsorted(ends, known.x) - 1
            apart = (known.x - ends[k] > doubts[k]) & (ends[k + 1] - known.x > doubts[k + 1])
            decided = apart & (known.inside | known.in_gap)
            x, inside, k = known.x[decided], known.inside[decided], k[decided]
            (changes,) = np.nonzero((inside[1:] != inside[:-1]) & (k[1:] == k[:-1]))
            if not len(changes):
                return [span for j, span in enumerate(pairwise(anchors)) if j in k[inside]]
            self._find_edges(x[changes + inside[changes]], x[changes + ~inside[changes]])
        raise unresolved("the edges of the support")

    def _find_edges(self, outer: np.ndarray, inner: np.ndarray) -> None:
        """By multisection, which asks nothing of the edge, and is quick at a square root."""
        brackets = [self._bracket(*ends) for ends in zip(outer, inner, strict=True)]
        while brackets:
            self.record.sample(np.concatenate([bracket.trials() for bracket in brackets]))
            unfinished = []
            for old in brackets:
                new = self._bracket(*self._narrowed(old.outer, old.inner))
                if (doubt := new.final_doubt(old)) is None:
                    unfinished.append(new)
                else:
                    self.doubts[rational(new.edge)] = max(doubt, 4 * BLUR * abs(new.edge))
            brackets = unfinished

    def _bracket(self, outer: float, inner: float) -> _Bracket:
        return _Bracket(outer, inner, self._extrapolated(outer, inner))

    def _narrowed(self, outer: float, inner: float) -> tuple[float, float]:
        samples = self.record.between(min(outer, inner), max(outer, inner))
        samples = samples.taken(np.s_[:: 1 if outer < inner else -1])
        first = int(np.argmax(np.append(samples.inside, True)))
        in_gap = samples.x[:first][samples.in_gap[:first]]
        return np.append(outer, in_gap)[-1], np.append(samples.x, inner)[first]

    def _extrapolated(self, outer: float, inner: float) -> float | None:
        """Where ρ² reaches 0 along the line through two samples, if that is in the bracket."""
        known, inward = self.record.known, np.sign(inner - outer)
        start = int(np.searchsorted(known.x, inner))
        samples: Samples = known.taken(np.s_[start:] if inward > 0 else np.s_[start::-1])
        samples = samples.taken(np.s_[:40])
        samples = samples.taken(samples.inside & (samples.density > _SHARP * samples.error))
        distance = np.abs(samples.x - outer)
        if not (farther := np.flatnonzero(distance > 1.5 * distance[:1])).size:
            return None
        (a, b), (near, far) = samples.x[[0, farther[0]]], samples.density[[0, farther[0]]]
        if not near < far < 1e8 * near:
            return None
        edge = float(a - (b - a) / ((far / near) ** 2 - 1))
        return edge if min(outer, inner) <= edge <= max(outer, inner) else None


def tabulate(
    sampler: Sampler,
    cauchy: Field,
    singular_points: Mapping[fmpq, fmpq],
    hull: tuple[fmpq, fmpq],
    bounded: bool,
    accuracy: float,
) -> Table:
    """``singular_points`` has the atoms; and, with mass 0, where the density may be singular.

    The ``hull`` holds the spectrum if that is ``bounded``, and otherwise says where its bulk is.
    """
    low, width = float(hull[0]), float(hull[1] - hull[0])
    middle, record = low + width * _GRID[len(_GRID) // 2], Record(sampler)
    both = np.outer([-1, 1], LADDER[:46:4]).ravel(), np.outer([-1, 1], LADDER[46::4]).ravel()
    points = [low + width * _GRID, *(float(x) + width * both[0] for x in singular_points)]
    points += [width * both[1]] * (0 in singular_points)
    points += [middle + width / 4 / np.concatenate(both)] * (not bounded)
    record.sample(np.concatenate(points))
    survey = SampledSurvey(record, singular_points)
    fitter = Fitter(record, width, survey.doubts)
    atoms = {x: mass for x, mass in singular_points.items() if mass}
    for _ in range(MAX_ROUNDS):
        survey.add(fitter.pinches)
        if (spans := survey.spans()) == [(-INFINITY, INFINITY)]:
            survey.add([rational(middle)])
            continue
        try:
            if not fitter.fit(spans):
                continue
        except InfiniteMassError as error:
            raise unresolved(f"the density near x = {error.args[0]:.6g}") from None
        panels = [panel for span in spans for panel in fitter.fits[span]]
        if (missing := missing_mass(panels, atoms)) > accuracy / 30 and not _heavy_blind(panels):
            found = _hunt(*_unexplained(record, cauchy, panels, atoms), low, width, missing)
            fitter.fits = {s: p for s, p in fitter.fits.items() if not _holds(s, found)}
            if any(span not in fitter.fits for span in spans) or survey.spans() != spans:
                continue
        table = table_of(_completed(panels, missing), atoms, accuracy)
        z = low + width * (np.array([0.1, 0.5, 0.9]) + 0.3j)
        miss = np.abs(CauchyTransform(table, 0)(z).cauchy / cauchy(z) - 1).max()
        if not miss < accuracy:
            raise unresolved(f"where a mass of {miss:.1e} lies")
        return table
    raise unresolved("the support")


def _holds(span: Interval, x: np.ndarray) -> bool:
    return bool(((as_float(span[0]) < x) & (x < as_float(span[1]))).any())


def _heavy_blind(panels: Sequence[Panel]) -> Panel | None:
    """The panel, if there is one, that holds real mass too near its anchor to be resolved."""
    heavy = [panel for panel in panels if panel.blind and panel_mass(panel) > BLUR]
    return heavy[0] if len(heavy) == 1 else None


def _completed(panels: Sequence[Panel], missing: float) -> list[Panel]:
    """The mass of a blind panel is a guess, so it takes what the others leave."""
    blind = _heavy_blind(panels)
    return [
        p._replace(series=p.series * max(1 + missing / panel_mass(p), 0)) if p is blind else p
        for p in panels
    ]


def _unexplained(
    record: Record, cauchy: Field, panels: Sequence[Panel], atoms: Mapping[fmpq, fmpq]
) -> tuple[Field, Field]:
    """The transform and the density of the mass that has not been found."""
    if not panels and not atoms:
        return cauchy, lambda x: record.sample(x).density
    table = Table(panels, atoms, {}, np.inf)
    found = CauchyTransform(table, 0)
    return (
        lambda z: cauchy(z) - found(z).cauchy,
        lambda x: record.sample(x).density - table.known_pdf(x),
    )


def _hunt(cauchy: Field, density: Field, low: float, width: float, missing: float) -> np.ndarray:
    """Points of the support near some missing mass, given its transform and its density.

    The mass within about y of x is −y·Im G(x + iy). The places with the most are followed down,
    until a sample beneath one of them has a density that could account for it.
    """
    y, found = width / 8, list[float]()
    x = low + y * (np.arange(-16, 24) + 0.382)
    for _ in range(_MAX_ZOOMS):
        masses = np.nan_to_num(-y * cauchy(x + 1j * y).imag)
        leads = np.argsort(-masses)[:_MAX_LEADS]
        leads = leads[masses[leads] > max(missing / (4 * _MAX_LEADS), masses.max() / 50)]
        if not len(leads):
            break
        hit = np.pi * y * density(x[leads]) > masses[leads] / 4
        found += [*x[leads[hit]]]
        x, y = (x[leads[~hit], None] + y / 4 * (np.arange(4) - 1.5)).ravel(), y / 4
        if not len(x):
            break
    return np.array(found)
