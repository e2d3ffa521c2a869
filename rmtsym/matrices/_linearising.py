"""Gaussian equivalence: words with activations become words without, under stated hypotheses."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Entrywise, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.printing import plain
from rmtsym._nodes.expressions.factors import Factor, GaussianFactor, adjoint, is_fresh_gaussian
from rmtsym._nodes.expressions.finite_rank import columns_of
from rmtsym._nodes.expressions.node import products
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Values
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Equivalents
from rmtsym.matrices._functions import ActivationAtom, EntrywiseFunction
from rmtsym.matrices._layers import Layer
from rmtsym.matrices._reading import Reader
from rmtsym.matrices._symbols import GaussianMatrix, InvariantMatrix

_ONE = sp.S.One
_MEAN = sp.Dummy("mean")


@dataclass(frozen=True)
class Preactivation:
    """H = Σ AᵢWᵢ, with Gaussian weights Wᵢ that occur in no Aⱼ, and the functions of it."""

    text: str
    layer: Layer
    sides: tuple[Side, Side]  # with the weights on the right
    gram: Word  # Σ AᵢAᵢᵀ, whose diagonal is τ
    used: tuple[tuple[Entrywise, int], ...]  # each word as written, and its function's number
    is_inner: bool = False  # whether one of them feeds another activation

    def rebuilt(self, values: Mapping[sp.Symbol, sp.Expr]) -> Preactivation:
        sides = tuple(side._replace(size=side.size.xreplace(values)) for side in self.sides)
        gram = words.rewritten(self.gram, number=lambda c: c.xreplace(values))
        return replace(
            self, layer=self.layer.rebuilt(values), sides=(sides[0], sides[1]), gram=gram
        )


class Linear(NamedTuple):
    """Words in real, independent matrices, and what it took to get them."""

    traces: Traces
    matrices: tuple[sp.MatrixSymbol, ...]
    preactivations: tuple[Preactivation, ...]  # each after those that it depends on
    equivalents: tuple[tuple[sp.MatrixExpr, sp.MatrixExpr], ...]  # for display
    inverses: tuple[tuple[Word, sp.Basic], ...]  # each with the matrix that it inverts

    def rebuilt(self, values: Values) -> Linear:
        def changed(word: Word) -> Word:
            return words.rewritten(word, number=lambda c: c.xreplace(values))

        matrices = tuple(
            InvariantMatrix(m.name, m.args[1].xreplace(values), m.rows)
            if isinstance(m, InvariantMatrix)
            else m
            for m in self.matrices
        )
        return self._replace(
            traces=self.traces.rebuilt(values),
            matrices=matrices,
            preactivations=tuple(own.rebuilt(values) for own in self.preactivations),
            inverses=tuple((changed(word), matrix) for word, matrix in self.inverses),
        )


def linearised(reader: Reader, traces: Traces, taken: Iterable[str]) -> Linear:
    """``taken`` has the names that new symbols must avoid."""
    own = _Linearising(reader, traces.words, {*taken})
    inverses = tuple(
        (own.linear(word), matrix) for word, matrix in reader.inverses.items() if own.covers(word)
    )
    result = Traces(tuple(map(own.linear, traces.words)), traces.spaces, tuple(own.factors))
    return Linear(
        result, tuple(own.matrices), tuple(own.preactivations), tuple(own.shown.items()), inverses
    )


class _Linearising:
    def __init__(self, reader: Reader, own: Sequence[Word], taken: set[str]) -> None:
        self._reader, self._taken = reader, taken | {matrix.name for matrix in reader.matrices}
        # A complex matrix and its conjugate are free, so each may as well be a real one.
        self.factors = [replace(f, is_complex=False, twin=None) for f in reader.factors]
        self.matrices = [*reader.matrices]
        self.preactivations: list[Preactivation] = []
        self.shown: dict[sp.MatrixExpr, sp.MatrixExpr] = {}
        self._images: dict[Word, Word] = {}
        self._arguments: list[Word] = []  # each preactivation, without activations
        groups: dict[Hashable, list[Entrywise]] = {}
        found = dict.fromkeys(
            p for word in own for p in words.parts(word) if isinstance(p, Entrywise)
        )
        self._inner = {p for f in found for p in words.parts(f.inner) if isinstance(p, Entrywise)}
        for part in sorted(found, key=_depth):
            keys = (words.standard(h)[1] for h in (part.inner, self._transposed(part.inner)))
            groups.setdefault(frozenset(keys), []).append(part)
        self._is_single = len(groups) == 1
        for group in groups.values():
            self._add(group)

    def covers(self, word: Word) -> bool:
        return all(
            part in self._images for part in words.parts(word) if isinstance(part, Entrywise)
        )

    def linear(self, word: Word) -> Word:
        if not isinstance(word, Entrywise):
            return words.mapped(word, self.linear)
        return self._images.get(word) or self._transposed(self._images[self._transposed(word)])

    def _transposed(self, word: Word) -> Word:
        return adjoint(word, self.factors)

    def _add(self, group: list[Entrywise]) -> None:
        """The equivalent of all functions of one preactivation, its multiples and its transpose."""
        text = plain(self._source(group[0]))
        rich, terms = self._oriented(group[0].inner, text)
        argument, (unit, key) = self.linear(rich), words.standard(rich)
        gram = Plus(
            tuple(Times(_ONE, (a := self.linear(term), self._transposed(a))) for term in terms)
        )
        sides = (
            columns_of(self._transposed(argument), self.factors),
            columns_of(argument, self.factors),
        )
        self._require_uncorrelated(argument, sides, text)
        pairs = {
            part: (part.function, sp.simplify(words.standard(part.inner)[0] / unit))
            for part in group
        }
        layer = self._layer(self._mean(gram, sides[0]), tuple(dict.fromkeys(pairs.values())))
        noises = [
            self._noise(sides, self._source(group[0]), rich is not group[0].inner)
            for _ in layer.functions
        ]
        used = tuple((part, layer.functions.index(pair)) for part, pair in pairs.items())
        for part, k in used:
            addends = zip((layer.slopes[k], *layer.residuals[k]), (argument, *noises), strict=False)
            image = Plus(tuple(Times(c, (own,)) for c, own in addends if c not in layer.zeros))
            is_mirrored = words.standard(part.inner)[1] != key
            self._images[part] = self._transposed(image) if is_mirrored else image
            self._show(part, k, layer, noises, is_mirrored)
        self._arguments.append(argument)
        self.preactivations.append(
            Preactivation(text, layer, sides, gram, used, not self._inner.isdisjoint(group))
        )

    def _source(self, part: Entrywise) -> EntrywiseFunction:
        return self._reader.entrywise[part]

    def _show(
        self, part: Entrywise, k: int, layer: Layer, noises: list[Letter], is_mirrored: bool
    ) -> None:
        source, thetas = self._source(part), [self.matrices[noise.index] for noise in noises]
        if self.shown.keys().isdisjoint({source, source.T}):
            slope = sp.MatMul(layer.slopes[k] / layer.functions[k][1], source.args[0])
            own = (
                c * (theta.T if is_mirrored else theta)
                for c, theta in zip(layer.residuals[k], thetas, strict=False)
            )
            pair = source, sp.MatAdd(slope, *own)
            is_plainer = source.T.count(sp.Transpose) < source.count(sp.Transpose)
            self.shown.update([tuple(side.T for side in pair) if is_plainer else pair])

    # ---- Hypotheses on the form

    def _oriented(self, word: Word, text: str) -> tuple[Word, list[Word]]:
        """H or its transpose, whichever has its weights on the right; and the Aᵢ."""
        factors = [self._reader.factors[k] for k in words.indices(word)]
        if words.has(word, Blocks) or any(f.is_complex or any(f.finite) for f in factors):
            raise InvalidValueError(
                f"Gaussian equivalence is not known for {text}, whose argument holds blocks, "
                f"vectors or complex entries. So it takes no biases, and no labels f(X @ b). "
                f"Apply the activation to each real block."
            )
        options = [(h, terms) for h in (word, self._transposed(word)) if (terms := self._inputs(h))]
        if not options:
            raise InvalidValueError(
                f"Gaussian equivalence fails for {text}. Its argument must be A @ W, or a sum of "
                f"such, with Gaussian weights W that occur nowhere else in it. Tied or trained "
                f"weights, and kernels of X @ X.T, have other limits. For one function of another, "
                f"make a single Activation."
            )
        for h, terms in options:
            is_fixed = [not any(self.factors[k].is_random for k in words.indices(a)) for a in terms]
            if all(
                fixed or self._has_even_rows(a) for fixed, a in zip(is_fixed, terms, strict=True)
            ):
                return h, terms
        raise InvalidValueError(
            f"Gaussian equivalence fails for {text}, as a deterministic matrix on the outside may "
            f"give its entries unequal variances. Move that matrix out of the activation."
        )

    def _inputs(self, word: Word) -> list[Word] | None:
        terms = words.summands(word)
        if all(own and is_fresh_gaussian(own[-1], word, self.factors) for _, own in terms):
            return [Times(c, tuple(own[:-1])) for c, own in terms]
        return None

    def _has_even_rows(self, word: Word) -> bool:
        """Whether a word's rows have one distribution, as they do if no fixed matrix leads it."""
        if isinstance(word, Letter):
            return self.factors[word.index].is_random
        if isinstance(word, Inverted):
            return all(self.factors[k].is_random for k in words.indices(word)) or all(
                map(self._has_even_rows, (word.inner, self._transposed(word.inner)))
            )
        if isinstance(word, Times):
            return all(map(self._has_even_rows, [f for f in word.factors if words.letters(f)][:1]))
        return isinstance(word, Entrywise) or all(map(self._has_even_rows, words.children(word)))

    def _require_uncorrelated(self, argument: Word, sides: tuple[Side, Side], text: str) -> None:
        for earlier, other in zip(self.preactivations, self._arguments, strict=True):
            for own, shape in (
                (other, earlier.sides),
                (self._transposed(other), earlier.sides[::-1]),
            ):
                overlap = Times(_ONE, (argument, self._transposed(own)))
                is_linked = shape == sides and words.indices(own) & words.indices(argument)
                if (
                    is_linked
                    and self._question({_MEAN: overlap}, sides[0]).writer.targets[_MEAN.name]
                ):
                    raise InvalidValueError(
                        f"Gaussian equivalence is not known for {text} beside {earlier.text}, as "
                        f"their arguments are correlated entry by entry."
                    )

    # ---- New symbols

    def _question(self, own: Mapping[sp.Symbol, Word], side: Side) -> Equivalents:
        return means_of(own, side, self.factors, self.matrices, self._reader.unit)

    def _mean(self, gram: Word, side: Side) -> sp.Expr:
        """τ. In the limit it is a moment of a law, and at the actual sizes it may hold traces."""
        if self._reader.unit is not None and not words.has(gram, Inverted):
            return sp.factor(products(self.factors).law(gram, side.size).moments(1)[1])
        theorem = self._question({_MEAN: gram}, side).theorem
        if theorem.fixed_point:
            raise InvalidValueError(
                "the argument of an activation must not hold the inverse of a random matrix, as "
                "its variance then has no formula."
            )
        formula = theorem.formulas[_MEAN]
        for name, meaning in reversed([*theorem.definitions.items()]):
            formula = formula.xreplace({name: meaning})
        return formula

    def _layer(
        self, variance: sp.Expr, functions: tuple[tuple[ActivationAtom, sp.Expr], ...]
    ) -> Layer:
        """Training and test data share their coefficients, though not their residuals."""
        layers = dict.fromkeys(own.layer for own in self.preactivations)
        for layer in layers:
            if (layer.variance, layer.functions) == (variance, functions):
                return layer
        mark = f"_{len(layers) + 1}" * bool(layers)
        labels = [f"_{chr(ord('a') + k)}" * (len(functions) > 1) for k in range(len(functions))]
        slopes = tuple(sp.Symbol(self._fresh(f"mu1{mark}{label}"), real=True) for label in labels)
        residuals = tuple(
            tuple(
                sp.Symbol(
                    self._fresh(f"mu2{mark}{label}{other * (other != label)}"),
                    **{"positive" if other == label else "real": True},
                )
                for other in labels[: k + 1]
            )
            for k, label in enumerate(labels)
        )
        return Layer(variance, functions, slopes, residuals)

    def _noise(self, sides: tuple[Side, Side], source: sp.MatrixExpr, is_mirrored: bool) -> Letter:
        name = self._fresh("Theta" if self._is_single else "Theta1")
        self.matrices.append(GaussianMatrix(name, *source.shape[:: -1 if is_mirrored else 1]))
        self.factors.append(GaussianFactor(sides[0].size, sides[1].size))
        return Letter(len(self.factors) - 1)

    def _fresh(self, name: str) -> str:
        stem = name.removesuffix("1") if name.startswith("Theta") else f"{name}_"
        options = (name, *(f"{stem}{k}" for k in range(2, len(self._taken) + 3)))
        self._taken.add(own := next(option for option in options if option not in self._taken))
        return own


def means_of(
    own: Mapping[sp.Symbol, Word],
    side: Side,
    factors: Sequence[Factor],
    matrices: Sequence[sp.MatrixSymbol],
    unit: sp.Expr | None,
) -> Equivalents:
    """The normalised traces of some words with one side, with only the matrices that they hold."""
    whole, kept = words.renumbered(Plus(tuple(own.values())))
    names = [sp.Dummy("trace") for _ in own]
    quantities = tuple(
        Quantity(n, w, side, Kind.TRACE) for n, w in zip(names, words.children(whole), strict=True)
    )
    targets = tuple(zip(own, names, strict=True))
    return Equivalents(
        Question(
            quantities,
            targets,
            tuple(factors[k] for k in kept),
            tuple(matrices[k] for k in kept),
            unit,
            {},
        )
    )


def _depth(word: Word) -> int:
    return isinstance(word, Entrywise) + max(map(_depth, words.children(word)), default=0)
