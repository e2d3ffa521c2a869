"""A normal form for the results of the integration rules, in place of an open-ended simplify."""

from collections import defaultdict
from itertools import chain, product

import sympy as sp

_I = sp.Dummy("i")


def tidy(formula: sp.Expr) -> sp.Expr:
    """A real formula as a sum of distinct roots and functions, each with a rational factor.

    Terms that are equal meet and cancel, so a coefficient that vanishes comes out as 0.

    >>> x = sp.Symbol("x", positive=True)
    >>> tidy((x + 1) / sp.sqrt(4 * x + 4) - sp.sqrt(x + 1) / 2)
    0
    """
    factors: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for term in _distributed(_inside_out(formula)):
        exponent = factored(sp.Add(*(f.exp for f in sp.Mul.make_args(term) if f.func is sp.exp)))
        rest = sp.Mul(*(f for f in sp.Mul.make_args(term) if f.func is not sp.exp))
        for part in _distributed(rest * _euler(exponent)):
            rational, irrational = _separated(part)
            factors[irrational].append(rational)
    return sp.Add(*(_joined(factored(sp.Add(*terms)), key) for key, terms in factors.items()))


def factored(f: sp.Expr) -> sp.Expr:
    """f factored, with i as one more symbol: factoring over ℚ(i) is many times slower."""
    if not f.has(sp.I):
        return sp.factor(f)
    above, below = (sp.expand_mul(sp.expand_multinomial(part)) for part in f.as_numer_denom())
    return sp.factor((above / below).xreplace({sp.I: _I})).xreplace({_I: sp.I})


def _is_root(f: sp.Expr) -> bool:
    return f.is_Pow and f.exp.is_Rational and f.exp.q == 2


def _is_rational(f: sp.Expr) -> bool:
    return not f.has(sp.Function, sp.Max, sp.Min) and not any(map(_is_root, f.atoms(sp.Pow)))


def _inside_out(f: sp.Expr) -> sp.Expr:
    """f with what stands under each root and in each function factored."""
    if _is_root(f):
        return sp.Pow(factored(_inside_out(f.base)), f.exp).expand(deep=False, multinomial=False)
    if isinstance(f, sp.erf | sp.erfc | sp.atan | sp.asin):
        inner = factored(_inside_out(f.args[0]))
        # On the imaginary axis erf turns into the real function erfi.
        return 1 - sp.erf(inner) if f.func is sp.erfc and inner.is_imaginary else f.func(inner)
    return f.func(*map(_inside_out, f.args)) if f.is_Add or f.is_Mul or f.is_Pow else f


def _distributed(f: sp.Expr) -> list[sp.Expr]:
    """The terms of f, with every sum multiplied out unless it is a rational function."""
    if _is_rational(f):
        return [f]
    if f.is_Add:
        return [term for part in f.args for term in _distributed(part)]
    if f.is_Mul:
        return [sp.Mul(*choice) for choice in product(*map(_distributed, f.args))]
    if f.is_Pow and f.base.is_Add and f.exp == 2:
        return [u * v for u, v in product(_distributed(f.base), repeat=2)]
    return [f]


def _euler(exponent: sp.Expr) -> sp.Expr:
    """exp(x + iy) as exp(x) (cos y + i sin y)."""
    if not exponent.has(sp.I):
        return sp.exp(exponent)
    x, y = map(factored, exponent.as_real_imag())
    return sp.exp(x) * (sp.cos(y) + sp.I * sp.sin(y))


def _separated(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A product as a rational function, and the square roots and functions that multiply it."""
    rational = irrational = sp.S.One
    for f in sp.Mul.make_args(term):
        if _is_rational(f):
            rational *= f
        elif _is_root(f):
            rational *= f.base ** (f.exp - sp.S.Half)
            irrational *= sp.sqrt(f.base)
        else:
            irrational *= f
    return rational, irrational


def _joined(rational: sp.Expr, irrational: sp.Expr) -> sp.Expr:
    """The product, with each factor given the sign that lets it merge with its own root."""
    radicands = {f.base for f in sp.Mul.make_args(irrational) if _is_root(f)}
    powers = [f.as_base_exp() for f in sp.Mul.make_args(rational)]
    factors = [((-1) ** n, (-f) ** n) if -f in radicands else (f**n,) for f, n in powers]
    return sp.Mul(*chain.from_iterable(factors), irrational)
