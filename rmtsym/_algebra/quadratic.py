"""The one root of a linear or quadratic equation that a given series belongs to.

For a y² + b y + c = 0 the function S = 2a y + b is a square root of the discriminant. Its leading
term comes from the series, so there is never a sign to guess.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, reduce
from math import prod

import sympy as sp

from rmtsym._algebra.radicals import has_real_roots, in_order, merged, roots, shortest, square_root
from rmtsym._algebra.ring import coefficients, factor_list, factored
from rmtsym._algebra.walls import denominators, sign_at
from rmtsym._core.errors import NoClosedFormError

LeadingTerms = Callable[[int], Sequence[sp.Expr]]  # so many terms of a series
COMPLEX = sp.Dummy("z")  # z, where sympy must not take it to be real
_MAX_LENGTH = 1000  # of edges in order, past which sympy takes minutes to put values into them


def _square_and_rest(discriminant: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, list[sp.Expr]]:
    factors = [(f, k) for f, k in factor_list(discriminant, x) if f.has(x)]
    return sp.Mul(*(f ** (k // 2) for f, k in factors)), [f for f, k in factors if k % 2]


def root_at_zero(equation: sp.Expr, y: sp.Symbol, w: sp.Symbol, taylor: LeadingTerms) -> sp.Expr:
    """The root y(w) with the given Taylor series, in a form that is right around w = 0."""
    c, b, *rest = coefficients(equation, y)
    if not rest:
        return -sp.Mul(*(f**k for f, k in factor_list(c / b, w)))
    (a,) = rest
    square, others = _square_and_rest(b**2 - 4 * a * c, w)
    order, lowest = next((k, v) for k, v in enumerate(coefficients(square, w)) if v != 0)
    series = sum(term * w**k for k, term in enumerate(taylor(order + 1)))
    leading = shortest(coefficients(2 * a * series + b, w)[order] / lowest)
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

    def __init__(
        self, equation: sp.Expr, m: sp.Symbol, z: sp.Symbol, moments: LeadingTerms
    ) -> None:
        self.z, self._moments = z, moments
        self.c, self.b, self.a = [*coefficients(equation, m), sp.S.Zero][:3]
        self._square, self._branching = (
            (sp.S.One, []) if self.a == 0 else _square_and_rest(self.b**2 - 4 * self.a * self.c, z)
        )

    def _roots(self, factor: sp.Expr, what: str, ordered: bool = True) -> list[sp.Expr]:
        if (found := roots(factor, self.z, ordered=ordered)) is None:
            raise NoClosedFormError(
                f"the {what} are roots of a polynomial of degree {sp.degree(factor, self.z)} that "
                f"square roots do not solve. See equation(), or give the symbols values with subs."
            )
        return found

    @cached_property
    def _edges(self) -> list[sp.Expr]:
        """The finite ones, in order."""
        lists = [self._roots(factor, "edges") for factor in self._branching]
        edges = [edge for own in lists for edge in own]
        if any(len(own) == 4 and sp.Tuple(*own).has(sp.Min) for own in lists):
            edges = reduce(merged, lists)  # sorting such edges again would make them far longer
            if (length := sum(map(sp.count_ops, edges))) > _MAX_LENGTH:
                raise NoClosedFormError(
                    f"the edges are nested roots with {length} operations, and the limit is "
                    f"{_MAX_LENGTH}. See equation(), or give the symbols values with subs."
                )
            return edges
        if any(part.has(sp.Abs) for part in denominators(sp.Tuple(*edges))):
            # Min and Max of two plain fractions are far shorter than these.
            return in_order([e for f in self._branching for e in self._roots(f, "edges", False)])
        return in_order(edges) if len(self._branching) > 1 else edges

    @cached_property
    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        return tuple(zip(self._edges[::2], self._edges[1::2], strict=True))

    @cached_property
    def amplitude(self) -> sp.Expr:
        """The polynomial that multiplies the square roots in S."""
        z, square = self.z, coefficients(self._square, self.z)
        degree = len(square) - 1 + len(self.support)
        count = max(len(coefficients(self.a, z)) - 1 - degree, 1)
        far = -sum(moment * z ** (count - 1 - k) for k, moment in enumerate(self._moments(count)))
        leading = coefficients(2 * self.a * far + self.b * z**count, z)[degree + count]
        return factored(leading / square[-1]) * self._square

    @cached_property
    def root(self) -> sp.Expr:
        """S. Each square root is cut exactly along one interval, and is real off it."""
        return self.b if self.a == 0 else self.amplitude * self._cuts

    @cached_property
    def _cuts(self) -> sp.Expr:
        z, above = self.z, sp.im(COMPLEX) >= 0

        def cut(lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
            """Imaginary on the interval, where it is the limit from above."""
            if lo == -sp.oo:
                return (
                    sp.Piecewise((sp.I, above), (-sp.I, True)) if hi == sp.oo else sp.sqrt(z - hi)
                )
            return (z - lo) * sp.sqrt((-1 if hi == sp.oo else z - hi) / (z - lo))

        return sp.Mul(*(cut(*ends) for ends in self.support))

    @cached_property
    def stieltjes(self) -> sp.Expr:
        """Of m's two forms, the one in which b and S do not cancel at infinity."""
        if self.a == 0:
            return -factored(self.c) / factored(self.b)
        z, far = self.z, self.amplitude * self.z ** len(self.support)
        return self._quotient(
            len(coefficients(self.b + far, z)) >= len(coefficients(far - self.b, z))
        )

    def _quotient(self, is_rationalised: bool) -> sp.Expr:
        """−2c/(b + S), or else (S − b)/(2a); but the other if only that has a value off the axis.

        Off the axis m is neither 0 nor infinite. So at a zero of c there the first form is 0/0,
        and at one of a the second may be.
        """
        a, b, c = map(factored, (self.a, self.b, self.c))
        first, second = (
            all(has_real_roots(coefficients(f, self.z)) for f, _ in factor_list(part, self.z))
            for part in (c, a)
        )
        if is_rationalised if first == second else first:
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
        """The poles of m and their masses, which are 0 where a pole is on the other root."""
        denominator = self.b if self.a == 0 else self.a
        return {
            pole: self._mass(pole, order)
            for factor, order in factor_list(denominator, self.z)
            if factor.has(self.z)
            for pole in self._roots(factor, "atoms", ordered=False)
        }

    def _mass(self, pole: sp.Expr, order: int) -> sp.Expr:
        """Put m = μ/(pole − z) in the equation, where a has a zero of this order."""

        def taylor(polynomial: sp.Expr, k: int) -> sp.Expr:
            if k < 0:
                return sp.S.Zero
            return factored(polynomial.diff(self.z, k).subs(self.z, pole) / sp.factorial(k))

        lowest = next((k for k in range(order + 1) if taylor(self.b, k) != 0), order)
        if self.a == 0 or lowest < order - 1:
            # The other root, if any, has a higher pole than a law can have. So b·m + c ≈ 0.
            return factored(taylor(self.c, lowest - 1) / taylor(self.b, lowest))
        # The masses of the two roots solve a μ² − b μ + c = 0, and the sign of S picks one.
        a, b, c = taylor(self.a, order), taylor(self.b, order - 1), taylor(self.c, order - 2)
        sides = (
            -1 if hi == sp.oo else 1 if lo == -sp.oo else 2 * pole - _sum(lo, hi)
            for lo, hi in self.support
        )
        sign = prod(map(_sign, [taylor(self.amplitude, order - 1), *sides]))
        return (b - sign * square_root(b**2 - 4 * a * c)) / (2 * a)


