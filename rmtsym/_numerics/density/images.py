"""The table of a power or of a mixture, or of any density that is right to round-off.

The support and its exponents are known, so nothing is searched for. Each point is an exact anchor
plus an offset, which keeps the digits of a density beside its edges.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from flint import arb, fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.precision import precision
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.panels import ORDER, Panel, coefficients, divided, nodes
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table, top_level

_TOLERANCE = 1e-14  # of the last terms of a series, which is a few round-offs of its values
_NARROWEST = 2.0**-9  # a panel, beside its distance from the anchor
_BITS = 400

Density = Callable[[fmpq, np.ndarray], np.ndarray]  # at an anchor plus some offsets


def power_table(inner: Table, exponent: int, support: Support, atoms: Mapping[fmpq, fmpq]) -> Table:
    """The density at y is the sum of ρ(x)·|x/(k·y)| over the real k-th roots x of y."""

    def density(anchor: fmpq, offsets: np.ndarray) -> np.ndarray:
        y = float(anchor) + offsets
        with precision(_BITS):
            root = rational(arb(abs(anchor)).root(exponent)) if anchor else anchor
        if anchor:
            moves = float(root) * np.expm1(np.log1p(offsets / float(anchor)) / exponent)
        else:
            moves = np.abs(offsets) ** (1 / exponent)
        signs = (1, -1) if exponent % 2 == 0 else (int(np.sign(y[0])),)
        total = sum(inner.pdf_beside(sign * root, sign * moves) for sign in signs)
        return np.asarray(total * np.abs((float(root) + moves) / (exponent * y)))

    return fitted(density, support, atoms)


def mixture_table(
    parts: Sequence[Table], weights: Sequence[fmpq], support: Support, atoms: Mapping[fmpq, fmpq]
) -> Table:
    terms = [
        (t, float(w), *t.support.hull) for t, w in zip(parts, weights, strict=True) if t.fitted
    ]

    def density(anchor: fmpq, offsets: np.ndarray) -> np.ndarray:
        x = anchor + rational(offsets[0])
        own = (w * t.pdf_beside(anchor, offsets) for t, w, low, high in terms if low < x < high)
        return sum(own, np.zeros(len(offsets)))

    return fitted(density, support, atoms)


def fitted(density: Density, support: Support, atoms: Mapping[fmpq, fmpq]) -> Table:
    """For a bounded support whose edges follow powers. Any other raises ConvergenceError."""
    work = [
        Panel(anchor, anchor, float((other - anchor) / 2), growth, 0.0, 1.0)
        for (a, (_, above)), (b, (below, _)) in pairwise(support.sides(atoms).items())
        if above and below
        for anchor, other, growth in ((a, b, above), (b, a, below))
    ]
    panels = []
    while work:
        panel = work.pop()
        if (
            panel.growth.rough
            or panel.growth.q < 0
            or panel.high - panel.low < _NARROWEST * panel.high
        ):
            raise ConvergenceError(f"the density is not smooth near x = {float(panel.anchor)}.")
        u = panel.low + (panel.high - panel.low) * nodes(ORDER)
        with np.errstate(all="ignore"):
            values = density(panel.anchor, panel.length * u**panel.growth.q) / u**panel.growth.k
        series, least = coefficients(values), values.min()
        if values.max() < 16 * least and np.abs(series[-3:]).max() <= _TOLERANCE * least:
            panels.append(panel._replace(series=series))
        else:
            work += divided(panel)
    return Table(panels, atoms, top_level(panels, atoms))
