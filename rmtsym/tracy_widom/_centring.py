"""Where an extreme eigenvalue lies, and on what scale it moves, for entries with E|entry|² = 1.

Each function gives (centre, scale). Sizes are doubles or arrays, and then ``one`` is 1.0, or they
are sympy expressions, and then it is sympy's 1.

Counting each size as size + ½ − 1/β takes the error from size^(−1/3) to size^(−2/3): for β = 1 this
is the correction of Ma (2012) and of Johnstone and Ma (2012).
"""

from typing import Any


def wigner(side: Any, beta: int, second_order: bool, one: Any = 1.0) -> tuple[Any, Any]:
    """The largest eigenvalue of a Hermitian matrix."""
    side = side + _shift(beta, second_order, one)
    return 2 * side ** (one / 2), side ** (-one / 6) * _convention(beta, one)


def wishart(
    side: Any, samples: Any, beta: int, second_order: bool, one: Any = 1.0
) -> tuple[Any, Any]:
    """The largest eigenvalue of XᵀX."""
    if beta == 2 and second_order:  # El Karoui (2006) blends two shifts of opposite signs
        mu1, sigma1 = wishart(side + one / 2, samples - one / 2, 2, False, one)
        mu2, sigma2 = wishart(side - one / 2, samples + one / 2, 2, False, one)
        w1, w2 = sigma1 ** (-one / 2), sigma2 ** (-one / 2)
        gamma = mu1 * w1 / (mu2 * w2)
        return (w1 + w2) / (w1 / mu1 + w2 / mu2), (1 + gamma) / (1 / sigma1 + gamma / sigma2)
    a, b = ((size + _shift(beta, second_order, one)) ** (one / 2) for size in (side, samples))
    return (a + b) ** 2, (a + b) * (1 / a + 1 / b) ** (one / 3) * _convention(beta, one)


def wishart_smallest(
    side: Any, samples: Any, beta: int, second_order: bool, one: Any = 1.0
) -> tuple[Any, Any]:
    """The smallest eigenvalue of XᵀX that is not 0."""
    a, b = ((size + _shift(beta, second_order, one)) ** (one / 2) for size in (side, samples))
    gap = abs(samples - side) / (a + b)
    return gap**2, gap * (gap / (a * b)) ** (one / 3) * _convention(beta, one)


def _shift(beta: int, second_order: bool, one: Any) -> Any:
    return one / 2 - one / beta if second_order else 0


def _convention(beta: int, one: Any) -> Any:
    """The edge of a quaternion matrix is 2^(−1/6) times Tracy and Widom's variable."""
    return 2 ** (-one / 6) if beta == 4 else 1
