"""The parameters of a law, from the eigenvalues of one matrix.

Eigenvalues repel each other, so a sum Σ f(λᵢ) scatters by an amount of order 1, and not √n. The fit
matches a few such sums, Σ 1/(λᵢ − z), by generalised least squares. Their bias and covariance
belong to the matrix and not to its law, and so are taken from the law's own sampler.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import fdtrc

from rmtsym import ensembles
from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, RmtsymError, shown
from rmtsym._core.exact import integer, listed, substitution
from rmtsym._core.progress import progress
from rmtsym._core.types import Seed
from rmtsym.inference._sample import checked_spectrum
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits

_LEVELS = 0.03, 0.25, 0.55, 0.82, 1.0  # the quantiles above which the points z stand
_MAX_SYMBOLS = 6
_SIDE, _LEAST_RANK = 140, 20  # of a simulated matrix, unless the data are smaller
_SIDES, _DRAWS = (15, 100), 5  # for a first fit and for the last; and the matrices of each side
_LEVEL, _GROSS = 0.05, 1000  # of the test, and the χ² of a law that is nowhere near
_FLAT = 1e-5  # the share of the steepest slope below which a direction changes nothing


@dataclass(frozen=True)
class Fitted:
    """What `fit` found: estimates of a law's symbols, and a test of the law.

    Parameters
    ----------
    values, errors : dict
        For each symbol, its estimate and the standard error of that.
    law : Law
        The law at those values.
    pvalue : float
        The chance of a fit as bad as this, if the law is right.

    Other Parameters
    ----------------
    _eigenvalues : ndarray
        Private state, which `fit` fills in. Do not call this class directly.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> v = sp.Symbol("v")
    >>> found = rmt.inference.fit(rmt.Semicircle(v), rmt.Semicircle(2).eigenvalues(100, 0), rng=0)
    >>> round(found.values[v]), found.passed
    (2, True)
    """

    values: dict[sp.Symbol, float]
    errors: dict[sp.Symbol, float]
    law: Law
    pvalue: float
    _eigenvalues: np.ndarray = field(compare=False)  # without the outliers

    @property
    def passed(self) -> bool:
        """Whether the law survives a test at the level of 5%."""
        return self.pvalue >= _LEVEL

    def __repr__(self) -> str:
        lines = (f"{s} = {value:.4g} ± {self.errors[s]:.2g}" for s, value in self.values.items())
        verdict = f"The law {'fits' if self.passed else 'is rejected'}, with p = {self.pvalue:.2g}."
        return "\n".join([*lines, verdict])


def fit(
    law: Law,
    eigenvalues: ArrayLike,
    start: Mapping[sp.Symbol, float] | None = None,
    outliers: int = 0,
    rng: Seed = None,
) -> Fitted:
    """Fit the symbols of a law to the eigenvalues of one matrix, and test the fit.

    The errors and the verdict assume that the matrix is like the law's own: real, with Gaussian
    entries. They allow for the rigidity of eigenvalues, which independent draws lack.

    Parameters
    ----------
    law : Law
        With at most 6 symbols, and a sampler.
    eigenvalues : array_like
        All those of the matrix, zeros included.
    start : dict, optional
        Values from which the search goes downhill. For a symbol with none, it tries about ½, and
        what the mean and the spread of the eigenvalues suggest.
    outliers : int
        How many eigenvalues to set aside: those farthest from the median. They are taken for strong
        spikes, each of which takes one dimension from the bulk.
    rng : int or numpy.random.Generator, optional
        The seed or the generator for the simulations that calibrate the errors and the test.

    Returns
    -------
    Fitted
        The estimates, their standard errors, the fitted law and the p-value.

    Raises
    ------
    ValueError
        If the spectrum cannot tell some symbols apart, or the law's eigenvalues are not random.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> scale = sp.Symbol("scale")
    >>> values = rmt.MarchenkoPastur(0.5, 3).eigenvalues(100, rng=1)
    >>> found = fit(rmt.MarchenkoPastur(0.5, scale), values, rng=0)
    >>> round(found.values[scale], 1), round(found.errors[scale], 2), found.passed
    (3.0, 0.03, True)
    """
    symbols, given = _checked(law, start)
    values, rng = checked_spectrum(eigenvalues), generator(rng)
    if (outliers := integer(outliers, "outliers", least=0)) > len(values) / 5:
        raise InvalidValueError(
            f"outliers must be at most a fifth of the {len(values)} eigenvalues, got {outliers}."
        )
    kept = np.argsort(np.abs(values - np.median(values)))[: len(values) - outliers]
    problem = _Problem(law, symbols, checked_spectrum(values[kept]), outliers)
    size = len(problem.observed)
    point, _, _ = problem.solved(problem.start(given), np.zeros(size), np.eye(size))
    for sides in _SIDES:
        noise, draws = problem.noise(point, sides, rng), sides * (_DRAWS - 1) + 1
        best, residuals, slopes = problem.solved(point, *noise)
        if residuals @ residuals > _GROSS:  # the weights mean nothing for a law that is far off
            slopes = problem.solved(point, *noise, steps=1)[2]
            break
        point = best
    _require_identified(slopes, symbols)
    # The covariance was itself estimated, which Hotelling's distribution allows for.
    spare = size - len(symbols)
    statistic = residuals @ residuals * (draws - spare) / ((draws - 1) * spare)
    errors = np.linalg.norm(np.linalg.pinv(slopes), axis=1) * draws / (draws - spare - 1)
    return Fitted(
        dict(zip(symbols, point.tolist(), strict=True)),
        dict(zip(symbols, errors.tolist(), strict=True)),
        problem.at(point),
        float(fdtrc(spare, draws - spare, statistic)),
        np.sort(values[kept]),
    )


class _Problem:
    def __init__(self, law: Law, symbols: list[sp.Symbol], bulk: np.ndarray, outliers: int) -> None:
        self._law, self._symbols, self._count, self._outliers = law, symbols, len(bulk), outliers
        distinct = np.unique(np.round(bulk / np.abs(bulk).max(), 7)) * np.abs(bulk).max()
        places = np.quantile(distinct, _LEVELS)
        self._z = places + 1j * np.maximum(np.gradient(places), np.ptp(places) / 1000)
        self.observed, self._mean, self._spread = self._sums(bulk), bulk.mean(), bulk.std()
        self._side = min(len(bulk), max(_SIDE, _LEAST_RANK * len(bulk) // len(distinct)))

    def start(self, given: Mapping[sp.Symbol, float]) -> np.ndarray:
        """The best of a few guesses, as a symbol may be a ratio, a place, a scale or a variance."""

        def miss(point: np.ndarray) -> float:
            try:
                return np.abs(self.observed - self._count * self._means(self.at(point))).sum()
            except RmtsymError:
                return np.inf

        mean, spread, free = self._mean, self._spread, len(self._symbols) - len(given)
        ratio = (spread / mean) ** 2 if mean else 1.0
        kinds = [0.5, spread / 2, mean, spread**2, ratio][
            : 5 if free <= 3 else 3 if free == 4 else 2
        ]
        # Each symbol's guesses differ a little, as equal ones might never part.
        guesses = (
            [given[symbol]] if symbol in given else np.multiply(kinds, 1 + k / 64)
            for k, symbol in enumerate(self._symbols)
        )
        return min(map(np.array, product(*guesses)), key=miss)

    def at(self, point: np.ndarray) -> Law:
        return self._law.subs(dict(zip(self._symbols, point, strict=True)))

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return (self._z.imag * (1 / (values[:, None] - self._z)).sum(axis=0)).view(float)

    def _means(self, law: Law) -> np.ndarray:
        return (self._z.imag * law.stieltjes(self._z)).view(float)

    def solved(
        self, start: np.ndarray, bias: np.ndarray, whitening: np.ndarray, steps: int = 80
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best point, with its whitened residuals and their slopes."""

        def residuals(point: np.ndarray) -> np.ndarray:
            return whitening @ (self.observed - bias - self._count * self._means(self.at(point)))

        wall = 10 * np.abs(residuals(start)).max() + 100

        def guarded(point: np.ndarray) -> np.ndarray:
            try:
                return residuals(point)
            except RmtsymError:  # a step has left the range of the symbols
                return np.full(len(bias), wall)

        found = least_squares(
            guarded, start, x_scale="jac", diff_step=1e-6, ftol=1e-6, max_nfev=steps
        )
        return found.x, found.fun, found.jac

    def noise(
        self, point: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The bias of the sums, and V^−½. Neither depends on the side, once that is large.

        The sampler rounds multiplicities, which the data do not. So the bias is averaged over
        many sides, and the scatter is measured within each.
        """
        law, side = self.at(point), self._side
        sides = np.rint(side * rng.triangular(0.7, 1, 1.3, count)).astype(int) + self._outliers
        means = self._means(law)
        spectra = (
            [self._bulk(law, int(own), rng) for _ in range(_DRAWS)]
            for own in progress(sides, "simulating the law")
        )
        misses = np.array([[self._sums(own) - len(own) * means for own in row] for row in spectra])
        first, second = (law.eigenvalues(side, rng) for _ in range(2))
        if np.abs(first - second).max() <= 1e-9 * np.abs(first).max():
            raise InvalidValueError(
                f"the eigenvalues of {law} are not random, so there is no noise to judge a fit by. "
                f"Add the noise to the law, as in law + Semicircle(v) or law @ MarchenkoPastur(c)."
            )
        biases = misses.mean(axis=1)
        within = np.concatenate(misses - biases[:, None])
        covariance = within.T @ within / (len(within) - count) + np.cov(biases.T) / count
        values, vectors = np.linalg.eigh(covariance)
        return biases.mean(axis=0), (vectors / np.sqrt(np.maximum(values, 1e-10))).T

    def _bulk(self, law: Law, side: int, rng: np.random.Generator) -> np.ndarray:
        """Strong spikes leave a corner of the matrix, or of a covariance its Schur complement."""
        values, k = law.eigenvalues(side, rng), self._outliers
        if not k:
            return values
        rotation = ensembles.haar(side, rng)
        matrix = (rotation * values) @ rotation.T
        if Traits(law).is_non_negative:
            matrix -= matrix[:, :k] @ np.linalg.solve(matrix[:k, :k], matrix[:k])
        return np.linalg.eigvalsh(matrix[k:, k:])


def _checked(law: Any, start: Any) -> tuple[list[sp.Symbol], dict[sp.Symbol, float]]:
    if not isinstance(law, Law):
        raise InvalidTypeError(f"law must be a Law with symbols, got {shown(law)}.")
    symbols = sorted(law.free_symbols, key=str)
    if not 0 < len(symbols) <= _MAX_SYMBOLS:
        raise InvalidValueError(
            f"law must have from 1 to {_MAX_SYMBOLS} symbols, got {law}. To test a law with none, "
            f"use verify(law, against=eigenvalues)."
        )
    given = substitution(start or {}, symbols)
    return symbols, {s: float(real_array(value, "start")) for s, value in given.items()}


def _require_identified(slopes: np.ndarray, symbols: list[sp.Symbol]) -> None:
    sizes = np.linalg.norm(slopes, axis=0)
    _, values, directions = np.linalg.svd(slopes / np.where(sizes > 0, sizes, 1))
    if (is_flat := values <= _FLAT * values[0]).any():
        shares = np.abs(directions[is_flat]).max(axis=0)
        own = [symbol for symbol, share in zip(symbols, shares, strict=True) if share > 0.1]
        raise InvalidValueError(
            f"the eigenvalues cannot identify {listed(own)}: some change of those leaves the law "
            f"as it is. Give one of them a value with subs, or try another start."
        )
