"""The table of a matrix expression that has no usable polynomial, in doubles.

The panels are those of `panels.fit`, but their values cannot be certified or sharpened. Each comes
with an error instead, which grows without bound towards a singular point. So a panel's series is a
weighted least-squares fit, and the table is finished when all the mass has been found.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import lcm

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev

from rmtsym._numerics.density.panels import ORDER, Panel, nodes
from rmtsym._numerics.density.rules import edge_rule
from rmtsym._numerics.density.samples import unresolved
from rmtsym._numerics.density.support import EdgeExponent, Interval
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.pencil.find_support import (
    FINEST,
    MAX_ROUNDS,
    PencilSurvey,
)
from rmtsym._numerics.pencil.resolvent import ACCURACY, PLACED, Resolvent

_FIT = ACCURACY / 100  # the relative error of a series at the points that it is fitted to
_CRUMB = ACCURACY / 1000  # a mass that may be misplaced
_MAX_PANELS = 2000  # that are worked on at once


def tabulate(resolvent: Resolvent, singular_points: Mapping[fmpq, fmpq]) -> Table:
    """``singular_points`` has the atoms; and, with mass 0, points where the density may be
    singular.
    """
    survey, fits = PencilSurvey(resolvent, singular_points), dict[Interval, list[Panel]]()
    atoms = {x: mass for x, mass in singular_points.items() if mass}
    for _ in range(MAX_ROUNDS):
        spans = survey.spans()
        fits |= _fit(survey, [span for span in spans if span not in fits])
        if not all(span in fits for span in spans):
            continue
        panels = [panel for span in spans for panel in fits[span]]
        x, weights = _quadrature(panels, atoms)
        missing = 1 - weights.sum()
        if missing > ACCURACY / 30 and survey.hunt(spans, x, weights):
            continue
        z = resolvent.radius * np.array([0.5j, 0.5 + 0.5j, -0.5 + 0.5j])
        miss = max(abs(missing), *abs(1 / (z[:, None] - x) @ weights / resolvent(z) - 1))
        if not miss < ACCURACY:
            raise unresolved(f"where a mass of {miss:.1e} lies")
        return Table(panels, atoms, {}, ACCURACY)
    raise unresolved("the support")


def _fit(survey: PencilSurvey, spans: Sequence[Interval]) -> dict[Interval, list[Panel]]:
    """The panels of each span, unless the survey learns of a gap or a singular point in it."""
    fits: dict[Interval, list[Panel]] = {span: [] for span in spans}
    work, finest = _halves(survey, spans), FINEST * survey.radius
    while work:
        u = np.array([p.low + (p.high - p.low) * nodes(ORDER) for _, p in work])
        offsets = np.array([p.length * v**p.growth.q for (_, p), v in zip(work, u, strict=True)])
        x = offsets + [[float(p.anchor)] for _, p in work]
        gaps, later = (survey.solve(x).in_gap & (np.abs(offsets) > finest)).any(axis=1), []
        for (span, panel), row, gap in zip(work, x, gaps, strict=True):
            if gap or span not in fits:
                fits.pop(span, None)
                continue
            width = np.ptp(row)
            if (series := _series(survey, panel, blurred=width < finest)) is not None:
                fits[span].append(panel._replace(series=series))
            elif width < 100 * finest and panel.high - panel.low < 1e-3 * panel.high:
                survey.pinch(row.min() - 2 * width, row.max() + 2 * width)
                del fits[span]
            elif len(work) > _MAX_PANELS:
                raise unresolved(f"the density near x = {row[0]:.6g}")
            else:
                middle = (panel.low + panel.high) / 2
                later += [(span, panel._replace(low=middle)), (span, panel._replace(high=middle))]
        work = [(span, panel) for span, panel in later if span in fits]
    return fits


def _halves(survey: PencilSurvey, spans: Sequence[Interval]) -> list[tuple[Interval, Panel]]:
    """A panel at each end of each span, in a variable that suits the density's power there."""
    ends = [(span, a, float(b - a) / 2) for span in spans for a, b in (span, span[::-1])]
    anchors, lengths = np.reshape(
        [(float(anchor), length) for _, anchor, length in ends], (-1, 2)
    ).T
    points, sharp = survey.approach(
        anchors[:, None] + lengths[:, None] * 10.0 ** -np.arange(2, 12),
        lambda p: p.density > 1e3 * p.error,  # for as long as the density has a few digits
    )
    rows = (density[own] for density, own in zip(points.density, sharp, strict=True))
    powers = [np.log10(row[-2] / row[-1]) if len(row) > 1 else 0.0 for row in rows]
    simple = [*map(_simple, powers)]
    # Both sides of an anchor have one Puiseux series, though a term may show on only one of them.
    roots = dict[fmpq, int]()
    for (_, anchor, _), power in zip(ends, simple, strict=True):
        if power < 0:
            roots[anchor] = lcm(roots.get(anchor, 1), power.denominator)
    panels = []
    for (span, anchor, length), power in zip(ends, simple, strict=True):
        # Beside a soft edge the error is absolute, so any root but the first stays in the series.
        growth = (
            EdgeExponent(int(power * roots[anchor]), roots[anchor])
            if power < 0
            else EdgeExponent(int(power == Fraction(1, 2)), 2)
        )
        panels.append((span, Panel(anchor, anchor, length, growth, 0.0, 1.0)))
    return panels


