"""Assertions for users' own tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import listed, substitution
from rmtsym._core.model import Model
from rmtsym._core.types import Seed, Substitution
from rmtsym._numerics.system import DOUBLE
from rmtsym.laws import Law
from rmtsym.laws._internal import solver
from rmtsym.planar import PlaneLaw
from rmtsym.verification import Report, verify
from rmtsym.verification._regimes import Comparison

__all__ = ["assert_verified", "check_law"]


def assert_verified(
    subject: Law | PlaneLaw | Model,
    *arguments: int | Seed,
    tolerance: float | None = None,
    **options: object,
) -> Report:
    """Run `verify`, and raise an AssertionError with its table unless it passes.

    Parameters
    ----------
    subject : Law, PlaneLaw or Model
        What to verify.
    *arguments : tuple
        The positional arguments of `~rmtsym.verify`: ``n``, ``trials`` and ``rng``.
    tolerance : float, optional
        The relative error that every check must be able to see. Without it, a pass may be weak.
    **options : dict
        The keywords of `~rmtsym.verify`, such as ``n``, ``rng`` and ``against``.

    Returns
    -------
    Report
        The report of a verification that passed.

    Raises
    ------
    AssertionError
        If theory and simulation disagree.
    ValueError
        If the tolerance is out of reach. The message says what it would take.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> assert_verified(rmt.MarchenkoPastur(2), tolerance=0.05, rng=0).resolution < 0.05
    True
    """
    __tracebackhide__ = True
    run: Callable[..., Report] = verify  # which checks its own arguments
    report = run(subject, *arguments, tolerance=tolerance, **options)
    if not report.passed:
        raise AssertionError(f"theory and simulation disagree\n{report}")
    return report


def check_law(law: Law, *, at: Iterable[Substitution] = ()) -> None:
    """Raise an AssertionError unless a law's exact and numerical answers agree with each other.

    For a law without symbols it checks the total mass, the sign of Im m, the decay of m, m against
    the integral of the density, cdf against ppf and, for a bounded law, the first six moments by
    series against quadrature.

    For a law with symbols it takes each formula that the law gives: three moments, the variance,
    the support, the atoms, the density and the three transforms. It compares them with the numbers
    that the law has after `subs`, on both sides of every transition and on it, and for both signs
    of a symbol that may have either. It draws no matrices.

    Parameters
    ----------
    law : Law
        The law to check.
    at : list of dict, optional
        More values of all the symbols, at which to compare the formulas too.

    Returns
    -------
    None
        If all the answers agree.

    Raises
    ------
    AssertionError
        If two answers differ. The message gives both, and the values of the symbols.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> check_law(rmt.Atoms([-1, 1]) + rmt.Semicircle(0.5))
    >>> c = sp.Symbol("c")
    >>> check_law(rmt.MarchenkoPastur(c) ** -1, at=[{c: 0.99}])
    """
    __tracebackhide__ = True
    if not isinstance(law, Law):
        raise InvalidTypeError(f"check_law takes a law, got {shown(law)}.")
    given = [
        substitution(values, law.free_symbols)
        for values in ([at] if isinstance(at, Mapping) else at)
    ]
    if not law.free_symbols:
        return _check_numbers(law)
    comparison = Comparison(law)
    if not (members := [*((values, law.subs(values)) for values in given), *comparison.members()]):
        raise InvalidValueError(
            f"no values of {listed(law.free_symbols)} were found at which {law} is a law. Pass "
            f"some as at=."
        )
    for values, member in members:
        comparison.check(values, member)
    return None


def _check_numbers(law: Law) -> None:
    __tracebackhide__ = True
    numbers = solver(law, "check_law")

    def require(holds: Any, what: str) -> None:
        if not np.all(holds):
            raise AssertionError(f"{law}: {what}")

    bounded = numbers.bounded
    # A law that is solved in doubles alone promises fewer digits.
    slack = 1000 if numbers.max_bits == DOUBLE else 1
    for k in range(7 if bounded else 1):
        exact = float(law.moment(k))
        integral, size = law.expect(lambda x, k=k: x**k), law.expect(lambda x, k=k: abs(x) ** k)
        name = f"moment {k}" if k else "the mass"
        require(
            abs(integral - exact) <= slack * 1e-11 * size,
            f"{name} is {exact!r}, but {integral!r} by quadrature",
        )

    p = (np.arange(20) + 0.47) / 20
    x, (low, high) = law.ppf(p), law.ppf([0, 1] if bounded else [0.1, 0.9])
    step = 4 * np.spacing(np.abs(x))
    require(law.cdf(x - step) - 1e-13 <= p, "cdf exceeds p just below ppf(p)")
    require(law.cdf(x + step) + 1e-13 >= p, "cdf falls short of p at ppf(p)")
    require(abs(law.cdf(x) + law.sf(x) - 1) <= slack * 1e-14, "cdf and sf do not add up to 1")

    width, radius = high - low or 1.0, max(abs(low), abs(high)) or 1.0
    z = x[:, None] + 1j * width * np.array([1, 1e-3, 1e-9])
    m = law.stieltjes(z)
    require(m.imag > 0, "Im m is not positive in the upper half plane")
    far = (1e7 if bounded else 1e70) * radius * np.exp(1j * np.array([0.1, 1.5, 3]))
    require(abs(far * law.stieltjes(far) + 1) < 2e-7, "m does not decay like -1/z")
    for point, value in zip(z[::6, 0], m[::6, 0], strict=True):
        integral = law.expect(lambda t, point=point: 1 / (t - point))
        close = abs(integral - value) <= (slack * 1e-11 + 1e-15 * radius / width) * abs(value)
        require(close, f"m({point}) is {value}, but {integral} by quadrature")
