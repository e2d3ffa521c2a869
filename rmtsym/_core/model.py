"""What every model has: parameters that broadcast, predictions, and a simulation."""

from __future__ import annotations

import inspect
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import sympy as sp

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import listed, substitution
from rmtsym._core.exported import checked_arguments, checked_values
from rmtsym._core.lambdify import vectorised
from rmtsym._core.printing import escaped, latex, plain
from rmtsym._core.sampling import checked_side
from rmtsym._core.sizes import checked_shape
from rmtsym._core.types import Numbers, Scalar, Seed, Substitution

# A field takes a number, a formula or nested lists, and then holds an exact sympy expression or a
# read-only array of doubles. A type checker has one type for both, so it is told neither.
if TYPE_CHECKING:
    Parameter: TypeAlias = Any
else:
    Parameter = Scalar | Sequence | np.ndarray
Measurements: TypeAlias = dict[str, Numbers]  # what a simulation found, by name
Rule = Callable[[Any, str], sp.Expr]  # such as `positive`: a check that an interval passes

_MOST_LISTED = 6  # entries of an array that a notebook shows one by one
_LEAST_SIDE = 8  # of a simulation that can tell a number from half of it


class Correction(NamedTuple):
    """What theory says of a measurement at one size."""

    bias: float  # its mean, less the prediction
    std: float
    remainder: float  # how far the next order may move the mean


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """The base of all models: a learning problem in the limit of large sizes.

    Parameters are numbers, sympy expressions, or arrays that broadcast, but one model cannot hold
    both arrays and symbols. Predictions are methods. `simulate` measures the same quantities on one
    random instance, and `rmtsym.verify` and `rmtsym.plot` compare the two. A model is immutable:
    ``dataclasses.replace`` gives a changed copy. A notebook shows it as a table of its parameters.

    Notes
    -----
    A model of your own is a subclass with the decorator
    ``@dataclass(frozen=True, eq=False, repr=False)``. It defines four hooks:

    - ``_rules`` maps each field that is a parameter to its check, such as `positive`;
    - ``_predictions`` names the methods that a simulation measures;
    - ``_plotted`` names those that share a plot;
    - ``_simulate(n, rng)`` measures them on one instance, at scalar parameters.

    It may add ``_notation``, which maps fields to the LaTeX letters that a notebook shows for them.

    Examples
    --------
    >>> from rmtsym.models import LinearRidge, Model
    >>> model = LinearRidge(ratio=[0.5, 2], ridge=0, noise_variance=0.25)
    >>> isinstance(model, Model), model.shape
    (True, (2,))
    >>> model.risk()
    array([0.25, 0.75])
    """

    # A subclass is a dataclass with the same three options as this one. It declares:
    _rules: ClassVar[Mapping[str, Rule]]  # the fields that are parameters, with their checks
    _predictions: ClassVar[tuple[str, ...]]  # the methods that `_simulate` measures
    _plotted: ClassVar[tuple[str, ...]]  # those that share a plot
    _notation: ClassVar[Mapping[str, str]] = {}  # the LaTeX letters of fields in its formulas
    _size: ClassVar[int] = 600  # the default n
    _trials: ClassVar[int] = 12  # the default number of simulations
    _bias: ClassVar[float] = 3.0  # a simulation's mean may be off by this over n, relatively

    def __post_init__(self) -> None:
        for name, rule in self._rules.items():
            object.__setattr__(self, name, _parameter(getattr(self, name), name, rule))
        try:
            shape = self.shape
        except ValueError as error:
            shapes = {name: np.shape(getattr(self, name)) for name in self._arrays}
            raise InvalidValueError(
                f"the parameters must broadcast, got the shapes {shapes}. Add an axis."
            ) from error
        checked_shape(shape, "the parameters")
        if shape and self.free_symbols:
            raise InvalidValueError(
                f"arrays ({', '.join(self._arrays)}) cannot be mixed with symbols "
                f"({listed(self.free_symbols)}). Make them symbols too, and use lambdify."
            )

    @property
    def _arrays(self) -> list[str]:
        return [name for name in self._rules if isinstance(getattr(self, name), np.ndarray)]

    @property
    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the parameters broadcast to, which is that of each prediction."""
        return np.broadcast_shapes(*(getattr(self, name).shape for name in self._arrays))

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols among the parameters."""
        return set().union(*map(_symbols, self._fields.values()))

    def subs(self, values: Substitution | sp.Symbol, new: Scalar | None = None) -> Self:
        """The model with values for its symbols, put in simultaneously and checked anew.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some symbols, or one symbol whose value is ``new``.
        new : float or sympy.Expr, optional
            The value of that one symbol.

        Returns
        -------
        Model
            A new model of the same class.

        Raises
        ------
        ValueError
            If the model has no such symbol, or a parameter would leave its range.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> theta = sp.Symbol("theta")
        >>> spike = rmt.spikes.additive(rmt.Semicircle(), theta)
        >>> print(spike.subs({theta: 2}).location(), spike.subs(theta, 4).location())
        2.5 4.25
        """
        given, changes = substitution(values, self.free_symbols, new), {}
        for name, value in self._fields.items():
            if own := {s: v for s, v in given.items() if s in _symbols(value)}:
                changes[name] = value.xreplace(own) if name in self._rules else value.subs(own)
        return replace(self, **changes)

    def lambdify(self, prediction: str, arguments: Sequence[sp.Symbol]) -> Callable[..., Numbers]:
        """A prediction, as a numerical function of all the model's symbols.

        The prediction needs no closed form. The function is one vectorised call, unless a symbol is
        inside a law or an activation. Then the model is rebuilt for each point.

        Parameters
        ----------
        prediction : str
            The name of a method that needs no arguments and gives a number.
        arguments : sequence of sympy.Symbol
            Each of `free_symbols` once, in the order in which the function takes them.

        Returns
        -------
        callable
            A function of one number or array for each symbol. The arrays broadcast.

        Raises
        ------
        ValueError
            If there is no such method, or ``arguments`` are not the model's symbols.

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.models import LinearRidge
        >>> ratio = sp.Symbol("ratio", positive=True)
        >>> risk = LinearRidge(ratio, ridge=0, noise_variance=0.25).lambdify("risk", [ratio])
        >>> risk([0.5, 2])
        array([0.25, 0.75])
        """
        if not isinstance(prediction, str) or prediction not in _exportable(self):
            raise InvalidValueError(
                f"prediction must name a method that needs no arguments, one of "
                f"{_exportable(self)}, got {shown(prediction)}."
            )
        return _Exported(self, prediction, checked_arguments(arguments, self.free_symbols, "model"))

    def simulate(self, n: int, rng: Seed = None) -> Measurements:
        """Draw one random instance, and measure on it what the model predicts.

        Parameters
        ----------
        n : int
            The size of the instance. The class says what it counts: usually the dimension, the
            samples or the side of a matrix, and the number of runs if the model fixes its sizes.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        dict
            Each prediction's name, with its measured value, or with eigenvalues for a spectrum. If
            parameters are arrays, each case is simulated in turn, and `shape` gives the first axes.

        Raises
        ------
        ValueError
            If the model has symbols, or n is too small for its ratios.
        TooLargeError
            If n is above 20 000, or makes a matrix too large.

        See Also
        --------
        rmtsym.verify : Compare many simulations with the predictions.

        Examples
        --------
        >>> from rmtsym.models import LinearRidge
        >>> model = LinearRidge(ratio=0.5, ridge=0.1, noise_variance=0.25)
        >>> print(f"{model.simulate(100, rng=0)['risk']:.2f} {model.risk():.2f}")
        0.18 0.18
        """
        return self._for_each_case(type(self)._simulate, n, rng)

    def _trial(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """What `verify` averages: `simulate`, or the same measurements with less noise."""
        return self.simulate(n, rng)

    def _for_each_case(
        self, simulate: Callable[..., dict[str, Any]], n: int, rng: Any
    ) -> dict[str, Any]:
        """A function like `_simulate`, run once for each place in `shape`."""
        n, rng = checked_side(n), generator(rng)
        self._require_numbers("simulate")
        if not self.shape:
            return simulate(self, n, rng)
        runs = [simulate(self._case(index), n, rng) for index in np.ndindex(self.shape)]
        stacked = {name: np.array([run[name] for run in runs]) for name in runs[0]}
        return {name: v.reshape(self.shape + v.shape[1:]) for name, v in stacked.items()}

    @abstractmethod
    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """With scalar parameters: a float for each number, and eigenvalues for each Law."""

    def _theory(self) -> dict[str, Any]:
        """With scalar parameters: what `_simulate` should come near."""
        return {name: getattr(self, name)() for name in self._predictions}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """How far finite size may move the mean of a measurement from its limit."""
        return self._bias * abs(theory) / n if theory else 1e-12

    def _correction(self, name: str, n: int) -> Correction | None:
        """The derived bias and spread of a measurement, which replace the allowance if known."""
        return None

    def _grain(self, name: str, n: int) -> float:
        """The step of a measurement that counts rare events, all of which a few trials may miss."""
        return 0.0

    def _scale(self, name: str) -> float | None:
        """The size that a prediction has when it is not 0, against which an error in 0 is judged.

        None stands for the smallest of the model's predictions that are not 0.
        """
        return None

    def _work(self, n: int) -> float:
        """The cost of a trial, where diagonalising a matrix of side n costs n³.

        It is infinite at a size that cannot be simulated.
        """
        return float(n) ** 3

    @staticmethod
    def _telling(side: float, n: int) -> float:
        """A simulation's smallest side, unless an allowance of 1 over it would excuse any miss."""
        if side < _LEAST_SIDE:
            raise InvalidValueError(
                f"n = {n} makes the smallest side {side:.3g}, where finite size would excuse any "
                f"miss. Pass n of at least {_LEAST_SIDE * n / side:.0f}, or milder ratios."
            )
        return side

    def _sweep(self) -> Self:
        """What a plot shows of a model with scalar parameters: one with a Law, or with an array."""
        return self

    def _case(self, index: tuple[int, ...]) -> Self:
        """The model with scalar parameters at one place in `shape`."""
        if not index:
            return self
        return replace(
            self,
            **{
                name: np.broadcast_to(getattr(self, name), self.shape)[index]
                for name in self._arrays
            },
        )

    def _require_numbers(self, method: str) -> None:
        if self.free_symbols:
            raise InvalidValueError(
                f"{method} needs numbers, but the model still has the symbols "
                f"{listed(self.free_symbols)}. Give them values with subs, or use lambdify."
            )

    def _require_scalars(self, method: str, *names: str) -> None:
        """Raise if one of these parameters, by default of all, is an array."""
        if arrays := [name for name in self._arrays if name in (names or self._rules)]:
            raise InvalidValueError(
                f"{method} needs one value of {' and '.join(arrays)}, got the shape {self.shape}. "
                f"Build a model for each."
            )

    def _broadcast(self, argument: np.ndarray, name: str) -> np.ndarray:
        """The argument of a prediction, with the shape of the result."""
        try:
            shape = np.broadcast_shapes(argument.shape, self.shape)
        except ValueError as error:
            raise InvalidValueError(
                f"{name} must broadcast with the parameters, got the shapes {argument.shape} and "
                f"{self.shape}. Add an axis."
            ) from error
        return np.broadcast_to(argument, checked_shape(shape, f"{name} and the parameters"))

    def _places(self, shape: tuple[int, ...]) -> np.ndarray:
        """A row for each case: its flat indices in a result of this shape."""
        cases = np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)
        return np.broadcast_to(cases, shape).argsort(None, "stable").reshape(cases.size, -1)

    def _doubles(self, method: str, *names: str) -> list[np.ndarray]:
        """Some parameters as arrays of doubles, each with the model's shape."""
        self._require_numbers(method)
        return [np.broadcast_to(_double(getattr(self, name), name), self.shape) for name in names]

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        for value in state.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False  # which neither pickle nor deepcopy keeps

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Model) or type(other) is not type(self):
            return NotImplemented
        return all(
            np.array_equal(a, b) if np.ndarray in (type(a), type(b)) else a == b
            for a, b in zip(self._fields.values(), other._fields.values(), strict=True)
        )

    def __hash__(self) -> int:
        return hash(
            (
                type(self),
                *(v.shape if isinstance(v, np.ndarray) else v for v in self._fields.values()),
            )
        )

    def __repr__(self) -> str:
        parts = (f"{name}={_text(value)}" for name, value in self._fields.items())
        return f"{type(self).__name__}({', '.join(parts)})"

    def _repr_latex_(self) -> str | None:
        """The model's name over a table of its fields. No prediction is computed.

        A notebook prefers HTML and Markdown, so either would hide a subclass's own LaTeX.
        """
        rows = []
        for name, value in self._fields.items():
            cell = _latex(value)
            if (letter := self._notation.get(name, cell)) != cell:
                cell = f"{letter} = {cell}"
            rows.append(f"{_words(name.replace('_', ' '))} & {cell}")
        title = rf"\textbf{{{escaped(type(self).__name__)}}} & \\ \hline "
        table = title + r" \\[3pt] ".join(rows)
        return rf"$$\begin{{array}}{{ll}} {table} \end{{array}}$$"