def _simple(estimate: float) -> Fraction:
    """The power of the distance that the density goes like, from an estimate of it."""
    power = Fraction(max(estimate, -0.85)).limit_denominator(6)
    if abs(power - estimate) < 0.005:
        return power
    # There is a logarithm, or a second power.
    return Fraction(max(estimate, -0.75)).limit_denominator(2 if estimate > -0.7 else 4)


def _series(survey: PencilSurvey, panel: Panel, blurred: bool) -> np.ndarray | None:
    """A short one that meets every known value on a panel within its error, if there is one.

    The points that closed in on an edge are among those, so no thin layer there goes unseen. A
    ``blurred`` panel need only have its mass right.
    """
    (k, q), anchor = (panel.growth.k, panel.growth.q), float(panel.anchor)
    low, high = sorted(anchor + panel.length * u**q for u in (panel.low, panel.high))
    blur = 16 * PLACED * survey.radius  # of the anchor, and of each point
    points = survey.between(low + 4 * blur * (low == anchor), high - 4 * blur * (high == anchor))
    error = 2 * points.error + blur * np.abs(points.slope)
    if len(error) < ORDER / 2 or np.quantile(points.error, 0.25) * (high - low) > ACCURACY:
        raise unresolved(f"the density near x = {low:.6g}")
    error += _FIT * (np.abs(points.density) + 1 / survey.radius)
    error += blurred * _CRUMB / (high - low)
    u = ((points.z.real - anchor) / panel.length) ** (1 / q)
    count = min(ORDER, len(u) - 3)
    basis = chebyshev.chebvander(2 * (u - panel.low) / (panel.high - panel.low) - 1, count - 1)
    orthogonal, triangle = np.linalg.qr(basis * (u**k / error)[:, None])
    projections = (values := points.density / error) @ orthogonal
    misses = np.abs(values[:, None] - np.cumsum(orthogonal * projections, axis=1)).max(axis=0)
    # Noise hides the points beside a pole, and a long series would be free to swing there.
    longest = ORDER // 2 if k < 0 and panel.low == 0 else ORDER - 3
    if not (enough := np.flatnonzero(misses[:longest] < 1)).size:
        return None
    count = min(enough[0] + 3, count)
    series = np.linalg.solve(triangle[:count, :count], projections[:count])
    return np.pad(series, (0, ORDER - count))


def _quadrature(
    panels: Sequence[Panel], atoms: Mapping[fmpq, fmpq]
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the mass that has been found, which serve any point of a gap."""
    x, weights = np.array([*atoms.items()], dtype=float).reshape(-1, 2).T
    if not panels:
        return x, weights
    rule = edge_rule(Table(panels, atoms, {}, np.inf), FINEST)
    return np.append(x, rule.nodes), np.append(weights, rule.weights)
