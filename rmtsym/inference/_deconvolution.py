"""A signal's spectrum and the signal itself, from its free sum or product with a known noise."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.sampling import MAX_SIDE
from rmtsym.inference._sample import LEAST_SIDE, checked_spectrum
from rmtsym.inference._subordination import Noisy
from rmtsym.laws import Atoms, CompoundFreePoisson, Law
from rmtsym.laws._internal import Traits

_GRID = 50  # nodes that are evenly spaced, and as many at quantiles
_MISFIT = 1.5  # the error of the fitted counts, in eigenvalues, that chance does not explain


def deconvolve(eigenvalues: ArrayLike, *, plus: Law | None = None, times: Law | None = None) -> Law:
    """The law of A, from the eigenvalues of A + B or of A^½·B·A^½, where B is free from A.

    Parameters
    ----------
    eigenvalues : array_like
        All those of the noisy matrix, zeros included.
    plus, times : Law
        The law of the noise B. Give one of them. For a product, neither A nor B may have negative
        eigenvalues.

    Returns
    -------
    Law
        A few atoms, whose cdf is near that of A. They do not show that A has atoms.

    Raises
    ------
    ValueError
        Unless exactly one of ``plus`` and ``times`` is given.

    Warns
    -----
    UserWarning
        If no signal explains the eigenvalues, as when the noise is stated too large.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> noisy = (rmt.Atoms([-1, 1]) + rmt.Semicircle()).eigenvalues(200, rng=0)
    >>> deconvolve(noisy, plus=rmt.Semicircle()).ppf([0.25, 0.75]).round()
    array([-1.,  1.])
    """
    model, _ = _fitted(checked_spectrum(eigenvalues), plus, times)
    is_kept = model.weights > 1e-9
    return Atoms(model.nodes[is_kept], model.weights[is_kept] / model.weights[is_kept].sum())


def denoise(matrix: ArrayLike, *, plus: Law | None = None, times: Law | None = None) -> np.ndarray:
    """The estimate of A that keeps the eigenvectors of A + B, or of A^½·B·A^½, and is nearest A.

    Each eigenvalue becomes the expected vᵀAv along its eigenvector (Bun, Allez, Bouchaud & Potters
    2016), for the law of A that `deconvolve` finds.

    Parameters
    ----------
    matrix : array_like
        The noisy matrix, which must be symmetric.
    plus, times : Law
        As for `deconvolve`.

    Returns
    -------
    ndarray
        The symmetric estimate of A, in the shape of ``matrix``.

    Raises
    ------
    ValueError
        If the matrix is not symmetric or is too small, or not exactly one noise is given.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> signal = np.diag(np.repeat([-1, 1], 100))
    >>> noisy = signal + rmt.Semicircle().matrix(200, rng=0)
    >>> cleaned = denoise(noisy, plus=rmt.Semicircle())
    >>> np.round([np.linalg.norm(own - signal) for own in (noisy, cleaned)])
    array([14.,  9.])
    """
    noisy = real_array(matrix, "matrix")
    if noisy.ndim != 2 or len(noisy) != noisy.shape[1] or len(noisy) < LEAST_SIDE:
        raise InvalidValueError(
            f"matrix must be square, with a side of at least {LEAST_SIDE}, got the shape "
            f"{noisy.shape}."
        )
    if len(noisy) > MAX_SIDE:
        raise TooLargeError(f"matrix has the side {len(noisy)}, and the limit is {MAX_SIDE}.")
    if (skew := np.abs(noisy - noisy.T).max()) > 1e-6 * np.abs(noisy).max():
        raise InvalidValueError(
            f"matrix must be symmetric, but differs from its transpose by up to {skew:.3g}."
        )
    values, vectors = np.linalg.eigh(noisy)
    model, is_seen = _fitted(checked_spectrum(values), plus, times)
    own = values[is_seen]
    cleaned = np.empty(len(values))
    cleaned[is_seen] = model.means(own + 1j * _heights(own, own, model.is_sum) / 6)
    if not is_seen.all():
        # The null space takes what is left of the trace, unless it is the signal's.
        rest = len(values) * model.weights @ model.nodes - cleaned[is_seen].sum()
        is_signals = (~is_seen).sum() > len(values) * model.noise.cdf(0) + 0.5
        cleaned[~is_seen] = 0 if is_signals else max(rest, 0) / (~is_seen).sum()
    return (vectors * cleaned) @ vectors.T


def decompress(eigenvalues: ArrayLike, fraction: float) -> Law:
    """The spectrum of a whole matrix, from that of a corner in a random basis.

    The corner's R-transform is that of the whole at ``fraction`` times its argument (Ameli, van der
    Heide, Hodgkinson & Mahoney 2025). It is fitted by a compound free Poisson law, for which every
    such change of scale is a law again. So a whole with a few sharp atoms comes out blurred.

    Parameters
    ----------
    eigenvalues : array_like
        All those of the corner.
    fraction : float
        Its side over that of the whole.

    Returns
    -------
    Law
        The estimated spectrum of the whole matrix.

    Raises
    ------
    ValueError
        If ``fraction`` is not in (0, 1].

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> corner = np.linalg.eigvalsh(rmt.Semicircle().matrix(800, rng=0)[:200, :200])
    >>> print(f"{decompress(corner, 0.25).std():.1f}")
    1.0
    """
    values, share = checked_spectrum(eigenvalues), real_array(fraction, "fraction")
    if share.ndim or not 0 < share <= 1:
        raise InvalidValueError(f"fraction must be above 0 and at most 1, got {shown(fraction)}.")
    x = (values - values.mean()) / values.std()
    z = np.linspace(x[0] - 1, x[-1] + 1, 60) + 0.5j
    y = 1 / np.mean(1 / (z[:, None] - x), axis=1)
    jumps = np.linspace(x[0], x[-1], 81)
    jumps = np.where(np.abs(jumps) < 0.01, 0.01, jumps)  # a jump of 0 would need an infinite rate
    weights = y.imag / np.abs(y)
    columns = (weights / (y - jumps[:, None])).view(float).T
    columns = np.vstack([columns, np.full(len(jumps), 100)])  # this row keeps the variance
    variances = nnls(columns, np.r_[(weights * (z - y)).view(float), 100], maxiter=10**5)[0]
    rates, sizes = (share * variances / jumps**2)[variances > 0], (jumps / share)[variances > 0]
    whole = CompoundFreePoisson(rates.sum(), Atoms(sizes, rates / rates.sum()))
    return (whole - rates @ sizes) * values.std() + values.mean()


def _fitted(values: np.ndarray, plus: Any, times: Any) -> tuple[Noisy, np.ndarray]:
    """The model, and which of the eigenvalues are not those of a product's null space."""
    if (plus is None) == (times is None):
        raise InvalidValueError("give the law of the noise as one of plus= and times=.")
    is_sum, noise = times is None, plus if times is None else times
    if not isinstance(noise, Law):
        raise InvalidTypeError(
            f"the noise must be a Law, such as Semicircle(), got {shown(noise)}."
        )
    centre = float(noise.mean() if Traits(noise).has_moment(1) else noise.median())
    is_seen = is_sum | (values > max(-10 * values[0], 1e-12 * values[-1]))
    if not (
        is_sum or (values[0] >= -1e-6 * values[-1] and Traits(noise).is_non_negative and centre)
    ):
        raise InvalidValueError(
            f"a product needs a matrix and a noise with no negative eigenvalues, got the least "
            f"eigenvalue {values[0]:.3g} and {noise}."
        )
    own = values[is_seen]
    even = (np.linspace if is_sum else np.geomspace)(own[0], own[-1], _GRID)
    places = np.unique(np.r_[even, np.quantile(own, np.linspace(0, 1, _GRID)), own[:5], own[-5:]])
    weights = np.bincount(np.searchsorted(places, own), minlength=len(places)) / len(values)
    nodes = places - centre
    if not is_sum:
        nodes, weights = _for_a_product(noise, places / centre, weights)
    z = places + 1j * _heights(places, own, is_sum)
    model = Noisy(noise, is_sum, nodes, weights).fitted(values, z)
    miss = np.mean(1 / (z[:, None] - values), axis=1) - model.cauchy(z, model.subordination(z, z))
    if len(values) * np.sqrt(np.mean(np.abs(z.imag * miss) ** 2)) > _MISFIT:
        warnings.warn(
            f"no signal explains these eigenvalues with the noise {noise}. Check its size, and "
            f"that it is free from the signal.",
            stacklevel=3,
        )
    return model, is_seen


def _for_a_product(
    noise: Law, nodes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and first weights that allow for the null space, whose mass the weights lack.

    A product has as many zeros as the factor with the most. If that is the noise, it gathers the
    signal's trace into fewer eigenvalues, which are larger than the signal's own.
    """
    seen = weights.sum()
    if seen > 1 - 1e-9:
        return nodes, weights
    if 1 - seen > noise.cdf(0) + 1.5 * weights[weights > 0].min():
        return np.r_[0, nodes], np.r_[1 - seen, weights]
    others = np.r_[0, np.geomspace(nodes[-1] * seen, nodes[-1], _GRID // 3)[1:]]
    return np.r_[others, nodes * seen], np.r_[np.zeros(len(others)), weights / seen]


def _heights(places: np.ndarray, values: np.ndarray, is_sum: bool) -> np.ndarray:
    """Far enough above the axis to blur single eigenvalues."""
    spread = np.ptp(np.quantile(values, [0.16, 0.84])) / 2 or values.std()
    return 3 / len(values) ** 0.5 * (np.full(len(places), spread) if is_sum else places)
