"""How well a predicted number fits its measurements."""

import numpy as np
from scipy.special import stdtrit

from rmtsym._core.errors import InvalidValueError
from rmtsym.verification._report import Check

_FALSE_ALARM = 1e-3


def compare(name: str, theory: float, measured: np.ndarray, allowance: float) -> Check:
    """The miss of the mean, against Student's bound on chance plus an allowance for finite size."""
    trials = len(measured)
    if trials < 3:
        raise InvalidValueError(
            f"trials must be at least 3 for the standard error of {name}, got {trials}."
        )
    if not np.isfinite(theory):
        raise InvalidValueError(
            f"the predicted {name} is {theory}, which no simulation can confirm. "
            f"Move the parameters off the singular point."
        )
    unit = np.abs(measured).max() or 1.0  # so that the squares neither overflow nor vanish
    error = unit * (measured / unit).std(ddof=1) / np.sqrt(trials)
    threshold = stdtrit(trials - 1, 1 - _FALSE_ALARM / 2) * error + allowance
    mean = float(measured.mean())
    return Check(name, theory, mean, abs(mean - theory), float(threshold))
