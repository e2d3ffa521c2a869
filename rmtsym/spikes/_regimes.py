"""An outlier's formulas, pieced together with what happens when there is none."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.extrema import Max, Min
from rmtsym._algebra.radicals import roots
from rmtsym._algebra.ring import coefficients, factor_list, factored
from rmtsym._core.errors import InvalidValueError

Formulas = dict[str, sp.Expr]
EdgePair = tuple[sp.Expr, sp.Expr]  # one for the lower edge of the bulk, and one for the upper

_LONG = 1000  # operations in a formula with roots, from which factoring it can take minutes


def tidy(formula: sp.Expr, strength: sp.Symbol) -> sp.Expr:
    """The shortest of a few forms. Squares are completed, so that doubles do not cancel in them."""

    def completed(factor: sp.Expr) -> sp.Expr:
        if not factor.is_polynomial(strength) or sp.degree(factor, strength) != 2:
            return factor
        c, b, a = coefficients(factor, strength)
        return a * (strength + factored(b / (2 * a))) ** 2 + factored(c - b**2 / (4 * a))

    def product(term: sp.Expr) -> sp.Expr:
        return sp.Mul(*(completed(f) ** k for f, k in factor_list(term, strength)))

    has_roots = not formula.is_rational_function(strength)
    if has_roots and sp.count_ops(formula) > _LONG:
        return formula
    forms = [product(formula), sp.Add(*map(product, sp.Add.make_args(formula)))]
    if has_roots:
        forms.append(formula)
    elif sp.count_ops(forms[0]) > 20 and formula.is_rational_function(*formula.free_symbols):
        forms.append(sp.apart(forms[0], strength))
    return min(forms, key=sp.count_ops)


def turning_points(location: sp.Expr, strength: sp.Symbol) -> EdgePair | None:
    """The two strengths at which a rational location is stationary, if there are just two.

    They are the thresholds. An outlier moves with its strength until it meets the bulk, and the
    transform has a branch point there, so its inverse turns round.
    """
    if not location.is_rational_function(strength):
        return None
    slope = sp.numer(factored(location.diff(strength))).as_independent(strength, as_Add=False)[1]
    found = roots(sp.expand(slope), strength) if sp.degree(slope, strength) == 2 else None
    return (sp.expand(found[0]), sp.expand(found[1])) if found else None


def regimes(
    strength: sp.Expr, outlier: Formulas, thresholds: EdgePair, edges: EdgePair, neutral: Any = 0
) -> Formulas:
    """For a bulk with two edges. A spike of the ``neutral`` strength changes nothing."""
    lower, upper = thresholds
    above, below = strength > upper, strength < lower
    # An outlier passes through an atom at that strength, where it is no outlier.
    if not (lower - neutral).is_nonpositive:
        below &= sp.Ne(strength, neutral)
    apart = below | above & ((upper - neutral).is_nonnegative or sp.Ne(strength, neutral))
    upwards = strength >= neutral
    if sp.Tuple(lower, upper).has(Computed):  # which sympy's own refuse, where it has no value
        limits = Max(upper, neutral), Min(lower, neutral)
    else:
        limits = sp.Max(upper, neutral), sp.Min(lower, neutral)
    return {
        **{name: sp.Piecewise((formula, apart), (0, True)) for name, formula in outlier.items()},
        "location": sp.Piecewise(
            (outlier["location"], above | below), (edges[1], upwards), (edges[0], True)
        ),
        "threshold": sp.Piecewise((limits[0], upwards), (limits[1], True)),
    }


class Computed(sp.Function):
    """A quantity with no closed form. It becomes a number once its arguments are numbers."""

    is_extended_real = True
    compute: Callable[..., float]
    ignored: tuple[type[Exception], ...] = ()

    @classmethod
    def eval(cls, *arguments: sp.Expr) -> sp.Expr | None:
        with suppress(*cls.ignored):
            if all(argument.is_number for argument in arguments):
                value = float(cls.compute(*arguments))
                return sp.Integer(value) if value == 0 else sp.sympify(value)
        return None


def computed(
    name: str, symbols: Iterable[sp.Symbol], value: Callable[[Mapping[sp.Symbol, Any]], Any]
) -> sp.Expr:
    """name(*symbols), which ``value`` evaluates from a substitution."""
    ordered = sorted(symbols, key=sp.default_sort_key)

    def compute(*numbers: Any) -> float:
        return float(value(dict(zip(ordered, numbers, strict=True))))

    # sympy.lambdify finds a function's implementation under the name _imp_.
    members = {"compute": staticmethod(compute), "_imp_": staticmethod(np.vectorize(compute))}
    return sp.FunctionClass(name, (Computed,), members)(*ordered)


def on_a_wall(formula: sp.Expr) -> sp.Expr:
    """`subs` may fill in a wall's piece, where there is no law, before it rules that piece out."""

    def quiet(part: Computed) -> sp.Expr:
        members = {"ignored": (InvalidValueError,)}
        return sp.FunctionClass(part.func.__name__, (part.func,), members)(*part.args)

    return formula.xreplace({part: quiet(part) for part in formula.atoms(Computed)})
