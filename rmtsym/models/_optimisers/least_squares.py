"""The average case of first-order methods on least squares, for any spectrum."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import ConvergenceError, InvalidValueError, shown
from rmtsym._core.exact import exact, is_formula, non_negative, positive
from rmtsym._core.model import Measurements, Model, Parameter, Rule
from rmtsym._core.types import Argument, Numbers, Result, Seed
from rmtsym.laws import Law
from rmtsym.models._optimisers import methods
from rmtsym.models._optimisers.exact_residuals import ExactResidual
from rmtsym.models._optimisers.limits import MAX_STEPS, Limits, combined
from rmtsym.models._optimisers.methods import (
    Method,
    MethodLike,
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
    r"""The average case of first-order methods on least squares, for any spectrum.

    A method minimises L(x) = ‖Ax − b‖²/(2·samples), starting from 0. The targets are
    b = Aa + noise, where a points in a uniformly random direction.

    Parameters
    ----------
    spectrum : Law
        μ, the law of the Hessian AᵀA/samples. It must be bounded, with no negative eigenvalues.
    ratio : float, array_like or sympy.Expr
        r > 0, the number of unknowns over the number of samples.
    noise_variance : float, array_like or sympy.Expr, default 0
        σ² ≥ 0, the variance of the noise in an entry of b.
    signal : float, array_like or sympy.Expr, default 1
        R = ‖a‖².

    Raises
    ------
    TypeError
        If ``spectrum`` is not a `Law`.
    ValueError
        If a parameter is out of its range, or the spectrum is 0, unbounded, partly negative, or of
        a higher rank than the samples allow.

    See Also
    --------
    SGD : Stochastic gradient descent on the same problem.
    ConjugateGradients : The halting time of CG at a finite size.

    Notes
    -----
    With P the `residual_polynomial` after k steps (Paquette, van Merriënboer, Paquette and
    Pedregosa 2020),

    .. math::

        \|\nabla L\|^2 &\to \int (R t + r \sigma^2) \, t \, P(t)^2 \, d\mu(t), \\
        2 L &\to \sigma^2 (1 - r) + \int (R t + r \sigma^2) \, P(t)^2 \, d\mu(t), \\
        \|x - a\|^2 &\to \int \Big( R \, P(t)^2 + r \sigma^2 \frac{(1 - P(t))^2}{t} \Big) d\mu(t).

    Let ℓ and u be the ends of the spectrum without its atom at 0, and β = (√u − √ℓ)/(√u + √ℓ). The
    ``method`` of a prediction is one of these:

    "gd"
        Gradient descent with the step 1/u.
    a number, or a sequence
        Gradient descent with that constant step, or with those steps in turn.
    "polyak"
        A first step 2/(ℓ + u), then the step 4/(√u + √ℓ)² with momentum β². It needs ℓ > 0.
    "nesterov"
        The step 1/u from a point extrapolated by β. It needs ℓ > 0.
    "nesterov_convex"
        The same, extrapolated by max(k − 1, 0)/(k + 2).
    "optimal"
        The method with the least ∫ P² dμ (Pedregosa and Scieur 2020).
    "cg", "minres"
        Conjugate gradients, with the least loss, and MINRES, with the least gradient.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> from rmtsym.models import LeastSquares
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

    _notation: ClassVar = {
        "spectrum": r"\mu",
        "ratio": "r",
        "noise_variance": r"\sigma^2",
        "signal": "R",
    }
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

    def gradient_norm_squared(self, method: MethodLike, k: ArrayLike) -> Result:
        """The squared norm of the gradient, ‖∇L‖², after k steps.

        Parameters
        ----------
        method : str, float, sympy.Expr or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        k : int or array_like
            The number of steps. An array broadcasts with the parameters. A formula needs one k.

        Returns
        -------
        float, ndarray or sympy.Expr
            ∫ (Rt + rσ²)·t·P(t)² dμ(t), in the notation of `LeastSquares`.

        Raises
        ------
        ValueError
            If the method is unknown or does not suit the spectrum, or k is not a whole number ≥ 0.
        ConvergenceError
            If the method diverges until the result overflows.
        TooLargeError
            If k is above 5000. The limit is 10¹⁵ for a constant step, and 8 for a formula.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> model = LeastSquares(rmt.MarchenkoPastur(0.5), 0.5, noise_variance=0.5)
        >>> model.gradient_norm_squared("gd", [0, 1, 10]).round(4)
        array([1.75  , 0.3486, 0.0064])
        """
        return self._predicted("gradient_norm_squared", method, k)

    def loss(self, method: MethodLike, k: ArrayLike) -> Result:
        """The loss L = ‖Ax − b‖²/(2·samples) after k steps.

        Parameters
        ----------
        method : str, float, sympy.Expr or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        k : int or array_like
            The number of steps. An array broadcasts with the parameters. A formula needs one k.

        Returns
        -------
        float, ndarray or sympy.Expr
            Half of σ²(1 − r) + ∫ (Rt + rσ²)·P(t)² dμ(t), in the notation of `LeastSquares`.

        Raises
        ------
        ValueError
            If the method is unknown or does not suit the spectrum, or k is not a whole number ≥ 0.
        ConvergenceError
            If the method diverges until the result overflows.
        TooLargeError
            If k is above 5000. The limit is 10¹⁵ for a constant step, and 8 for a formula.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> model = LeastSquares(rmt.MarchenkoPastur(0.5), 0.5, noise_variance=0.5)
        >>> model.loss("nesterov", [0, 5, 100]).round(4)
        array([0.75  , 0.1373, 0.125 ])
        """
        return self._predicted("loss", method, k)

    def distance_squared(self, method: MethodLike, k: ArrayLike) -> Result:
        """The squared distance from the signal, ‖x − a‖², after k steps.

        Noise keeps it above 0, however long the method runs.

        Parameters
        ----------
        method : str, float, sympy.Expr or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        k : int or array_like
            The number of steps. An array broadcasts with the parameters. A formula needs one k.

        Returns
        -------
        float, ndarray or sympy.Expr
            ∫ (R·P(t)² + rσ²(1 − P(t))²/t) dμ(t), in the notation of `LeastSquares`.

        Raises
        ------
        ValueError
            If the method is unknown or does not suit the spectrum, or k is not a whole number ≥ 0.
        ConvergenceError
            If the method diverges until the result overflows.
        TooLargeError
            If k is above 5000. The limit is 10¹⁵ for a constant step, and 8 for a formula.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> r = sp.Symbol("r", positive=True)
        >>> LeastSquares(rmt.MarchenkoPastur(r), r).distance_squared("optimal", 2)
        r**2/(r**2 + r + 1)
        """
        return self._predicted("distance_squared", method, k)

    def halting_time(self, method: MethodLike, tolerance: ArrayLike) -> int | np.ndarray:
        """The first k with ‖∇L‖ < tolerance, which almost every large instance shares.

        Parameters
        ----------
        method : str, float, sympy.Expr or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        tolerance : float or array_like
            The bound on the gradient's norm, not on its square. An array broadcasts with the
            parameters.

        Returns
        -------
        int or ndarray
            The number of steps.

        Raises
        ------
        ValueError
            If the model or the method has symbols, or a tolerance is below 1e-150.
        ConvergenceError
            If the method never reaches the tolerance.
        TooLargeError
            If it takes more than 5000 steps, or 10¹⁵ with a constant step.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> model = LeastSquares(rmt.MarchenkoPastur(0.5), 0.5, noise_variance=0.5)
        >>> [int(model.halting_time(method, 1e-6)) for method in ("gd", "polyak", "cg")]
        [298, 40, 38]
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

    def residual_polynomial(self, method: MethodLike, k: int, x: Argument) -> Result:
        """The polynomial P for which the gradient after k steps is P(Hessian) times the first.

        Parameters
        ----------
        method : str, float, sympy.Expr or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        k : int
            The number of steps.
        x : float, array_like or sympy.Expr
            Where to evaluate P. An array broadcasts with the parameters.

        Returns
        -------
        float, ndarray or sympy.Expr
            P(x), of degree at most k, with P(0) = 1. Symbols in x, the method or the model give a
            formula.

        Raises
        ------
        ValueError
            If the method is unknown or does not suit the spectrum, or k is not one whole number.
        ConvergenceError
            If P(x) overflows.
        TooLargeError
            If k is above 5000, or 8 for a formula.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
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
        self,
        prediction: str,
        arguments: Sequence[sp.Symbol],
        method: MethodLike | None = None,
        at: float | None = None,
    ) -> Callable[..., Numbers]:
        """A method's prediction at one k or tolerance, as a function of the model's symbols.

        Parameters
        ----------
        prediction : {"gradient_norm_squared", "loss", "distance_squared", "halting_time"}
            The prediction to evaluate.
        arguments : sequence of sympy.Symbol
            Each of `free_symbols` once, in the order in which the function takes them.
        method : str, float or sequence
            The method, without symbols: see `LeastSquares`. It is required.
        at : int or float
            The number of steps, or the tolerance for "halting_time". It is required.

        Returns
        -------
        callable
            A function of one number or array for each symbol. The arrays broadcast.

        Raises
        ------
        ValueError
            If the prediction is unknown, ``method`` or ``at`` is missing, or ``arguments`` are not
            the model's symbols.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> r = sp.Symbol("r", positive=True)
        >>> family = LeastSquares(rmt.MarchenkoPastur(r), r)
        >>> family.lambdify("halting_time", [r], "optimal", 1e-6)([0.25, 0.5])
        array([20., 39.])
        """
        names = [*_QUANTITIES, "halting_time"]
        given = method is not None and at is not None and not has_symbols(checked_method(method))
        if prediction not in names or not given or real_array(at, "at").ndim:
            raise InvalidValueError(
                f"lambdify takes one of {names}, the symbols, a method, and one k or tolerance, "
                f"got {shown((prediction, arguments, method, at))}."
            )
        call = _Call(**self._fields, call=(prediction, checked_method(method), at))
        return Model.lambdify(call, "value", arguments)

    def iterates(self, method: MethodLike, k: int, A: ArrayLike, b: ArrayLike) -> np.ndarray:
        """Run a method, tuned for this spectrum, on your own data.

        CG and MINRES act on the normal equations, and are reorthogonalised.

        Parameters
        ----------
        method : str, float or sequence
            A name such as "gd" or "cg", a step size, or a sequence of them: see `LeastSquares`.
        k : int
            The number of steps.
        A : array_like, shape (samples, unknowns)
            The data.
        b : array_like, shape (samples,)
            The targets.

        Returns
        -------
        ndarray, shape (k + 1, unknowns)
            The iterates x₀ = 0, x₁, …, xₖ as rows.

        Raises
        ------
        ValueError
            If the shapes of A and b do not match, or the model or the method has symbols.
        TooLargeError
            If k is above 5000.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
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
        self,
        n: int,
        rng: Seed = None,
        *,
        method: MethodLike | None = None,
        k: ArrayLike = _VERIFIED_STEPS,
    ) -> Measurements:
        """Run a method on one random problem, and measure its progress after k steps.

        Signal and noise have no preferred axes, so A is drawn in its singular bases, from the
        eigenvalues of one matrix.

        Parameters
        ----------
        n : int
            The number of unknowns.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.
        method : str, float or sequence, optional
            The method: see `LeastSquares`. By default every named one that suits the spectrum runs.
        k : int or array_like, default 3
            The number of steps. The values of an array follow one run.

        Returns
        -------
        dict
            "gradient_norm_squared", "loss" and "distance_squared", each with the model's axes and
            then those of k. Without a ``method``, the keys read like "cg loss".

        Raises
        ------
        ValueError
            If the model or the method has symbols, or n leaves no samples.
        TooLargeError
            If k is above 5000, or n above 20 000.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import LeastSquares
        >>> model = LeastSquares(rmt.MarchenkoPastur(0.5), 0.5, noise_variance=0.5)
        >>> measured = model.simulate(400, rng=0, method="gd", k=5)
        >>> print(f"{measured['loss']:.1f} {model.loss('gd', 5):.1f}")
        0.2 0.2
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
