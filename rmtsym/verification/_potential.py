"""How well a measure in the plane fits some eigenvalues: by the potential that they leave.

D(z) = Σ log|z − λᵢ| − n·∫ log|z − λ| μ(dλ) varies by about 1 from point to point for the true μ,
and by about n for any other.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rmtsym._core.arrays import complex_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.sampling import checked_entries
from rmtsym.planar import PlaneLaw
from rmtsym.verification import _ranks
from rmtsym.verification._experiments import Experiment, Findings
from rmtsym.verification._report import Check, Report

_POINTS = 128
_MARGIN = 1.1  # of the box that holds them, over the support's
_OFF_AXIS = 0.02  # of its height, as a real matrix has some √n real eigenvalues


class PlaneExperiment(Experiment):
    """``data`` holds the eigenvalues, one row for each trial, if they were given and not drawn."""

    size, trials = 400, 4

    def __init__(self, law: PlaneLaw, against: Any, entries: str) -> None:
        law._require_numbers("verify")
        source = law if against is None else against
        if isinstance(source, PlaneLaw):
            source = partial(source._spectrum, entries=checked_entries(entries))
        self.law, self.trial = law, partial(_drawn, source)
        self.data = None if callable(source) else np.atleast_2d(_spectra(source))
        self._z = _points(*law._box())
        self._potential, self._stretch = law._potential(self._z)

    def work(self, n: int) -> float:
        return 5.0 * n**3

    def judge(self, n: int, runs: list[Any], level: float) -> Findings:
        if len(shapes := {row.shape for row in runs}) > 1 or runs[0].ndim != 1:
            raise InvalidValueError(
                f"against must give a square matrix or its eigenvalues, of one size every time, "
                f"got the shapes {sorted(shapes)}."
            )
        size = len(runs[0])
        sums = [np.log(np.abs(self._z[:, None] - row)).sum(axis=1) for row in runs]
        excess = np.mean(sums, axis=0) - size * self._potential
        threshold = self.law._spectra * _ranks.threshold(size, len(runs))
        check = Check(
            "log-potential",
            statistic=float(excess.var()),
            threshold=threshold,
            resolution=_resolution(excess, size * self._stretch, threshold),
            kind="potential",
        )
        report = Report(self.law, size, len(runs), (check,), np.sort(runs))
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


def _drawn(source: Callable[..., Any], n: int, rng: np.random.Generator) -> np.ndarray:
    return _spectra(source(n, rng))


def _spectra(data: Any) -> np.ndarray:
    """Eigenvalues, or rows of them, from those or from a square matrix."""
    array = complex_array(data, "against")
    if not array.size or array.ndim not in (1, 2):
        raise InvalidValueError(
            f"against must give eigenvalues or a square matrix, got the shape {array.shape}."
        )
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        return np.linalg.eigvals(array if array.imag.any() else array.real).astype(complex)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
