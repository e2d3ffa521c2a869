"""Exact constants, such as √2 and π, as FLINT's rationals."""

import sympy as sp
from flint import fmpq

from rmtsym._core.precision import MPMATH_LOCK

BITS = 1400  # far beyond anything that the numerics resolve
_DIGITS = int(BITS * 0.302)


def to_rational(number: sp.Expr) -> fmpq:
    """A real number: exactly if it is rational, and otherwise to `BITS` bits."""
    if not number.is_Rational:
        with MPMATH_LOCK:
            value = number.evalf(_DIGITS, maxn=4 * _DIGITS).as_real_imag()[0]
        # A sum that is zero without looking so evaluates to a Float with no correct digit.
        number = sp.Rational(value) if value.is_comparable else sp.S.Zero
    return fmpq(int(number.p), int(number.q))


def from_rational(number: fmpq) -> sp.Rational:
    return sp.Rational(int(number.p), int(number.q))
