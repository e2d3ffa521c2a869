"""Random matrices, normalised so that their spectra have limits.

Each function takes the side ``n`` and a seed or generator ``rng``. Where ``entries`` can be chosen
it is "gaussian", "rademacher" or "uniform", each with mean 0 and variance 1. ``beta`` is Dyson's
index: 1, 2 and 4 stand for real, complex and quaternion entries, and any positive value is allowed.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import generator
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import positive
from rmtsym._core.sampling import ENTRIES, checked_entries, checked_side
from rmtsym._core.types import Scalar, Seed

__all__ = [
    "ginibre",
    "goe",
    "gue",
    "haar",
    "hermite_eigenvalues",
    "laguerre_eigenvalues",
    "wishart",
]

_MAX_DRAWS = 2 * 10**9
_BLOCK = 2**22


def goe(n: int, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
    """Draw a real symmetric matrix with variance 1/n off the diagonal and 2/n on it.

    Its spectrum tends to the semicircle on [−2, 2] (Wigner 1955). With Gaussian entries it is the
    Gaussian orthogonal ensemble.

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.
    entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
        The distribution of the independent entries, which has mean 0 and variance 1 before they are
        scaled.

    Returns
    -------
    ndarray
        The matrix, of shape (n, n).

    Raises
    ------
    ValueError
        If ``n`` is out of range, or ``entries`` is unknown.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> A = rmt.ensembles.goe(400, rng=0)
    >>> np.linalg.eigvalsh(A)[[0, -1]].round(1)
    array([-2.,  2.])
    """
    n = checked_side(n)
    a = ENTRIES[checked_entries(entries)](generator(rng), (n, n))
    upper = np.triu(a, 1)
    return (upper + upper.T + np.sqrt(2) * np.diag(np.diag(a))) / np.sqrt(n)


def gue(n: int, rng: Seed = None) -> np.ndarray:
    """Draw a complex Hermitian matrix of the Gaussian unitary ensemble.

    Each entry has the mean squared modulus 1/n, so the spectrum tends to the semicircle on [−2, 2]
    (Wigner 1955).

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.

    Returns
    -------
    ndarray
        The complex matrix, of shape (n, n).

    Raises
    ------
    ValueError
        If ``n`` is out of range.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> A = rmt.ensembles.gue(200, rng=0)
    >>> round(float(np.mean(np.linalg.eigvalsh(A) ** 2)), 1)
    1.0
    """
    n = checked_side(n)
    real, imaginary = generator(rng).standard_normal((2, n, n))
    return (real + real.T + 1j * (imaginary - imaginary.T)) / (2 * np.sqrt(n))


def wishart(n: int, ratio: Scalar, rng: Seed = None, *, entries: str = "gaussian") -> np.ndarray:
    """Draw XᵀX/samples, where X has one row of n independent entries for each of n/ratio samples.

    Its spectrum tends to the law of Marchenko and Pastur (1967). If n/ratio is not whole, X has the
    nearest whole number of rows and the divisor stays n/ratio, which keeps the bulk in its place.
    With Gaussian entries the cost does not grow with the samples (Bartlett 1933).

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    ratio : float
        The side over the number of samples.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.
    entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
        The distribution of the independent entries, which has mean 0 and variance 1 before they are
        scaled.

    Returns
    -------
    ndarray
        The matrix, of shape (n, n).

    Raises
    ------
    ValueError
        If ``n`` is out of range, ``ratio`` is not a positive number, or ``entries`` is unknown.
    TooLargeError
        If more than 2·10⁹ entries that are not Gaussian would be drawn.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> int(np.linalg.matrix_rank(rmt.ensembles.wishart(100, 4, rng=0)))
    25
    """
    n, rng, entries = checked_side(n), generator(rng), checked_entries(entries)
    divisor = float(n / _number(ratio, "ratio"))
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


def ginibre(
    n: int, rng: Seed = None, *, entries: str = "gaussian", complex: bool = False
) -> np.ndarray:
    """Draw a matrix with no symmetry, whose independent entries have variance 1/n.

    Its eigenvalues fill the unit disc with density 1/π (Ginibre 1965; Tao & Vu 2010).

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.
    entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
        The distribution of the independent entries, which has mean 0 and variance 1 before they are
        scaled.
    complex : bool, default False
        Whether the entries are complex, with independent real and imaginary parts.

    Returns
    -------
    ndarray
        The matrix, of shape (n, n).

    Raises
    ------
    ValueError
        If ``n`` is out of range, or ``entries`` is unknown.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> G = rmt.ensembles.ginibre(200, rng=0)
    >>> round(float(np.abs(np.linalg.eigvals(G)).max()))
    1
    """
    n, rng, draw = checked_side(n), generator(rng), ENTRIES[checked_entries(entries)]
    real = draw(rng, (n, n))
    return (real + 1j * draw(rng, (n, n))) / np.sqrt(2 * n) if complex else real / np.sqrt(n)


def haar(n: int, rng: Seed = None, *, unitary: bool = False) -> np.ndarray:
    """Draw a uniformly random orthogonal matrix, or a unitary one (Mezzadri 2007).

    If Q is such a matrix, A and QBQᵀ become free as the side grows.

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.
    unitary : bool, default False
        Whether to draw from the complex unitary group.

    Returns
    -------
    ndarray
        The matrix, of shape (n, n).

    Raises
    ------
    ValueError
        If ``n`` is out of range.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> Q = rmt.ensembles.haar(5, rng=0)
    >>> bool(np.allclose(Q @ Q.T, np.eye(5)))
    True
    """
    from scipy.stats import ortho_group, unitary_group  # slow to import, and seldom needed

    if (n := checked_side(n)) == 1:  # which scipy 1.15 refuses
        return np.sign(ginibre(1, rng, complex=unitary))
    return (unitary_group if unitary else ortho_group).rvs(n, random_state=generator(rng))


def hermite_eigenvalues(n: int, beta: Scalar = 1, rng: Seed = None) -> np.ndarray:
    """Draw the eigenvalues of the Gaussian β ensemble, in O(n²) time and O(n) memory.

    They are those of a tridiagonal matrix (Dumitriu & Edelman 2002), and have exactly the
    distribution of the eigenvalues of `goe` for β = 1, and of `gue` for β = 2.

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    beta : float, default 1
        Dyson's index: 1, 2 and 4 stand for real, complex and quaternion entries. Any positive value
        is allowed.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.

    Returns
    -------
    ndarray
        The n eigenvalues, in increasing order.

    Raises
    ------
    ValueError
        If ``n`` is out of range, or ``beta`` is not a positive number.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.ensembles.hermite_eigenvalues(2000, rng=0)[[0, -1]].round(1)
    array([-2.,  2.])
    """
    n, beta = checked_side(n), float(_number(beta, "beta"))
    return _eigenvalues(*_hermite(n, beta, generator(rng), rows=n)) / np.sqrt(n)


def laguerre_eigenvalues(n: int, ratio: Scalar, beta: Scalar = 1, rng: Seed = None) -> np.ndarray:
    """Draw the eigenvalues of the Wishart β ensemble, in O(n²) time and O(n) memory.

    They are the squared singular values of a bidiagonal matrix (Dumitriu & Edelman 2002), and have
    exactly the distribution of the eigenvalues of `wishart` for β = 1.

    Parameters
    ----------
    n : int
        The side of the matrix, from 1 to 20000.
    ratio : float
        The side over the number of samples.
    beta : float, default 1
        Dyson's index: 1, 2 and 4 stand for real, complex and quaternion entries. Any positive value
        is allowed.
    rng : int or numpy.random.Generator, optional
        The seed or the generator. By default each call draws afresh.

    Returns
    -------
    ndarray
        The n eigenvalues, in increasing order. Where the samples are fewer than n, the missing
        eigenvalues are exactly 0.

    Raises
    ------
    ValueError
        If ``n`` is out of range, or ``ratio`` or ``beta`` is not a positive number.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> int(np.count_nonzero(rmt.ensembles.laguerre_eigenvalues(100, 4, rng=0)))
    25
    """
    n, beta, rng = checked_side(n), float(_number(beta, "beta")), generator(rng)
    divisor = float(n / _number(ratio, "ratio"))
    rank, longer = sorted((n, round(divisor)))
    values = np.zeros(n)
    if rank:
        diagonal, beside = _laguerre(rank, float(longer), beta, rng, rows=rank)
        values[-rank:] = np.maximum(_eigenvalues(diagonal, beside), 0) / divisor
    return values


def _hermite(
    n: float, beta: float, rng: np.random.Generator, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of the tridiagonal form of a Hermitian matrix with E|entry|² = 1."""
    diagonal = rng.normal(0, np.sqrt(2 / beta), rows)
    return diagonal, np.sqrt(rng.chisquare(beta * (n - np.arange(1, rows))) / beta)


def _laguerre(
    shorter: float, longer: float, beta: float, rng: np.random.Generator, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first rows of BBᵀ, where B is the bidiagonal form of a matrix with E|entry|² = 1."""
    on = rng.chisquare(beta * (longer - np.arange(rows))) / beta
    below = rng.chisquare(beta * (shorter - np.arange(1, rows))) / beta
    return on + np.append(0, below), np.sqrt(on[:-1] * below)


def _eigenvalues(diagonal: np.ndarray, beside: np.ndarray) -> np.ndarray:
    from scipy.linalg import eigvalsh_tridiagonal  # slow to import

    return eigvalsh_tridiagonal(diagonal, beside, lapack_driver="sterf")


def _number(value: Any, name: str) -> sp.Expr:
    number = positive(value, name)
    if number.free_symbols:
        raise InvalidValueError(f"{name} must be a number to draw a matrix, got {shown(value)}.")
    if not 1e-100 <= float(number) <= 1e100:
        raise TooLargeError(f"{name} is {shown(value)}, and the limits are 1e-100 and 1e100.")
    return number
