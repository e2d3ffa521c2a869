"""Any real function of one matrix: a real power, the modulus, a formula, or a Python function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import exact, without_floats
from rmtsym._core.lambdify import vectorised
from rmtsym._core.printing import plain
from rmtsym._nodes.inverse import InverseNode, inverse
from rmtsym._nodes.leaves import Atomic, merged, point
from rmtsym._nodes.maps import Affine, Function, affine
from rmtsym._nodes.node import POWER, Node, Printer, Values, Z, call
from rmtsym._nodes.powers import Power, power
from rmtsym._nodes.tabulated import Tabulated
from rmtsym._numerics.solver import Solver

_ROUNDOFF = 1e-13  # of a computed eigenvalue, over the largest
_MOST_IRRATIONAL = 12  # atoms, past which exact moments are too long to be of use
_INSIDE = 1e-12  # the level of a quantile that is just inside the support
_X = sp.Symbol("x")  # the variable of a formula, in print


class Mapped(Function, Tabulated):
    """The law of f(A). Its table is that of A, moved through f."""

    def conditions(self) -> None:
        return None

    @property
    def curve(self) -> sp.Expr:
        return Atomic.of(self.masses.items()).curve if self.masses else super().curve

    def moments(self, order: int) -> list[sp.Expr]:
        if not self.masses:
            return super().moments(order)
        if self.free_symbols or sum(not x.is_Rational for x in self.masses) <= _MOST_IRRATIONAL:
            return Atomic.of(self.masses.items()).moments(order)
        pairs = [(x.evalf(30), mass) for x, mass in self.masses.items()]
        return [sp.S.One, *(sp.Add(*(w * x**k for x, w in pairs)) for k in range(1, order + 1))]

    def cumulants(self, order: int) -> list[sp.Expr]:
        return Node.cumulants(self, order) if self.masses else super().cumulants(order)

    @cached_property
    def solver(self) -> Solver:
        return super().solver if self.masses else self.solver_in_doubles()

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        """The images of A's atoms are exact. Where f is constant on a range, a mass is a float."""
        images = self.moved(self.inner.atoms)
        if self.masses:
            return images
        exactly = {to_rational(x): (x, mass) for x, mass in images.items()}
        found = {}
        for x, mass in self.table.atoms.items():
            location, known = exactly.get(x, (exact(float(x), "an atom"), sp.S.Zero))
            found[location] = known if to_rational(known) == mass else sp.Float(from_rational(mass))
        return found

    @property
    def spectra(self) -> int:
        """Each monotone branch of f brings a sequence of eigenvalues of its own."""
        steps = np.sign(np.diff(self.values(self.inner.table.ppf(np.linspace(0.001, 0.999, 999)))))
        return self.inner.spectra * (1 + int(np.count_nonzero(np.diff(steps[steps != 0]))))

    def apply(self, eigenvalues: np.ndarray) -> np.ndarray:
        """f at the drawn eigenvalues of A, which are first rid of what f would magnify.

        That is round-off at an atom, and a step outside the support where f has no value, or has
        one that is none of the law's atoms.
        """
        table, noise = self.inner.table, _ROUNDOFF * np.abs(eigenvalues).max(initial=0)
        noise = min(noise, _ROUNDOFF**0.75 * table.scale)  # beside a heavy tail
        for atom in map(float, table.atoms):
            eigenvalues = np.where(np.abs(eigenvalues - atom) <= noise, atom, eigenvalues)
        with np.errstate(all="ignore"):
            values = self.values(eigenvalues)
            outside = ~np.isfinite(values) | (not self.table.fitted)
            if outside.any():
                ends = table.ppf(np.array([_INSIDE, 1 - _INSIDE]))
                values[outside] = self.values(eigenvalues[outside].clip(*ends))
        if not np.isfinite(values).all():
            raise InvalidValueError(
                f"at n = {len(values)} the matrix of {self.inner} has the eigenvalue "
                f"{eigenvalues[~np.isfinite(values)][0]}, where f is not finite. Use another n."
            )
        return values

    def _image(self, x: sp.Expr, value: sp.Expr) -> sp.Expr:
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) or value.is_extended_real is False:
            raise InvalidValueError(
                f"f must be real and finite on the spectrum, but {self.inner} has an atom at {x}, "
                f"where it is {value}. Shift the law first."
            )
        return value

    def validated(self) -> Node:
        """The node, or the number that it is. A law without symbols raises now if it is none."""
        if not self.free_symbols:
            _ = self.singular_points
        return self if self.constant is None else point(self.constant)


@dataclass(frozen=True)
class FormulaOf(Mapped):
    """A function that is a sympy expression in Z."""

    formula: sp.Expr

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return self.formula.free_symbols - {Z}

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return function_of(self.inner.rebuilt(values, fresh), self.formula.xreplace(values))

    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        images = (self._image(x, self.formula.subs(Z, x)) for x in masses)
        return merged(zip(map(sp.expand_mul, images), masses.values(), strict=True))

    @cached_property
    def _vectorised(self) -> Callable[[np.ndarray], np.ndarray]:
        return vectorised([Z], self.formula)

    def values(self, x: np.ndarray) -> np.ndarray:
        return real_values(self._vectorised(x))

    def is_non_negative(self) -> bool | None:
        return self.formula.is_nonnegative or super().is_non_negative()

    def text(self, show: Printer) -> str:
        x = sp.Symbol("x_") if _X.name in {s.name for s in self.free_symbols} else _X
        return self.inner.method("map", sp.Lambda(x, self.formula.xreplace({Z: x})), show)


