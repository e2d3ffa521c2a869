"""The bridge between sympy's expressions and FLINT's polynomials.

FLINT is hundreds of times faster at resultants and factors, and knows only variables. So whatever
in an expression is not a rational number, a sum, a product or a power becomes a variable: a symbol,
π, √2. Where both ε and √ε occur the variable is √ε. Relations such as (√2)² = 2 come back into
force when a result returns to sympy.

FLINT's exponents and coefficients are converted on the way out. Unless sympy is itself running on
FLINT, it takes one of its integers for a float.
"""

from collections.abc import Iterable, Sequence
from math import lcm, prod
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx, fmpq_poly

from rmtsym._algebra.numbers import from_rational

Polynomial = Any  # flint.fmpq_mpoly


class Ring:
    """Polynomials in which some expressions can be written.

    The first variables are the ``leading`` symbols. With ``inverses`` a denominator is a variable
    too, which suits series, where nothing is ever factored.
    """

    def __init__(
        self,
        expressions: Iterable[sp.Expr],
        leading: Sequence[sp.Symbol] = (),
        inverses: bool = False,
    ) -> None:
        self._inverses = inverses
        self._roots = {(symbol, 1): 1 for symbol in leading}  # (base, ±1) -> order of its root
        for expression in expressions:
            self._scan(expression)
        keys = list(self._roots)
        keys[len(leading) :] = sorted(keys[len(leading) :], key=sp.default_sort_key)
        self.generators = [
            base ** sp.Rational(sign, self._roots[base, sign]) for base, sign in keys
        ]
        self._context = fmpq_mpoly_ctx.get(("v", max(len(keys), 1)), "lex")
        self._variables = dict(zip(keys, self._context.gens(), strict=False))
        self.one = self._context.constant(1)

    def _parts(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Rational, bool]:
        """A power's base and exponent, and whether the base is to be opened up."""
        is_power = expression.is_Pow and expression.exp.is_Rational
        base, exponent = expression.args if is_power else (expression, sp.S.One)
        whole = exponent.is_Integer and (exponent > 0 or not self._inverses)
        return base, exponent, whole and base.is_Add

    def _key(self, base: sp.Expr, exponent: sp.Rational) -> tuple[sp.Expr, int]:
        return base, -1 if self._inverses and exponent < 0 else 1

    def _scan(self, expression: sp.Expr) -> None:
        if expression.is_Add or expression.is_Mul:
            for argument in expression.args:
                self._scan(argument)
        elif not expression.is_Rational:
            base, exponent, opened = self._parts(expression)
            if opened:
                self._scan(base)
            else:
                key = self._key(base, exponent)
                self._roots[key] = lcm(self._roots.get(key, 1), exponent.q)

    def fraction(self, expression: sp.Expr) -> tuple[Polynomial, Polynomial]:
        """The numerator and denominator, which may have a common factor."""
        if expression.is_Rational:
            return self.one * fmpq(int(expression.p), int(expression.q)), self.one
        if expression.is_Mul:
            tops, bottoms = zip(*map(self.fraction, expression.args), strict=True)
            return prod(tops), prod(bottoms)
        if expression.is_Add:
            top, bottom = 0 * self.one, self.one
            for p, q in map(self.fraction, expression.args):
                common = bottom.gcd(q)
                top, bottom = top * (q / common) + p * (bottom / common), bottom * (q / common)
            return top, bottom
        base, exponent, opened = self._parts(expression)
        if opened:
            pair, power = self.fraction(base), int(exponent)
        else:
            key = self._key(base, exponent)
            pair, power = (
                (self._variables[key], self.one),
                int(exponent * key[1] * self._roots[key]),
            )
        top, bottom = pair if power > 0 else pair[::-1]
        return top ** abs(power), bottom ** abs(power)

    def numerator(self, expression: sp.Expr) -> Polynomial:
        """The numerator in lowest terms."""
        top, bottom = self.fraction(expression)
        return top / top.gcd(bottom)

    def related(self, polynomial: Polynomial) -> sp.Expr:
        """Back to sympy, and multiplied out again where the variables' relations have made sums."""
        is_plain = all(isinstance(g, sp.Symbol | sp.CRootOf) for g in self.generators)
        return self.expression(polynomial) if is_plain else sp.expand(self.expression(polynomial))

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        """Back to sympy, expanded in the generators."""
        return sp.Add(
            *(
                sp.Mul(
                    from_rational(c),
                    *(g ** int(k) for g, k in zip(self.generators, powers, strict=False) if k),
                )
                for powers, c in polynomial.terms()
            )
        )

    def factors(self, polynomial: Polynomial) -> list[tuple[sp.Expr, int]]:
        """The constant and the irreducible factors, with their multiplicities."""
        constant, factors = polynomial.factor()
        return [(from_rational(constant), 1), *((self.expression(f), int(k)) for f, k in factors)]


