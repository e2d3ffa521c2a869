"""Conjugate gradients at finite size: the worst case, and the exact law on Wishart matrices."""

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
from rmtsym.models._optimisers.halting_time import first_passage
from rmtsym.models._optimisers.krylov import conjugate_gradients
from rmtsym.models._optimisers.methods import whole_numbers

_MAX_DRAWS = 10**8
_MAX_STEPS = 10**6


def cg_worst_case(n: int, ratio: Any) -> Any:
    """A positive definite n × n matrix T on which the residual of CG grows until the last step.

    T is tridiagonal, with (r, 1 + r, …, 1 + r) on the diagonal and √r beside it. For Tx = e₁ from
    0, the squared residual is exactly r⁻ᵏ for k < n, and then 0. With 1 as its first entry, T gives
    rᵏ instead, which is the average case. Its least eigenvalue is of order rⁿ, so a large T is
    singular in doubles. A sympy ratio gives a sympy matrix.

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
    """CG from 0 on Wx = b, in exact arithmetic. W = AᵀA/d, and b is a random unit vector.

    A has d = ``samples`` rows and n = ``unknowns`` columns. If it is Gaussian, then jointly in k,
    with independent χ variables (Paquette and Trogdon, 2020),

        ‖b − Wxₖ‖ = ∏ χ(n − j − 1)/χ(d − j),    over j < k.

    The halting time is the first k at which this is below ``tolerance``. Predictions come from
    that law alone. ``simulate(runs)`` runs CG on matrices with the given ``entries``, so it also
    tests that their distribution does not matter.

    >>> model = ConjugateGradients(400, 436, tolerance=1e-3)
    >>> print(f"{model.halting_mean():.1f} ± {model.halting_std():.1f}")
    130.5 ± 9.5
    """

    unknowns: Parameter
    samples: Parameter
    tolerance: Parameter = 1e-6
    entries: str = "gaussian"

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
        n, d = self.unknowns, self.samples
        if not (is_formula(n) or is_formula(d)) and np.any(np.float64(d) < np.float64(n)):
            raise InvalidValueError(
                f"samples must be at least unknowns, or W is singular, got {shown(d)} and "
                f"{shown(n)}. For fewer samples see LeastSquares."
            )

    def mean_residual_squared(self, k: Any) -> Any:
        """E‖b − Wxₖ‖² = ∏ (n − j − 1)/(d − j − 2). It is 0 from k = n on, and inf at k = d − 1."""
        if self.free_symbols:
            k = k if is_formula(k) else integer(k, "k", least=0)
            return sp.ff(self.unknowns - 1, k) / sp.ff(self.samples - 2, k)
        n, d, _ = self._scalars("mean_residual_squared")
        k = whole_numbers(k, "k", 0, _MAX_STEPS)
        j = np.arange(min(k.max(initial=0), n - 1))
        with np.errstate(divide="ignore"):
            products = np.cumprod([1, *(n - j - 1) / (d - j - 2)])
        return np.append(products, 0)[np.minimum(k, n)][()]

    def halting_probabilities(self) -> np.ndarray:
        """Entry k is the chance that the halting time is k, to within about 1e-8."""
        self._scalars("halting_probabilities")
        return self._probabilities.copy()

    def halting_mean(self) -> Any:
        """The mean of the halting time at this size."""
        return self._statistics[0]

    def halting_std(self) -> Any:
        """The standard deviation of the halting time at this size."""
        return self._statistics[1]

    def asymptotic_halting(self) -> tuple[Any, Any]:
        """The mean and standard deviation to leading order, for d = n + c·nᵅ with ½ < α < 1.

        Each step moves the logarithm of the squared residual by −(d − n)/n, with a variance of
        4/n (after Deift and Trogdon, 2019). For α > ⅔, rounding to an integer outweighs the spread.

        >>> n, c, alpha, L = sp.symbols("n c alpha L", positive=True)
        >>> ConjugateGradients(n, n + c * n**alpha, sp.exp(-L)).asymptotic_halting()
        (2*L*n**(1 - alpha)/c, 2*sqrt(2)*sqrt(L)*n**(1 - 3*alpha/2)/c**(3/2))
        """
        if self.free_symbols:
            n, d, tolerance, log = self.unknowns, self.samples, self.tolerance, sp.log
        else:
            (n, d, tolerance), log = self._doubles("asymptotic_halting", *self._rules), np.log
        if np.any(d == n):
            raise InvalidValueError(
                "the leading order needs more samples than unknowns, got equal numbers. Use "
                "halting_mean and halting_std."
            )
        half = sp.S.Half if self.free_symbols else 0.5
        mean = -2 * log(tolerance) * n / (d - n)
        std = (-8 * log(tolerance)) ** half * n / (d - n) ** (3 * half)
        return (sp.powsimp(mean), sp.powsimp(std)) if self.free_symbols else (mean, std)

    def sample_residuals(self, k: int, size: int = 1, rng: Any = None) -> np.ndarray:
        """The residual's norms after 0, …, k steps, from the χ law: one row for each draw."""
        n, d, _ = self._scalars("sample_residuals")
        k, size = integer(k, "k", least=0), integer(size, "size", least=1)
        _require_few_draws(size, k + 1)
        logs = np.cumsum(_log_ratios(n, d, np.arange(k), size, generator(rng)), axis=1)
        return np.exp(np.pad(logs, ((0, 0), (1, 0))))

    def sample_halting_times(self, size: int = 1, rng: Any = None) -> np.ndarray:
        """Draws of the halting time from the χ law, at a cost that does not grow with a matrix."""
        n, d, tolerance = self._scalars("sample_halting_times")
        size, rng = integer(size, "size", least=1), generator(rng)
        # The drift, which only grows, bounds the steps to expect.
        _require_few_draws(size, min(n, 1 - 2 * np.log(tolerance) / np.log((d + 1) / n)))
        times, level, k = np.zeros(size, np.int64), np.zeros((size, 1)), 0
        while len(running := np.flatnonzero(times == 0)):
            block = np.arange(k, k + min(max(2**16 // size, 1), n - k))
            paths = level[running] + np.cumsum(_log_ratios(n, d, block, len(running), rng), axis=1)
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
        n, d, tolerance = self._scalars("simulate")
        matrix = ensembles.wishart(n, sp.Rational(n, d), rng, entries=self.entries)
        b = rng.standard_normal(n)
        run = conjugate_gradients(matrix.__matmul__, b / np.linalg.norm(b), n)
        for k, (_, size) in enumerate(run):
            if size < tolerance**2 or k == n:
                return k
        raise ConvergenceError(
            f"CG broke down before tolerance = {tolerance:g}: a matrix of {d} × {n} "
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
        n, d, tolerance = self._doubles(method, *self._rules)
        self._require_scalars(method)
        return int(n), int(d), float(tolerance)

    @cached_property
    def _probabilities(self) -> np.ndarray:
        n, d, tolerance = self._scalars("halting_probabilities")
        return first_passage(n - 1, d, 2 * np.log(tolerance))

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


def _log_ratios(n: int, d: int, j: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """log χ(n − j − 1)/χ(d − j), which is −inf once the unknowns have run out."""
    degrees = np.maximum(n - j - 1, 0), np.maximum(d - j, 1)
    top, bottom = (rng.standard_gamma(count / 2, (size, len(j))) for count in degrees)
    with np.errstate(divide="ignore"):
        return np.log(top / bottom) / 2


def _require_few_draws(size: int, steps: float) -> None:
    if size * steps > _MAX_DRAWS:
        raise TooLargeError(
            f"size = {size} takes about {size * steps:.1e} steps in all, and the limit is "
            f"{_MAX_DRAWS:.0e}. Draw fewer."
        )
