"""A law or a model beside its source of simulations: how to run a trial, and to judge many."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.arrays import complex_array, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.model import Correction, Model
from rmtsym._core.sampling import checked_entries
from rmtsym.laws import Law
from rmtsym.verification import _means, _ranks
from rmtsym.verification._planning import Forecast
from rmtsym.verification._report import Check, Report

_MAX_CASES = 32
_CHEAP_WORK, _CHEAP_TRIALS = 4e8, 100  # about half a second
_ZERO = 1e-12  # a prediction below this share of its scale is the round-off of a 0


class Findings(NamedTuple):
    """A report, and a forecast for each of its checks that has a threshold."""

    report: Report
    forecasts: dict[Check, Forecast]


class Experiment(ABC):
    """``trial`` is a function of (n, rng), and ``size`` and ``trials`` are the defaults."""

    trial: Callable[[int, np.random.Generator], Any]
    size: int
    trials: int

    def default_trials(self, n: int) -> int:
        return self.trials

    @abstractmethod
    def work(self, n: int) -> float:
        """The cost of one trial, where diagonalising a matrix of side n costs n³."""

    @abstractmethod
    def judge(self, n: int, runs: list[Any], level: float) -> Findings:
        """The verdict on some trials of size n. A true number may fail with the chance level."""


class SpectrumExperiment(Experiment):
    """``data`` holds the eigenvalues, one row for each trial, if they were given and not drawn."""

    trials = 4

    def __init__(self, source: Any, eigenvalues: Callable[[np.ndarray], np.ndarray]) -> None:
        """The source is data, or a function of (n, rng). ``eigenvalues`` reads what it gives."""
        self.trial = partial(_drawn, source, eigenvalues)
        self.data = None
        if not callable(source):
            self.data = np.atleast_2d(eigenvalues(_given(source, rows_allowed=True)))


class LawExperiment(SpectrumExperiment):
    """A spectrum on the line, which is judged by its ranks."""

    size = 1000

    def __init__(self, law: Law, against: Any, entries: str) -> None:
        law._require_numbers("verify")
        self.law, source = law, law if against is None else against
        if isinstance(source, Law):
            source = partial(source.eigenvalues, entries=checked_entries(entries))
        super().__init__(source, _real_eigenvalues)

    def work(self, n: int) -> float:
        return float(n) ** 3

    def judge(self, n: int, runs: list[Any], level: float) -> Findings:
        eigenvalues = stacked(runs)
        checks = _ranks.compare(self.law, eigenvalues)
        if self.data is not None:
            checks = (_with_a_hint(checks[0], self.law, eigenvalues), *checks[1:])
        report = Report(self.law, eigenvalues.shape[1], len(runs), checks, eigenvalues)
        return Findings(report, {checks[0]: _ranks.forecast(checks[0], n)})


class ModelExperiment(Experiment):
    """Each prediction is checked for each case of a model with arrays."""

    def __init__(self, model: Model, against: Any) -> None:
        model._require_numbers("verify")
        source = model if against is None else against
        source = source._trial if isinstance(source, Model) else source
        if not callable(source):
            raise InvalidTypeError(
                f"against must be a model, or a function like its simulate, got {shown(against)}."
            )
        if prod(model.shape) > _MAX_CASES:
            raise TooLargeError(
                f"the parameters have the shape {model.shape}, and the limit for verify is "
                f"{_MAX_CASES} cases. Pass a few of the values."
            )
        self.model, self.trial, self.size, self.trials = model, source, model._size, model._trials
        self.cases = {index: model._case(index) for index in np.ndindex(model.shape)}
        self.theories = {index: case._theory() for index, case in self.cases.items()}

    def default_trials(self, n: int) -> int:
        """With no allowance to swamp them, more trials see more. Those that are cheap are made."""
        cases = ((self.cases[k], name) for k, own in self.theories.items() for name in own)
        if not any(case._correction(name, n) for case, name in cases):
            return self.trials
        return max(self.trials, int(min(_CHEAP_WORK / self.work(n), _CHEAP_TRIALS)))

    def work(self, n: int) -> float:
        return sum(case._work(n) for case in self.cases.values())

    def judge(self, n: int, runs: list[Any], level: float) -> Findings:
        forecasts, spectra = {}, None
        for index, predictions in self.theories.items():
            for name, theory in predictions.items():
                measured, label = _measurements(runs, name, index), f"{name}{list(index) or ''}"
                if isinstance(theory, Law):
                    measured = np.sort(measured)
                    check = replace(_ranks.compare(theory, measured)[0], name=f"{label}, ranks")
                    forecasts[check] = _ranks.forecast(check, n)
                    if name == self.model._plotted[0] and not index:
                        spectra = measured
                    continue
                case, value = self.cases[index], float(theory)
                allowance, grain = partial(case._allowance, name, value), partial(case._grain, name)
                scale, correction = self._scale(index, name, measured), case._correction(name, n)
                if correction:
                    allowance = partial(_remainder, correction, n)
                check = _means.compare(
                    label,
                    value,
                    measured,
                    allowance(n),
                    scale=scale,
                    grain=grain(n),
                    level=level,
                    correction=correction,
                )
                value += correction.bias if correction else 0
                forecasts[check] = _means.forecast(
                    measured - value, n, scale, allowance, grain, level
                )
        return Findings(Report(self.model, n, len(runs), tuple(forecasts), spectra), forecasts)

    def _scale(self, index: tuple[int, ...], name: str, measured: np.ndarray) -> float:
        """What an error is relative to: the prediction, unless that is 0."""
        predictions = self.theories[index]
        size, own = abs(float(predictions[name])), self.cases[index]._scale(name)
        if own:
            return size if size > _ZERO * own else own
        others = [abs(float(v)) for v in predictions.values() if not isinstance(v, Law) and v]
        # With no other prediction to go by, the size of the measurements is the only scale.
        return size or min(others, default=float(np.abs(measured).max()) or 1.0)


def _remainder(correction: Correction, size: int, n: int) -> float:
    return correction.remainder * (size / n) ** 2


def _measurements(runs: list[Any], name: str, index: tuple[int, ...]) -> np.ndarray:
    if not all(isinstance(run, Mapping) and name in run for run in runs):
        raise InvalidValueError(f"against must give a dict with {name!r}, got {shown(runs[0])}.")
    return real_array([np.asarray(run[name])[index] for run in runs], name)


def _with_a_hint(check: Check, law: Law, data: np.ndarray) -> Check:
    """The singular values and the principal components of wide data come without the zeros."""
    if check.passed or data.min() <= 1e-6 * data.max():
        return check
    if not 0 < (mass := float(law.atoms().get(0, 0))) < 1:
        return check
    note = (
        f"the law has an atom at 0, and these eigenvalues have no zeros. If they were left out, "
        f"add {round(data.shape[1] * mass / (1 - mass))} zeros, as with numpy.pad."
    )
    return replace(check, note=note)


def stacked(runs: list[np.ndarray]) -> np.ndarray:
    """The eigenvalues of some trials, with a row for each."""
    if len(sizes := {len(row) for row in runs}) > 1:
        raise InvalidValueError(f"against must give one size every time, got {sorted(sizes)}.")
    return np.array(runs)


def is_square(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.shape[0] == array.shape[1]


def _drawn(
    source: Callable[..., Any],
    eigenvalues: Callable[[np.ndarray], np.ndarray],
    n: int,
    rng: np.random.Generator,
) -> np.ndarray:
    return eigenvalues(_given(source(n, rng), rows_allowed=False))


def _given(data: Any, rows_allowed: bool) -> np.ndarray:
    """A square matrix, a list of eigenvalues, or rows of them. It is real where it can be."""
    array = complex_array(data, "against")
    array = array if array.imag.any() else array.real
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    has_rows = array.ndim == 2 and rows_allowed
    if not array.size or not (array.ndim == 1 or is_square(array) or has_rows):
        raise InvalidValueError(
            f"against must give eigenvalues or a square matrix, got the shape {array.shape}."
        )
    return array


def _real_eigenvalues(array: np.ndarray) -> np.ndarray:
    """Sorted eigenvalues, from eigenvalues or from a symmetric or Hermitian matrix."""
    tolerance = 1e-5 * np.abs(array).max()
    if is_square(array):
        if (skew := np.abs(array - array.conj().T).max()) > tolerance:
            raise InvalidValueError(
                f"against must give a symmetric matrix, got one that differs from its transpose "
                f"by {skew:.3g}. Symmetrise it, or pass its eigenvalues."
            )
        single = np.array_equal(array, array.astype(np.complex64))
        return np.linalg.eigvalsh(array).astype(np.float32 if single else float).astype(float)
    if (stray := np.abs(array.imag).max()) > tolerance:
        raise InvalidValueError(
            f"against must give real eigenvalues, got imaginary parts up to {stray:.3g}."
        )
    return np.sort(array.real)
