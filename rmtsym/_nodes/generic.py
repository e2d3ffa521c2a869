"""Values for a law's symbols, at which numbers can choose among formulas."""

import random
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy as sp

from rmtsym._core.errors import InvalidValueError, RmtsymError, TooLargeError
from rmtsym._core.exact import listed, substitution

Values = Mapping[sp.Symbol, sp.Expr]


class StandIn(sp.Dummy):
    """A symbol of our own, which an error message calls by its plain name."""

    def _sympystr(self, printer: Any) -> str:
        return self.name


class Anchored(StandIn):
    """A symbol that stays near one value. Formulas in it are those of that value's regime."""

    free: sp.Symbol
    value: sp.Expr

    @classmethod
    def at(cls, free: sp.Symbol, value: sp.Expr) -> "Anchored":
        anchored = cls(free.name, **free.assumptions0)
        anchored.free, anchored.value = free, value
        return anchored


def anchors(symbols: Iterable[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
    """The values of those symbols that are anchored."""
    return {s: s.value for s in symbols if isinstance(s, Anchored)}


def generic_values(
    symbols: Iterable[sp.Symbol], build: Callable[[Values], Any], tries: int = 300
) -> tuple[Values, Any]:
    """Unremarkable values of some symbols that ``build`` accepts, and what it makes of them."""
    symbols, draw = sorted(symbols, key=sp.default_sort_key), random.Random(0)
    fixed = anchors(symbols)
    for attempt in range(tries):
        values = {symbol: _drawn(symbol, draw, attempt) for symbol in symbols} | fixed
        try:
            return values, build(substitution(values, symbols))
        except RmtsymError as error:
            if len(fixed) == len(symbols):
                raise
            reason = error
    if isinstance(reason, TooLargeError):
        raise reason
    raise InvalidValueError(f"no values of {listed(symbols)} that were tried will do: {reason}")


def _drawn(symbol: sp.Symbol, draw: random.Random, attempt: int) -> sp.Expr:
    """Small and positive at first. Later attempts range more widely, and over both signs."""
    least = -3 if attempt >= 8 and attempt % 2 else -attempt / 50
    size = draw.uniform(0.05, 0.45) * 10 ** draw.uniform(least, min(attempt / 3, 2))
    # A symbol may stand for a count without saying so.
    is_whole = symbol.is_integer or (attempt >= 100 and draw.random() < 0.5)
    value = sp.Integer(draw.randint(3, 99)) if is_whole else sp.Rational(f"{size:.7g}")
    may_be_negative = attempt > 3 and not symbol.is_nonnegative
    return -value if symbol.is_nonpositive or (may_be_negative and draw.random() < 0.3) else value
