"""The spectrum of a least-squares problem's Hessian, for `LeastSquares` and `SGD` alike."""

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import is_formula
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits, solver

SAME = 2e-14  # a float may move half this far, relatively, as it is made exact


def check_spectrum(law: Any, ratio: Any) -> None:
    """Raise unless the law can be that of AᵀA/samples, at this ratio of unknowns to samples."""
    if not isinstance(law, Law):
        raise InvalidTypeError(
            f"spectrum must be a Law, got {shown(law)}. For a data matrix A, pass Atoms of the "
            f"eigenvalues of AᵀA/samples."
        )
    unbounded = not law.free_symbols and not solver(law, "this model").bounded
    if unbounded or Traits(law).constant == 0 or Traits(law).is_non_negative is False:
        raise InvalidValueError(
            f"spectrum must be bounded, with some positive eigenvalues and no negative ones, "
            f"got {shown(law)}. Pass the law of AᵀA/samples, with any round-off set to 0."
        )
    if law.free_symbols or is_formula(ratio):
        return
    ratio, share = float(np.max(ratio)), rank(law)
    if ratio * float(share) > 1 + SAME:
        raise InvalidValueError(
            f"ratio is {ratio:.15g}, but a share {share} of the spectrum is positive, which takes "
            f"more samples. Pass at most {1 / share}, or the ratio that built the spectrum."
        )


def rank(law: Law) -> sp.Expr:
    """The share of the eigenvalues that are not 0."""
    return sp.S.One - law.atoms().get(0, 0)


def eigenvalues(law: Law, n: int, rng: np.random.Generator) -> np.ndarray:
    """Those of one random Hessian, or the quantiles if the law has no matrix of its own."""
    values = law.eigenvalues(n, rng) if Traits(law).can_draw else law.ppf((np.arange(n) + 0.5) / n)
    return np.maximum(values, 0)
