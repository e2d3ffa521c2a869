"""What all the parts of `Law` share."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import sympy as sp

from rmtsym._core.errors import (
    InvalidValueError,
)
from rmtsym._core.exact import is_formula, listed
from rmtsym._nodes.expressions.shared_matrices import (
    solvable,
)
from rmtsym._nodes.node import Node
from rmtsym.laws._formulas.closed_form import ClosedForm, closed_form


class LawBase:
    """A law's tree, with the two routes from it: to formulas and to numbers."""

    _node: Node

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The set of sympy symbols among the law's parameters. `subs` gives them values."""
        return set(self._node.free_symbols)

    @cached_property
    def _closed(self) -> ClosedForm:
        return closed_form(self._node)

    def _wants_formula(self, argument: Any) -> bool:
        return is_formula(argument) or (isinstance(argument, sp.Expr) and bool(self.free_symbols))

    @cached_property
    def _solvable(self) -> Node:
        return solvable(self._node)

    def _numeric(self, method: str) -> Node:
        """The node that gives this law's numbers."""
        self._require_numbers(method)
        return self._solvable

    def _require_numbers(self, method: str) -> None:
        if self.free_symbols:
            raise InvalidValueError(
                f"{method} needs numbers, but the law still has the symbols "
                f"{listed(self.free_symbols)}. Give them values with subs, or use lambdify."
            )
