"""How well a measure in the plane fits some eigenvalues: by the potential that they leave.

D(z) = Σ log|z − λᵢ| − n·∫ log|z − λ| μ(dλ) varies by about 1 from point to point for the true μ,
and by about n for any other.
"""

from functools import partial
from typing import Any

import numpy as np

from rmtsym._core.sampling import checked_entries
from rmtsym.planar import PlaneLaw
from rmtsym.verification import _ranks
from rmtsym.verification._experiments import Findings, SpectrumExperiment, is_square, stacked
from rmtsym.verification._report import Check, Report

_POINTS = 128
_MARGIN = 1.1  # of the box that holds them, over the support's
_OFF_AXIS = 0.02  # of its height, as a real matrix has some √n real eigenvalues


class PlaneExperiment(SpectrumExperiment):
    """A spectrum in the plane, which is judged by its potential."""

    size = 400

    def __init__(self, law: PlaneLaw, against: Any, entries: str) -> None:
        law._require_numbers("verify")
        self.law, source = law, law if against is None else against
        if isinstance(source, PlaneLaw):
            source = partial(source._spectrum, entries=checked_entries(entries))
        super().__init__(source, _eigenvalues)
        self._z = _points(*law._box())
        self._potential, self._stretch = law._potential(self._z)

    def work(self, n: int) -> float:
        return 5.0 * n**3

    def judge(self, n: int, runs: list[Any], level: float) -> Findings:
        eigenvalues = stacked(runs)
        size = eigenvalues.shape[1]
        sums = [np.log(np.abs(self._z[:, None] - row)).sum(axis=1) for row in eigenvalues]
        excess = np.mean(sums, axis=0) - size * self._potential
        threshold = self.law._spectra * _ranks.threshold(size, len(runs))
        check = Check(
            "log-potential",
            statistic=float(excess.var()),
            threshold=threshold,
            resolution=_resolution(excess, size * self._stretch, threshold),
            kind="potential",
        )
        report = Report(self.law, size, len(runs), (check,), np.sort(eigenvalues))
        return Findings(report, {check: _ranks.forecast(check, n)})


def _points(low: complex, high: complex) -> np.ndarray:
    """Evenly spread over a box, by the fractional parts of the multiples of two irrationals."""
    x, y = (np.outer([0.7548776662, 0.5698402910], np.arange(1, _POINTS + 1)) % 1 - 0.5) * _MARGIN
    centre, span = (low + high) / 2, high - low
    y = centre.imag + span.imag * y
    return centre.real + span.real * x + 1j * (y + np.copysign(_OFF_AXIS * span.imag, y))


def _resolution(excess: np.ndarray, stretch: np.ndarray, threshold: float) -> float | None:
    """The error of scale that fails with either sign. It moves the potential by so much stretch."""
    (a, b), (_, c) = np.cov(stretch, excess, bias=True)
    if a < 1e-12:  # all the mass is at 0
        return None
    b, room = (abs(b), threshold - c) if c <= threshold else (0, threshold)
    error = (b + np.sqrt(b**2 + a * room)) / a
    return float(error * (1 + 2 * error))  # with room for the second order


def _eigenvalues(array: np.ndarray) -> np.ndarray:
    """Complex eigenvalues, or rows of them, from those or from a square matrix."""
    return (np.linalg.eigvals(array) if is_square(array) else array).astype(complex)