def _symbols(value: Any) -> set[sp.Symbol]:
    return set(getattr(value, "free_symbols", ()))


def _exportable(model: Model) -> list[str]:
    """The public methods that can be called with no arguments."""
    return [
        name
        for name, method in inspect.getmembers(type(model), inspect.isfunction)
        if not name.startswith("_")
        and sum(p.default is p.empty for p in inspect.signature(method).parameters.values()) == 1
    ]


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"[{' × '.join(map(str, value.shape))} array]"
    return plain(value) if isinstance(value, sp.Basic) else repr(value)


def _words(text: str) -> str:
    return rf"\text{{{escaped(text)}}}"


def _latex(value: Any) -> str:
    """A field's value as a cell of the table."""
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and value.size <= _MOST_LISTED and value.dtype.kind == "f":
            entries = (latex(sp.Float(entry, 6)) for entry in value)
            return r"\left[" + r",\ ".join(entries) + r"\right]"
        sides = r" \times ".join(map(str, value.shape))
        return rf"\left[{sides}\text{{ array}}\right]"
    if isinstance(value, sp.Basic | int | float) and not isinstance(value, bool):
        return latex(value)
    if own := getattr(value, "_repr_latex_", lambda: None)():
        return own.strip("$").removeprefix(r"\displaystyle ")
    # A word, a flag, or an object whose repr describes it in angle brackets.
    return _words(value if isinstance(value, str) else repr(value).strip("<>"))


