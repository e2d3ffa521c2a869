"""Fit the density of a `LawSystem` between its anchors, to round-off. See `density.panels`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.panels import BLIND, ORDER, Panel, coefficients, divided, nodes
from rmtsym._numerics.density.support import INFINITY, EdgeExponent
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.newton.edges import Start
from rmtsym._numerics.newton.find_support import FEW_TERMS, Anchor, Probe, probes_of
from rmtsym._numerics.system import LawSystem

_TOLERANCE = 4e-15
_PINCH = 2.0**-9  # a panel this narrow, beside its distance from the anchor, needs its own anchor


@dataclass
class Fit:
    """The panels of one interval, unless it turned out to hold gaps or pinches."""

    panels: list[Panel] = field(default_factory=list)
    gaps: list[Probe] = field(default_factory=list)
    pinch: Start | None = None

    @property
    def complete(self) -> bool:
        return not self.gaps and self.pinch is None


def fit(system: LawSystem, intervals: Sequence[tuple[Anchor, Anchor]]) -> list[Fit]:
    """Fit all the intervals at once, so that each round of panels is one call of the solver."""
    fits = [Fit() for _ in intervals]
    work = [
        (owner, panel)
        for owner, (a, b) in zip(fits, intervals, strict=True)
        for anchor, growth, other in ((a, a.above, b), (b, b.below, a))
        for panel in _half(anchor.x, growth, other.x, system)
    ]
    while work:
        panels = [panel for _, panel in work]
        u = np.array([p.low + (p.high - p.low) * nodes(ORDER) for p in panels])
        x = [p.position(node) for p, row in zip(panels, u, strict=True) for node in row]
        origin = np.repeat(np.array([panel.origin for panel in panels]), ORDER)
        solved = Solutions(system, np.array(x), origin=origin)
        index = np.arange(len(x)).reshape(u.shape)
        solved.certify(density=2.0**-24)
        for (owner, _), row in zip(work, index, strict=True):
            if solved.in_gap[row].any():
                owner.gaps += probes_of(solved, row[~solved.singular[row]])

        # Only a panel that looks resolved at the accuracy of doubles is worth sharpening.
        weight = -1 / (np.pi * u ** np.array([[p.growth.k] for p in panels]))
        rough, noise = solved.cauchy.imag[index] * weight, solved.error[index] * -weight
        promising = [
            owner.complete and _resolved(panel, values, blur.max())
            for (owner, panel), values, blur in zip(work, rough, noise, strict=True)
        ]
        solved.certify(density=2.0**-53, among=index[promising].ravel())
        sharp = solved.cauchy.imag[index] * weight

        later = []
        for (owner, panel), row, values, good in zip(work, index, sharp, promising, strict=True):
            if good and _resolved(panel, values, 0.0):
                owner.panels.append(panel._replace(series=coefficients(values)))
            elif panel.high - panel.low > _PINCH * panel.high:
                later += [(owner, part) for part in divided(panel)]
            elif owner.complete:
                k = row[np.argmax(np.abs(solved.cauchy[row] * solved.log_slope[row]))]
                span = float(panel.position(panel.high) - panel.position(panel.low))
                owner.pinch = Start(
                    x[k], solved.cauchy[k], solved.state[:, k], int(solved.bits[k]), 4 * span
                )
        work = [(owner, panel) for owner, panel in later if owner.complete]
    return fits


def _half(anchor: fmpq, growth: EdgeExponent, other: fmpq, system: LawSystem) -> list[Panel]:
    """The first panels of the half interval at an anchor."""
    near, far = sorted([anchor, other], key=abs)
    if abs(far) == INFINITY:
        whole = Panel(anchor, near, float(far / INFINITY) * system.width, growth, 0.0, 1.0)
    else:
        whole = Panel(anchor, anchor, float((other - anchor) / 2), growth, 0.0, 1.0)
    # One panel is seldom enough, so where a round costs more than its points, two begin.
    octaves = int(system.cost < FEW_TERMS)
    if growth.rough:
        octaves = int(np.ceil(-np.log2(BLIND) / abs(growth.q)))
    cuts = [0.0, *(2.0**-j for j in range(octaves, -1, -1))]
    return [whole._replace(low=a, high=b) for a, b in pairwise(cuts)]


def _resolved(panel: Panel, values: np.ndarray, noise: float) -> bool:
    if panel.blind or _between_doubles(panel, values):
        return True
    least, most = values.min(), values.max()
    if not most < 16 * least:
        return False
    series = coefficients(values)
    # Rounding a node moves it by ε·u, and its value by that times the slope of f.
    jitter = 2.0**-52 * (most - least) * panel.high / (panel.high - panel.low)
    if np.abs(series[-3:]).max() > _TOLERANCE * least + jitter + noise:
        return False
    if panel.low > 0 or panel.growth.witness is None:
        return True
    distance, density = panel.growth.witness
    u = (distance / abs(panel.length)) ** (1 / panel.growth.q)
    fitted = chebyshev.chebval(2 * u / panel.high - 1, series)
    return abs(fitted - density / u**panel.growth.k) <= 1e-12 * least + 8 * noise


def _between_doubles(panel: Panel, values: np.ndarray) -> bool:
    """Whether no double falls in a panel of negligible mass.

    An edge is known to some 26 digits, so that a fit could not come much closer to it anyway.
    """
    k, q = panel.growth.k, panel.growth.q
    if panel.low > 0 or q < 0 or panel.growth.witness is not None:
        return False
    extent = abs(panel.length) * panel.high**q
    to_double = abs(float(panel.anchor - rational(float(panel.anchor))))
    return extent < to_double and extent * panel.high**k * values.max() < 2.0**-70
