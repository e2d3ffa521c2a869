"""Several models of a population, fitted to a sample's eigenvalues and averaged by their evidence.

A free fit alone mistakes the repulsion of eigenvalues for structure. So it only starts the search
for small models: a few atoms, or a smooth curve with a few spikes. It extends QuEST (Ledoit & Wolf
2015), with a loss that knows the covariance of the eigenvalues.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import ndtri

from rmtsym.inference._forward import Points, Population

MAX_GROUPS, _ALONE = 130, 20  # of ranks in a fit, and the single ranks at each end of a longer one
_MAX_ATOMS, _DEGREES, _MAX_SPIKES = 8, (0, 1, 2, 3, 5), 10
_PRICE = 4  # of one parameter, in χ²
_RESOLVED = 0.3  # the information at which a direction of the free fit counts as half a parameter
_KERNEL = 0.1, 0.4  # the share of the kernel estimate, and what an eigenvalue that is alone adds
_HOPELESS = 20  # the excess in score that leaves a model no weight

# From a fit, with damping: the population after one step, and the χ² that is expected of it.
Step = Callable[["Fit", float], tuple[Population, float]]


class Fit(NamedTuple):
    points: Points
    residuals: np.ndarray  # whitened
    parameters: float

    @property
    def score(self) -> float:
        return self.residuals @ self.residuals + _PRICE * self.parameters


class Estimate(NamedTuple):
    population: np.ndarray  # largest first
    variances: np.ndarray  # along each sample eigenvector, with the null space last
    misfit: float  # the best model's χ², for each eigenvalue that it was fitted to


def estimate(eigenvalues: np.ndarray, side: int, samples: int) -> Estimate:
    """From the eigenvalues that are not 0, largest first, of a matrix with this side."""
    unit = eigenvalues.mean()
    fits = _Search(eigenvalues / unit, side, samples).fits()
    scores = np.array([fit.score for fit in fits])
    # The covariance hedges: the χ² is approximate, and a false step costs more than a missed one.
    weights = np.exp((scores.min() - scores) / 4) * (scores < scores.min() + _HOPELESS)
    # The spectrum does not, as an average of sharp spectra is a blurred one.
    sizes = np.array([len(fit.points.population.counts) for fit in fits])
    sharp = weights**2 * np.exp(_PRICE / 2 * np.where(sizes < sizes[0], sizes - 1, 0))
    population, variances, resolved = np.zeros((3, side))
    for k in np.flatnonzero(weights):
        own, weight = fits[k].points.population, unit * weights[k] / weights.sum()
        population += unit * sharp[k] / sharp.sum() * np.repeat(own.values, own.counts)
        points = own.at_ranks(np.arange(len(eigenvalues)))
        variances[:samples] += weight * points.variances
        resolved[:samples] += weight / unit * (points.overlaps**2 @ (1 / own.counts))
        variances[samples:] += weight * own.in_null_space() if side > samples else 0
    # No model follows the chance spacing of single eigenvalues, as a kernel does. That matters the
    # more, the more an eigenvector belongs to one direction of the population.
    shares = _KERNEL[0] + _KERNEL[1] * resolved[:samples]
    variances[:samples] += shares * (_by_kernel(eigenvalues, side, samples) - variances)[:samples]
    return Estimate(population, variances, float(np.mean(fits[scores.argmin()].residuals ** 2)))


class _Search:
    def __init__(self, eigenvalues: np.ndarray, side: int, samples: int) -> None:
        self._eigenvalues, self._samples = eigenvalues, samples
        self._ranks, self._counts = _middles(_groups(len(eigenvalues))).astype(int), _groups(side)
        self._logs = np.log(eigenvalues[self._ranks])
        self._whitening, self._best = np.eye(len(self._ranks)), np.inf

    def fits(self) -> list[Fit]:
        free = self._free_fit()
        found, logs = [free], np.log(free.points.population.values)
        self._best = free.score
        for start, parameters, step in (*self._atoms(logs), *self._curves(logs)):
            found.append(self._descended(self._fit(start, parameters), step, 8))
            self._best = min(self._best, found[-1].score)
        return found

    def _population(self, logs: np.ndarray, counts: np.ndarray) -> Population:
        return Population(np.exp(logs), counts, self._samples)

    def _fit(self, population: Population, parameters: float) -> Fit:
        points = population.at_ranks(self._ranks)
        return Fit(points, self._whitening @ (self._logs - np.log(points.eigenvalues)), parameters)

    def _descended(self, fit: Fit, step: Step, count: int) -> Fit:
        """By Levenberg and Marquardt's method, for as long as the model might matter."""
        damping = 0.3
        for _ in range(count):
            population, expected = step(fit, damping)
            expected += _PRICE * fit.parameters
            if fit.score - expected < 0.05 or 3 * expected - 2 * fit.score > self._best + _HOPELESS:
                break
            trial = self._fit(population, fit.parameters)
            fit, damping = (
                (trial, damping / 3) if trial.score < fit.score else (fit, 10 * damping + 3)
            )
        return fit

    def _solved(
        self, fit: Fit, slopes: np.ndarray, damping: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The damped step of least squares, and the χ² that it should leave."""
        own = self._whitening @ slopes
        step = np.linalg.solve(own.T @ own + damping, own.T @ fit.residuals)
        return step, float(((fit.residuals - own @ step) ** 2).sum())

    def _along(self, basis: np.ndarray) -> Step:
        """Steps that move the logarithms of the groups' values within the span of a basis."""

        def step(fit: Fit, damping: float) -> tuple[Population, float]:
            change, expected = self._solved(
                fit, fit.points.overlaps @ basis, damping * basis.T @ basis
            )
            change = basis @ change
            logs = np.log(fit.points.population.values) + change / max(np.abs(change).max(), 1)
            return self._population(np.sort(logs)[::-1], self._counts), expected

        return step

    # ---- The models

    def _free_fit(self) -> Fit:
        """A value for each group. It also sets the covariance that all models are judged by."""
        side, step = self._counts.sum(), self._along(np.eye(len(self._counts)))
        start = np.sort(_by_kernel(self._eigenvalues, side, self._samples))[::-1]
        start = np.maximum(start, start[-int(side**0.5)] / 2)[_middles(self._counts).astype(int)]
        tilt = np.linspace(0.05, -0.05, len(start))  # which parts any ties
        points = self._population(np.log(start) + tilt, self._counts).at_ranks(self._ranks)
        self._whitening = np.diag(1 / points.spacings)
        points = self._descended(self._fit(points.population, 0), step, 4).points
        self._whitening = points.whitening()
        points = self._descended(self._fit(points.population, 0), step, 12).points
        self._whitening = points.whitening()
        information = np.linalg.svdvals(self._whitening @ points.overlaps) ** 2
        return self._fit(points.population, 1 + (information / (information + _RESOLVED)).sum())

    def _curves(self, logs: np.ndarray) -> Iterator[tuple[Population, float, Step]]:
        """A polynomial in the rank, its logarithm or its normal score, with or without spikes."""
        gaps = -np.diff(np.log(self._eigenvalues[: _MAX_SPIKES + 1]))
        spikes = int((np.flatnonzero(gaps > 4 * (2 / self._samples) ** 0.5) + 1).max(initial=0))
        ranks, roots = _middles(self._counts) + 1, np.sqrt(self._counts)
        scales = np.log(ranks), ranks, ndtri(ranks / (self._counts.sum() + 1))
        for free, degree, scale in product(sorted({0, spikes}), _DEGREES, scales):
            if free + degree + 1 < len(logs) and (free or degree) and (degree or scale is ranks):
                x = scale[free:]
                basis = np.eye(len(logs), free + degree + 1)
                basis[free:, free:] = legvander(2 * (x - x[0]) / np.ptp(x) - 1, degree)
                start = basis @ np.linalg.lstsq(roots[:, None] * basis, roots * logs)[0]
                yield (
                    self._population(np.sort(start)[::-1], self._counts),
                    basis.shape[1],
                    self._along(basis),
                )

    def _atoms(self, logs: np.ndarray) -> Iterator[tuple[Population, float, Step]]:
        """The place of a step counts as two parameters, as it is chosen among all the ranks."""
        for starts in _splits(logs, self._counts):
            counts = np.add.reduceat(self._counts, starts)
            values = np.add.reduceat(self._counts * np.exp(logs), starts) / counts
            yield Population(values, counts, self._samples), 3 * len(starts) - 2, self._atom_step

    def _atom_step(self, fit: Fit, damping: float) -> tuple[Population, float]:
        """Multiplicities move by whole numbers, and the values then make up for the rounding."""
        points, own = fit.points, fit.points.population
        size, overlaps = len(own.counts), points.overlaps
        by_count = -np.diff(points.angles) * points.spacings[:, None] / np.pi
        scales = (
            damping * np.r_[np.ones(size), 10 / np.minimum(own.counts[1:], own.counts[:-1]) ** 2]
        )
        moves = self._solved(fit, np.hstack([overlaps, by_count]), np.diag(scales))[0][size:]
        moves = np.round(moves).clip(-((own.counts[:-1] - 1) // 2), (own.counts[1:] - 1) // 2)
        rest = fit._replace(residuals=fit.residuals - self._whitening @ by_count @ moves)
        change, expected = self._solved(rest, overlaps, damping * np.eye(size))
        logs, counts = (
            np.log(own.values) + change.clip(-1, 1),
            own.counts + np.diff(np.r_[0, moves, 0]),
        )
        order = np.argsort(-logs)
        return self._population(logs[order], counts[order].astype(int)), expected


def _groups(count: int) -> np.ndarray:
    """The sizes of runs of ranks. They are 1 at both ends, and grow towards the middle."""
    if count <= MAX_GROUPS:
        return np.ones(count, int)
    steps = np.linspace(0, 1, MAX_GROUPS - 2 * _ALONE + 1)
    spare = (count - MAX_GROUPS) * (1 - np.cos(np.pi * steps)) / 2
    return 1 + np.pad(np.diff(np.round(spare)), _ALONE).astype(int)


def _middles(counts: np.ndarray) -> np.ndarray:
    return np.cumsum(counts) - (counts + 1) / 2


def _splits(logs: np.ndarray, counts: np.ndarray) -> Iterator[np.ndarray]:
    """For 1, 2, ... runs, the first group of each in the split with the least squares."""
    size = len(logs)
    sums = [np.r_[0, np.cumsum(counts * logs**k)] for k in range(3)]
    total, first, second = (own - own[:, None] for own in sums)
    costs = np.where(total > 0, second - first**2 / np.maximum(total, 1), np.inf)
    best, paths = costs[0], [[0]] * (size + 1)
    for _ in range(min(_MAX_ATOMS, size)):
        yield np.array(paths[size])
        options = best[:, None] + costs
        best, paths = options.min(axis=0), [[*paths[k], k] for k in options.argmin(axis=0)]


def _by_kernel(eigenvalues: np.ndarray, side: int, samples: int) -> np.ndarray:
    """Quadratic-inverse shrinkage (Ledoit & Wolf 2022), with the null space last."""
    ratio = side / samples
    width = min(ratio, 1 / ratio) ** 0.7 / side**0.35
    others = eigenvalues[:: max(len(eigenvalues) // 400, 1)]
    means = np.mean(1 / (1 - 1j * width - others / eigenvalues[:, None]), axis=1)
    values = eigenvalues / np.abs(1 - min(ratio, 1) * (1 - means)) ** 2
    if side > samples:
        values = np.r_[
            values, np.full(side - samples, 1 / ((ratio - 1) * np.mean(1 / eigenvalues)))
        ]
    return values * eigenvalues.sum() / values.sum()
