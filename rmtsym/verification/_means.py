"""How well a predicted number fits its measurements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Correction
from rmtsym.verification._planning import Forecast
from rmtsym.verification._report import Check

FALSE_ALARM = 1e-3  # the chance that a true prediction fails
_LEAST_TRIALS = 3
_UNSEEN_EVENTS = 12  # so many may be expected in all the trials, and the spread still be misjudged
_PLANNED_ERRORS = 1.5  # the standard errors by which a plan expects chance to move a mean
_USUAL_BIAS = 0.5  # the share of its allowance that a bias takes, until it has been measured


def compare(
    name: str,
    theory: float,
    measured: np.ndarray,
    allowance: float,
    *,
    scale: float | None = None,
    grain: float = 0.0,
    level: float = FALSE_ALARM,
    correction: Correction | None = None,
) -> Check:
    """The miss of the mean, against Student's bound on chance plus an allowance for finite size.

    The truth is within the threshold of the mean, and so within the threshold plus the miss of a
    prediction that passes. That sum over the ``scale``, by default the prediction itself, is the
    resolution. ``grain`` is the step of a count, and ``level`` the chance of a false alarm. A
    ``correction`` moves the prediction to this size, and gives the spread of one trial.
    """
    trials = len(measured)
    if trials < _LEAST_TRIALS and not correction:
        raise InvalidValueError(
            f"trials must be at least {_LEAST_TRIALS} for the standard error of {name}, "
            f"got {trials}."
        )
    if not np.isfinite(theory):
        raise InvalidValueError(
            f"the predicted {name} is {theory}, which no simulation can confirm. "
            f"Move the parameters off the singular point."
        )
    mean, scale = float(measured.mean()), abs(theory) if scale is None else scale
    if correction:
        chance = ndtri(1 - level / 2) * correction.std / np.sqrt(trials)
        miss, threshold = abs(mean - theory - correction.bias), float(chance + correction.remainder)
    else:
        chance = _chance(_spread(measured), grain, trials, level)
        miss, threshold = abs(mean - theory), float(chance + allowance)
    resolution = (threshold + miss if miss <= threshold else threshold) / scale
    note = f"the prediction is 0, so the resolution is a share of {scale:.3g}."
    notes = [note] if scale != abs(theory) else []
    if correction:
        notes.append(
            f"at these sides, Gaussian entries have the mean {theory + correction.bias:.6g}."
        )
    kind = "derived" if correction else "allowance"
    return Check(name, theory, mean, miss, threshold, resolution, " And ".join(notes), kind)


def forecast(
    misses: np.ndarray,
    size: int,
    scale: float,
    allowance: Callable[[int], float],
    grain: Callable[[int], float],
    level: float,
) -> Forecast:
    """The resolution to expect of other simulations, from each trial's miss at this size.

    The spread of one trial is taken to fall like 1/√n, as that of a mean of n terms does, and the
    bias to keep its share of the allowance.
    """
    present, share = _spread(misses), _USUAL_BIAS
    if allowed := allowance(size):
        # The measured share and the usual one are weighted by their precisions.
        error, usual = present / np.sqrt(len(misses)), _USUAL_BIAS * allowed
        weight = (usual / np.hypot(usual, error)) ** 2
        share += weight * (min(abs(misses.mean()), allowed) / allowed - share)

    def resolution(n: int, trials: np.ndarray) -> np.ndarray:
        deviation = present * np.sqrt(size / n)
        threshold = _chance(deviation, grain(n), trials, level) + (bias := allowance(n))
        miss = _PLANNED_ERRORS * deviation / np.sqrt(trials) + share * bias
        return (threshold + miss) / scale

    return resolution


def _spread(measured: np.ndarray) -> float:
    """The standard deviation of one trial."""
    unit = np.abs(measured).max() or 1.0  # so that the squares neither overflow nor vanish
    return float(unit * (measured / unit).std(ddof=min(len(measured) - 1, 1)))


def _chance(deviation: float, grain: float, trials: Any, level: float) -> Any:
    """How far chance may move the mean of so many trials."""
    student = stdtrit(trials - 1, 1 - level / 2) * deviation / np.sqrt(trials)
    return student + _UNSEEN_EVENTS * grain / trials
