"""Tell a small eigenvalue from the round-off that a computed 0 carries.

Size alone cannot: k⁻⁶ falls below the round-off of its first term at k = 182, and goes on. So a
value that is small enough to be round-off counts as 0 only if the others show that it is.
"""

import numpy as np

_GAP = 1e3  # between a kernel and the rest; k⁻²⁰ passes the round-off in steps of less than 100
_SAME_STEP = 10  # two steps of one decay differ by less than this factor
_TYPED_DIGITS = 6  # round-off has about 16, and so few by chance once in 10⁷ times


def roundoff(eigenvalues: np.ndarray) -> float:
    """How far the computed eigenvalues of a matrix may be from the true ones."""
    return float(4 * len(eigenvalues) ** 0.5 * 2.0**-52 * np.abs(eigenvalues).max())


def computed_zeros(values: np.ndarray) -> np.ndarray:
    """Which of a matrix's computed eigenvalues stand for 0.

    They are below the round-off, and a gap parts them from the rest. A spectrum with no such gap
    fades into the round-off, whose true size shows if it has made a positive eigenvalue negative.
    """
    sizes = np.abs(values)
    small = sizes < roundoff(values)
    if not small.any() or _GAP * sizes[small].max() < sizes[~small].min():
        return small
    return small & (sizes <= -2 * values.min()) & (values[~small] > 0).all()


def listed_zeros(values: np.ndarray) -> np.ndarray:
    """Which of a list of eigenvalues, that may or may not have been computed, stand for 0.

    Small positive values are meant if they were typed, or if they continue a geometric decay.
    """
    zeros = computed_zeros(values)
    doubtful = values[zeros & (values != 0)]
    if doubtful.size and doubtful.min() > 0:
        typed = all(abs(float(f"{v:.{_TYPED_DIGITS}g}") - v) <= 1e-14 * v for v in doubtful)
        steps = np.diff(np.log([doubtful.max(), *np.unique(np.abs(values[~zeros]))[:2]]))
        if typed or (len(steps) == 2 and abs(steps[1] - steps[0]) < np.log(_SAME_STEP)):
            return values == 0
    return zeros