def _double(value: Parameter, name: str) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    number = float(value)
    if np.isinf(number) or (number == 0 and value.is_nonzero):
        raise InvalidValueError(
            f"{name} must be within the range of a double, got {sp.N(value, 3)}. Change the units."
        )
    return np.asarray(number)


def _parameter(value: Any, name: str, rule: Rule) -> Parameter:
    scalar = not hasattr(value, "__len__") or getattr(value, "ndim", None) == 0
    if scalar or isinstance(value, str | sp.Basic):
        return rule(value, name)
    if isinstance(value, list | tuple) and any(map(_symbols, value)):
        raise InvalidTypeError(
            f"{name} must be one expression or an array of numbers, got {shown(value)}. "
            f"Pass one symbol, and use lambdify."
        )
    array = real_array(value, name).copy()
    if not array.size:
        raise InvalidValueError(f"{name} must not be empty, got the shape {array.shape}.")
    rule(array.min(), name)
    rule(array.max(), name)
    array.flags.writeable = False
    return array


@dataclass(frozen=True)
class _Exported:
    """Symbols among the parameters become arrays. Those inside a law or an activation cannot, so
    the model is rebuilt for each of their values.
    """

    model: Model
    prediction: str
    symbols: tuple[sp.Symbol, ...]

    def __call__(self, *values: Any) -> Any:
        arrays, shape = checked_values(self.symbols, values)
        for s, array in zip(self.symbols, arrays, strict=True):
            for end in (array.min(), array.max()) if array.size else ():
                substitution({s: end}, self.symbols)
        return self._evaluate([np.broadcast_to(array, shape) for array in arrays], shape)

    def _evaluate(self, arrays: Sequence[np.ndarray], shape: tuple[int, ...]) -> Any:
        inner = {
            n: v
            for n, v in self.model._fields.items()
            if n not in self.model._rules and _symbols(v)
        }
        if not inner and all(array.size for array in arrays):
            return self._at(arrays, {})
        result = np.empty(shape)
        for index in np.ndindex(result.shape):
            given = {s: array[index] for s, array in zip(self.symbols, arrays, strict=True)}
            fixed = {n: v.subs({s: given[s] for s in _symbols(v)}) for n, v in inner.items()}
            result[index] = self._at(list(given.values()), fixed)
        return result[()]

    def _at(self, arrays: Sequence[np.ndarray], fixed: Mapping[str, Any]) -> Any:
        parameters = {
            name: vectorised(self.symbols, value)(*arrays)
            for name in self.model._rules
            if _symbols(value := getattr(self.model, name))
        }
        result = getattr(replace(self.model, **parameters, **fixed), self.prediction)()
        if not isinstance(result, np.ndarray | numbers.Number | sp.Expr):
            raise InvalidValueError(
                f"prediction must be a number, but {self.prediction} gives {shown(result)}. "
                f"For a law, use its own lambdify."
            )
        return np.asarray(result, float)[()] if isinstance(result, sp.Expr) else result
