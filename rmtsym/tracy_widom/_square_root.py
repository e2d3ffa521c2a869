"""Where a law's density vanishes like a square root, and how steeply."""

import numpy as np

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym.laws import Law

_STEPS = 10.0 ** -np.arange(2, 14)  # as shares of the interval
_WEIGHTS = np.array([4, -6, 4, -1])  # which take a cubic at 1, 2, 3 and 4 to its value at 0
_AGREEMENT = 1e-6


def square_root_edge(law: Law, index: int) -> tuple[float, float]:
    """The edge, and the A of a density (A/π)·√|x − edge| beside it."""
    edges = law.edges()
    if not -edges.size <= index < edges.size:
        raise InvalidValueError(
            f"index must pick one of the {edges.size} edges of {law}, got {shown(index)}."
        )
    (low, high), is_upper = edges[index // 2], index % 2
    edge, width = (high if is_upper else low), high - low
    if np.isfinite(edge) and edge not in map(float, law.atoms()):
        width = width if np.isfinite(width) else np.ptp(law.interval(0.5))
        points = edge + (1 - 2 * is_upper) * width * np.outer(_STEPS, [1, 2, 3, 4])
        with np.errstate(all="ignore"):
            slopes = np.pi * law.pdf(points) / np.sqrt(np.abs(points - edge)) @ _WEIGHTS
            changes = np.nan_to_num(np.abs(np.diff(slopes) / slopes[1:]), nan=np.inf)
        if changes.min() < _AGREEMENT:
            return float(edge), float(slopes[changes.argmin() + 1])
    raise InvalidValueError(
        f"the density of {law} does not vanish like a square root at its edge {edge:.6g}, or has "
        f"an atom there. Tracy–Widom holds at no hard edge, jump, cusp or tail. Use another index."
    )
