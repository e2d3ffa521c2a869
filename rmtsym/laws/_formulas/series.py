"""A law's exact moments and cumulants, one order at a time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sympy as sp

from rmtsym._core.errors import InvalidValueError, RmtsymError, TooLargeError
from rmtsym._core.exact import integer
from rmtsym._nodes.node import Node

_MAX_ORDER = 300
_LONG_RUN = 12


class _Remembered:
    """A list that can only be computed whole. In a long run of requests it is computed ahead, so
    that the run costs a few times its last request.
    """

    def __init__(self, compute: Callable[[int], list[sp.Expr]]) -> None:
        self._compute, self._terms = compute, list[sp.Expr]()

    def term(self, order: int) -> sp.Expr:
        """From order 1."""
        terms = self._terms
        if len(terms) >= _LONG_RUN and order - len(terms) in (1, 2):
            with suppress(RmtsymError):
                terms = self._compute(min(order * 4 // 3, _MAX_ORDER))
        if len(terms) < order:
            terms = self._compute(order)
        self._terms = terms
        return terms[order - 1]


class MomentSeries:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._moments = _Remembered(lambda order: node.moments(order)[1:])
        self._cumulants = _Remembered(node.cumulants)

    def moment(self, order: Any) -> sp.Expr:
        order = _checked(order, least=0)
        signs = {side**order for side in self._node.heavy_tails(order)}
        if len(signs) > 1:
            raise InvalidValueError(
                f"moment {order} of {self._node} is undefined, because both tails diverge. Use ppf."
            )
        if signs:
            return signs.pop() * sp.oo
        if not order:
            return sp.S.One
        return self._moments.term(order) if (own := self._node.exact_moment(order)) is None else own

    def cumulant(self, order: Any) -> sp.Expr:
        if (order := _checked(order, least=1)) <= 2 and self._node.heavy_tails(order):
            return self.moment(order)
        self._node.require_moment(order)
        return sp.expand(self._cumulants.term(order))


def _checked(order: Any, least: int) -> int:
    if (order := integer(order, "order", least)) > _MAX_ORDER:
        raise TooLargeError(f"order is {order}, and the limit is {_MAX_ORDER}.")
    return order