@dataclass(frozen=True)
class AbsolutePower(FormulaOf):
    """|A| to a real power. Its moments are exact where they are whole moments of A."""

    exponent: sp.Expr

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        inner, exponent = self.inner.rebuilt(values, fresh), self.exponent.xreplace(values)
        return real_power(modulus(inner) if self.formula.has(sp.Abs) else inner, exponent)

    def raised(self, exponent: sp.Expr) -> Node | None:
        product = self.exponent * exponent
        if not (self.formula.has(sp.Abs) or self.inner.is_non_negative()):
            return None  # `subs` must still be able to refuse the root
        if product.is_Integer and (product.is_even or not self.formula.has(sp.Abs)):
            return real_power(self.inner, product)
        base = sp.Abs(Z) if self.formula.has(sp.Abs) else Z
        return AbsolutePower(self.inner, base**product, product).validated()

    def exact_moment(self, order: int) -> sp.Expr | None:
        product = self.exponent * order
        if product.is_Integer and (product.is_even or not self.formula.has(sp.Abs)):
            return real_power(self.inner, sp.sign(product)).moments(int(abs(product)))[-1]
        return None

    def is_non_negative(self) -> bool:
        return True

    binding = POWER

    def text(self, show: Printer) -> str:
        if not self.formula.has(sp.Abs):
            return self.power_text(self.exponent, show)
        inner = self.inner.text(show)
        if show is plain:
            return f"abs({inner})" + f"**({plain(self.exponent)})" * (self.exponent != 1)
        return rf"\left|{inner}\right|" + f"^{{{show(self.exponent)}}}" * (self.exponent != 1)


@dataclass(frozen=True)
class CallableOf(Mapped):
    """A function that can only be evaluated. Two are equal if they are the same object."""

    function: Callable[[np.ndarray], np.ndarray]
    name: str = field(compare=False)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return CallableOf(self.inner.rebuilt(values, fresh), self.function, self.name).validated()

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        masses = self.inner.masses
        return self.moved(masses) if masses and all(x.is_number for x in masses) else None

    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        if not all(x.is_number for x in masses):
            raise NoClosedFormError(
                f"{self.name} is no formula, so it cannot take a symbol. Pass a sympy.Lambda, or "
                f"give the symbols values with subs."
            )
        values = self.values(np.array([*masses], dtype=float))
        images = (
            without_floats(self._image(x, sp.S(y))) for x, y in zip(masses, values, strict=True)
        )
        return merged(zip(images, masses.values(), strict=True))

    def values(self, x: np.ndarray) -> np.ndarray:
        return real_values(self.function(x))

    def text(self, show: Printer) -> str:
        if show is plain:
            return f"{self.inner.operand(show, POWER + 1)}.map({self.name})"
        return call("map", [self.inner.text(show), show(sp.Symbol(self.name))], show)


def real_values(values: np.ndarray) -> np.ndarray:
    """Doubles, with NaN for each value that is not real."""
    return np.where(values.imag == 0, values.real, np.nan).astype(float)


def function_of(inner: Node, formula: sp.Expr) -> Node:
    """The law of a formula in Z, as the simplest node that has it."""
    if formula.is_polynomial(Z) and (degree := sp.degree(formula, Z)) <= 2:
        a, b, c = (sp.expand(formula).coeff(Z, k) for k in (2, 1, 0))
        if degree < 2:
            return affine(inner, b, c)
        if a.is_nonzero:
            return affine(power(affine(inner, sp.S.One, b / (2 * a)), 2), a, c - b * b / (4 * a))
    base, exponent = formula.as_base_exp()
    if base in (Z, sp.Abs(Z)) and not exponent.has(Z):
        return real_power(inner if base == Z else modulus(inner), exponent)
    return FormulaOf(inner, formula).validated()


def as_formula(node: Node) -> tuple[Node, sp.Expr]:
    """The innermost matrix that a node is a formula in, and that formula in Z."""
    match node:
        case Affine(_, scale, offset):
            outer = scale * Z + offset
        case Power(_, exponent):
            outer = Z**exponent
        case InverseNode():
            outer = 1 / Z
        case FormulaOf(_, formula):
            outer = formula
        case _:
            return node, Z
    matrix, inner = as_formula(node.inner)
    return matrix, outer.xreplace({Z: inner})


def modulus(inner: Node) -> Node:
    """|A|."""
    if inner.is_non_negative():
        return inner
    if (negated := affine(inner, sp.S.NegativeOne, sp.S.Zero)).is_non_negative():
        return negated
    return AbsolutePower(inner, sp.Abs(Z), sp.S.One).validated()


def real_power(inner: Node, exponent: sp.Expr) -> Node:
    """A to any real power. Unless that is whole, A must have no negative eigenvalues."""
    if exponent.is_Integer:
        result = power(inner, abs(int(exponent)))
        return inverse(result) if exponent < 0 else result
    if isinstance(inner, Power) and (inner.exponent % 2 == 0 or inner.inner.is_non_negative()):
        return real_power(modulus(inner.inner), inner.exponent * exponent)
    if inner.is_non_negative() is False and not exponent.free_symbols:
        raise InvalidValueError(
            f"the exponent must be a whole number, since {inner} has negative eigenvalues. Got "
            f"{exponent}. Write abs(law)**({exponent}), or shift the law."
        )
    return inner.raised(exponent) or AbsolutePower(inner, Z**exponent, exponent).validated()
