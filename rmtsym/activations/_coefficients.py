"""The Gaussian coefficients of an activation, as formulas and as numbers."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np
import sympy as sp
from sympy.core.evalf import PrecisionExhausted

from rmtsym._core.errors import ConvergenceError, InvalidValueError
from rmtsym._core.exact import exact
from rmtsym._core.printing import latex
from rmtsym._core.types import Numbers
from rmtsym.activations._formulas import SIGMA, Closed, closed_moment
from rmtsym.activations._numeric import Numeric
from rmtsym.activations._quadrature import EPS, resolve
from rmtsym.activations._tidy import tidy

MOMENTS = ((2, 0), (1, 0), (1, 1), (1, 2))
"""The (power of f, Hermite order) of the four integrals that all coefficients come from."""

_ROUNDING = 16 * EPS
_MOST_DIGITS = 3000
_EVALF = threading.Lock()  # sympy sets mpmath's global precision while it evaluates a function
_MOST_OPERATIONS = 150  # Multiplying out the squares in a longer formula is slow, and lengthens it.


@dataclass(frozen=True, repr=False)
class Coefficients:
    """What high-dimensional data see of an activation f, with g ~ N(0, 1) and f at √τ g.

    `Activation.coefficients` returns it. Derivatives are taken through Hermite polynomials, so
    kinks and jumps count: E f′ = E[g f]/√τ and E f″ = E[(g² − 1) f]/τ (Liao & Couillet 2018).

    Parameters
    ----------
    d0 : float, ndarray or sympy.Expr
        Var f − ζ, the variance of the part that is not linear.
    d1 : float, ndarray or sympy.Expr
        (E f′)², the weight of the class means in the kernel.
    d2 : float, ndarray or sympy.Expr
        (E f″)²/4, the weight of the class covariances.
    mean, variance, second_moment : float, ndarray or sympy.Expr
        E f, Var f and E f². The η of the random-feature equations is ``variance``.
    zeta : float, ndarray or sympy.Expr
        (E[g f])² = τ d₁, the variance of the linear part.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> k = rmt.activations.relu.coefficients()
    >>> print(k.second_moment, k.zeta)
    0.5 0.25
    """

    d0: Numbers | sp.Expr
    d1: Numbers | sp.Expr
    d2: Numbers | sp.Expr
    mean: Numbers | sp.Expr
    variance: Numbers | sp.Expr
    second_moment: Numbers | sp.Expr
    zeta: Numbers | sp.Expr

    def __repr__(self) -> str:
        values = (f"{field.name}={getattr(self, field.name)}" for field in fields(self))
        return f"Coefficients({', '.join(values)})"

    def _repr_latex_(self) -> str | None:
        if isinstance(self.d0, np.ndarray):
            return None
        names = "d_0", "d_1", "d_2", "E f", r"\mathrm{Var}\,f", "E f^2", r"\zeta"
        values = (latex(getattr(self, field.name)) for field in fields(self))
        rows = r" \\ ".join(f"{name} &= {value}" for name, value in zip(names, values, strict=True))
        return rf"$\displaystyle \begin{{aligned}} {rows} \end{{aligned}}$"


def from_moments(square: sp.Expr, h0: sp.Expr, h1: sp.Expr, h2: sp.Expr) -> list[sp.Expr]:
    """The fields of Coefficients, from the integrals of MOMENTS as formulas in SIGMA."""
    variance = square - h0**2
    d0 = variance - h1**2
    if not d0.has(sp.Integral) and d0.count_ops() <= _MOST_OPERATIONS:
        variance, d0 = tidy(variance), tidy(d0)
    slope, curvature = (sp.factor_terms(tidy(h)) for h in (h1 / SIGMA, h2 / SIGMA**2))
    return [d0, slope**2, curvature**2 / 4, h0, variance, square, SIGMA**2 * slope**2]


@lru_cache(maxsize=256)
def closed_coefficients(f: sp.Expr) -> tuple[Closed, ...] | None:
    """The fields of Coefficients in closed form, if the rules reach all four integrals."""
    moments = [moment for key in MOMENTS if (moment := closed_moment(f, *key)) is not None]
    if len(moments) < len(MOMENTS):
        return None
    positives = frozenset().union(*(moment.positives for moment in moments))
    formulas = from_moments(*(moment.formula for moment in moments))
    return tuple(Closed(formula, positives) for formula in formulas)


def conditions(closed: Closed, tau: sp.Expr) -> sp.Basic:
    """What parameters must satisfy for the integral to converge. Raises if tau alone decides."""
    required = [sp.Gt(p.xreplace({SIGMA: sp.sqrt(tau)}), 0) for p in closed.positives]
    for positive, condition in zip(closed.positives, required, strict=True):
        if condition is sp.false or (condition is not sp.true and positive.free_symbols == {SIGMA}):
            named = {SIGMA: sp.sqrt(sp.Symbol("tau", positive=True))}
            needed = sp.And(*(p.xreplace(named) > 0 for p in closed.positives)).simplify()
            got = f"got tau = {tau}" if tau.is_number else "so no formula holds for every tau"
            raise InvalidValueError(
                f"The Gaussian integral of this function diverges unless {needed}, {got}. Pass a "
                f"number in that range, or a function that grows more slowly."
            )
    return sp.And(*required)


@lru_cache(maxsize=1024)
def evaluated(closed: Closed, tau: float) -> float:
    """A closed form as a double, with as many working digits as its cancellation needs."""
    exact_tau = exact(tau, "tau")
    conditions(closed, exact_tau)
    sigma = {SIGMA: sp.sqrt(exact_tau, evaluate=False)}
    # Enough to tell 1 + τ from both its terms, or two precisions could agree on a wrong value.
    previous, digits = math.nan, 24 + int(abs(math.log10(tau)))
    while digits <= _MOST_DIGITS:
        try:
            with _EVALF:
                number = closed.formula.evalf(digits, subs=sigma, maxn=2 * digits)
                value = float(number.as_real_imag()[0])
        except (PrecisionExhausted, ZeroDivisionError):
            value = math.nan
        if value == previous:
            if math.isinf(value):
                raise InvalidValueError(
                    f"A coefficient overflows a double at tau = {tau:g}. "
                    f"Pass tau as a sympy number for the exact value."
                )
            return value + 0.0
        previous, digits = value, 2 * digits
    raise ConvergenceError(
        f"A coefficient at tau = {tau:g} is still unsettled, near {previous:g}, with "
        f"{_MOST_DIGITS} digits. Pass tau as a sympy number for the exact value."
    )


def _expansion(f: Numeric, tau: float, order: int) -> tuple[np.ndarray, float]:
    """Normalised Hermite coefficients and the remainder; what is only rounding becomes 0."""
    scale = math.sqrt(tau)
    h, left = resolve(f, scale).expansion(np.array([scale]), order)
    noise = _ROUNDING * math.sqrt(left[0] + np.sum(h**2))
    return np.where(np.abs(h[:, 0]) > noise, h[:, 0], 0.0), left[0] if left[0] > noise**2 else 0.0


def hermite_by_quadrature(f: Numeric, order: int, tau: float) -> float:
    """E[He_order(g) f(√τ g)]."""
    return _expansion(f, tau, order)[0][order] * math.sqrt(math.factorial(order))


def coefficients_by_quadrature(f: Numeric, tau: float) -> list[float]:
    """The fields of Coefficients, each a sum of squares."""
    (h0, h1, h2), left = _expansion(f, tau, 2)
    d0 = h2**2 + left
    square = h0**2 + h1**2 + d0
    # E f″ is a second difference with step √τ, and rounding swamps it as τ → 0.
    size = math.sqrt(square)
    if tau < 1 and EPS * size > 1e-8 * max(size * tau, abs(h1) * math.sqrt(tau), abs(h2)):
        raise ConvergenceError(
            f"tau = {tau:g} is too small for quadrature: rounding leaves E f″ uncertain by "
            f"{EPS * size / tau:.1g}. Pass a larger tau, or subtract f(0) from the function."
        )
    return [d0, h1**2 / tau, (h2 / tau) ** 2 / 2, h0, h1**2 + d0, square, h1**2]
