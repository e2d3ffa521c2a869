"""The one verifier."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from rmtsym._core.arrays import complex_array, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer
from rmtsym._core.model import Model
from rmtsym._core.sampling import checked_entries, checked_side
from rmtsym.laws import Law
from rmtsym.verification import _means, _ranks, _trials
from rmtsym.verification._report import Report

_MAX_CASES = 32
_MAX_TRIALS = 10**5


def verify(
    subject: Any,
    n: int | None = None,
    trials: int | None = None,
    rng: Any = None,
    *,
    against: Any = None,
    entries: str = "gaussian",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Report:
    """Check a law against simulated matrices, or each prediction of a model against its simulation.

    A law gets 4 of its own matrices of side 1000 by default, and a model 12 trials.

    ``against`` takes the matrices from elsewhere: another law, or a function ``(n, rng)`` that
    returns a matrix or its eigenvalues. It may also be one matrix, one list of eigenvalues, or one
    row of eigenvalues for each trial.

    The statistic is the mean squared rank displacement: the mean over i of the square of
    n·F(λᵢ) − (i − ½), itself averaged over the trials. It is of order 1 for the true law, and of
    order n² for any other. A predicted number must be within Student's 99.9% bound of the mean of
    the trials, plus the model's allowance for finite size. For a model, ``against`` is another
    model, or a function like its ``simulate``.

    >>> import rmtsym as rmt
    >>> verify(rmt.Semicircle(), n=300, rng=0).passed
    True
    >>> verify(1.05 * rmt.Semicircle(), n=300, rng=0, against=rmt.ensembles.goe).passed
    False
    """
    run = partial(_trials.run, rng=rng, n_jobs=n_jobs, progress=progress)
    if entries != "gaussian" and not isinstance(subject if against is None else against, Law):
        raise InvalidValueError(f"entries={shown(entries)} applies only to the matrices of a law.")
    if isinstance(subject, Model):
        return _verify_model(subject, n, trials, against, run)
    if not isinstance(subject, Law):
        raise InvalidTypeError(f"verify takes a law or a model, got {shown(subject)}.")
    n = checked_side(1000 if n is None else n)
    trials = _checked_trials(4 if trials is None else trials)
    subject._require_numbers("verify")
    source = subject if against is None else against
    if isinstance(source, Law):
        source = partial(source.eigenvalues, entries=checked_entries(entries))
    if callable(source):
        rows = run(partial(_trial, source, n), trials)
        if len(sizes := {len(row) for row in rows}) > 1:
            raise InvalidValueError(f"against must give one size every time, got {sorted(sizes)}.")
        eigenvalues = np.array(rows)
    else:
        eigenvalues = np.atleast_2d(_spectra(source, rows_allowed=True))
    trials, n = eigenvalues.shape
    return Report(subject, n, trials, _ranks.compare(subject, eigenvalues), eigenvalues)


def _verify_model(
    model: Model, n: int | None, trials: int | None, against: Any, run: Callable[..., list[Any]]
) -> Report:
    n = checked_side(model._size if n is None else n)
    trials = _checked_trials(12 if trials is None else trials)
    model._require_numbers("verify")
    source = model if against is None else against
    source = source.simulate if isinstance(source, Model) else source
    if not callable(source):
        raise InvalidTypeError(
            f"against must be a model, or a function like its simulate, got {shown(against)}."
        )
    if prod(model.shape) > _MAX_CASES:
        raise TooLargeError(
            f"the parameters have the shape {model.shape}, and the limit for verify is "
            f"{_MAX_CASES} cases. Pass a few of the values."
        )
    theories = {index: model._case(index)._theory() for index in np.ndindex(model.shape)}
    runs = run(partial(source, n), trials)
    checks, spectra = [], None
    for index, predictions in theories.items():
        for name, theory in predictions.items():
            if not all(isinstance(r, Mapping) and name in r for r in runs):
                raise InvalidValueError(
                    f"against must give a dict with {name!r}, got {shown(runs[0])}."
                )
            measured = real_array([np.asarray(r[name])[index] for r in runs], name)
            label = f"{name}{list(index) or ''}"
            if isinstance(theory, Law):
                checks.append(
                    replace(_ranks.compare(theory, np.sort(measured))[0], name=f"{label}, ranks")
                )
                spectra = np.sort(measured) if name == model._plotted[0] and not index else spectra
            else:
                allowance = model._case(index)._allowance(name, float(theory), n)
                checks.append(_means.compare(label, float(theory), measured, allowance))
    return Report(model, n, trials, tuple(checks), spectra)


def _checked_trials(trials: Any) -> int:
    if (count := integer(trials, "trials", least=1)) > _MAX_TRIALS:
        raise TooLargeError(
            f"trials is {count}, and the limit is {_MAX_TRIALS}. A larger n gives more power."
        )
    return count


def _trial(source: Callable[..., Any], n: int, rng: np.random.Generator) -> np.ndarray:
    return _spectra(source(n, rng), rows_allowed=False)


def _spectra(data: Any, rows_allowed: bool) -> np.ndarray:
    """Sorted eigenvalues, from eigenvalues or from a symmetric or Hermitian matrix."""
    array = complex_array(data, "against")
    array = array if array.imag.any() else array.real
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    square = array.ndim == 2 and array.shape[0] == array.shape[1]
    if not array.size or not (array.ndim == 1 or square or (array.ndim == 2 and rows_allowed)):
        raise InvalidValueError(
            f"against must give eigenvalues or a square matrix, got the shape {array.shape}."
        )
    tolerance = 1e-5 * np.abs(array).max()
    if square:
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
