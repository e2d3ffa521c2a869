"""A law's formulas against the numbers that `subs` gives, in every regime of its symbols."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.conditions import near
from rmtsym._algebra.walls import singular_parts
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._numerics.density.quadrature import moment
from rmtsym._numerics.density.support import as_float
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits, solver

Assignment = Mapping[sp.Symbol, sp.Expr]

_X, _Z, _W = sp.Dummy("x", real=True), sp.Dummy("z"), sp.Dummy("w")
_ORDERS = (1, 2, 3)
_TOLERANCE = 1e-7  # a formula of another regime is wrong in its first digits
_FAR = 50  # radii: the series of R and S converge at the w that belongs to such a z
_DRAWN = 4  # sets of values that owe nothing to the law's own account of its regimes
_TRIES = 40  # at such a set

_FORMULAS: dict[str, Callable[[Law], Any]] = {
    **{f"moment({k})": lambda law, k=k: law.moment(k) for k in _ORDERS},
    "var": lambda law: law.var(),
    "support": lambda law: sp.Tuple(*law.support()),
    "atoms": lambda law: sp.Tuple(*law.atoms().items()),
    "stieltjes": lambda law: law.stieltjes(_Z),
    "pdf": lambda law: law.pdf(_X),
    "r_transform": lambda law: law.r_transform(_W),
    "s_transform": lambda law: law.s_transform(_W),
}


class Comparison:
    """Holds the formulas that a law gives, and counts how each fared at each set of values.

    A formula is ``right``, or ``silent`` where none of its conditions holds. One that the law does
    not give at all is ``refused``. A wrong one raises an AssertionError.
    """

    def __init__(self, law: Law) -> None:
        self.law, self.tally = law, Counter[str]()
        self.formulas: dict[str, sp.Basic] = {}
        for name, derive in _FORMULAS.items():
            try:
                self.formulas[name] = derive(law)
            except (NoClosedFormError, TooLargeError, InvalidValueError):
                self.tally["refused"] += 1

    def members(
        self, limit: int | None = None, drawn: int = _DRAWN
    ) -> list[tuple[Assignment, Law]]:
        """Accepted values on each side of every transition and on it, and the law at each.

        There are at most ``limit`` of those, and then some that are ``drawn`` blindly.
        """
        formulas = sp.Tuple(*self.formulas.values())
        switches = [*(r.lhs - r.rhs for r in formulas.atoms(sp.Rel)), *singular_parts(formulas)]
        own = [e for e in switches if not e.has(_X, _Z, _W, sp.oo, -sp.oo)]
        points, draw = Traits(self.law).family.points(own), random.Random(0)
        draw.shuffle(points)
        return [
            *islice(self._accepted(points), limit),
            *islice(self._accepted(_blind(self.law.free_symbols, draw)), drawn),
        ]

    def _accepted(self, points: Iterable[Assignment]) -> Iterator[tuple[Assignment, Law]]:
        for values in points:
            with suppress(InvalidValueError):
                member = self.law.subs(values)
                member.moment(0)  # a product that may have no real spectrum says so only now
                yield values, member

    def check(self, values: Assignment, member: Law) -> None:
        """``member`` is the law at the values."""
        numbers = _Numbers(member)
        for name, formula in self.formulas.items():
            own = formula.subs(values)
            parts = zip(sp.flatten([formula]), sp.flatten([own]), strict=False)  # as of a support
            is_silent = all(isinstance(f, sp.Piecewise) and part is sp.nan for f, part in parts)
            for place, (given, true, scale) in numbers.pairs(name, own):
                if given is None and is_silent:
                    self.tally["silent"] += 1
                elif given is not None and agree(given, true, scale):
                    self.tally["right"] += 1
                else:
                    raise AssertionError(
                        f"{self.law}: at {dict(values)}, the formula for {name} gives "
                        f"{given}{place}, but the law has {true}. The formula is {formula}."
                    )


# Where a formula was tried; and its value, the law's, and their scale.
Comparand = tuple[str, tuple[Any, Any, float]]


class _Numbers:
    """What a law without symbols has by its numerics alone: no series and no closed form."""

    def __init__(self, law: Law) -> None:
        self._law, self._table, self._traits = law, solver(law, "check_law").table, Traits(law)
        self._radius = float(np.abs(law.ppf([0.02, 0.98])).max()) or 1.0
        self._ends = [as_float(x) for interval in self._table.intervals for x in interval]

    def pairs(self, name: str, formula: sp.Basic) -> Iterator[Comparand]:
        if name.startswith("moment"):
            return self._moment(int(name[7:-1]), formula)
        return getattr(self, f"_{name}")(formula)

    def _moment(self, order: int, formula: sp.Expr) -> Iterator[Comparand]:
        true = moment(self._table, order) if self._traits.has_moment(order) else np.inf
        yield "", (value(formula), true, self._radius**order)

    def _var(self, formula: sp.Expr) -> Iterator[Comparand]:
        has_variance = self._traits.has_moment(2)
        mean, square = (moment(self._table, k) for k in (1, 2)) if has_variance else (0, np.inf)
        yield "", (value(formula), square - mean**2, self._radius**2)

    def _support(self, formula: sp.Tuple) -> Iterator[Comparand]:
        ends = [value(end) for interval in formula for end in interval]
        if None in ends:
            yield "", (None, self._ends, 1)
            return
        yield "", (_joined(np.array(ends).real), _joined(self._ends), self._radius)

    def _atoms(self, formula: sp.Tuple) -> Iterator[Comparand]:
        masses = [(value(x), value(mass)) for x, mass in formula]
        true = [(float(x), float(mass)) for x, mass in self._table.atoms.items()]
        if any(mass is None or (x is None and mass) for x, mass in masses):
            yield "", (None, true, 1)
            return

        def near_to(place: Any, atoms: Iterable[tuple[Any, Any]]) -> complex:
            return sum(mass for x, mass in atoms if mass and agree(x, place, 1e-5 * self._radius))

        for place in {x for x, mass in [*masses, *true] if mass}:
            yield f" at {place}", (near_to(place, masses), near_to(place, true), 1)

    def _stieltjes(self, formula: sp.Expr) -> Iterator[Comparand]:
        for z in self._law.ppf([0.1, 0.5, 0.9]) + self._radius * np.array([0.013j, -0.7j, 3j]):
            yield f" at z = {z}", (value(formula, _Z, z), self._law.stieltjes(z), 0)

    def _pdf(self, formula: sp.Expr) -> Iterator[Comparand]:
        ends = np.unique(
            np.clip([-np.inf, *self._ends, np.inf], -1e3 * self._radius, 1e3 * self._radius)
        )
        for x in ends[:-1] + np.minimum(np.diff(ends), self._radius) * 0.3719:
            yield f" at x = {x}", (value(formula, _X, x), self._law.pdf(x), 1e-9 / self._radius)

    def _r_transform(self, formula: sp.Expr) -> Iterator[Comparand]:
        if self._table.is_bounded:
            z = _FAR * self._extent * (0.6 + 0.8j)
            m = self._law.stieltjes(z)
            yield f" at w = {-m}", (value(formula, _W, -m), z + 1 / m, self._extent)

    def _s_transform(self, formula: sp.Expr) -> Iterator[Comparand]:
        share = abs(moment(self._table, 1)) / self._extent if self._table.is_bounded else 0
        if share > 1 / _FAR:
            z = _FAR * self._extent / share * (0.6 + 0.8j)
            w = -z * self._law.stieltjes(z) - 1
            yield f" at w = {w}", (value(formula, _W, w), (1 + w) / (w * z), 0)

    @property
    def _extent(self) -> float:
        return float(np.abs(self._law.ppf([0, 1])).max()) or 1.0


def value(formula: sp.Expr, variable: sp.Symbol | None = None, at: Any = None) -> complex | None:
    """A formula's value, or None if it has none."""
    point = {variable: sp.Float(at.real, 30) + sp.I * sp.Float(at.imag, 30)} if variable else {}
    formula = near(formula, point) if formula.has(sp.Piecewise) else formula
    if formula.has(sp.nan):
        return None
    if formula.has(sp.zoo):
        return np.inf
    return float(formula) if formula in (sp.oo, -sp.oo) else complex(formula.evalf(20, subs=point))


