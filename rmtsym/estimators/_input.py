"""What the estimators take from a user: samples, numbers and a kernel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy as sp
from sklearn.utils.validation import validate_data

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer, listed
from rmtsym._core.model import Rule
from rmtsym._core.sampling import MAX_SIDE
from rmtsym.models._clustering import graph
from rmtsym.models._clustering.kernels import as_kernel

_RANGE = 1e50  # of the entries of X, whose fourth powers must be doubles
_MOST = 10**6  # random features, or the power of a matrix


@contextmanager
def own_errors() -> Iterator[None]:
    """scikit-learn's complaints about input, in its words, as the toolkit's errors."""
    try:
        yield
    except ValueError as error:
        raise InvalidValueError(str(error)) from error
    except TypeError as error:
        raise InvalidTypeError(str(error)) from error


def doubles(estimator: Any, X: Any, *, fitting: bool, least: int = 2) -> np.ndarray:
    """X as finite doubles, with its columns recorded on the estimator or checked against it."""
    if np.ma.is_masked(X):
        raise InvalidValueError("X has masked entries. Drop or fill them.")
    with own_errors():
        least = least if fitting else 1
        X = validate_data(estimator, X, reset=fitting, dtype=float, ensure_min_samples=least)
    return X


def samples(estimator: Any, X: Any, *, fitting: bool) -> np.ndarray:
    """The same, within the limits of a kernel matrix."""
    X = doubles(estimator, X, fitting=fitting)
    if fitting and len(X) > MAX_SIDE:
        raise TooLargeError(
            f"X has {len(X)} rows, and the limit for a dense kernel matrix is {MAX_SIDE}. "
            f"Pass a subset."
        )
    if fitting and (X[0] == X).all():
        raise InvalidValueError(f"X must have rows that differ, got {len(X)} equal ones.")
    size = np.abs(X).max()
    if size > _RANGE or (fitting and size < 1 / _RANGE):
        raise InvalidValueError(
            f"the largest entry of X must be between {1 / _RANGE:g} and {_RANGE:g} in size, got "
            f"{size:.3g}. Change the units."
        )
    return X


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """A fit that fails leaves the estimator as it was."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def number(value: Any, name: str, rule: Rule) -> float:
    result = rule(value, name)
    if result.free_symbols:
        raise InvalidValueError(f"{name} must be a number, got {value}. Give its symbols values.")
    if abs(result) > _RANGE:
        raise InvalidValueError(f"{name} must be at most {_RANGE:g} in size, got {value}.")
    return float(result)


def limited(value: Any, name: str) -> int:
    if (result := integer(value, name, least=1)) > _MOST:
        raise TooLargeError(f"{name} is {shown(value)}, and the limit is {_MOST}.")
    return result


def names(values: Any) -> Any:
    """Labels or sources. Left to numpy, a NaN or a −1 in a list of strings would become one."""
    texts = isinstance(values, list | tuple) and any(isinstance(value, str) for value in values)
    return np.array(values, object) if texts else values


class Distances:
    """The kernel f(‖x − y‖²/p) against the rows y of some data, where τ is its mean argument.

    A kernel of None is exp(−u/τ), which is exp(−u) on data scaled to τ = 1.
    """

    def __init__(self, kernel: Any, X: np.ndarray) -> None:
        self.origin, self.unit = X.mean(axis=0), np.sqrt(X.shape[1])
        self.tau = 2 * X.var(axis=0, ddof=1).mean()
        if kernel is None:
            kernel, self.unit, self.tau = sp.exp(-graph.U), self.unit * np.sqrt(self.tau), 1.0
        self.kernel = as_kernel(kernel)
        if self.kernel.free_symbols:
            raise InvalidValueError(
                f"kernel must have no symbols but its variable, got {shown(kernel)}. "
                f"Give {listed(self.kernel.free_symbols)} a value with subs."
            )
        value, self.slope, self.curvature = graph.taylor(self.kernel, self.tau)
        if self.tau * (abs(self.slope) + self.tau * abs(self.curvature)) < graph.ROUND_OFF * value:
            raise InvalidValueError(
                f"kernel must have a slope or a curvature that is clear of round-off, but {self}. "
                f"Pass a narrower kernel, or rescale X."
            )
        self.flat = bool(graph.turns(self.kernel, self.tau, X.shape[1]))
        self.points = (X - self.origin) / self.unit

    def __call__(self, X: np.ndarray | None = None) -> np.ndarray:
        points = self.points if X is None else (X - self.origin) / self.unit
        return graph.weights(self.kernel, points, self.points)

    def __str__(self) -> str:
        return (
            f"{self.kernel.expr} has f′ = {self.slope:.3g} and f″ = {self.curvature:.3g} at the "
            f"mean squared distance τ = {self.tau:.6g}"
        )
