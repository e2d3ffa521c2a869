"""What all spikes share: their predictions as formulas or numbers, and their measurement."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._algebra.ring import factor_list, some_point
from rmtsym._algebra.walls import denominators, sign_at
from rmtsym._core.arrays import generator
from rmtsym._core.errors import (
    InvalidTypeError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
    shown,
)
from rmtsym._core.lambdify import vectorised
from rmtsym._core.model import Model, _Exported
from rmtsym._core.sampling import checked_side
from rmtsym._core.types import Numbers, Seed
from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.laws._internal import StandIn, Traits
from rmtsym.spikes._draws import Draw, Outliers
from rmtsym.spikes._regimes import Formulas, on_a_wall

Predictions = dict[str, np.ndarray]

_MOST_DIRECTIONS = 512  # in one trial, which keeps its arrays small
_ALONE = 1 / 3  # a lone outlier's bias over (σ/distance)²/n: twice the largest that was measured


_STRENGTH, _RATIO = StandIn("strength", real=True), StandIn("ratio", real=True)


@dataclass(frozen=True, eq=False, repr=False)
class Spike(Model):
    """A perturbation of rank one in a direction u, which may pull an eigenvalue out of a bulk.

    It is the base of what `additive`, `multiplicative`, `population` and `signal_plus_noise`
    return, and is not called directly. An array of strengths is a sweep, with a matrix for each.

    Parameters
    ----------
    together : bool, default False
        Whether a list of strengths is in one matrix, in orthogonal directions. Each spike then has
        the same predictions as it would alone.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> spike = rmt.spikes.additive(rmt.Semicircle(), 2)
    >>> print(spike.threshold(), spike.location(), spike.overlap().round(12))
    1.0 2.5 0.75
    """

    together: bool = field(default=False, kw_only=True)

    _strength: ClassVar[str]  # the field
    _overlaps: ClassVar[tuple[str, ...]]
    _non_negative: ClassVar[bool] = True  # whether its law must be
    _plotted = ("location", "overlap")
    _size = 400

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.together, bool | np.bool_):
            raise InvalidTypeError(f"together must be True or False, got {shown(self.together)}.")
        if self.together and (len(self.shape) > 1 or set(self._arrays) - {self._strength}):
            raise InvalidValueError(
                f"together=True needs one list for {self._strength} and no other array, got "
                f"arrays for {', '.join(self._arrays)}, of shape {self.shape}."
            )

    @property
    def _fields(self) -> dict[str, Any]:
        """Without the options that are not in use, and with the others last."""
        own = {name: value for name, value in super()._fields.items() if value is not None}
        together = own.pop("together")
        return own | ({"together": True} if together else {})

    def __eq__(self, other: object) -> bool:
        same = isinstance(other, Spike) and self._fields.keys() == other._fields.keys()
        return same and super().__eq__(other) is True

    __hash__ = Model.__hash__

    # ---- Predictions

    @abstractmethod
    def bulk(self) -> Law:
        """The limiting spectrum of the matrix, which a spike does not change.

        Returns
        -------
        Law
            The law of all the eigenvalues but the outlier.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.spikes.signal_plus_noise(0.5, 4).bulk()
        MarchenkoPastur(1/2)
        """

    def location(self) -> Numbers | sp.Expr:
        """The limit of the spike's eigenvalue. Below the threshold it is an edge of the bulk.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each set of parameters, or a formula if there are symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.spikes.additive(rmt.Semicircle(), [0.5, 2, 4]).location()
        array([2.  , 2.5 , 4.25])
        """
        return self._predicted("location")

    def overlap(self) -> Numbers | sp.Expr:
        """The squared inner product of u and the outlier's unit eigenvector; 0 below the threshold.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each set of parameters, or a formula if there are symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.spikes.additive(rmt.Semicircle(), [0.5, 2]).overlap().round(9)
        array([0.  , 0.75])
        """
        return self._predicted("overlap")

    def threshold(self) -> Numbers | sp.Expr:
        """The strength at which the outlier leaves the bulk, on the side that the spike pushes.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each set of parameters, or a formula if there are symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(rmt.spikes.multiplicative(rmt.MarchenkoPastur(0.25), 1).threshold())
        0.5
        """
        return self._predicted("threshold")

    def fluctuation(self, beta: int = 1) -> Numbers | sp.Expr:
        """The σ for which the outlier of a matrix of side n is about location + σ·N(0, 1)/√n.

        It holds if the data are Gaussian, or u is spread out. Below the threshold σ is 0, for the
        edge moves on the smaller scale of Tracy and Widom.

        Parameters
        ----------
        beta : {1, 2}, default 1
            1 for real data, and 2 for complex data.

        Returns
        -------
        float, ndarray or sympy.Expr
            One value for each set of parameters, or a formula if there are symbols.

        Raises
        ------
        ValueError
            If ``beta`` is neither 1 nor 2, or two spikes in one matrix are equal.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.spikes.additive(rmt.Semicircle(), 2).fluctuation() ** 2:.6f}")
        1.500000
        """
        if isinstance(beta, bool) or not isinstance(beta, int | np.integer) or beta not in (1, 2):
            raise InvalidValueError(
                f"beta must be 1 for real data or 2 for complex data, got {shown(beta)}."
            )
        if self.together and self.shape and len(set(self._strengths())) < self.shape[0]:
            raise InvalidValueError(
                f"{self._strength} must have distinct values for a Gaussian fluctuation, got "
                f"{shown(self._strengths().tolist())}. Equal spikes repel each other."
            )
        variance = self._predicted("variance") * 2 / int(beta)
        return sp.piecewise_fold(sp.sqrt(variance)) if self.free_symbols else np.sqrt(variance)

    def lambdify(self, prediction: str, arguments: Sequence[sp.Symbol]) -> Callable[..., Numbers]:
        """A prediction, as a numpy function of the spike's symbols.

        Parameters
        ----------
        prediction : str
            The name of a method, such as "location", "overlap" or "threshold".
        arguments : sequence of sympy.Symbol
            All the spike's symbols, in the order that the function takes them.

        Returns
        -------
        callable
            A function that broadcasts over its arguments.

        Raises
        ------
        ValueError
            If ``prediction`` is unknown, or ``arguments`` are not the spike's symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> theta = sp.Symbol("theta", positive=True)
        >>> rmt.spikes.additive(rmt.Semicircle(), theta).lambdify("location", [theta])([0.5, 2])
        array([2. , 2.5])
        """
        checked = super().lambdify(prediction, arguments)
        assert isinstance(checked, _Exported)
        return _Grouped(self, prediction, checked.symbols)

    def _at(self, values: Mapping[sp.Symbol, Any]) -> Self:
        """`subs`, where a stand-in that counts as positive may be 0, as the user's symbol may."""
        plain = {symbol: sp.Dummy(symbol.name) for symbol in values}
        return self.subs(plain).subs({plain[symbol]: value for symbol, value in values.items()})

    def _predicted(self, name: str) -> Any:
        if self.free_symbols:
            return _formula(self, name)
        if self._is_explicit():
            symbols = {n: _STRENGTH if n == self._strength else _RATIO for n in self._rules}
            function = _function(replace(self, **symbols), name, tuple(symbols.values()))
            return _sound(name, function(*self._doubles(name, *self._rules)))
        spike = self if self.shape else remembered(self)  # a cache would keep large arrays alive
        flat = self._thresholds() if name == "threshold" else spike._solved[name].copy()
        return flat.reshape(self.shape)[()]

    @cached_property
    def _solved(self) -> Predictions:
        with np.errstate(all="ignore"):
            return {name: _sound(name, values) for name, values in self._numbers().items()}

    def _strengths(self) -> np.ndarray:
        return self._doubles("a prediction", self._strength)[0].ravel()

    @abstractmethod
    def _is_explicit(self) -> bool:
        """Whether every formula is elementary. They are then the quick way to numbers."""

    @abstractmethod
    def _formulas(self, strength: sp.Symbol) -> Formulas:
        """The location, threshold, overlaps, and "variance", which is σ² for complex data."""

    @abstractmethod
    def _numbers(self) -> Predictions:
        """The same without the threshold, for any law, as flat arrays."""

    @abstractmethod
    def _thresholds(self) -> np.ndarray:
        """As a flat array."""

    def _outliers(self) -> np.ndarray:
        """The locations that a plot marks."""
        return np.ravel(self.location())[np.ravel(self.overlap()) > 0]

    # ---- Simulation

    def simulate(self, n: int, rng: Seed = None) -> dict[str, Numbers]:
        """Draw one matrix with the spike, and measure what the methods predict.

        Equal spikes in one matrix share an eigenspace: they get its mean eigenvalue, and the
        overlap with the whole of it.

        Parameters
        ----------
        n : int
            The side of the matrix.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        dict
            The "eigenvalues", and the measured "location" and overlaps. "fluctuation" is √(πn/2)
            times the distance to the predicted location, and has the mean σ.

        Raises
        ------
        ValueError
            If the spike still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> measured = rmt.spikes.additive(rmt.Semicircle(), 2).simulate(200, rng=0)
        >>> bool(abs(measured["location"] - 2.5) < 0.3)
        True
        """
        if self.together and self.shape:
            return self._measured(checked_side(n), generator(rng))
        return super().simulate(n, rng)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        measured = self._measured(n, rng)
        return {name: v if name == "eigenvalues" else v[0] for name, v in measured.items()}

    def _measured(self, n: int, rng: np.random.Generator) -> Predictions:
        strengths = self._strengths()
        _require_room(n, len(strengths))
        eigenvalues, ranks, cosines = self._draw(n, rng)
        equal = strengths[:, None] == strengths
        location = equal @ eigenvalues[ranks] / equal.sum(axis=1)
        return {
            "eigenvalues": eigenvalues,
            "location": location,
            **{name: (equal * cosine**2).sum(axis=1) for name, cosine in cosines.items()},
            "fluctuation": np.sqrt(np.pi * n / 2) * np.abs(location - np.ravel(self.location())),
        }

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> Draw:
        """A matrix with all of `_strengths` in it."""

    def _trial(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        if self.together:
            return self.simulate(n, rng)
        return self._for_each_case(Spike._averaged, n, rng)

    def _averaged(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """The measurements over many directions of the spike, with the rest of the matrix kept.

        An outlier owes its fluctuation of order 1/√n to the direction alone, since the bulk is
        rigid. So one bulk measures σ as well as hundreds of matrices would. Without an outlier the
        bulk's edge decides, and a trial is one matrix.
        """
        _require_room(n, 1)
        count = int(np.clip(n // 4, 2, _MOST_DIRECTIONS))
        if not self.overlap() or (found := self._redraw(n, count, rng)) is None:
            measured = self._simulate(n, rng)
            return {name: value for name, value in measured.items() if name != "eigenvalues"}
        return {
            "location": found.locations.mean(),
            **{name: np.mean(cosine**2) for name, cosine in found.cosines.items()},
            "fluctuation": np.sqrt(np.pi * n / 2)
            * np.abs(found.locations - self.location()).mean(),
        }

    def _redraw(self, n: int, count: int, rng: np.random.Generator) -> Outliers | None:
        """So many outliers beside one bulk, or None if the spike is no update of rank one."""
        return None

    def _scale(self, name: str) -> float:
        if name in self._overlaps:
            return 1.0
        width = np.ptp(remembered(self.bulk()).ppf([0.1, 0.9]))
        return float(width or abs(self.location()) or 1)

    def _work(self, n: int) -> float:
        return float(n) ** 3 / (1 if self.together or not self.overlap() else 4)  # no eigenvectors

    def _theory(self) -> dict[str, Any]:
        names = "location", *self._overlaps, *(() if self.together else ["fluctuation"])
        return {name: getattr(self, name)() for name in names}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """Far from the bulk, the bias is of second order in the outlier's own fluctuation.

        At the bulk the location is off by about a level spacing, and the overlap by up to
        n^(−1/3) (Baik, Ben Arous & Péché 2005). Spikes in one matrix also push each other.
        """
        bulk, location, crowd = remembered(self.bulk()), self.location(), 3 if self.together else 1
        levels = bulk.cdf(location) + np.array([[-1e-9, 1e-9], [-crowd / n, crowd / n]])
        edges, inner = bulk.ppf(levels.clip(1e-9, 1 - 1e-9))
        distance, rank = abs(edges - location).min(), n * float(1 - bulk.atoms().get(0, 0)) or n
        drift = abs(edges - inner).max() + crowd * self._bias * distance / n
        near = {"location": drift, "fluctuation": drift * n**0.5}.get(name, 1.5 * rank ** (-1 / 3))
        far = np.inf
        if distance and self.overlap():
            square = (self.fluctuation() / distance) ** 2 * (1 if self.together else _ALONE)
            share = crowd * (square + self._bias) / n
            far = share * (distance if name == "location" else 2 * theory)
            if name == "fluctuation":  # it is Gaussian only if many eigenvalues contribute
                far += theory / (n * float(1 - max(bulk.atoms().values(), default=0)) or n)
        return float(min(near, far) + 1e-11 * (1 if name in self._overlaps else abs(location)))


@lru_cache(maxsize=64)
def remembered(subject: Any) -> Any:
    """An equal law or spike that was asked about before, if any, for what it has solved."""
    return subject


def checked_law(law: Any, name: str, *, non_negative: bool = False) -> Law:
    if not isinstance(law, Law):
        raise InvalidTypeError(
            f"{name} must be a Law, got {shown(law)}. For a matrix, pass Atoms(its eigenvalues)."
        )
    if non_negative and (Traits(law).is_non_negative is False or Traits(law).constant == 0):
        raise InvalidValueError(
            f"{name} must have some positive eigenvalues and no negative ones, got {law}. Shift it."
        )
    return law


def sampling_noise(ratio: Any) -> Law:
    if isinstance(ratio, np.ndarray):
        raise InvalidValueError(f"a bulk needs one ratio, got an array of shape {ratio.shape}.")
    return MarchenkoPastur(ratio)


def _require_room(n: int, spikes: int) -> None:
    if n <= 2 * spikes:
        raise InvalidValueError(
            f"n must be more than twice the number of spikes, {spikes}, got {n}."
        )


def _sound(name: str, values: np.ndarray) -> Any:
    """Values cleared of the round-off that would take them out of their range."""
    if not np.isfinite(values).all() and (name != "location" or np.isnan(values).any()):
        raise TooLargeError(
            f"the {name} is beyond the limits of a double for these parameters. Change the units, "
            f"or pass symbols."
        )
    if name in ("location", "threshold"):
        return values[()] + 0.0
    return values.clip(0, None if name == "variance" else 1)[()]


def _formula(spike: Spike, name: str) -> sp.Expr:
    formula = _derived(replace(spike, **{spike._strength: _STRENGTH}, together=False))[name]
    return formula.xreplace({_STRENGTH: getattr(spike, spike._strength)})


@lru_cache(maxsize=64)
def _derived(spike: Spike) -> Formulas:
    """Derived in stand-ins for the symbols, which know the signs that the spike implies."""
    stand_ins = {}
    for symbol in spike.free_symbols:
        try:
            spike.subs({symbol: sp.Dummy(negative=True)})
            stand_ins[symbol] = StandIn(symbol.name, **{**symbol.assumptions0, "real": True})
        except InvalidValueError:
            stand_ins[symbol] = StandIn(symbol.name, positive=True)
    known = spike.subs(stand_ins)
    formulas = known._formulas(getattr(known, spike._strength))
    originals = {stand_in: symbol for symbol, stand_in in stand_ins.items()}
    formulas = {name: formula.xreplace(originals) for name, formula in formulas.items()}
    for condition, special in _borders(spike, formulas["location"]):
        for name, usual in formulas.items():
            own = on_a_wall(special.get(name, sp.nan))
            formulas[name] = sp.Piecewise((own, condition), (usual, True))
    return formulas


def _borders(spike: Spike, location: sp.Expr) -> Iterator[tuple[sp.Basic, Formulas]]:
    """The formulas on the walls where the usual ones fail.

    A threshold may have a pole, as where the bulk becomes unbounded. And on a border of the bulk's
    domain, such as where a weight is 0, a root of the strength would pass to the other branch.
    Last, a symbol that counted as positive may be 0.
    """
    family = Traits(spike.bulk()).family
    compared = sp.Tuple(*location.atoms(sp.Rel))
    divisors = (f for divisor in denominators(compared) for f, _ in factor_list(divisor))
    suspects = [f.xreplace(family.stand_ins) for f in divisors if not f.has(_STRENGTH)]
    if any(p.base.has(_STRENGTH) and not p.exp.is_Integer for p in location.atoms(sp.Pow)):
        suspects += family.borders
    suspects += [own for s, own in family.stand_ins.items() if _divides_by(location, s)]
    for wall in family.walls(suspects):
        try:
            yield wall.equation, _derived(spike.subs(wall.values)) if wall.values else {}
        except NoClosedFormError:
            yield wall.equation, {}
        except InvalidValueError:
            continue


def _divides_by(formula: sp.Expr, symbol: sp.Expr) -> bool:
    """Whether the formula divides by 0 where a symbol is 0, at some values of the others."""
    divisors = [d for d in denominators(formula) if d.has(symbol) and not d.has(sp.Function)]
    point = some_point(formula.free_symbols) | {symbol: sp.S.Zero}
    return not symbol.is_nonzero and any(sign_at(d, point) == 0 for d in divisors)


@lru_cache(maxsize=256)
def _function(spike: Spike, name: str, symbols: tuple[sp.Symbol, ...]) -> Callable[..., Any]:
    return vectorised(symbols, _formula(spike, name))


@dataclass(frozen=True)
class _Grouped(_Exported):
    """Quick on a grid: by an explicit formula, or else with one solve for each distinct law."""

    model: Spike

    def _evaluate(self, arrays: Sequence[np.ndarray], shape: tuple[int, ...]) -> Any:
        spike, symbols = self.model, self.symbols
        laws = {n: v for n, v in spike._fields.items() if isinstance(v, Law) and v.free_symbols}
        if not laws or not arrays[0].size or self.prediction == "bulk":
            return super()._evaluate(arrays, shape)
        ((name, law),) = laws.items()
        flat = {s: array.ravel() for s, array in zip(symbols, arrays, strict=True)}
        inner = list(law.free_symbols)
        rows, group = np.unique([flat[s] for s in inner], axis=1, return_inverse=True)
        members = [law.subs(dict(zip(inner, row, strict=True))) for row in rows.T]
        if spike._is_explicit():
            given = {n: vectorised(symbols, getattr(spike, n))(*arrays) for n in spike._rules}
            for member in members:
                checked_law(member, name, non_negative=spike._non_negative)
            replace(spike, **given, **{name: members[0]}, together=False)  # checks the values
            key = "variance" if self.prediction == "fluctuation" else self.prediction
            result = _sound(key, _function(spike, key, symbols)(*arrays))
            return np.sqrt(2 * result) if key == "variance" else result
        result = np.empty(group.size)
        for k, member in enumerate(members):
            chosen = group.ravel() == k
            result[chosen] = self._at([array[chosen] for array in flat.values()], {name: member})
        return result.reshape(shape)[()]
