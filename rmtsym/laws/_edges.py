"""The edges as roots of a polynomial, and the parameters at which they meet or cross a point.

Algebra gives a finite list of candidates, most of which belong to other branches of the curve.
The numerics, at one set of values, then say which belong to the law.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import combinations, pairwise
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_poly

from rmtsym._algebra.eliminate import discriminant, resultant
from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.radicals import roots
from rmtsym._algebra.ring import Ring, coefficients, factor_list
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.exact import listed, substitution, symbol
from rmtsym._core.precision import precision
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.node import M, Node, Values, Z
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import INFINITY

_MAX_TERMS, _MAX_BITS = 400, 400
_MAX_DEGREE = 64
_MAX_CANDIDATES = 60


def _discriminant(polynomial: sp.Expr, unknown: sp.Symbol) -> list[tuple[sp.Expr, int]]:
    if len(coefficients(polynomial, unknown)) < 3:
        return []
    terms = Ring([polynomial]).numerator(polynomial).coeffs()
    bits = max(c.height_bits() for c in terms)
    if len(terms) > _MAX_TERMS or bits > _MAX_BITS:
        raise TooLargeError(
            f"this needs the discriminant of a polynomial with {len(terms)} terms of up to {bits} "
            f"bits, and the limits are {_MAX_TERMS} and {_MAX_BITS}. support() needs none."
        )
    return discriminant(polynomial, unknown)


def _numeric(polynomial: sp.Expr, variable: sp.Symbol, values: Values) -> fmpq_poly:
    return fmpq_poly([to_rational(c.xreplace(values)) for c in coefficients(polynomial, variable)])


def _edges(node: Node) -> list[fmpq]:
    """The ends of the support's intervals, and the singular points inside them."""
    ends = (pair for s in node.support.spans for pair in ((s.low, s.start), (s.high, s.end)))
    inner = [x for x, growth in ends if (growth.k, growth.q) != (0, 1)]
    return [
        x
        for x in {*inner, *(x for pair in node.table.intervals for x in pair)}
        if abs(x) < INFINITY
    ]


def edge_factors(node: Node) -> list[sp.Expr]:
    """The irreducible polynomials in Z that have edges among their roots.

    At an edge two branches meet, or one runs off to infinity. With symbols, a factor at which the
    curve branches is kept even if it has no edge at the trial values, since it may at others.
    """
    if node.degree_bound > _MAX_DEGREE:
        raise TooLargeError(
            f"the equation of {node} may have degree {node.degree_bound}, and the limit "
            f"for its edges is {_MAX_DEGREE}. support() has no such limit."
        )
    branching = {f: k for f, k in _discriminant(node.curve, M) if f.has(Z)}
    poles = [f for f, _ in factor_list(coefficients(node.curve, M)[-1], Z) if f.has(Z)]
    values, trial = (
        generic_values(node.free_symbols, node.rebuilt) if node.free_symbols else ({}, node)
    )
    edges, floor = _edges(trial), rational(trial.solver.width) / 2**10
    kept: list[sp.Expr] = []
    for factor in dict.fromkeys([*branching, *poles]):
        p = _numeric(factor, Z, values)
        found = any(abs(p(x)) * 2**70 <= abs(p.derivative()(x)) * max(abs(x), floor) for x in edges)
        if not found and values and not {factor, -factor} & set(poles):
            curve = node.curve.xreplace(values)
            # Where two branches merely cross, the curve's other derivative vanishes too.
            found = (
                bool(branching[factor] % 2)
                or _numeric(resultant(curve, curve.diff(Z), M), Z, {}) % p != 0
            )
        if found and not {factor, -factor} & set(kept):
            kept.append(factor)
    return kept


def gap_transitions(node: Node, parameter: Any, at: Any) -> list[sp.Expr]:
    search = _Search(node, parameter, at)
    factors = edge_factors(node)
    meetings = [f for factor in factors for f, _ in _discriminant(factor, Z)]
    meetings += [resultant(f, g, Z) for f, g in combinations(factors, 2)]
    candidates = search.candidates(meetings)
    points = sorted({fmpq(0), *candidates})
    between = [
        points[0] * 2 - 1,
        *(_between(*pair) for pair in pairwise(points)),
        points[-1] * 2 + 1,
    ]
    counts = [search.measure(value, lambda law: len(law.table.intervals)) for value in between]
    changes = [
        v
        for v, (a, b) in zip(points, pairwise(counts), strict=True)
        if None not in (a, b) and a != b
    ]
    return [search.formula(candidates[v], v) if v in candidates else sp.S.Zero for v in changes]


