"""Conjugate gradients at finite size: the worst case, and the exact law on Wishart matrices."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._core.arrays import generator
from rmtsym._core.errors import ConvergenceError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer, is_formula, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sampling import checked_entries, checked_side
from rmtsym._core.types import Argument, Numbers, Result, Scalar, Seed
from rmtsym.models._optimisers.halting_time import first_passage
from rmtsym.models._optimisers.krylov import conjugate_gradients
from rmtsym.models._optimisers.methods import whole_numbers

_MAX_DRAWS = 10**8
_MAX_STEPS = 10**6


def cg_worst_case(n: int, ratio: Scalar) -> np.ndarray | sp.Matrix:
    """A positive definite matrix on which the residual of CG grows until the last step.

    Parameters
    ----------
    n : int
        The side of the matrix.
    ratio : float or sympy.Expr
        r, strictly between 0 and 1.

    Returns
    -------
    ndarray or sympy.Matrix
        The tridiagonal matrix T with (r, 1 + r, …, 1 + r) on the diagonal and √r beside it. A sympy
        ratio gives a sympy matrix.

    Raises
    ------
    ValueError
        If n is below 1, or ``ratio`` is not between 0 and 1.
    TooLargeError
        If n is above 20 000, or 1000 for a sympy matrix.

    Notes
    -----
    For Tx = e₁ from 0, the squared residual of conjugate gradients is exactly r⁻ᵏ for k < n, and
    then 0. With 1 as its first entry, T gives rᵏ instead, which is the average case. The least
    eigenvalue of T is of order rⁿ, so a large T is singular in float64.

    Examples
    --------
    >>> from rmtsym.models import cg_worst_case
    >>> cg_worst_case(3, 0.25)
    array([[0.25, 0.5 , 0.  ],
           [0.5 , 1.25, 0.5 ],
           [0.  , 0.5 , 1.25]])
    """
    n, r = checked_side(n), _fraction(ratio, "ratio")
    if isinstance(ratio, sp.Expr):
        if n > 1000:
            raise TooLargeError(f"n is {n}, and the limit for a sympy matrix is 1000.")
        bands = {0: [r] + [1 + r] * (n - 1)} | dict.fromkeys((-1, 1) * (n > 1), sp.sqrt(r))
        return sp.Matrix(sp.banded(n, bands))
    matrix, i = np.diag([float(r)] + [float(1 + r)] * (n - 1)), np.arange(n - 1)
    matrix[i, i + 1] = matrix[i + 1, i] = np.sqrt(float(r))
    return matrix


def _fraction(value: Any, name: str) -> sp.Expr:
    if ((result := positive(value, name)) - 1).is_nonnegative:
        raise InvalidValueError(f"{name} must be below 1, got {value}. Pass a value in (0, 1).")
    return result


@dataclass(frozen=True, eq=False, repr=False)
class ConjugateGradients(Model):
    r"""The exact law of conjugate gradients (CG) on a Wishart matrix of finite size.

    CG solves Wx = b from 0, in exact arithmetic. W = AᵀA/n for an n × d matrix A, and b is a random
    unit vector. The halting time is the first k with ‖b − Wxₖ‖ < tolerance.

    Parameters
    ----------
    unknowns : int, array_like or sympy.Expr
        d, the number of columns of A.
    samples : int, array_like or sympy.Expr
        n ≥ d, the number of rows of A.
    tolerance : float, array_like or sympy.Expr, default 1e-6
        The norm of the residual at which CG halts, strictly between 0 and 1.
    entries : {"gaussian", "rademacher", "uniform"}, default "gaussian"
        The distribution of the entries of A in a simulation.

    Raises
    ------
    ValueError
        If a size is not a positive whole number, n < d, the tolerance is out of its range, or
        ``entries`` is unknown.
    TooLargeError
        If d is above 10⁹, or n above 10¹⁵.

    Notes
    -----
    If A is Gaussian then, jointly in k and with independent χ variables (Paquette and Trogdon
    2020),

    .. math:: \|b - W x_k\| = \prod_{j=0}^{k-1} \frac{\chi_{d-j-1}}{\chi_{n-j}}.

    Predictions come from that law alone. ``simulate(runs)`` runs CG at least twice on matrices with
    the given ``entries``, so it also tests that their distribution does not matter.

    Examples
    --------
    >>> from rmtsym.models import ConjugateGradients
    >>> model = ConjugateGradients(400, 436, tolerance=1e-3)
    >>> print(f"{model.halting_mean():.1f} ± {model.halting_std():.1f}")
    130.5 ± 9.5
    """

    unknowns: Parameter
    samples: Parameter
    tolerance: Parameter = 1e-6
    entries: str = "gaussian"

    _notation: ClassVar = {"unknowns": "d", "samples": "n"}
    _rules: ClassVar[Mapping[str, Rule]] = {
        "unknowns": positive,
        "samples": positive,
        "tolerance": _fraction,
    }
    _predictions = _plotted = ("halting_mean", "halting_std")
    _size = 10
    _bias = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_entries(self.entries)
        for name, most in (("unknowns", 10**9), ("samples", 10**15)):
            if not is_formula(value := getattr(self, name)):
                whole_numbers(value, name, 1, most)
        d, n = self.unknowns, self.samples
        if not (is_formula(d) or is_formula(n)) and np.any(np.float64(n) < np.float64(d)):
            raise InvalidValueError(
                f"samples must be at least unknowns, or W is singular, got {shown(n)} and "
                f"{shown(d)}. For fewer samples see LeastSquares."
            )

    def mean_residual_squared(self, k: Argument) -> Result:
        """The mean of the squared residual ‖b − Wxₖ‖² after k steps.

        Parameters
        ----------
        k : int, array_like or sympy.Expr
            The number of steps. A model with symbols takes one integer or a formula, and any other
            takes numbers.

        Returns
        -------
        float, ndarray or sympy.Expr
            The product of (d − j − 1)/(n − j − 2) over j < k. It is 0 from k = d on, and otherwise
            inf at k = n − 1.

        Raises
        ------
        ValueError
            If k is not a whole number ≥ 0, or a parameter is an array.
        TooLargeError
            If k is above 10⁶.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(3, 6).mean_residual_squared([0, 1, 2, 3]).round(4)
        array([1.    , 0.5   , 0.1667, 0.    ])
        """
        if self.free_symbols:
            k = k if is_formula(k) else integer(k, "k", least=0)
            return sp.ff(self.unknowns - 1, k) / sp.ff(self.samples - 2, k)
        d, n, _ = self._scalars("mean_residual_squared")
        k = whole_numbers(k, "k", 0, _MAX_STEPS)
        j = np.arange(min(k.max(initial=0), d - 1))
        with np.errstate(divide="ignore"):
            products = np.cumprod([1, *(d - j - 1) / (n - j - 2)])
        return np.append(products, 0)[np.minimum(k, d)][()]

    def halting_probabilities(self) -> np.ndarray:
        """The distribution of the halting time.

        Returns
        -------
        ndarray
            Entry k is the probability that the halting time is k, to within about 1e-8. Times past
            the end of the array have a negligible probability.

        Raises
        ------
        ValueError
            If a parameter is an array or has symbols.
        TooLargeError
            If the halting time is above about 8500 steps. See `asymptotic_halting`.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(4, 8, tolerance=0.3).halting_probabilities().round(3)
        array([0.   , 0.134, 0.454, 0.318, 0.094])
        """
        self._scalars("halting_probabilities")
        return self._probabilities.copy()

    def halting_mean(self) -> Numbers:
        """The mean of the halting time at this size.

        Returns
        -------
        float or ndarray
            The mean of `halting_probabilities`, in the model's shape.

        Raises
        ------
        ValueError
            If the model has symbols.
        TooLargeError
            If the halting time is above about 8500 steps. See `asymptotic_halting`.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(100, [200, 400], tolerance=1e-3).halting_mean().round(2)
        array([18.76, 10.09])
        """
        return self._statistics[0]

    def halting_std(self) -> Numbers:
        """The standard deviation of the halting time at this size.

        Returns
        -------
        float or ndarray
            The standard deviation of `halting_probabilities`, in the model's shape.

        Raises
        ------
        ValueError
            If the model has symbols.
        TooLargeError
            If the halting time is above about 8500 steps. See `asymptotic_halting`.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(100, [200, 400], tolerance=1e-3).halting_std().round(2)
        array([1.  , 0.39])
        """
        return self._statistics[1]

    def asymptotic_halting(self) -> tuple[Result, Result]:
        """The halting time's mean and standard deviation, to leading order.

        They hold for n = d + a·dᵅ with ½ < α < 1. Below, L = −log(tolerance).

        Returns
        -------
        mean : float, ndarray or sympy.Expr
            2Ld/(n − d).
        std : float, ndarray or sympy.Expr
            √(8L)·d/(n − d)^(3/2). For α > ⅔, rounding to an integer outweighs this spread.

        Raises
        ------
        ValueError
            If there are as many samples as unknowns.

        Notes
        -----
        Each step moves the logarithm of the squared residual by −(n − d)/d, with a variance of 4/d
        (after Deift and Trogdon 2019).

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.models import ConjugateGradients
        >>> d, a, alpha, L = sp.symbols("d a alpha L", positive=True)
        >>> ConjugateGradients(d, d + a * d**alpha, sp.exp(-L)).asymptotic_halting()
        (2*L*d**(1 - alpha)/a, 2*sqrt(2)*sqrt(L)*d**(1 - 3*alpha/2)/a**(3/2))
        """
        if self.free_symbols:
            d, n, tolerance, log = self.unknowns, self.samples, self.tolerance, sp.log
        else:
            (d, n, tolerance), log = self._doubles("asymptotic_halting", *self._rules), np.log
        if np.any(n == d):
            raise InvalidValueError(
                "the leading order needs more samples than unknowns, got equal numbers. Use "
                "halting_mean and halting_std."
            )
        half = sp.S.Half if self.free_symbols else 0.5
        mean = -2 * log(tolerance) * d / (n - d)
        std = (-8 * log(tolerance)) ** half * d / (n - d) ** (3 * half)
        return (sp.powsimp(mean), sp.powsimp(std)) if self.free_symbols else (mean, std)

    def sample_residuals(self, k: int, size: int = 1, rng: Seed = None) -> np.ndarray:
        """Draw the norms of the residual along a run from the χ law, without any matrix.

        Parameters
        ----------
        k : int
            The number of steps.
        size : int, default 1
            The number of runs.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        ndarray, shape (size, k + 1)
            For each run, the norms after 0, …, k steps. The first is 1.

        Raises
        ------
        ValueError
            If a parameter is an array or has symbols.
        TooLargeError
            If the result has more than 10⁸ entries.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(100, 400).sample_residuals(3, size=2, rng=0).round(2)
        array([[1.  , 0.54, 0.29, 0.14],
               [1.  , 0.54, 0.25, 0.12]])
        """
        d, n, _ = self._scalars("sample_residuals")
        k, size = integer(k, "k", least=0), integer(size, "size", least=1)
        _require_few_draws(size, k + 1)
        logs = np.cumsum(_log_ratios(d, n, np.arange(k), size, generator(rng)), axis=1)
        return np.exp(np.pad(logs, ((0, 0), (1, 0))))

    def sample_halting_times(self, size: int = 1, rng: Seed = None) -> np.ndarray:
        """Draw halting times from the χ law, without any matrix.

        The cost grows with the number of steps, and not with the sizes.

        Parameters
        ----------
        size : int, default 1
            The number of runs.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        ndarray of int, shape (size,)
            The halting time of each run.

        Raises
        ------
        ValueError
            If a parameter is an array or has symbols.
        TooLargeError
            If the runs take more than about 10⁸ steps in all.

        Examples
        --------
        >>> from rmtsym.models import ConjugateGradients
        >>> ConjugateGradients(400, 436, tolerance=1e-3).sample_halting_times(4, rng=0)
        array([119, 124, 110, 121])
        """
        d, n, tolerance = self._scalars("sample_halting_times")
        size, rng = integer(size, "size", least=1), generator(rng)
        # The drift, which only grows, bounds the steps to expect.
        _require_few_draws(size, min(d, 1 - 2 * np.log(tolerance) / np.log((n + 1) / d)))
        times, level, k = np.zeros(size, np.int64), np.zeros((size, 1)), 0
        while len(running := np.flatnonzero(times == 0)):
            block = np.arange(k, k + min(max(2**16 // size, 1), d - k))
            paths = level[running] + np.cumsum(_log_ratios(d, n, block, len(running), rng), axis=1)
            below = paths < np.log(tolerance)
            times[running] = below.any(axis=1) * (block[below.argmax(axis=1)] + 1)
            level[running], k = paths[:, -1:], block[-1] + 1
        return times

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        times = np.array([self._run(rng) for _ in range(integer(n, "n, the runs,", least=2))])
        return {
            "halting_mean": times.mean(),
            "halting_std": times.std(ddof=1),
            "halting_times": times,
        }

    def _run(self, rng: np.random.Generator) -> int:
        d, n, tolerance = self._scalars("simulate")
        matrix = ensembles.wishart(d, sp.Rational(d, n), rng, entries=self.entries)
        b = rng.standard_normal(d)
        run = conjugate_gradients(matrix.__matmul__, b / np.linalg.norm(b), d)
        for k, (_, size) in enumerate(run):
            if size < tolerance**2 or k == d:
                return k
        raise ConvergenceError(
            f"CG broke down before tolerance = {tolerance:g}: a matrix of {n} × {d} "
            f"{self.entries} entries was singular, or the residual underflowed. Add samples."
        )

    def _allowance(self, name: str, theory: float, n: int) -> float:
        # Entries that are not Gaussian obey the law only in the limit.
        size = self._bias * theory / float(self.unknowns) * (self.entries != "gaussian")
        # A few runs underestimate the spread, and may all miss a rare halting time.
        if name == "halting_std":
            return size + theory / n + min(theory, n**-0.5) + 1e-6
        return size + min(self.halting_std() ** 2, 1 / n) + 1e-6

    def _work(self, n: int) -> float:
        return n * float(self.unknowns) ** 2 * float(self.samples)

    def _sweep(self) -> Self:
        return replace(self, tolerance=float(self.tolerance) ** np.linspace(1 / 6, 1, 6))

    def _scalars(self, method: str) -> tuple[int, int, float]:
        d, n, tolerance = self._doubles(method, *self._rules)
        self._require_scalars(method)
        return int(d), int(n), float(tolerance)

    @cached_property
    def _probabilities(self) -> np.ndarray:
        d, n, tolerance = self._scalars("halting_probabilities")
        return first_passage(d - 1, n, 2 * np.log(tolerance))

    @cached_property
    def _statistics(self) -> np.ndarray:
        self._require_numbers("the exact halting time, unlike asymptotic_halting,")
        result = np.empty((2, *self.shape))
        for index in np.ndindex(self.shape):
            chances = self._case(index)._probabilities
            k = np.arange(len(chances))
            result[:, *index] = (mean := chances @ k), np.sqrt(chances @ (k - mean) ** 2)
        result.flags.writeable = False
        return result


def _log_ratios(d: int, n: int, j: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """log χ(d − j − 1)/χ(n − j), which is −inf once the unknowns have run out."""
    degrees = np.maximum(d - j - 1, 0), np.maximum(n - j, 1)
    top, bottom = (rng.standard_gamma(count / 2, (size, len(j))) for count in degrees)
    with np.errstate(divide="ignore"):
        return np.log(top / bottom) / 2


def _require_few_draws(size: int, steps: float) -> None:
    if size * steps > _MAX_DRAWS:
        raise TooLargeError(
            f"size = {size} takes about {size * steps:.1e} steps in all, and the limit is "
            f"{_MAX_DRAWS:.0e}. Draw fewer."
        )
