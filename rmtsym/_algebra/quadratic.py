"""The one root of a linear or quadratic equation that a given series belongs to.

For a y² + b y + c = 0 the function S = 2a y + b is a square root of the discriminant. Its leading
term comes from the series, so there is never a sign to guess.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import prod

import sympy as sp

from rmtsym._algebra.radicals import in_order, roots
from rmtsym._algebra.ring import coefficients, factor_list, factored
from rmtsym._core.errors import NoClosedFormError

Expansion = Callable[[int], Sequence[sp.Expr]]  # so many terms of a series
COMPLEX = sp.Dummy("z")  # z, where sympy must not take it to be real


def _square_and_rest(discriminant: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]]:
    factors = [(f, k) for f, k in factor_list(discriminant, x) if f.has(x)]
    return sp.Mul(*(f ** (k // 2) for f, k in factors)), [f for f, k in factors if k % 2]


def root_at_zero(equation: sp.Expr, y: sp.Symbol, w: sp.Symbol, taylor: Expansion) -> sp.Expr:
    """The root y(w) with the given Taylor series, in a form that is right around w = 0."""
    c, b, *rest = coefficients(equation, y)
    if not rest:
        return -sp.Mul(*(f**k for f, k in factor_list(c / b, w)))
    (a,) = rest
    square, others = _square_and_rest(b**2 - 4 * a * c, w)
    order, lowest = next((k, v) for k, v in enumerate(coefficients(square, w)) if v != 0)
    series = sum(term * w**k for k, term in enumerate(taylor(order + 1)))
    leading = factored(coefficients(2 * a * series + b, w)[order] / lowest)
    radicand = sp.Mul(*others)
    root = (
        leading
        * square
        * sp.sqrt(sp.collect(sp.expand(radicand / radicand.subs(w, 0)), w, factored))
    )
    if factored((b + root).subs(w, 0)) == 0:
        return (root - b) / (2 * a)
    return factored(-2 * c) / (b + root)


class StieltjesForm:
    """The root m(z) = −Σ momentₖ z^(−k−1) of an equation, and the measure that it belongs to."""

    def __init__(self, equation: sp.Expr, m: sp.Symbol, z: sp.Symbol, moments: Expansion) -> None:
        self.z, self._moments = z, moments
        self.c, self.b, self.a = [*coefficients(equation, m), sp.S.Zero][:3]
        self._square, self._branching = (
            (sp.S.One, []) if self.a == 0 else _square_and_rest(self.b**2 - 4 * self.a * self.c, z)
        )

    def _roots(self, factor: sp.Expr, what: str) -> list[sp.Expr]:
        if (found := roots(factor, self.z)) is None:
            raise NoClosedFormError(
                f"the {what} are roots of a polynomial of degree {sp.degree(factor, self.z)} that "
                f"square roots do not solve. See equation(), or give the symbols values with subs."
            )
        return found

    @cached_property
    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        edges = [edge for factor in self._branching for edge in self._roots(factor, "edges")]
        edges = in_order(edges) if len(self._branching) > 1 else edges
        return tuple(zip(edges[::2], edges[1::2], strict=True))

    @cached_property
    def amplitude(self) -> sp.Expr:
        """The polynomial that multiplies the square roots in S."""
        z, square = self.z, coefficients(self._square, self.z)
        degree = len(square) - 1 + len(self.support)
        count = max(sp.degree(self.a, z) - degree, 1)
        far = -sum(moment * z ** (count - 1 - k) for k, moment in enumerate(self._moments(count)))
        leading = coefficients(2 * self.a * far + self.b * z**count, z)[degree + count]
        return factored(leading / square[-1]) * self._square

    @cached_property
    def root(self) -> sp.Expr:
        """S. Each square root is cut exactly along one interval, and is real off it."""
        z = self.z
        if self.a == 0:
            return self.b
        return self.amplitude * prod(
            (z - lo) * sp.sqrt((z - hi) / (z - lo)) for lo, hi in self.support
        )

    @cached_property
    def stieltjes(self) -> sp.Expr:
        """Of m's two forms, the one in which b and S do not cancel at infinity."""
        z, (a, b, c) = self.z, map(factored, (self.a, self.b, self.c))
        if a == 0:
            return -c / b
        far = self.amplitude * z ** len(self.support)
        if len(coefficients(self.b + far, z)) >= len(coefficients(far - self.b, z)):
            return -2 * c / (b + self.root)
        return (self.root - b) / (2 * a)

    @cached_property
    def pdf(self) -> sp.Expr:
        """|Im S|/(2π|a|) on the support, in the variable z."""
        if not self.support:
            return sp.S.Zero
        z, (first, last) = self.z, (self.support[0][0], self.support[-1][1])

        def modulus(factor: sp.Expr) -> sp.Expr:
            *lower, leading = coefficients(factor, z)
            if len(lower) == 1:
                root = -lower[0] / leading
                if factored(first - root).is_nonnegative:
                    return sp.Abs(leading) * (z - root)
                if factored(root - last).is_nonnegative:
                    return sp.Abs(leading) * (root - z)
            return sp.Abs(factor)

        weight = prod(modulus(f) ** k for f, k in factor_list(self.amplitude / self.a, z))
        (lo, hi), *others = self.support
        radicand = (z - lo) * (hi - z) * prod((z - lo) * (z - hi) for lo, hi in others)
        inside = sp.Or(*(sp.And(z > lo, z < hi) for lo, hi in self.support))
        return sp.Piecewise((weight * sp.sqrt(radicand) / (2 * sp.pi), inside), (0, True))

    @cached_property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """The poles of m and their masses, each with the regime in which it is there."""
        denominator = self.b if self.a == 0 else self.a
        poles = [
            (pole, order)
            for factor, order in factor_list(denominator, self.z)
            if factor.has(self.z)
            for pole in self._roots(factor, "atoms")
        ]
        masses = {pole: self._mass(pole, order) for pole, order in poles}
        return {pole: mass for pole, mass in masses.items() if mass != 0}

    def _mass(self, pole: sp.Expr, order: int) -> sp.Expr:
        def taylor(polynomial: sp.Expr, k: int) -> sp.Expr:
            return factored(polynomial.diff(self.z, k).subs(self.z, pole) / sp.factorial(k))

        if self.a == 0:
            return factored(taylor(self.c, 0) / taylor(self.b, 1))
        # Near the pole the masses of the two roots solve a μ² − b μ + c = 0, and S picks one.
        a, b = taylor(self.a, order), taylor(self.b, order - 1)
        c = taylor(self.c, order - 2) if order > 1 else 0
        middles = (sp.expand(2 * pole - lo - hi) for lo, hi in self.support)
        side = taylor(self.amplitude, order - 1) * prod(middles)
        if c != 0:
            return (b - sp.sign(factored(side)) * sp.sqrt(factored(b**2 - 4 * a * c))) / (2 * a)
        if b == 0 or (mass := factored(b / a)).is_nonpositive:
            return sp.S.Zero
        return sp.Piecewise((sp.expand(mass), _is_negative(side * b)), (0, True))


