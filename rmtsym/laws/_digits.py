"""pdf, cdf and stieltjes with ``dps=``: exact points in, mpmath numbers out."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from math import lcm
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import fmpq
from mpmath.libmp import dps_to_prec, from_rational
from mpmath.libmp import to_rational as mpf_as_ratio

from rmtsym._algebra.numbers import to_rational
from rmtsym._core.arrays import complex_array, real_array
from rmtsym._core.errors import ConvergenceError, InvalidValueError, TooLargeError
from rmtsym._core.exact import exact, integer
from rmtsym._nodes.expressions.node import thorough
from rmtsym._nodes.node import Node, in_doubles
from rmtsym._numerics.density.support import INFINITY
from rmtsym._numerics.newton import multiprecision
from rmtsym._numerics.newton.certify import Solutions

_MAX_DPS = 300
_SPARE = 12  # bits


def evaluate(node: Node, quantity: str, points: Any, dps: Any) -> Any:
    if (dps := integer(dps, "dps", least=1)) > _MAX_DPS:
        raise TooLargeError(f"dps is {dps}, and the limit is {_MAX_DPS}.")
    if in_doubles(node) and in_doubles(node := thorough(node)):
        raise TooLargeError(
            f"{node} is solved in double precision only, so it has no dps=. Leave dps out."
        )
    bits = dps_to_prec(dps)

    def rounded(value: fmpq) -> Any:
        return from_rational(int(value.p), int(value.q), bits, "n")

    def one(point: Any) -> Any:
        x, y = _parts(point)
        if quantity == "stieltjes":
            real, imaginary = _cauchy(node, x, abs(y), bits + _SPARE)
            return mpmath.mp.make_mpc((rounded(-real), rounded(imaginary if y < 0 else -imaginary)))
        value = (_pdf if quantity == "pdf" else _cdf)(node, x, bits + _SPARE)
        return mpmath.inf if value == INFINITY else mpmath.mp.make_mpf(rounded(value))

    check: Callable[..., np.ndarray] = complex_array if quantity == "stieltjes" else real_array
    result = np.empty(check(points, "z" if quantity == "stieltjes" else "x").shape, dtype=object)
    given: Any = (
        points if isinstance(points, np.ndarray | np.generic) else np.array(points, dtype=object)
    )
    for index in np.ndindex(result.shape):
        result[index] = one(given[index])
    return result[()]


def _parts(point: Any) -> tuple[fmpq, fmpq]:
    """A number with many digits is taken as it is, and a float as a law's parameter would be."""

    def part(value: Any) -> fmpq:
        if hasattr(value, "_mpf_") and not isinstance(value, sp.NumberSymbol):
            return fmpq(*map(int, mpf_as_ratio(value._mpf_)))
        return to_rational(exact(Fraction(value) if isinstance(value, Decimal) else value, "x"))

    parts = point.as_real_imag() if isinstance(point, sp.Expr) else (point.real, point.imag)
    return part(parts[0]), part(parts[1])


def _atoms(node: Node) -> dict[fmpq, fmpq]:
    return {to_rational(x): to_rational(mass) for x, mass in node.atoms.items()}


def _solved(node: Node, x: fmpq, y: float = 0.0, density: float | None = None) -> Solutions:
    return Solutions(node.system, np.array([x]), np.array([y])).certify(
        value=2.0**-150, density=density
    )


def _cauchy(node: Node, x: fmpq, y: fmpq, bits: int) -> tuple[fmpq, fmpq]:
    atoms = _atoms(node)
    if not (y == 0 and x in atoms):
        if node.masses:
            shares = {t: mass / ((x - t) ** 2 + y**2) for t, mass in atoms.items()}
            return sum(s * (x - t) for t, s in shares.items()), -y * sum(shares.values())
        solved = _solved(node, x, float(y))
        if solved.cauchy[0] == 0:
            return fmpq(0), fmpq(0)
        if np.isfinite(solved.cauchy[0]):
            real, imaginary = multiprecision.cauchy(solved, y, bits)
            return real, fmpq(0) if solved.singular[0] else imaginary
    raise InvalidValueError(
        f"z = {float(x)} is an atom, or a point where the density blows up, so the transform is "
        f"infinite there. Move z off it."
    )


def _pdf(node: Node, x: fmpq, bits: int) -> fmpq:
    solved = None if node.masses or x in _atoms(node) else _solved(node, x, density=2.0**-30)
    if solved is not None and solved.in_gap[0]:
        return fmpq(0)
    if solved is None or solved.singular[0]:
        rough = node.table.pdf(np.array(float(x)))
        if 0 < rough < np.inf:
            raise ConvergenceError(
                f"the transform is singular at x = {float(x)}, so the density there is known only "
                f"as a double. Leave dps out, or move x."
            )
        return INFINITY if rough else fmpq(0)
    smallness = int(np.log2(abs(solved.cauchy[0] / solved.cauchy[0].imag))) + 1
    return -multiprecision.cauchy(solved, fmpq(0), bits + smallness)[1] / to_rational(sp.pi)


def _cdf(node: Node, x: fmpq, bits: int) -> fmpq:
    atoms, spans = _atoms(node), node.support.spans
    if not spans:
        return sum((mass for t, mass in atoms.items() if t <= x), fmpq(0))
    solved, rough = None if x in atoms else _solved(node, x), np.array(float(x))
    outside = solved is None or solved.in_gap[0] or solved.singular[0]
    blurred = any(0 < abs(x - t) <= abs(x) / 2**50 for t in atoms)  # a double cannot tell the side
    if outside and not blurred and 0 in (node.table.cdf(rough), node.table.sf(rough)):
        return fmpq(int(node.table.cdf(rough) > 0.5))
    ends = [pair for s in spans for pair in ((s.low, s.start), (s.high, s.end))]
    here = [
        g.q * (4 if g.k == 0 or g.rough else 1) for t, g in ends if abs(t - x) <= abs(x) / 2**80
    ]
    # At a jump of the density Re G has a logarithm, which a high power flattens.
    near = lcm(*here) if here and (solved is None or solved.stopped_above[0]) else 1
    far = lcm(*(g.q * (1 + 3 * g.rough) for _, g in ends if g.q < 0))
    finite = [t for t, _ in ends if abs(t) < INFINITY] + [*atoms, *node.system.hull]
    reach = 2 * float(max(abs(t - x) for t in finite))
    # Beside an edge the mass is about the density times the distance over which that changes.
    extra = 8
    if (
        solved is not None
        and not outside
        and (slope := abs(solved.cauchy[0] * solved.log_slope[0]))
    ):
        extra += max(0, int(-np.log2(solved.cauchy[0].imag ** 2 / slope)))
    while True:  # the error is absolute, so a small mass needs more bits
        mass = multiprecision.mass_below(node.system, x, reach, (near, -far), bits + extra)
        mass += atoms.get(x, fmpq(0)) / 2
        if mass * 2**extra >= 1 or extra > 1000:
            return mass
        extra = max(2 * extra, mass.q.bit_length() - mass.p.bit_length() + 2)
