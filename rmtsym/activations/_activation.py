"""The class that users hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import (
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._core.exact import (
    exact,
    integer,
    is_formula,
    listed,
    non_negative,
    positive,
    substitution,
)
from rmtsym._core.printing import latex, plain
from rmtsym._core.sizes import slices
from rmtsym._core.types import Argument, Function, Numbers, Scalar, Substitution
from rmtsym.activations import _coefficients, _formulas, _inputs, _kernel
from rmtsym.activations._coefficients import Coefficients
from rmtsym.activations._definition import ByCallable, ByExpression, define, fresh_variable
from rmtsym.activations._equivalent import centred_equivalent
from rmtsym.activations._formulas import SIGMA
from rmtsym.activations._mixture import GaussianMixture
from rmtsym.activations._numeric import Numeric
from rmtsym.activations._pieces import T, slope
from rmtsym.activations._quadrature import resolve

_MOST_ORDER = 100
_PRODUCTS = 2**20  # that kernel_formula takes at once


@dataclass(frozen=True, init=False, repr=False)
class Activation:
    """A real function f of one variable, with its Gaussian integrals.

    In high dimension, a layer of random features depends on f only through a few such integrals,
    which `coefficients` gives. Calling the activation applies f to each entry of an array or of a
    matrix expression.

    Parameters
    ----------
    function : sympy.Expr or callable
        An expression, whose other symbols are real parameters; or a function of numpy arrays.
    variable : sympy.Symbol, optional
        The argument of an expression. It may be left out if there is no other symbol.
    kinks : array_like, optional
        Where a callable has kinks or jumps. Quadrature finds them in any case, but this is faster,
        and the only way to announce a spike too narrow to be sampled.
    derivative : callable, optional
        The derivative of a callable, if ``derivative()`` is to work.

    Examples
    --------
    >>> import numpy as np, sympy as sp, rmtsym as rmt
    >>> t, tau = sp.symbols("t tau")
    >>> rmt.Activation(sp.Max(t, 0), t).coefficients(tau).d2
    1/(8*pi*tau)
    >>> print(round(rmt.Activation(np.tanh).coefficients().zeta, 12))
    0.366879164362
    """

    _definition: ByExpression | ByCallable

    def __init__(
        self,
        function: Function,
        variable: sp.Symbol | None = None,
        *,
        kinks: ArrayLike | None = None,
        derivative: Callable[[np.ndarray], ArrayLike] | None = None,
    ) -> None:
        object.__setattr__(self, "_definition", define(function, variable, kinks, derivative))

    def __repr__(self) -> str:
        f = self._definition
        if isinstance(f, ByExpression):
            return f"Activation({plain(f.expression)}, {f.variable})"
        kinks = f", kinks={list(f.function.kinks)}" if f.function.kinks else ""
        return f"Activation({f.expression.func}{kinks})"

    def _repr_latex_(self) -> str:
        f = self._definition
        return rf"$\displaystyle {latex(f.variable)} \mapsto {latex(f.expression)}$"

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The parameters that have no value yet."""
        return self._definition.parameters

    def subs(self, values: Substitution | sp.Symbol, new: Scalar | None = None) -> Activation:
        """The activation with values, or other expressions, for its parameters.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some parameters, or one parameter whose value is ``new``.
        new : number or sympy.Expr, optional
            The value of that one parameter.

        Returns
        -------
        Activation

        Raises
        ------
        ValueError
            If the activation has no such parameter, or the value breaks its assumptions.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> a, t = sp.symbols("a t")
        >>> rmt.Activation(sp.tanh(a * t), t).subs(a, 2)
        Activation(tanh(2*t), t)
        """
        f, values = self._definition, substitution(values, self.free_symbols, new)
        if not values:
            return self
        t = fresh_variable(*self.free_symbols, *values.values())
        return Activation(f.expression.xreplace({**values, f.variable: t}), t)

    def __call__(self, t: Argument) -> Numbers | sp.Expr:
        """f at each entry of an array or of a matrix expression, or as a formula at a scalar."""
        f = self._definition
        if isinstance(t, sp.MatrixExpr) and t.free_symbols:
            return t.applyfunc(self)
        if is_formula(t):
            return f.expression.xreplace({f.variable: t})
        return f.numeric()(real_array(t, "t"))[()]

    def derivative(self) -> Activation:
        """The derivative f′, taken from the left at a kink.

        The η′ = E f′(g)² of the neural tangent kernel is the ``second_moment`` of its coefficients.

        Returns
        -------
        Activation
            f′, with the same parameters.

        Raises
        ------
        ValueError
            If f has a jump, as E f′² is then infinite.
        NoClosedFormError
            If f is a callable whose derivative was not given.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(rmt.activations.relu.derivative().coefficients().second_moment)
        0.5
        """
        f = self._definition
        if isinstance(f, ByExpression):
            t = fresh_variable(*f.parameters)
            return Activation(f.restored(slope(f.formula), {T: t}), t)
        if f.derivative is None:
            raise NoClosedFormError(
                f"The derivative of {self} is not known. Pass it, as in "
                f"Activation(function, derivative=slope), or use a sympy expression."
            )
        return Activation(f.derivative, kinks=f.function.kinks)

    def coefficients(self, tau: Argument = 1) -> Coefficients:
        r"""d₀, d₁, d₂, ζ, the mean, the variance and E f² of f(√τ g), for g ~ N(0, 1).

        With f and its derivatives at √τ g, these are (Liao & Couillet 2018)

        .. math::

            d_1 = (E f')^2, \quad d_2 = \tfrac14 (E f'')^2, \quad \zeta = \tau d_1,
            \quad d_0 = \operatorname{Var} f - \zeta.

        Parameters
        ----------
        tau : float, array_like or sympy.Expr, default 1
            τ > 0, the variance of the argument of f.

        Returns
        -------
        Coefficients
            Formulas if ``tau`` is a sympy object or the activation has symbols, with an unevaluated
            integral where there is no closed form. Otherwise floats in the shape of ``tau``: a
            closed form rounded once, or a quadrature good to 1e-12 of the size of f.

        Raises
        ------
        ValueError
            If ``tau`` is not positive, or f grows so fast that an integral diverges.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> k = rmt.activations.relu.coefficients(sp.Symbol("tau"))
        >>> k.d1, k.d2
        (1/4, 1/(8*pi*tau))
        """
        if self._wants_formula(tau):
            tau = positive(tau, "tau")
            moments = [self._moment(*key, tau) for key in _coefficients.MOMENTS]
            formulas = _coefficients.from_moments(*moments)
            return Coefficients(*(self._at(formula, tau) for formula in formulas))
        f, (taus, index) = self._integrable(), _inputs.taus(tau)
        if closed := _coefficients.closed_coefficients(self._definition.formula):
            rows = [[_coefficients.evaluated(c, value) for c in closed] for value in taus]
        else:
            rows = [_coefficients.coefficients_by_quadrature(f, value) for value in taus]
        return Coefficients(*np.reshape(rows, (-1, 7)).T[:, index])

    def hermite(self, order: int, tau: Argument = 1) -> Numbers | sp.Expr:
        """The Hermite coefficient E[Heₖ(g)·f(√τ g)], for g ~ N(0, 1).

        Heₖ is the monic Hermite polynomial, so E f² is the sum of hermite(k)²/k!.

        Parameters
        ----------
        order : int
            The degree k, from 0 to 100.
        tau : float, array_like or sympy.Expr, default 1
            τ > 0, the variance of the argument of f.

        Returns
        -------
        float, ndarray or sympy.Expr
            A formula or numbers, by the rule of `coefficients`.

        Raises
        ------
        ValueError
            If ``order`` is out of range, ``tau`` is not positive, or the integral diverges.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.activations.sin.hermite(3, sp.Symbol("tau"))
        -tau**(3/2)*exp(-tau/2)
        """
        order = integer(order, "order", 0)
        if order > _MOST_ORDER:
            raise TooLargeError(f"order must be at most {_MOST_ORDER}, got {order}.")
        if self._wants_formula(tau):
            tau = positive(tau, "tau")
            return self._at(self._moment(1, order, tau), tau)
        f, (taus, index) = self._integrable(), _inputs.taus(tau)
        if closed := _formulas.closed_moment(self._definition.formula, 1, order):
            values = [_coefficients.evaluated(closed, value) for value in taus]
        else:
            values = [_coefficients.hermite_by_quadrature(f, order, value) for value in taus]
        return np.array(values)[index]

    def kind(self, tau: Scalar = 1) -> Literal["mean", "covariance", "balanced"]:
        """Which differences between classes the kernel sees (Liao & Couillet 2018).

        Parameters
        ----------
        tau : number or sympy.Expr, default 1
            τ > 0, the variance of the argument of f.

        Returns
        -------
        {"mean", "covariance", "balanced"}
            "mean" if only d₁ is positive, "covariance" if only d₂ is, and "balanced" if both are.

        Raises
        ------
        ValueError
            If d₁ = d₂ = 0, or the answer may depend on a symbol.

        Examples
        --------
        >>> from rmtsym.activations import cos, relu, sin
        >>> sin.kind(), cos.kind(), relu.kind()
        ('mean', 'covariance', 'balanced')
        """
        tau = positive(tau, "tau")
        symbols = self.free_symbols | tau.free_symbols
        at = sp.Dummy(positive=True) if tau.free_symbols else tau if symbols else float(tau)
        k = self.coefficients(at)
        no_means, no_covariances = sp.sympify(k.d1).is_zero, sp.sympify(k.d2).is_zero
        if None in (no_means, no_covariances):
            raise InvalidValueError(
                f"The kind may depend on the symbols {listed(symbols)}. Give them values."
            )
        if no_means and no_covariances:
            raise InvalidValueError(
                f"{self} is of no kind at tau = {tau}: d₁ = d₂ = 0, so its kernel sees neither "
                f"means nor covariances. Use another activation, or another tau."
            )
        return "covariance" if no_means else "mean" if no_covariances else "balanced"

    def kernel(self, X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
        r"""The kernel of infinitely many random features (Louart, Liao & Couillet 2018).

        .. math:: \Phi_{ij} = E \, f(w^T x_i) \, f(w^T y_j), \qquad w \sim N(0, I)

        Parameters
        ----------
        X : array_like
            The points xᵢ, one in each row.
        Y : array_like, optional
            The points yⱼ, one in each row. The default is X.

        Returns
        -------
        ndarray
            Φ, of shape (rows of X, rows of Y). The error of an entry is at most about 1e-12·√(Φ(x,
            x)·Φ(y, y)).

        Raises
        ------
        ValueError
            If X and Y differ in their number of columns, or the activation still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.activations.sign.kernel([[1, 0], [1, 1], [0, 0]])
        array([[1. , 0.5, 0. ],
               [0.5, 1. , 0. ],
               [0. , 0. , 0. ]])
        """
        f, X = self._integrable(), _inputs.data(X, "X")
        symmetric, Y = Y is None, X if Y is None else _inputs.data(Y, "Y")
        if Y.shape[1] != X.shape[1]:
            raise InvalidValueError(
                f"X and Y must have equally many columns, got the shapes {X.shape} and "
                f"{Y.shape}. Pass one row for each sample."
            )
        _inputs.check_entries(len(X), len(Y))
        if symmetric:
            rows, wanted, offset = X, np.tri(len(X), dtype=bool), 0
        else:
            rows, wanted, offset = np.vstack([X, Y]), np.ones((len(X), len(Y)), bool), len(X)
        lengths, pairs = _kernel.pairs_of_rows(rows, wanted, offset)
        matrix = np.empty(wanted.shape)
        matrix[wanted] = _kernel.kernel_values(f, self._definition.formula, lengths, pairs)
        return np.where(wanted, matrix, matrix.T) if symmetric else matrix

    def kernel_formula(self, a: Argument, b: Argument, k: Argument) -> Numbers | sp.Expr:
        """The kernel Φ(x, y) = E f(wᵀx)·f(wᵀy), from the norms and inner product of x and y.

        Parameters
        ----------
        a, b : array_like or sympy.Expr
            The squared norms of x and of y.
        k : array_like or sympy.Expr
            The inner product of x and y.

        Returns
        -------
        float, ndarray or sympy.Expr
            Sympy objects give a formula, or an unevaluated integral. Numbers and arrays broadcast.

        Raises
        ------
        ValueError
            If a or b is negative, or k² > a·b.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.activations.erf.kernel_formula(*sp.symbols("a b k"))
        2*asin(2*k/(sqrt(2*a + 1)*sqrt(2*b + 1)))/pi
        """
        if self._wants_formula(a, b, k):
            return self._kernel_formula(non_negative(a, "a"), non_negative(b, "b"), exact(k, "k"))
        (a, b, k), f = _inputs.products(a, b, k), self._integrable()
        values = np.empty(k.size)
        for block in slices(k.size, _PRODUCTS):
            lengths, pairs = _kernel.pairs_of_products(a.flat[block], b.flat[block], k.flat[block])
            values[block] = _kernel.kernel_values(f, self._definition.formula, lengths, pairs)
        return values.reshape(k.shape)[()]

    def equivalent_kernel(
        self, X: ArrayLike, labels: ArrayLike, mixture: GaussianMixture
    ) -> np.ndarray:
        r"""The centred matrix P Φ̃ P that the centred `kernel` P Φ P approaches in operator norm.

        Here P = I − 11ᵀ/n. Row xᵢ of X belongs to a class of mean μᵢ and covariance Cᵢ. With τ the
        average of tr Cᵢ and ψᵢ = ‖xᵢ − μᵢ‖² − τ (Liao & Couillet 2018),

        .. math::

            \tilde\Phi_{ij} = d_1 x_i^T x_j + d_2 (\psi_i \psi_j + 2 \operatorname{tr} C_i C_j)
            + d_0 \delta_{ij}.

        Parameters
        ----------
        X : array_like
            The data, with one row for each of n samples.
        labels : array_like of int
            The class of each row, counted from 0.
        mixture : GaussianMixture
            The means and covariances of the classes.

        Returns
        -------
        ndarray
            P Φ̃ P, of shape (n, n). Without P the two matrices are not close.

        Raises
        ------
        ValueError
            If X or the labels do not fit the mixture, or all its covariances are 0.

        Notes
        -----
        In dimension p, comparable to n, the error is of order 1/√p provided that √p ‖μ‖, p ‖C‖ and
        √p (tr C − τ) stay bounded: rows have norms of order 1, and no large common mean.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> mixture = rmt.GaussianMixture(np.zeros((1, 200)), [1 / 200])
        >>> X, labels = mixture.sample(100, rng=0)
        >>> f, P = rmt.activations.erf, np.eye(100) - 1 / 100
        >>> exact = P @ f.kernel(X) @ P
        >>> error = exact - f.equivalent_kernel(X, labels, mixture)
        >>> bool(np.linalg.norm(error, 2) < 0.1 * np.linalg.norm(exact, 2))
        True
        """
        self._integrable()
        X = _inputs.data(X, "X")
        _inputs.check_entries(len(X), len(X))
        return centred_equivalent(self.coefficients, X, labels, mixture)

    def _wants_formula(self, *arguments: Any) -> bool:
        if any(isinstance(argument, sp.Expr) for argument in arguments):
            return isinstance(self._definition, ByExpression) or any(map(is_formula, arguments))
        return bool(self.free_symbols) and all(np.ndim(argument) == 0 for argument in arguments)

    def _integrable(self) -> Numeric:
        """f on arrays, unless it has symbols or its form shows that no Gaussian integral exists."""
        _formulas.check_growth(self._definition.formula)
        return self._definition.numeric()

    def _moment(self, power: int, order: int, tau: sp.Expr) -> sp.Expr:
        """E[He_order(g) f(SIGMA g)^power], checked for convergence at SIGMA² = tau."""
        f = self._definition
        closed = _formulas.closed_moment(f.formula, power, order)
        if closed is None:
            self._check_convergence(tau)
            return _formulas.open_moment(f.formula, f.kinks, power, order)
        holds = _coefficients.conditions(closed, tau)
        if holds is sp.true:
            return closed.formula
        otherwise = _formulas.open_moment(f.formula, f.kinks, power, order)
        return sp.Piecewise((closed.formula, holds), (otherwise, True))

    def _check_convergence(self, tau: sp.Expr) -> None:
        """Raise rather than write down an integral that quadrature finds to diverge."""
        _formulas.check_growth(self._definition.formula)
        if self.free_symbols:
            return
        try:
            resolve(self._definition.numeric(), float(sp.sqrt(tau)) if tau.is_number else 1.0)
        except InvalidValueError as error:
            if not tau.is_number:
                raise InvalidValueError(
                    f"A formula in {tau} must hold for all its values, and fails at 1: {error}"
                ) from error
            raise

    def _at(self, formula: sp.Expr, tau: sp.Expr) -> sp.Expr:
        return self._definition.restored(formula, {SIGMA: sp.sqrt(tau)})

    def _kernel_formula(self, a: sp.Expr, b: sp.Expr, k: sp.Expr) -> sp.Expr:
        f = self._definition
        if (a * b - k**2).is_negative:
            raise _inputs.not_an_inner_product(a, b, k)
        if a.is_zero or b.is_zero:
            at_zero = f.expression.xreplace({f.variable: sp.S.Zero})
            return at_zero * (at_zero if (a + b).is_zero else self.hermite(0, a + b))
        closed = _formulas.closed_kernel(f.formula)
        if closed is not None:
            return f.restored(_formulas.kernel_in_products(closed, a, b, k), {})
        self._check_convergence(a)
        self._check_convergence(b)
        return f.restored(_formulas.open_kernel(f.formula, a, b, k), {})