class UnboundedForm(StieltjesForm):
    """The same for a law with a tail and no symbols. One value of m fixes the sign of S."""

    def __init__(
        self, equation: sp.Expr, m: sp.Symbol, z: sp.Symbol, witness: Mapping[sp.Symbol, sp.Expr]
    ) -> None:
        super().__init__(equation, m, z, lambda count: [])
        self._at, self._m = dict.fromkeys((z, COMPLEX), witness[z]), witness[m]

    @cached_property
    def _discriminant(self) -> sp.Expr:
        return self.b**2 - 4 * self.a * self.c

    @cached_property
    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        edges = in_order([edge for f in self._branching for edge in self._roots(f, "edges")])
        upper = bool(coefficients(self._discriminant, self.z)[-1] < 0)
        edges = [-sp.oo] * ((len(edges) + upper) % 2) + edges + [sp.oo] * upper
        return tuple(zip(edges[::2], edges[1::2], strict=True))

    @cached_property
    def root(self) -> sp.Expr:
        z, above = self.z, sp.im(COMPLEX) >= 0

        def cut(lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
            """Imaginary on the interval, where it is the limit from above, and real off it."""
            if lo.is_finite:
                return (
                    (z - lo) * sp.sqrt((z - hi) / (z - lo))
                    if hi.is_finite
                    else (z - lo) * sp.sqrt(-1 / (z - lo))
                )
            return sp.sqrt(z - hi) if hi.is_finite else sp.Piecewise((sp.I, above), (-sp.I, True))

        size = (
            sp.sqrt(abs(coefficients(self._discriminant, z)[-1]))
            / coefficients(self._square, z)[-1]
        )
        root = size * self._square * prod(cut(*ends) for ends in self.support)
        agreement = ((2 * self.a * self._m + self.b) / root).xreplace(self._at)
        return root if complex(agreement).real > 0 else -root

    @cached_property
    def stieltjes(self) -> sp.Expr:
        return -2 * factored(self.c) / (factored(self.b) + self.root)

    @cached_property
    def pdf(self) -> sp.Expr:
        inside = sp.Or(*(sp.And(self.z > lo, self.z < hi) for lo, hi in self.support))
        density = sp.sqrt(factored(-self._discriminant)) / (2 * sp.pi * abs(factored(self.a)))
        return sp.Piecewise((density, inside), (0, True))


def _is_negative(expression: sp.Expr) -> sp.Basic:
    """The condition, without the factors whose sign is known."""
    factors = [f for f, k in factor_list(expression) if k % 2]
    unknown = sp.Mul(*(f for f in factors if not (f.is_positive or f.is_negative)))
    return unknown > 0 if sum(bool(f.is_negative) for f in factors) % 2 else unknown < 0
