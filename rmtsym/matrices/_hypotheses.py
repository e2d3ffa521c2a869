"""The coefficients of Gaussian equivalents at some values, and the hypotheses that need numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Entrywise, Letter, Side, Times, Word
from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import exact, listed
from rmtsym._core.lambdify import vectorised
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.node import Values
from rmtsym._numerics.equivalents.targets import required
from rmtsym.matrices._equivalents.solving import Bound
from rmtsym.matrices._layers import CENTRED, Layer
from rmtsym.matrices._linearising import Linear, Preactivation, means_of
from rmtsym.matrices._symbols import RandomMatrix
from rmtsym.matrices._values import Data, given_letters

_LEAST_RANK = 10  # the effective rank r of the inputs, at which tanh errs by about 5%
# The most that side/r² times the quadratic share of f may be, and side/r³. Each costs about 5%.
_QUADRATIC, _CUBIC = 0.1, 0.25
_PARALLEL = 0.05  # the mean over inputs of Σ cos⁶ with the others; duplicates of a tenth give 0.2
_ALIGNED = 0.05  # the share of a vector along the ones, beyond what chance gives, that is refused
_PILOT, _MEANS, _GROWTH = 24, (3.0, 60.0), 4  # a side, two means, and the growth that counts
_MEAN, _SQUARE = sp.Dummy("mean"), sp.Dummy("square")

Arrays = dict[sp.Symbol, Any]


@dataclass(frozen=True)
class Activations:
    """All activations of some words. In the ``bounded`` words, a mean must not raise the norm."""

    linear: Linear
    bounded: Traces | None  # as they were written
    unit: sp.Expr | None
    has_outliers: bool = False  # whether outliers are asked for

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def layers(self) -> list[Layer]:
        """Each with whatever numbers the layers before it have."""
        layers, known = [], dict[sp.Symbol, sp.Expr]()
        for layer in dict.fromkeys(own.layer for own in self.linear.preactivations):
            layers.append(own := layer.rebuilt(known))
            known |= own.formulas if own.is_numeric else {}
        return layers

    @property
    def symbols(self) -> set[sp.Symbol]:
        return {symbol for own in self.linear.preactivations for symbol in own.layer.symbols}

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        own = (preactivation.layer.free_symbols for preactivation in self.linear.preactivations)
        return set().union(*own) - self.symbols

    def rebuilt(self, values: Values) -> Activations:
        return replace(self, linear=self.linear.rebuilt(values))

    @property
    def definitions(self) -> dict[sp.Symbol, sp.Expr]:
        return {symbol: f for layer in self.layers for symbol, f in layer.formulas.items()}

    @property
    def closed_forms(self) -> dict[sp.Symbol, sp.Expr]:
        """Those coefficients that are formulas in the parameters alone."""
        known: dict[sp.Symbol, sp.Expr] = {}
        for symbol, formula in self.definitions.items():
            if not (own := formula.xreplace(known)).has(
                sp.Integral, sp.Trace, sp.Piecewise, *self.symbols
            ):
                known[symbol] = own
        return known

    def required_forms(self) -> dict[sp.Symbol, sp.Expr]:
        """All coefficients as such formulas, for a law, whose hypotheses cannot wait for values."""
        known = self.closed_forms
        for own, layer in ((p, p.layer.rebuilt(known)) for p in self.linear.preactivations):
            means = (
                f.activation.coefficients(layer.variance * c**2).mean for f, c in layer.functions
            )
            is_doubtful = (
                own.is_inner and not layer.is_numeric and any(sp.simplify(m) != 0 for m in means)
            )
            if is_doubtful or not known.keys() >= {*layer.symbols}:
                raise InvalidValueError(
                    f"the spectrum of {own.text} needs numbers for {listed(self.free_symbols)}, as "
                    + (
                        "an inner layer must be centred at all their values."
                        if is_doubtful
                        else "its coefficients have no closed form in them."
                    )
                )
        return known

    def require_known(self) -> None:
        """Raise for a hypothesis that fails whatever the values are."""
        layers = dict(
            zip(
                dict.fromkeys(p.layer for p in self.linear.preactivations), self.layers, strict=True
            )
        )
        for own in self.linear.preactivations:
            if (layer := layers[own.layer]).is_numeric:
                self._require_centred(own, layer, np.array(float(layer.variance)))

    def exported(self, values: Values, data: Data) -> dict[sp.Symbol, Any]:
        """The values with each coefficient. No hypothesis may depend on any that are missing."""
        needed = set().union(*(layer.free_symbols for layer in self.rebuilt(values).layers))
        for own in self.linear.preactivations if self.unit is None else ():
            matrices = [self.linear.matrices[k] for k in words.indices(own.gram)]
            needed |= {m for m in matrices if not isinstance(m, RandomMatrix)}
            sides = (*(s.size for s in own.sides), *(s for m in matrices for s in m.shape))
            needed |= sp.Tuple(*sides).free_symbols
        if missing := needed - {*self.symbols, *values, *data}:
            raise NoClosedFormError(
                f"to_source needs the variance inside each activation, and checks its hypotheses "
                f"first. They depend on {listed(missing)}. Give those their values with subs."
            )
        return self.completed(values, data)

    def completed(self, values: Mapping[sp.Symbol, Any], data: Data) -> Arrays:
        """Values of the parameters, which broadcast, and each coefficient at them."""
        if not self.linear.preactivations:
            return dict(values)
        known: Arrays = {symbol: real_array(value, symbol.name) for symbol, value in values.items()}
        for own in self.linear.preactivations:
            variance, rank = self._variance(own, known, data)
            symbols = sorted(replace(own.layer, variance=sp.S.One).free_symbols, key=str)
            variance, *inner = np.broadcast_arrays(variance, *(known[s] for s in symbols))
            found = {symbol: np.empty(variance.shape) for symbol in own.layer.symbols}
            for case in np.ndindex(variance.shape) if symbols else [...]:
                layer = own.layer.rebuilt(
                    {s: exact(a[case], str(s)) for s, a in zip(symbols, inner, strict=True)}
                )
                for symbol, value in layer.numbers(variance[case]).items():
                    found[symbol][case] = value
                self._require_centred(own, layer, variance[case])
                if rank is not None:
                    self._require_general(own, layer, variance[case], rank, known, data)
            known |= found
        return {**values, **{symbol: known[symbol] for symbol in self.symbols}}

    def _variance(
        self, own: Preactivation, known: Arrays, data: Data
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """τ, and at the actual sizes the effective rank r, from tr K² = n·τ² + n²·τ²/r."""
        if self.unit is not None:
            return _evaluated(own.layer.variance, known), None
        powers = {_MEAN: own.gram, _SQUARE: Times(sp.S.One, (own.gram, own.gram))}
        question = means_of(
            powers, own.sides[0], self.linear.traces.factors, self.linear.matrices, None
        )
        bound = Bound(question, {matrix: data[matrix] for matrix in question.fixed})
        parameters, shape = bound.parameters({symbol: known[symbol] for symbol in question.symbols})
        mean, square = required(bound.program, parameters, bound.evaluated(parameters)).reshape(
            2, *shape
        )
        with np.errstate(all="ignore"):
            return mean, _evaluated(own.sides[0].size, known) * mean**2 / np.maximum(
                square - mean**2, 0
            )

    # ---- Hypotheses

    def _require_centred(self, own: Preactivation, layer: Layer, variance: np.ndarray) -> None:
        for k in {k for _, k in own.used}:
            mean, quadratic, _ = layer.shares(k, variance)
            if mean > CENTRED and own.is_inner:
                raise InvalidValueError(
                    f"Gaussian equivalence needs a centred inner layer, and {own.text} has a mean. "
                    f"That would give each neuron of the next layer a bias of its own. Subtract "
                    f"the activation's coefficients(tau).mean from it."
                )
            if self.has_outliers and max(mean, quadratic) > CENTRED:
                raise InvalidValueError(
                    f"Gaussian equivalence does not give the outliers of {own.text}: an activation "
                    f"with a mean, or with E f″ ≠ 0, has some of its own. Use an odd activation."
                )
            if mean > CENTRED and self._is_unbounded(own.layer, k):
                raise InvalidValueError(
                    f"the mean of {own.text} matters here: it has rank one, but a norm that grows "
                    f"with the sizes, and no inverse tames it. Subtract the activation's "
                    f"coefficients(tau).mean from it."
                )

    def _is_unbounded(self, layer: Layer, k: int) -> bool:
        if (layer, k) not in self._verdicts:
            self._verdicts[layer, k] = self.bounded is not None and _grows(
                self.bounded,
                [
                    p
                    for own in self.linear.preactivations
                    if own.layer == layer
                    for p, j in own.used
                    if j == k
                ],
            )
        return self._verdicts[layer, k]

    @cached_property
    def _verdicts(self) -> dict[tuple[Layer, int], bool]:
        return {}

    def _require_general(
        self,
        own: Preactivation,
        layer: Layer,
        variance: np.ndarray,
        rank: np.ndarray,
        known: Arrays,
        data: Data,
    ) -> None:
        """At the actual sizes: inputs that spread over many directions, with even norms."""
        shares = np.max([layer.shares(k, variance) for _, k in own.used], axis=0)
        sizes = [_evaluated(side.size, known) for side in own.sides]
        if shares[2] > CENTRED and (rank < _LEAST_RANK).any():
            raise InvalidValueError(
                f"Gaussian equivalence needs inputs with an effective rank (tr Σ)²/tr Σ² of at "
                f"least {_LEAST_RANK}, and those of {own.text} have {rank.min():.3g}."
            )
        largest = np.minimum(_QUADRATIC * rank**2 / max(shares[1], CENTRED), _CUBIC * rank**3)
        if shares[2] > CENTRED and (np.minimum(*sizes) > largest).any():
            raise InvalidValueError(
                f"Gaussian equivalence needs sides that are far below the square of the inputs' "
                f"effective rank, or for an odd activation its cube. For {own.text} that rank is "
                f"{rank.min():.3g}, so the smaller side may be at most {largest.min():.0f}."
            )
        if shares[2] > CENTRED:
            self._require_even_rows(own, float(rank.min()), known, data)
        if self.bounded is not None and shares[:2].max() > CENTRED:
            self._require_unaligned(own, data)

    def _require_even_rows(
        self, own: Preactivation, rank: float, known: Arrays, data: Data
    ) -> None:
        first = {
            s: exact(np.ravel(value)[0], str(s)) for s, value in known.items() if np.size(value)
        }
        for term in words.children(own.gram):
            matrices = [self.linear.matrices[k] for k in words.indices(term)]
            if matrices and all(isinstance(data.get(matrix), Frozen) for matrix in matrices):
                word = words.rewritten(term, number=lambda c: c.xreplace(first))
                given = given_letters([word], self.linear.matrices, data, first)
                gram = words.evaluated(word, [], dict[Word, Any](given.items()))
                _require_spread(gram, rank, own.text)

    def _require_unaligned(self, own: Preactivation, data: Data) -> None:
        """A mean and a quadratic part both act along the vector of ones."""
        for matrix, factor in zip(self.linear.matrices, self.linear.traces.factors, strict=True):
            value, sides = data.get(matrix), factor.sides()
            if not (isinstance(value, Frozen) and value.array.ndim == 2):
                continue
            for axis in range(2):
                if sides[axis] in own.sides and _is_aligned(value.array, axis, any(factor.finite)):
                    raise InvalidValueError(
                        f"Gaussian equivalence does not hold along the vector of ones for "
                        f"{own.text}, which has a mean or E f″ ≠ 0, and {matrix} lies partly along "
                        f"it. Subtract the mean of {matrix}."
                    )


def _is_aligned(array: np.ndarray, axis: int, is_few: bool) -> bool:
    """Whether much of a matrix lies along the ones. Of a few vectors, one is enough."""
    side = array.shape[axis]
    along, whole = array.sum(axis) ** 2 / side, (array**2).sum(axis)
    excess = along - (_ALIGNED + 10 / side) * whole
    return bool((excess.max() if is_few else excess.sum()) > 0)


def _require_spread(gram: np.ndarray, rank: float, text: str) -> None:
    """Given inputs must scatter as Gaussian ones of their rank do, in their norms and angles."""
    norms = np.diag(gram)
    if norms.std() > np.clip(2 * (2 / rank) ** 0.5, 0.02, 0.3) * norms.mean() or not norms.all():
        raise InvalidValueError(
            f"Gaussian equivalence needs inputs of equal norms, and the squared norms in {text} "
            f"range from {norms.min():.3g} to {norms.max():.3g}. Normalise them."
        )
    cosines = gram / np.sqrt(np.outer(norms, norms)) - np.eye(len(gram))
    if (cosines**6).sum() / len(gram) > _PARALLEL + 30 * len(gram) / rank**3:  # twice a Gaussian's
        raise InvalidValueError(
            f"Gaussian equivalence needs inputs that are nearly orthogonal, and those of {text} "
            f"have cosines of up to {np.abs(cosines).max():.2f}. Remove duplicates, or whiten them."
        )


def _evaluated(formula: sp.Expr, known: Arrays) -> np.ndarray:
    symbols = sorted(formula.free_symbols, key=sp.default_sort_key)
    return vectorised(symbols, formula)(*(known[symbol] for symbol in symbols))


def _grows(traces: Traces, shifted: Sequence[Entrywise]) -> bool:
    """Whether a word's norm grows with the mean of some activations, in small generic matrices."""
    values, rng = (
        generic_values(traces.free_symbols, lambda values: None)[0],
        np.random.default_rng(0),
    )

    def size(side: Side) -> int:
        return int(side.size) if side.is_finite else _PILOT

    def stand_in(word: Word, mean: float) -> Word:
        if isinstance(word, Entrywise):
            shift = mean * (word in shifted)
            return Entrywise(stand_in(word.inner, mean), lambda t: np.sin(5 * t) / 4 + shift)
        if isinstance(word, Times):
            word = replace(
                word,
                coefficient=sp.Abs(word.coefficient.xreplace(values))
                * (-1 if word.coefficient.could_extract_minus_sign() else 1),
            )
        return (
            Letter(word.index, word.transposed)
            if isinstance(word, Letter)
            else words.mapped(word, lambda part: stand_in(part, mean))
        )

    norms = np.zeros((len(_MEANS), len(traces.words)))
    for _ in range(3):
        squares = [
            rng.standard_normal([*map(size, f.sides())]) / _PILOT**0.5 for f in traces.factors
        ]
        matrices = [
            a @ a.T / 2 + np.eye(len(a)) / 2 if f.is_symmetric else a
            for a, f in zip(squares, traces.factors, strict=True)
        ]
        for row, mean in zip(norms, _MEANS, strict=True):
            row += [
                np.linalg.norm(words.evaluated(stand_in(w, mean), matrices, size=size))
                for w in traces.words
            ]
    return bool((norms[1] > _GROWTH * norms[0]).any())