class UnboundedForm(StieltjesForm):
    """The same for a law with a tail. One value of m, at one value of any symbols, fixes the sign
    of S as long as the discriminant keeps its degree.
    """

    def __init__(
        self, equation: sp.Expr, m: sp.Symbol, z: sp.Symbol, witness: Mapping[sp.Symbol, sp.Expr]
    ) -> None:
        super().__init__(equation, m, z, lambda count: [])
        self._at, self._m = {**witness, COMPLEX: witness[z]}, witness[m]
        self._leading = coefficients(self.b**2 - 4 * self.a * self.c, z)[-1]

    @cached_property
    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        upper = sign_at(self._leading, self._at) == -1
        edges = [-sp.oo] * ((len(self._edges) + upper) % 2) + self._edges + [sp.oo] * upper
        return tuple(zip(edges[::2], edges[1::2], strict=True))

    @cached_property
    def amplitude(self) -> sp.Expr:
        size = square_root(sign_at(self._leading, self._at) * self._leading)
        amplitude = size / coefficients(self._square, self.z)[-1] * self._square
        agreement = ((2 * self.a * self._m + self.b) / (amplitude * self._cuts)).xreplace(self._at)
        return amplitude if complex(agreement).real > 0 else -amplitude

    @cached_property
    def stieltjes(self) -> sp.Expr:
        return self._quotient(is_rationalised=True)

    @cached_property
    def pdf(self) -> sp.Expr:
        inside = sp.Or(*(sp.And(self.z > lo, self.z < hi) for lo, hi in self.support))
        return sp.Piecewise((density(self.a, self.b, self.c), inside), (0, True))


def _sum(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """The sum of two edges, which needs no Min and Max if they are of the same two values."""
    is_pair = isinstance(low, sp.Min) and isinstance(high, sp.Max) and low.args == high.args
    return sp.Add(*low.args) if is_pair and len(low.args) == 2 else low + high


def _sign(expression: sp.Expr) -> sp.Expr:
    """The sign of a real expression, without its squares and its square roots."""
    factors = factor_list(sp.S(expression))
    return sp.sign(sp.Mul(*(f for f, k in factors if k % 2 and not f.is_Pow)))


def density(a: sp.Expr, b: sp.Expr, c: sp.Expr) -> sp.Expr:
    """Im m/π where the roots of a m² + b m + c are not real. It is the same on either branch."""
    return square_root((4 * a * c - b**2) / a**2) / (2 * sp.pi)


def has_odd_edges(equation: sp.Expr, m: sp.Symbol, z: sp.Symbol) -> bool:
    """Whether the roots of a quadratic equation branch at infinity, so that the law has a tail."""
    c, b, a = [*coefficients(equation, m), sp.S.Zero][:3]
    return len(coefficients(b**2 - 4 * a * c, z)) % 2 == 0
