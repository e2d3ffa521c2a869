"""A matrix whose eigenvalues have a density that the user gave."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import numpy as np
import sympy as sp
from flint import fmpq
from sympy.codegen.rewriting import expm1_opt, log1p_opt, optimize

from rmtsym._algebra.integrals import integral
from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.lambdify import vectorised
from rmtsym._core.printing import escaped, plain
from rmtsym._nodes.functions import real_values
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import Node, Printer, Values, Z, call
from rmtsym._nodes.tabulated import Tabulated
from rmtsym._numerics.density import given
from rmtsym._numerics.density.panels import Panel
from rmtsym._numerics.density.quadrature import integrate
from rmtsym._numerics.density.support import INFINITY
from rmtsym._numerics.explicit import TableSolver
from rmtsym._numerics.solver import Solver

_AGREEMENT = 1e-9  # between an exact moment and quadrature, over the mean of |x|ᵏ
_MAX_EXACT_ORDER = 40


@dataclass(frozen=True)
class _Density(Tabulated, Leaf):
    """A diagonal matrix of evenly spaced quantiles."""

    panels: Sequence[Panel] = field(compare=False, repr=False)

    @cached_property
    def solver(self) -> Solver:
        return TableSolver(lambda: given.tabulate([*self.panels]), given.ACCURACY)

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return {}

    @property
    def is_invariant(self) -> bool:
        return False

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return self.table.ppf((np.arange(n) + 0.5) / n)

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.diag(self.eigenvalues(n, rng, entries))


@dataclass(frozen=True)
class SampledDensity(_Density):
    """A density that was a Python function. Only its panels are kept, so it can be pickled."""

    digest: str
    source: str = field(compare=False)  # for display

    @classmethod
    def of(cls, panels: Sequence[Panel], source: str) -> Node:
        digest = sha256(b"".join(repr(p[:-1]).encode() + p.series.tobytes() for p in panels))
        return cls(tuple(panels), digest.hexdigest(), source)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return ()

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return SampledDensity(self.panels, self.digest, self.source) if fresh else self

    def text(self, show: Printer) -> str:
        return self.source if show is plain else rf"\text{{{escaped(self.source)}}}"


@dataclass(frozen=True)
class FormulaDensity(_Density):
    """A density that is a sympy expression in Z. With symbols it is checked by `subs`."""

    formula: sp.Expr
    low: sp.Expr
    high: sp.Expr

    @classmethod
    def checked(cls, formula: sp.Expr, low: sp.Expr, high: sp.Expr, **tag: int) -> Node:
        if (high - low).is_extended_positive is False:
            raise InvalidValueError(
                f"support must be (low, high) with low below high, got ({low}, {high})."
            )
        if sp.Tuple(formula, low, high).free_symbols - {Z}:
            return cls((), formula, low, high, **tag)
        function = vectorised([Z], optimize(formula, [expm1_opt, log1p_opt]))  # which do not cancel
        panels = given.fitted(lambda x: real_values(function(x)), *ends(low, high), "density")
        return cls(tuple(panels), formula, low, high, **tag)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return sp.Tuple(self.formula, self.low, self.high).free_symbols - {Z}

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        own = self.formula, self.low, self.high
        if not self.free_symbols & values.keys():
            return FormulaDensity(self.panels, *own) if fresh else self
        return self.checked(*(part.xreplace(values) for part in own), **self.kept(fresh))

    def conditions(self) -> None:
        return None

    def is_non_negative(self) -> bool | None:
        return self.low.is_nonnegative or (None if self.free_symbols else super().is_non_negative())

    def exact_moment(self, order: int) -> sp.Expr | None:
        """sympy's integral, if quadrature confirms it. With symbols, at generic values."""
        if order > _MAX_EXACT_ORDER or (order > 1 and self.exact_moment(order - 1) is None):
            return None
        if order not in self._exact:
            value = integral(Z**order * self.formula, Z, self.low, self.high)
            self._exact[order] = value if value is not None and self._agrees(value, order) else None
        return self._exact[order]

    @cached_property
    def _exact(self) -> dict[int, sp.Expr | None]:
        return {}

    @cached_property
    def _sample(self) -> tuple[Values, Node]:
        return generic_values(self.free_symbols, self.rebuilt)

    def _agrees(self, value: sp.Expr, order: int) -> bool:
        values, law = self._sample
        if law.heavy_tails(order):
            return False
        true = law.numerical_moment(order)
        size = abs(true) + integrate(
            law.table, lambda x: np.minimum(abs(x), law.table.scale) ** order
        )
        return bool(abs(complex(value.xreplace(values)) - true) <= _AGREEMENT * abs(size))

    def text(self, show: Printer) -> str:
        x = sp.Symbol("x_" if "x" in {s.name for s in self.free_symbols} else "x")
        formula, support = show(self.formula.xreplace({Z: x})), show(sp.Tuple(self.low, self.high))
        return call(
            "from_density" if show is plain else "Density", [formula, show(x), support], show
        )


def ends(low: sp.Expr, high: sp.Expr) -> tuple[fmpq, fmpq]:
    """The ends of a support as the numerics take them."""
    return (
        -INFINITY if low.is_infinite else to_rational(low),
        INFINITY if high.is_infinite else to_rational(high),
    )
