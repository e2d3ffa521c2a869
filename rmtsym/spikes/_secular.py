"""The general rule of Benaych-Georges and Nadakuditi (2011, 2012).

An outlier is where a transform of the bulk's law equals 1/strength. Its overlaps and fluctuation
are rational in the resolvent there. A spike says what its transform and those functions are. This
module applies them: to formulas by inverting the transform, and to numbers by solving in a gap.
"""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import NoClosedFormError, TooLargeError
from rmtsym._numerics.newton.certify import blocks
from rmtsym.laws._internal import Traits
from rmtsym.spikes._gaps import ROUNDOFF, GapEnd, ResolventMeans, gap_ends, nearest_gap_end, parts
from rmtsym.spikes._regimes import EdgePair, Formulas, computed, regimes, tidy, turning_points
from rmtsym.spikes._spike import Predictions, Spike

_ANY = sp.Dummy("strength", real=True)


@dataclass(frozen=True, eq=False, repr=False)
class Secular(Spike):
    @abstractmethod
    def _transform(self, r: ResolventMeans) -> Any:
        """It falls across the gaps that are searched."""

    @abstractmethod
    def _rule(self, r: ResolventMeans) -> dict[str, Any]:
        """The overlaps and the variance, from the resolvent at the outlier."""

    @abstractmethod
    def _inverse(self, strength: sp.Symbol) -> EdgePair:
        """The x at which the transform is 1/strength, and G there, as formulas."""

    def _gaps(self, sign: int) -> list[int]:
        """Where to seek the outlier of a strength of this sign, in turn. See `gap_ends`."""
        return [len(parts(self.bulk())) - 1]

    def _limit(self, gap_end: GapEnd) -> float:
        return gap_end.limit(self._transform)

    def _atoms(self) -> list[sp.Expr]:
        """Those at which the transform has a pole."""
        return list(self.bulk().atoms())

    # ---- Formulas

    def _is_explicit(self) -> bool:
        return _turns_twice(self._with_any_strength())

    def _with_any_strength(self) -> "Secular":
        return type(self)(**self._fields | {self._strength: _ANY, "together": False})

    def _formulas(self, strength: sp.Symbol) -> Formulas:
        try:
            inverse = sp.Tuple(*self._inverse(strength))
            # The bulk's transform may have one formula for each regime of its symbols.
            transform = max(inverse.atoms(sp.Piecewise), key=sp.count_ops, default=None)
            if transform is None:
                return self._regime_formulas(strength, *inverse)
            pieces = [
                (self._regime_formulas(strength, *inverse.xreplace({transform: piece})), condition)
                for piece, condition in transform.args
            ]
        except NoClosedFormError as error:
            raise NoClosedFormError(
                f"this outlier of {self.bulk()} has no closed form. For its values, use subs or "
                f"lambdify. The reason: {error}"
            ) from error
        return {name: sp.Piecewise(*((own[name], c) for own, c in pieces)) for name in pieces[0][0]}

    def _regime_formulas(self, strength: sp.Symbol, x: sp.Expr, g: sp.Expr) -> Formulas:
        """From the outlier's location x, and G there."""
        if not x.is_rational_function(strength) and self._atoms() and self.bulk().support():
            raise NoClosedFormError("it changes branch at an atom. See the law's equation().")
        r = ResolventMeans(x, g, x * g - 1, -g.diff(strength) / x.diff(strength) - g**2)
        outlier = {k: tidy(v, strength) for k, v in {"location": x, **self._rule(r)}.items()}
        thresholds, edges = turning_points(x, strength), None
        with suppress(NoClosedFormError):
            if not (intervals := self.bulk().support()):
                edges = sp.Min(*self._atoms()), sp.Max(*self._atoms())
                thresholds = sp.S.Zero, sp.S.Zero
            elif len(intervals) == 1 or not sp.Tuple(*intervals[-1]).has(sp.Piecewise):
                edges = sp.sympify((intervals[0][0], intervals[-1][1]))
        thresholds = thresholds or self._computed("threshold")
        return regimes(strength, outlier, thresholds, edges or self._computed("edge"))

    def _computed(self, what: str) -> EdgePair:
        """The outer edges of the continuous part, or the strengths that put an outlier on them."""
        symbols = self.free_symbols - getattr(self, self._strength).free_symbols

        def value(side: int, values: Any) -> float:
            spike = self._at({**values, getattr(self, self._strength): 1})
            spectrum = parts(spike.bulk())
            wide = [k for k, (low, high) in enumerate(spectrum) if low != high]
            wide = wide or list(range(len(spectrum)))
            gap_end = gap_ends(spike.bulk(), wide[-1] if side > 0 else wide[0] - 1)[min(side, 0)]
            if what == "edge":
                return float(gap_end.edge)
            return 1 / limit if (limit := spike._limit(gap_end)) else side * np.inf

        return (
            computed(f"lower_{what}", symbols, lambda values: value(-1, values)),
            computed(f"upper_{what}", symbols, lambda values: value(1, values)),
        )

    # ---- Numbers

    def _numbers(self) -> Predictions:
        strengths = self._strengths()
        result = {k: np.zeros(len(strengths)) for k in ("location", "variance", *self._overlaps)}
        for sign, left in (1, strengths >= 0), (-1, strengths < 0):
            for turn, gap in enumerate(self._gaps(sign)):
                (index,) = np.nonzero(left)
                both = gap_ends(self.bulk(), gap) if index.size else []
                nearest = nearest_gap_end(both, self._transform, strengths[index])
                for k in np.unique(nearest):
                    gap_end, i = both[k], index[nearest == k]
                    if turn == 0:
                        result["location"][i] = float(gap_end.edge)
                    i = i[strengths[i] != 0]
                    excess = gap_end.side * sign * (strengths[i] * self._limit(gap_end) - 1)
                    for block in blocks(i[excess > ROUNDOFF]):
                        r = gap_end.root(self._transform, strengths[block])
                        for name, values in {"location": r.x, **self._rule(r)}.items():
                            result[name][block] = values
                        left[block] = False
        return result

    def _thresholds(self) -> np.ndarray:
        signs = np.where(self._strengths() < 0, -1, 1)
        result = signs * np.inf
        for sign in np.unique(signs):
            limit = self._limit(gap_ends(self.bulk(), self._gaps(sign)[0])[min(sign, 0)])
            if sign * limit > 0:
                result[signs == sign] = 1 / limit + 0.0
        return result


@lru_cache(maxsize=64)
def _turns_twice(spike: Secular) -> bool:
    with suppress(NoClosedFormError, TooLargeError):
        if Traits(spike.bulk()).may_be_quadratic:
            return turning_points(spike._inverse(_ANY)[0], _ANY) is not None
    return False
