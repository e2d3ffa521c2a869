"""A law's density, distribution function or transform, as a function of arrays of parameters."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.ring import factored
from rmtsym._core.arrays import complex_array, real_array
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import substitution
from rmtsym._core.exported import checked_arguments, checked_values
from rmtsym._core.lambdify import vectorised
from rmtsym._core.sizes import slices
from rmtsym._nodes.expressions.shared_matrices import solvable
from rmtsym._nodes.node import Node, Z
from rmtsym.laws import _evaluate
from rmtsym.laws._formulas.closed_form import closed_form

_QUANTITIES = ("pdf", "cdf", "sf", "stieltjes")
_REMEMBERED = 64  # laws, with their tables
_BLOCK = 2**15  # points that a formula gets at once
_FEW = 32  # points, for which solving is quicker than building a table


class Exported:
    """Uses the closed form where there is one, and solves the law at each set of parameters where
    there is none. Parameters that the formula does not cover go that way too, so that they get
    the right answer or the law's own error.
    """

    def __init__(self, node: Node, quantity: str, arguments: Any) -> None:
        if not isinstance(quantity, str) or quantity not in _QUANTITIES:
            raise InvalidValueError(
                f"quantity must be one of {_QUANTITIES}, got {shown(quantity)}."
            )
        self._node, self._quantity = node, quantity
        self._arguments = checked_arguments(arguments, set(node.free_symbols), "law", point=True)
        (self._point,) = set(self._arguments) - node.free_symbols
        self._symbols = [a for a in self._arguments if a in node.free_symbols]
        self._at = lru_cache(_REMEMBERED)(self._substituted)

    def __reduce__(self) -> tuple[Any, ...]:
        return Exported, (self._node, self._quantity, self._arguments)

    def __repr__(self) -> str:
        return f"<{self._quantity}{self._arguments} of {self._node}>"

    def __call__(self, *values: Any) -> Any:
        read = partial(complex_array if self._quantity == "stieltjes" else real_array, finite=False)
        parameters, shape = checked_values(self._arguments, values, {self._point: read})
        point = np.broadcast_to(parameters.pop(self._arguments.index(self._point)), shape)
        result = np.full(point.shape, np.nan, dtype=point.dtype)
        if formula := self._formula:
            flat = [np.broadcast_to(p, shape).ravel() if p.ndim else p for p in parameters]
            flat.insert(0, point.ravel())
            for block in slices(result.size, _BLOCK):
                result.ravel()[block] = formula(*(p[block] if p.ndim else p for p in flat))
        if (left := ~np.isfinite(result)).any():
            columns = [np.broadcast_to(p, point.shape)[left] for p in parameters]
            result[left] = self._solved(point[left], columns)
        return result[()]

    def _substituted(self, values: tuple[float, ...]) -> Node:
        given = dict(zip(self._symbols, values, strict=True))
        node = self._node.rebuilt(substitution(given, self._symbols)) if given else self._node
        return solvable(node)

    def _solved(self, point: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
        varying = [np.unique(c, return_inverse=True)[1] for c in columns if c.min() < c.max()]
        order = np.lexsort(varying) if varying else np.arange(len(point))
        changes = np.any([np.diff(v[order]) for v in varying], axis=0)
        result = np.empty_like(point)
        for i in np.split(order, np.flatnonzero(changes) + 1):
            node = self._at(tuple(float(column[i[0]]) for column in columns))
            if self._quantity == "stieltjes":
                result[i] = _evaluate.stieltjes(node, point[i])
            elif self._quantity == "pdf" and len(i) <= _FEW and len(i) < len(point):
                result[i] = node.solver.pointwise_density(point[i])
            else:
                result[i] = getattr(node.table, self._quantity)(point[i])
        return result

    @cached_property
    def _formula(self) -> Callable[..., np.ndarray] | None:
        """The closed form, which gives NaN for whatever it does not cover."""
        node = self._node
        conditions = [part.conditions() for part in node.walk()]
        wanted = self._quantity in ("pdf", "stieltjes") and self._symbols and not node.masses
        if not wanted or None in conditions or not node.may_be_quadratic:
            return None
        closed, arguments = closed_form(node), [Z, *self._symbols]
        with suppress(NoClosedFormError):
            form = closed.form
            parts = (
                [form.pdf]
                if self._quantity == "pdf"
                else [form.root, *map(factored, (form.a, form.b, form.c))]
            )
            functions = [vectorised(arguments, closed.family.restored(part)) for part in parts]
            checks = [c for some in conditions for c in some or ()] + declared(self._symbols)
            checks += [
                sp.Abs(p) < sp.oo for part in node.walk() for p in part.parameters if p.is_Pow
            ]
            tests = [vectorised(self._symbols, c) for c in checks]

            def formula(point: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
                valid = np.prod(np.broadcast_arrays(*(test(*parameters) for test in tests)), axis=0)
                if self._quantity == "pdf":
                    return np.where(valid, functions[0](point, *parameters), np.nan)
                upper = point.real + 1j * np.abs(point.imag)
                m = _stable_root(*(function(upper, *parameters) for function in functions))
                return np.where(valid, np.where(point.imag < 0, m.conj(), m), np.nan)

            return formula
        return None


def declared(symbols: Sequence[sp.Symbol]) -> list[sp.Basic]:
    """What some symbols' assumptions say, as conditions that do not evaluate to True at once."""
    relations = {"positive": sp.Gt, "negative": sp.Lt, "nonnegative": sp.Ge, "nonpositive": sp.Le}
    return [
        relation(s, 0, evaluate=False)
        for s in symbols
        for fact, relation in relations.items()
        if getattr(s, f"is_{fact}")
    ]


def _stable_root(root: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """(root − b)/(2a), by whichever of its two forms does not cancel."""
    with np.errstate(all="ignore"):
        return np.where(abs(root + b) >= abs(root - b), -2 * c / (root + b), (root - b) / (2 * a))
