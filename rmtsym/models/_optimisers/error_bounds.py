"""The power method and randomised Kaczmarz on a given matrix: bounds, and exact mean errors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import is_formula, non_negative
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.types import Numbers, Result
from rmtsym.models._optimisers.methods import whole_numbers

_MAX_STEPS = 10**5
_MAX_WORK = 10**11


@dataclass(frozen=True, eq=False, repr=False)
class _Bounded(Model):
    """An error after k steps. ``simulate(runs)`` measures its mean."""

    _rules: ClassVar[Mapping[str, Rule]] = {"k": non_negative}
    _predictions = _plotted = ("mean_error",)
    _size = 200
    _first: ClassVar[int]  # the least k

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_formula(k := self._fields["k"]):
            whole_numbers(k, "k", self._first, _MAX_STEPS)

    @abstractmethod
    def error_bound(self) -> Result: ...

    @abstractmethod
    def mean_error(self) -> Result: ...

    def _theory(self) -> dict[str, Any]:
        # A false bound lies below the mean, and so fails the verification.
        return {"mean_error": min(self.mean_error(), self.error_bound())}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return 1e-14  # round-off only, as the mean is exact

    def _work(self, n: int) -> float:
        entries = max(np.size(value) for value in self._fields.values())
        return n * float(self._fields["k"]) * entries

    def _sweep(self) -> Self:
        steps = np.linspace(self._first, float(self._fields["k"]), 40)
        return replace(self, **{"k": np.unique(steps.round())})

    def _steps(self, method: str) -> np.ndarray:
        return self._doubles(method, "k")[0].astype(int)

    def _hold(self, name: str, ndim: int) -> np.ndarray:
        """Keep a field as a read-only array of doubles."""
        array = real_array(getattr(self, name), name).copy()
        if array.ndim != ndim or not array.any():
            raise InvalidValueError(
                f"{name} must be a {'matrix' if ndim == 2 else 'vector'} that is not all 0, got "
                f"the shape {array.shape}."
            )
        array.flags.writeable = False
        object.__setattr__(self, name, array)
        return array


@dataclass(frozen=True, eq=False, repr=False)
class PowerMethod(_Bounded):
    r"""The error of the power method on a given matrix, from a random start.

    The estimate ξ is the Rayleigh quotient of Wᵏ⁻¹x, for x uniform on the sphere. Its error is
    (λ − ξ)/λ, where λ is the largest eigenvalue. ``simulate(runs)`` averages it over random starts.

    Parameters
    ----------
    matrix : array_like, shape (n, n)
        W, symmetric and positive semidefinite, with n ≥ 8.
    k : int, array_like or sympy.Expr
        The number of steps, at least 2.

    Raises
    ------
    ValueError
        If the matrix is 0 or not as above, or k is not a whole number ≥ 2.
    TooLargeError
        If k is above 10⁵.

    Notes
    -----
    Whatever the gaps between the eigenvalues (Kuczyński and Woźniakowski 1992),

    .. math:: \mathrm{E} \, \frac{\lambda - \xi}{\lambda} \le 0.871 \, \frac{\ln n}{k - 1}.

    The bound is false for the error relative to the width of the spectrum.

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.models import PowerMethod
    >>> model = PowerMethod(np.diag(np.linspace(0, 1, 100)), k=20)
    >>> print(f"{model.mean_error():.4f} ≤ {model.error_bound():.4f}")
    0.0245 ≤ 0.2111
    """

    matrix: np.ndarray
    k: Parameter

    _first = 2

    def __post_init__(self) -> None:
        matrix = self._hold("matrix", ndim=2)
        if len(matrix) != matrix.shape[1] or len(matrix) < 8:
            raise InvalidValueError(
                f"matrix must be square with a side of at least 8, as the bound assumes, got the "
                f"shape {matrix.shape}."
            )
        if (skew := np.abs(matrix - matrix.T).max()) > 1e-6 * np.abs(matrix).max():
            raise InvalidValueError(
                f"matrix must be symmetric, got one that differs from its transpose by "
                f"{skew:.3g}. Symmetrise it."
            )
        if self._values[0] < -1e-6 * self._values[-1]:
            raise InvalidValueError(
                f"matrix must be positive semidefinite, got the eigenvalue {self._values[0]:.3g}. "
                f"Add a multiple of the identity."
            )
        super().__post_init__()

    def error_bound(self) -> Result:
        """The bound of Kuczyński and Woźniakowski (1992) on the mean relative error.

        Returns
        -------
        float, ndarray or sympy.Expr
            0.871·ln(n)/(k − 1), for a matrix of side n.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.models import PowerMethod
        >>> PowerMethod(np.diag(np.arange(10)), k=[2, 11, 101]).error_bound().round(4)
        array([2.0056, 0.2006, 0.0201])
        """
        if self.free_symbols:
            return sp.Rational(871, 1000) * sp.log(len(self.matrix)) / (self.k - 1)
        return 0.871 * np.log(len(self.matrix)) / (self._steps("error_bound") - 1)

    def mean_error(self) -> Numbers:
        r"""The exact mean of the relative error (λ − ξ)/λ over the random start.

        Returns
        -------
        float or ndarray
            The mean, in the shape of k.

        Raises
        ------
        ValueError
            If k has symbols.

        Notes
        -----
        The error is a ratio of two Gaussian quadratic forms. With the eigenvalues λᵢ scaled to
        λ = 1, its mean is

        .. math::

            \int_0^\infty \sum_i \frac{(1 - \lambda_i) \, w_i}{1 + 2 t w_i}
            \prod_j (1 + 2 t w_j)^{-1/2} \, dt, \qquad w_i = \lambda_i^{2k - 2}.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.models import PowerMethod
        >>> PowerMethod(np.diag(np.arange(10)), k=[2, 11]).mean_error().round(4)
        array([0.2382, 0.0325])
        """
        values = self._values[self._values > 0] / self._values[-1]

        def mean(k: int) -> float:
            # The trapezoid rule in s = log 2t. The last feature is where the second w matters.
            logs, total = (2 * k - 2) * np.log(values), 0.0
            last = min(-logs[values < 1].max(initial=-np.inf), 1400)
            for s in np.arange(-40 - np.log(len(values)), last + 80, 0.25):
                sizes = np.logaddexp(0, s + logs)
                total += (1 - values) @ np.exp(s + logs - sizes - sizes.sum() / 2)
            return total / 8

        return np.vectorize(mean, otypes=[float])(self._steps("mean_error"))[()]

    @cached_property
    def _values(self) -> np.ndarray:
        return np.linalg.eigvalsh(self.matrix / 2 + self.matrix.T / 2)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        matrix, x = self.matrix / self._values[-1], rng.standard_normal((len(self.matrix), n))
        for _ in range(self._steps("simulate") - 1):
            x = matrix @ x
            x /= np.linalg.norm(x, axis=0)
        return {"mean_error": 1 - np.sum(x * (matrix @ x)) / n}


@dataclass(frozen=True, eq=False, repr=False)
class Kaczmarz(_Bounded):
    r"""The error of the randomised Kaczmarz method on a given linear system.

    The method solves Ax = A·solution from 0. Each step projects onto one equation, drawn in
    proportion to its row's squared norm. The error is ‖xₖ − solution‖²/‖solution‖², and
    ``simulate(runs)`` averages it over random runs.

    Parameters
    ----------
    A : array_like, shape (rows, columns)
        A matrix of full column rank.
    solution : array_like, shape (columns,)
        The solution :math:`x^*`, not 0.
    k : int, array_like or sympy.Expr
        The number of steps.

    Raises
    ------
    ValueError
        If the shapes do not match, A lacks full column rank, the solution is 0, or k is not a whole
        number ≥ 0.
    TooLargeError
        If k is above 10⁵.

    Notes
    -----
    With σ the least singular value of A (Strohmer and Vershynin 2009),

    .. math::

        \mathrm{E} \, \frac{\|x_k - x^*\|^2}{\|x^*\|^2}
        \le \Big( 1 - \frac{\sigma^2}{\|A\|_F^2} \Big)^k.

    The bound is false with the spectral norm in the place of the Frobenius norm.

    Examples
    --------
    >>> from rmtsym.models import Kaczmarz
    >>> model = Kaczmarz([[1, 0], [0, 1], [1, 1]], solution=[1, 2], k=4)
    >>> print(f"{model.mean_error():.4f} ≤ {model.error_bound():.4f}")
    0.0672 ≤ 0.3164
    """

    A: np.ndarray
    solution: np.ndarray
    k: Parameter

    _first = 0

    def __post_init__(self) -> None:
        A, solution = self._hold("A", ndim=2), self._hold("solution", ndim=1)
        if len(solution) != A.shape[1]:
            raise InvalidValueError(
                f"solution must have one entry for each column of A, got the shapes "
                f"{solution.shape} and {A.shape}."
            )
        if (rank := np.linalg.matrix_rank(A)) < len(solution):
            raise InvalidValueError(
                f"A must have full column rank, got rank {rank} with {len(solution)} columns. "
                f"Drop the dependent columns."
            )
        super().__post_init__()

    def error_bound(self) -> Result:
        """The bound of Strohmer and Vershynin (2009) on the mean relative squared error.

        Returns
        -------
        float, ndarray or sympy.Expr
            (1 − σ²/‖A‖²)ᵏ, with the least singular value σ and the Frobenius norm of A.

        Examples
        --------
        >>> from rmtsym.models import Kaczmarz
        >>> Kaczmarz([[1, 0], [0, 1], [1, 1]], [1, 2], k=[0, 1, 2]).error_bound().round(4)
        array([1.    , 0.75  , 0.5625])
        """
        squares = np.linalg.svd(self.A / np.abs(self.A).max(), compute_uv=False) ** 2
        k = self.k if self.free_symbols else self._steps("error_bound")
        return (1 - squares[-1] / squares.sum()) ** k

    def mean_error(self) -> Numbers:
        """The exact mean of the error ‖xₖ − solution‖²/‖solution‖² over the random rows.

        It is the trace of the error's second moment, which each step maps linearly.

        Returns
        -------
        float or ndarray
            The mean, in the shape of k.

        Raises
        ------
        ValueError
            If k has symbols.
        TooLargeError
            If k·rows·columns² is above 10¹¹.

        Examples
        --------
        >>> from rmtsym.models import Kaczmarz
        >>> Kaczmarz([[1, 0], [0, 1], [1, 1]], [1, 2], k=[0, 1, 2]).mean_error().round(4)
        array([1.    , 0.3   , 0.1625])
        """
        k, (rows, chances, error) = self._steps("mean_error"), self._problem
        if (work := k.max() * rows.size * len(error)) > _MAX_WORK:
            raise TooLargeError(
                f"k·rows·columns² is {work:.1e}, and the limit is {_MAX_WORK:.0e}. Use simulate "
                f"or error_bound."
            )
        # A first step may remove nearly all of the error along the top singular vector. So that
        # is the first axis, and its part of the moment is projected without a subtraction.
        axes = np.linalg.eigh((chances * rows.T) @ rows)[1][:, ::-1]
        rows, error = rows @ axes, error @ axes
        kept = np.c_[np.sum(rows[:, 1:] ** 2, axis=1), -rows[:, :1] * rows[:, 1:]]
        moment, weighted, traces = np.outer(error, error), chances * rows.T, [1.0]
        for _ in range(k.max()):
            images, first = rows @ moment, kept @ moment
            lost = weighted @ (images - np.vecdot(images, rows)[:, None] * rows / 2)
            moment = moment - (lost + lost.T)
            moment[0] = moment[:, 0] = chances @ first - weighted @ np.vecdot(first, rows)
            moment[0, 0] = chances @ np.vecdot(first, kept)
            traces.append(max(np.trace(moment), 0))
        return np.array(traces)[k]

    @cached_property
    def _problem(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows as unit vectors, their chances, and the solution as a unit vector."""
        rows, solution = (array / np.abs(array).max() for array in (self.A, self.solution))
        squares = np.sum(rows**2, axis=1)
        rows, squares = rows[squares > 0], squares[squares > 0]
        unit = solution / np.linalg.norm(solution)
        return rows / np.sqrt(squares)[:, None], squares / squares.sum(), unit

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        rows, chances, solution = self._problem
        x, b = np.zeros((n, len(solution))), rows @ solution
        for _ in range(self._steps("simulate")):
            j = rng.choice(len(rows), n, p=chances)
            x += (b[j] - np.sum(rows[j] * x, axis=1))[:, None] * rows[j]
        return {"mean_error": np.sum((x - solution) ** 2) / n}