def agree(given: Any, true: Any, scale: float) -> bool:
    """To `_TOLERANCE` of the true value, or of the scale if that is larger."""
    if np.shape(given) != np.shape(true):
        return False
    if np.ndim(true) == 0 and np.isinf(true):
        return bool(np.isinf(given))  # a pole has no sign
    return bool(np.allclose(given, true, rtol=_TOLERANCE, atol=_TOLERANCE * scale))


def _joined(ends: Iterable[float]) -> list[float]:
    """The ends of some intervals, without empty ones, and with those that touch made one."""
    kept: list[float] = []
    for end in ends:
        kept = kept[:-1] if kept and np.isclose(kept[-1], end, rtol=1e-12, atol=0) else [*kept, end]
    return kept


def _blind(symbols: Iterable[sp.Symbol], draw: random.Random) -> Iterator[Assignment]:
    """Sets of values in pairs, on the two sides of 1 and, where they may be, of 0."""
    for _ in range(_TRIES):
        pair: tuple[dict, dict] = {}, {}
        for symbol in sorted(symbols, key=sp.default_sort_key):
            size = sp.Rational(f"{10 ** draw.uniform(-1, 1):.3g}")
            for values, own in zip(
                pair, (size, sp.Rational(f"{1 / float(size):.3g}")), strict=True
            ):
                signs = [-1] if symbol.is_nonpositive else [1] if symbol.is_nonnegative else [-1, 1]
                values[symbol] = draw.choice(signs) * (
                    sp.ceiling(own) if symbol.is_integer else own
                )
        yield from pair