def matrix_product(
    a: Sequence[Sequence[Polynomial]], b: Sequence[Sequence[Polynomial]]
) -> list[list[Polynomial]]:
    """Of matrices as lists of rows. numpy would take a polynomial for a sequence."""
    columns = [*zip(*b, strict=True)]
    return [
        [
            sum((x * y for x, y in zip(row, column, strict=True) if x and y), 0 * row[0])
            for column in columns
        ]
        for row in a
    ]


def factor_list(expression: sp.Expr, *leading: sp.Symbol) -> list[tuple[sp.Expr, int]]:
    """The factors of a rational expression. Those of the denominator have negative powers."""
    ring = Ring([expression], leading)
    top, bottom = ring.fraction(expression)
    common = top.gcd(bottom)
    return ring.factors(top / common) + [(f, -k) for f, k in ring.factors(bottom / common)]


def factored(expression: sp.Expr) -> sp.Expr:
    """An expression as a product, such as (√c − 1)² for c − 2√c + 1. A number is just expanded."""
    if expression.is_number:
        reduced = _in_its_field(expression)
        return sp.expand(expression) if reduced is None else reduced
    factors = factor_list(expression)
    if _vanishes_by_a_relation([f for f, k in factors if k > 0]):
        return sp.S.Zero
    return sp.Mul(*(f**k for f, k in factors))


def _vanishes_by_a_relation(factors: Sequence[sp.Expr]) -> bool:
    """Whether a product is 0 by what FLINT does not know, as (a − |a|)(a + |a|) is."""
    ring = Ring(factors)
    related = [g for g in ring.generators if not g.as_base_exp()[0].is_Symbol]
    parts = [ring.fraction(f)[0] for f in factors if related and f.is_Add and f.has(*related)]
    if not parts or _is_nonzero_somewhere(ring, parts):
        return False
    return bool(sp.expand(ring.expression(prod(parts))) == 0)


def some_point(symbols: Iterable[sp.Symbol], size: Any = 1) -> dict[sp.Symbol, sp.Expr]:
    """Distinct values of about this size, with the signs that the symbols declare."""
    point = {}
    for k, s in enumerate(sorted(symbols, key=sp.default_sort_key)):
        value = sp.Integer(5 + 4 * k * k) * (1 if s.is_integer else sp.S(size) / 13)
        point[s] = -value if s.is_nonpositive else value
    return point


def _is_nonzero_somewhere(ring: Ring, parts: Sequence[Polynomial]) -> bool:
    """Whether doubles show that at one point, which is far quicker than multiplying out."""
    point = some_point(sp.Tuple(*ring.generators).free_symbols)
    try:
        values = [complex(generator.xreplace(point)) for generator in ring.generators]
        rows = [
            [float(c) * prod(map(pow, values, map(int, powers))) for powers, c in part.terms()]
            for part in parts
        ]
    except (TypeError, ValueError, OverflowError):  # a generator that has no value there
        return False
    return all(abs(sum(row)) > 1e-11 * sum(map(abs, row)) for row in rows)


def _in_its_field(number: sp.Expr) -> sp.Expr | None:
    """A rational function of one isolated root, as a polynomial of lower degree than the root's."""
    if not number.has(sp.CRootOf):
        return None
    ring = Ring([number])
    if len(ring.generators) > 1 or not isinstance(root := ring.generators[0], sp.CRootOf):
        return None
    modulus = fmpq_poly([int(c) for c in root.poly.all_coeffs()[::-1]])
    top, bottom = (
        sum((fmpq_poly([0] * int(k) + [c]) for (k,), c in part.terms()), fmpq_poly())
        for part in ring.fraction(number)
    )
    reduced = top * bottom.xgcd(modulus)[1] % modulus
    return sp.Add(*(from_rational(c) * root**k for k, c in enumerate(reduced.coeffs())))


def coefficients(polynomial: sp.Expr, variable: sp.Symbol) -> list[sp.Expr]:
    """The coefficients of a polynomial in one variable, from the lowest degree up."""
    ring = Ring([polynomial], [variable], inverses=True)
    return trimmed([*map(ring.related, by_degree(ring.fraction(polynomial)[0], 0))], 0)


def degree(polynomial: sp.Expr, variable: sp.Symbol) -> int:
    """In one variable. sympy's own takes seconds for a long polynomial."""
    ring = Ring([polynomial], [variable], inverses=True)
    return int(ring.fraction(polynomial)[0].degrees()[0])


def by_degree(polynomial: Polynomial, index: int) -> list[Polynomial]:
    """The coefficients of one of FLINT's polynomials in one variable, from the lowest degree up."""
    variable, found = polynomial.context().gen(index), list[Polynomial]()
    while polynomial or not found:
        polynomial, lowest = divmod(polynomial, variable)
        found.append(lowest)
    return found


def trimmed(terms: list[Any], zero: Any) -> list[Any]:
    """Without the leading coefficients that have cancelled by a relation such as (√2)² = 2."""
    while len(terms) > 1 and terms[-1] == zero:
        terms.pop()
    return terms
