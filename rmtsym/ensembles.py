"""Random matrices, normalised so that their spectra have limits.

Each function takes the side ``n`` and a seed or generator ``rng``. Where ``entries`` can be chosen
it is "gaussian", "rademacher" or "uniform", each with mean 0 and variance 1.
"""

from typing import Any

import numpy as np

from rmtsym._core.arrays import generator
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import positive
from rmtsym._core.sampling import ENTRIES, checked_entries, checked_side

__all__ = ["goe", "gue", "haar", "wishart"]

_MAX_DRAWS = 2 * 10**9
_BLOCK = 2**22


def goe(n: int, rng: Any = None, *, entries: str = "gaussian") -> np.ndarray:
    """A real symmetric matrix with variance 1/n off the diagonal and 2/n on it.

    Its spectrum tends to the semicircle on [−2, 2] (Wigner 1955). With Gaussian entries it is the
    Gaussian orthogonal ensemble.

    >>> round(float(np.mean(np.linalg.eigvalsh(goe(400, rng=0)) ** 2)), 1)
    1.0
    """
    n = checked_side(n)
    a = ENTRIES[checked_entries(entries)](generator(rng), (n, n))
    upper = np.triu(a, 1)
    return (upper + upper.T + np.sqrt(2) * np.diag(np.diag(a))) / np.sqrt(n)


def gue(n: int, rng: Any = None) -> np.ndarray:
    """A complex Hermitian Gaussian matrix with E|entry|² = 1/n, and the same limit as `goe`.

    >>> round(float(np.mean(np.linalg.eigvalsh(gue(400, rng=0)) ** 2)), 1)
    1.0
    """
    n = checked_side(n)
    real, imaginary = generator(rng).standard_normal((2, n, n))
    return (real + real.T + 1j * (imaginary - imaginary.T)) / (2 * np.sqrt(n))


def wishart(n: int, ratio: Any, rng: Any = None, *, entries: str = "gaussian") -> np.ndarray:
    """XᵀX/samples, where X has one row of n entries for each of n/ratio samples.

    Its spectrum tends to the law of Marchenko and Pastur (1967). If n/ratio is not whole, X has the
    nearest whole number of rows and the divisor stays n/ratio, which keeps the bulk in its place.
    With Gaussian entries the cost does not grow with the samples (Bartlett 1933).

    >>> int(np.linalg.matrix_rank(wishart(100, 4, rng=0)))
    25
    """
    n, rng, entries = checked_side(n), generator(rng), checked_entries(entries)
    exact_ratio = positive(ratio, "ratio")
    if exact_ratio.free_symbols:
        raise InvalidValueError(f"ratio must be a number to draw a matrix, got {shown(ratio)}.")
    divisor = float(n / exact_ratio)
    samples = round(divisor)
    if entries == "gaussian" and samples > n:
        factor = np.triu(rng.standard_normal((n, n)), 1)
        factor[np.diag_indices(n)] = np.sqrt(rng.chisquare(float(samples) - np.arange(n)))
        return factor.T @ factor / divisor
    if n * samples > _MAX_DRAWS:
        raise TooLargeError(
            f"n={n} and ratio={ratio} need {n * samples:.1e} {entries} entries, and the limit is "
            f"{_MAX_DRAWS:.0e}. Use a smaller n, or Gaussian entries, which have no such limit."
        )
    total, rows = np.zeros((n, n)), max(_BLOCK // n, n)
    for start in range(0, samples, rows):
        x = ENTRIES[entries](rng, (min(rows, samples - start), n))
        total += x.T @ x
    return total / divisor


def haar(n: int, rng: Any = None, *, unitary: bool = False) -> np.ndarray:
    """A uniformly random orthogonal matrix, or a unitary one.

    >>> q = haar(5, rng=0)
    >>> bool(np.allclose(q @ q.T, np.eye(5)))
    True
    """
    from scipy.stats import ortho_group, unitary_group  # slow to import, and seldom needed

    group = unitary_group if unitary else ortho_group
    n = checked_side(n)
    return group.rvs(n, random_state=generator(rng)).reshape(n, n)
