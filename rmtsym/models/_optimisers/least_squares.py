"""The average case of first-order methods on least squares, for any spectrum."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import ConvergenceError, InvalidValueError, shown
from rmtsym._core.exact import exact, is_formula, non_negative, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym.laws import Law
from rmtsym.models._optimisers import methods
from rmtsym.models._optimisers.exact_residuals import ExactResidual
from rmtsym.models._optimisers.limits import MAX_STEPS, Limits, combined
from rmtsym.models._optimisers.methods import (
    Method,
    checked_method,
    has_symbols,
    one_count,
    whole_numbers,
)
from rmtsym.models._optimisers.residuals import descend
from rmtsym.models._optimisers.spectrum import check_spectrum, eigenvalues, rank
from rmtsym.models._training import sample_count

_MAX_FORMULA_STEPS = 8
_VERIFIED_STEPS = 3
_QUANTITIES = ("gradient_norm_squared", "loss", "distance_squared")


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares(Model):
    """Methods that minimise L(x) = ‖Ax − b‖²/(2·samples), starting from 0.

    ``spectrum`` is the Law of the Hessian AᵀA/samples, and ``ratio`` is the unknowns over the
    samples. The targets are b = Aa + noise, where a points in a uniformly random direction and
    ‖a‖² = ``signal``. With P the residual polynomial after k steps, R the signal, σ² the noise
    variance and r the ratio (Paquette, van Merriënboer, Paquette and Pedregosa, 2020),

        ‖∇L‖² → ∫ (R·x + r·σ²)·x·P² dμ,
        2·L → σ²·(1 − r) + ∫ (R·x + r·σ²)·P² dμ,
        ‖x − a‖² → ∫ R·P² + r·σ²·(1 − P)²/x dμ.

    A method is "gd", "polyak", "nesterov", "nesterov_convex", "optimal", "cg" or "minres"; or, for
    gradient descent, one step size or a sequence of them. "optimal" has the least ∫ P² dμ
    (Pedregosa and Scieur, 2020). An array for k or a tolerance broadcasts with the parameters.

    >>> import rmtsym as rmt
    >>> model = LeastSquares(rmt.MarchenkoPastur(0.5), 0.5, noise_variance=0.5)
    >>> model.loss("cg", [0, 5, 100]).round(4)
    array([0.75  , 0.1296, 0.125 ])
    >>> model.halting_time("cg", [0.05, 1e-6])
    array([ 6, 38])
    """

    spectrum: Law
    ratio: Parameter
    noise_variance: Parameter = 0
    signal: Parameter = 1

    _rules: ClassVar[Mapping[str, Rule]] = {
        "ratio": positive,
        "noise_variance": non_negative,
        "signal": non_negative,
    }
    _predictions = _plotted = _QUANTITIES
    _size = 1000
    _bias = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_spectrum(self.spectrum, self.ratio)

    def gradient_norm_squared(self, method: Any, k: Any) -> Any:
        """‖∇L‖² after k steps."""
        return self._predicted("gradient_norm_squared", method, k)

    def loss(self, method: Any, k: Any) -> Any:
        """L after k steps."""
        return self._predicted("loss", method, k)

    def distance_squared(self, method: Any, k: Any) -> Any:
        """‖x − a‖² after k steps: the error from the signal, which noise keeps above 0."""
        return self._predicted("distance_squared", method, k)

    def halting_time(self, method: Any, tolerance: Any) -> Any:
        """The first k with ‖∇L‖ < tolerance, which almost every large instance shares.

        It raises ConvergenceError if there is none, and TooLargeError if it is past the limit.
        """
        method, tolerance = (
            self._numeric(method, "halting_time"),
            real_array(tolerance, "tolerance"),
        )
        if (tolerance < 1e-150).any():
            raise InvalidValueError(
                f"tolerance must be at least 1e-150, got {tolerance.min():g}. No norm is below 0, "
                f"and the squares of such small ones underflow."
            )

        def times(case: LeastSquares, tolerances: np.ndarray) -> np.ndarray:
            factors = list(map(float, case._combination("gradient_norm_squared")[0]))
            return case._limits(method).halting_times(factors, tolerances)

        return self._by_case(times, tolerance, "tolerance", np.int64)

    def residual_polynomial(self, method: Any, k: int, x: Any) -> Any:
        """P(x), where the gradient after k steps is P(Hessian) times the first gradient.

        >>> import rmtsym as rmt
        >>> r, x = sp.symbols("r x", positive=True)
        >>> LeastSquares(rmt.MarchenkoPastur(r), r).residual_polynomial("optimal", 1, x)
        -x/(r + 1) + 1
        """
        method = checked_method(method)
        if self.free_symbols or has_symbols(method) or is_formula(x):
            return self._exact(method, k).at(exact(x, "x"))
        count = one_count(k, MAX_STEPS)

        def values(case: LeastSquares, points: np.ndarray) -> np.ndarray:
            run = descend(case._limits(method).steps(count), lambda p: points * p, points**0)
            with np.errstate(all="ignore"):
                ((result, _),) = deque(run, maxlen=1)
            if not (finite := np.isfinite(result)).all():
                raise ConvergenceError(
                    f"the polynomial overflows at x = {points[~finite][0]:g}. Pass a smaller k."
                )
            return result

        return self._by_case(values, real_array(x, "x"), "x", float)

    def lambdify(
        self, prediction: str, arguments: Sequence[sp.Symbol], method: Any = None, at: Any = None
    ) -> Callable[..., Any]:
        """A method's prediction at one k or tolerance, as a function of the model's symbols."""
        names = [*_QUANTITIES, "halting_time"]
        given = method is not None and at is not None and not has_symbols(checked_method(method))
        if prediction not in names or not given or real_array(at, "at").ndim:
            raise InvalidValueError(
                f"lambdify takes one of {names}, the symbols, a method, and one k or tolerance, "
                f"got {shown((prediction, arguments, method, at))}."
            )
        call = _Call(**self._fields, call=(prediction, checked_method(method), at))
        return Model.lambdify(call, "value", arguments)

    def iterates(self, method: Any, k: int, A: Any, b: Any) -> np.ndarray:
        """Run a method, tuned for this spectrum, on real data: x₀, …, xₖ as rows.

        CG and MINRES act on the normal equations, and are reorthogonalised.

        >>> import rmtsym as rmt
        >>> model = LeastSquares(rmt.Atoms([0.5, 2]), ratio=1)
        >>> model.iterates("optimal", 2, [[1, 0], [0, 2]], [3, 4])[-1].round(12)
        array([3., 2.])
        """
        A, b = real_array(A, "A"), real_array(b, "b")
        if A.ndim != 2 or not A.size or b.shape != A.shape[:1]:
            raise InvalidValueError(
                f"A must be a matrix with one row for each entry of the vector b, got the shapes "
                f"{A.shape} and {b.shape}."
            )
        method, count = self._numeric(method, "iterates"), one_count(k, MAX_STEPS)
        case = self._case((0,) * len(self.shape))  # the run depends on the spectrum alone
        return case._limits(method).run(count, lambda x: A.T @ (A @ x) / len(A), A.T @ b / len(A))

    def simulate(
        self, n: int, rng: Any = None, *, method: Any = None, k: Any = _VERIFIED_STEPS
    ) -> dict[str, Any]:
        """The three quantities after k steps, on one random problem with n unknowns.

        With no method every named one runs, and the keys read "cg loss". Signal and noise have
        no preferred axes, so A is drawn in its singular bases, from the eigenvalues of one matrix.
        """
        method = None if method is None else self._numeric(method, "simulate")
        k = whole_numbers(k, "k", 0, MAX_STEPS)
        return self._for_each_case(partial(LeastSquares._simulate, method=method, k=k), n, rng)

    def _simulate(
        self, n: int, rng: np.random.Generator, method: Method = None, k: Any = _VERIFIED_STEPS
    ) -> dict[str, Any]:
        ratio, noise, signal = map(float, self._doubles("simulate", *self._rules))
        samples = sample_count(n, ratio)
        values, share = eigenvalues(self.spectrum, n, rng), rank(self.spectrum)
        used = np.arange(n) >= n - min(samples, max(round(n * share), 1))
        singular = np.sqrt(samples * values) * used
        a, errors = rng.standard_normal((2, n))
        a *= np.sqrt(signal / (a @ a))
        b = singular * a + np.sqrt(noise) * errors * used
        spare = samples - used.sum().item()  # rows of A that are 0, and hold only noise
        unfitted = noise * rng.chisquare(float(spare)) if spare else 0

        def measured(method: Method) -> dict[str, Any]:
            hessian, target = singular**2 / samples, singular * b / samples
            x = self._limits(method).run(np.max(k, initial=0), lambda x: hessian * x, target)[k]
            misfit = singular * x - b
            return {
                "gradient_norm_squared": np.sum((singular * misfit / samples) ** 2, axis=-1),
                "loss": (np.sum(misfit**2, axis=-1) + unfitted) / (2 * samples),
                "distance_squared": np.sum((x - a) ** 2, axis=-1),
            }

        if method is not None:
            return measured(method)
        return {f"{m} {name}": v for m in self._named for name, v in measured(m).items()}

    def _theory(self) -> dict[str, Any]:
        return {
            f"{method} {name}": self._predicted(name, method, _VERIFIED_STEPS)
            for method in self._named
            for name in _QUANTITIES
        }

    def _allowance(self, name: str, theory: float, n: int) -> float:
        # Finite size moves up to half an eigenvalue to an edge or an atom, where P may be large.
        method, quantity = name.split()
        x = np.array([*self.spectrum.atoms(), *np.ravel(self.spectrum.support())], float)
        p = self.residual_polynomial(method, _VERIFIED_STEPS, x)
        sizes = np.transpose([p**2, x * p**2, (x * p) ** 2, (1 - p) ** 2 / np.where(x, x, 1)])
        factors = list(map(float, self._combination(quantity)[0]))
        roundoff = 1e-20 * (self._predicted(quantity, method, 0) or 1)
        return (self._bias * theory + combined(sizes, factors).sum() / 2) / n + roundoff

    @property
    def _named(self) -> list[str]:
        """The named methods that the spectrum allows."""
        barred = () if methods.edges(self.spectrum)[0] else ("polyak", "nesterov")
        return [m for m in methods.SCHEDULED + methods.ORTHOGONAL if m not in barred]

    def _combination(self, quantity: str, rank: Any = 1) -> tuple[tuple[Any, ...], Any]:
        """The factors of ∫P², ∫x·P², ∫x²·P² and ∫(1 − P)²/x over such a mass, and a constant."""
        signal, noise = self.signal, self.ratio * self.noise_variance
        return {
            "gradient_norm_squared": ((0, noise, signal, 0), 0),
            "loss": ((noise / 2, signal / 2, 0, 0), (self.noise_variance - noise * rank) / 2),
            "distance_squared": ((signal, 0, 0, noise), signal * (1 - rank)),
        }[quantity]

    def _predicted(self, quantity: str, method: Any, k: Any) -> Any:
        method = checked_method(method)
        if self.free_symbols or has_symbols(method):
            return self._exact(method, k).integral(*self._combination(quantity))

        def values(case: LeastSquares, steps: np.ndarray) -> np.ndarray:
            limits = case._limits(method)
            steps = whole_numbers(steps, "k", 0, limits.most_steps)
            factors, constant = case._combination(quantity, rank(self.spectrum))
            result = combined(limits.sizes(steps), list(map(float, factors)))
            limits.require_finite(result, steps)
            return result + max(float(constant), 0)

        return self._by_case(values, real_array(k, "k"), "k", float)

    def _exact(self, method: Method, k: Any) -> ExactResidual:
        self._require_scalars("a formula")
        count, noise = one_count(k, _MAX_FORMULA_STEPS), self.ratio * self.noise_variance
        return ExactResidual(self.spectrum, method, count, self.signal, noise)

    def _numeric(self, method: Any, caller: str) -> Method:
        self._require_numbers(caller)
        if has_symbols(checked := checked_method(method)):
            raise InvalidValueError(f"{caller} needs numbers for method, got {shown(method)}.")
        return checked

    def _limits(self, method: Method) -> Limits:
        noise = self.ratio * self.noise_variance
        shift = noise / self.signal if self.signal else np.inf if noise else 0
        return Limits(self.spectrum, method, float(shift))

    def _by_case(
        self, function: Callable[..., np.ndarray], argument: np.ndarray, name: str, dtype: type
    ) -> Any:
        """function(case, values), once for each case, on the values of an argument that meet it."""
        argument = self._broadcast(argument, name)
        result: np.ndarray = np.empty(argument.shape, dtype)
        for index, own in zip(np.ndindex(self.shape), self._places(argument.shape), strict=True):
            result.flat[own] = function(self._case(index), argument.flat[own])
        return result[()]


@dataclass(frozen=True, eq=False, repr=False)
class _Call(LeastSquares):
    """The model with a prediction's arguments fixed."""

    call: tuple[Any, ...] = ()

    def value(self) -> Any:
        return getattr(self, self.call[0])(*self.call[1:])