def edge_crossings(node: Node, parameter: Any, point: sp.Expr, at: Any) -> list[sp.Expr]:
    search = _Search(node, parameter, at, point.free_symbols)
    candidates = search.candidates(f.xreplace({Z: point}) for f in edge_factors(node))

    def touches(value: fmpq) -> bool:
        x = to_rational(point.xreplace({**search.values, parameter: from_rational(value)}))
        return bool(
            search.measure(
                value,
                lambda law: any(
                    abs(float(e - x)) < 2.0**-40 * law.solver.width for e in _edges(law)
                ),
            )
        )

    return [search.formula(candidates[v], v) for v in sorted(candidates) if touches(v)]


def _between(low: fmpq, high: fmpq) -> fmpq:
    return rational(float(low + (high - low) * fmpq(47, 100)))


class _Search:
    """Along one parameter, with the other symbols held at some values."""

    def __init__(
        self, node: Node, parameter: Any, at: Any, extra: Iterable[sp.Symbol] = ()
    ) -> None:
        if symbol(parameter, "parameter") not in node.free_symbols:
            raise InvalidValueError(
                f"parameter must be one of the law's symbols ({listed(node.free_symbols)}), "
                f"got {parameter}."
            )
        others = (node.free_symbols | set(extra)) - {parameter}
        given = substitution({} if at is None else at, others)
        drawn = generic_values(
            (others | {parameter}) - given.keys(), lambda v: node.rebuilt({**v, **given})
        )[0]
        self.values = {s: v for s, v in {**drawn, **given}.items() if s != parameter}
        self.node, self.parameter = node, parameter

    def candidates(self, polynomials: Iterable[sp.Expr]) -> dict[fmpq, sp.Expr]:
        """The real roots, each with the irreducible polynomial that it came from."""
        found: dict[fmpq, sp.Expr] = {}
        for polynomial in polynomials:
            for factor, order in factor_list(polynomial, self.parameter) if polynomial != 0 else ():
                if order > 0 and factor.has(self.parameter):
                    if not factor.is_polynomial(self.parameter):
                        raise NoClosedFormError(
                            f"the law's equation is not a polynomial in {self.parameter}. Put in a "
                            f"new symbol for its root or function, with subs."
                        )
                    p = _numeric(factor, self.parameter, self.values)
                    with precision(100):
                        real = [rational(r) for r, _ in p.complex_roots() if r.imag == 0]
                    found |= dict.fromkeys([-p[0] / p[1]] if p.degree() == 1 else real, factor)
        if len(found) > _MAX_CANDIDATES:
            raise TooLargeError(
                f"there are {len(found)} values of {self.parameter} to try, and the limit is "
                f"{_MAX_CANDIDATES}."
            )
        return found

    def measure(self, value: fmpq, quantity: Callable[[Node], Any]) -> Any:
        """Something of the law at one value of the parameter, or None if it is no law there."""
        with suppress(InvalidValueError):
            own = substitution({self.parameter: from_rational(value)}, [self.parameter])
            law = self.node.rebuilt({**self.values, **own})
            return quantity(law) if law.table.intervals else None
        return None

    def formula(self, factor: sp.Expr, value: fmpq) -> sp.Expr:
        options: Mapping[sp.Expr, float] = {
            root: abs(complex(root.xreplace(self.values)) - float(value))
            for root in roots(factor, self.parameter) or ()
        }
        if not options:
            raise NoClosedFormError(
                f"{self.parameter} is a root of {factor}, which has no formula. Give the "
                f"other symbols rational values, with subs."
            )
        nearest = min(options, key=options.__getitem__)
        return nearest.replace(sp.Abs, lambda inner: inner * sp.sign(inner.xreplace(self.values)))
