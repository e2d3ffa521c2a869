"""A law or an activation as a leaf of a sympy expression."""

from collections.abc import Mapping
from typing import Any, Self

import sympy as sp


class Held(sp.Atom):
    """It holds anything with `free_symbols` and `subs`, and lets sympy's substitutions reach it."""

    held: Any

    def __new__(cls, held: Any) -> Self:
        atom = sp.Atom.__new__(cls)
        atom.held = held
        return atom

    def __getnewargs__(self) -> tuple[Any]:
        return (self.held,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.held == other.held

    def __hash__(self) -> int:
        return hash(self.held)

    def _hashable_content(self) -> tuple[str, int]:
        """Only for sorting. Different ones may share both."""
        return repr(self.held), hash(self.held)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.held.free_symbols

    def _xreplace(self, rule: Mapping[sp.Basic, Any]) -> tuple[Self, bool]:
        own = {symbol: rule[symbol] for symbol in self.free_symbols if symbol in rule}
        return (type(self)(self.held.subs(own)), True) if own else (self, False)

    def xreplace(self, rule: Mapping[sp.Basic, Any], hack2: bool = False) -> Self:
        """sympy's own would only look the whole atom up in the rule."""
        return self._xreplace(rule)[0]

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> Self:
        return self.xreplace({old: new})
