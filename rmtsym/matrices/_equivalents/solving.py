"""One question's theorem and program, and the way from sympy's symbols and laws to that program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import exact, listed
from rmtsym._core.lambdify import vectorised
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.node import Node
from rmtsym._nodes.orthogonal import atom_rule
from rmtsym._numerics.density.rules import edge_rule
from rmtsym._numerics.equivalents import branch, inputs, scalars, targets
from rmtsym._numerics.equivalents.inputs import Weighted, checked_parameters
from rmtsym._numerics.equivalents.operands import Matrices
from rmtsym._numerics.equivalents.targets import Values, evaluated, refusal
from rmtsym.matrices._equivalents.program import Program
from rmtsym.matrices._equivalents.question import Kind, Question
from rmtsym.matrices._equivalents.theorem import Theorem, theorem
from rmtsym.matrices._operators import is_non_negative
from rmtsym.matrices._values import Data

# Two rules for a continuous law: how near they come to its edges, and their nodes on each part.
_RULES = (1e-40, 16), (1e-32, 13)
_AGREEMENT = 1e-8  # of the targets from those two, relatively


class Equivalents:
    """``symbols`` are the parameters, and ``fixed`` the matrices that need values."""

    def __init__(self, question: Question) -> None:
        pairs = [*zip(question.matrices, question.factors, strict=True)]
        self.fixed = {matrix: factor for matrix, factor in pairs if not factor.is_random}
        self.laws = {matrix: factor.law for matrix, factor in pairs if factor.law}
        self.question = question.without_invariants()
        own = set().union(
            *(factor.free_symbols for factor in question.factors),
            *(
                words.free_symbols(q.word) | q.columns.size.free_symbols
                for q in question.quantities
            ),
            *(formula.free_symbols for _, formula in question.targets),
        )
        self.symbols = sorted(own - {q.name for q in question.quantities}, key=sp.default_sort_key)
        self.names: dict[Any, str] = {}
        for symbol in (*self.symbols, *question.matrices, *dict(question.targets)):
            name = symbol.name
            while name in self.names.values():
                name += "_"
            self.names[symbol] = name

    @cached_property
    def theorem(self) -> Theorem:
        question = self.question
        determinants = [q.word for q in question.quantities if q.kind is Kind.LOG_DETERMINANT]
        matrices = (question.inverses.get(words.Inverted(word)) for word in determinants)
        is_positive = all(matrix is not None and is_non_negative(matrix) for matrix in matrices)
        is_positive &= all(map(self._has_positive_pivots, determinants))
        sides = (str(side) for matrix in question.matrices for side in matrix.shape)
        return theorem(question, [*self.names.values(), *sides], is_positive)

    def _has_positive_pivots(self, word: words.Word) -> bool:
        """A positive matrix has if it holds no inverse, and each random matrix as X and Xᵀ once."""
        uses = Counter(letter.index for letter in words.letters(word))
        return not words.has(word, words.Inverted) and not any(
            f.is_random and not any(f.finite) and (f.is_orthogonal or f.is_symmetric or count > 2)
            for f, count in ((self.question.factors[k], count) for k, count in uses.items())
        )

    @cached_property
    def writer(self) -> Program:
        return Program(self.question, self.symbols, self.names)

    def require_derivable(self) -> None:
        """Raise for whatever is wrong with the question at all values."""
        if clashes := [symbol for symbol, name in self.names.items() if name != symbol.name]:
            raise InvalidValueError(
                f"two different symbols or matrices are named {listed(clashes)}. Rename one, or "
                f"use one object for both."
            )
        self.writer  # noqa: B018  (which derives the equations)

    @cached_property
    def namespace(self) -> dict[str, Any]:
        """The generated module, which is run on the same functions that `to_source` copies."""
        namespace = {**vars(inputs), **vars(branch), **vars(scalars), **vars(targets)}
        imports = "".join(f"import {module}\n" for module in self.writer.tape.imports)
        exec(imports + self.writer.source, namespace)
        return namespace

    @property
    def program(self) -> targets.Program:
        return self.namespace["_PROGRAM"]


class Bound:
    """A question with its deterministic matrices. It keeps what has been computed from them."""

    def __init__(self, equivalents: Equivalents, data: Data) -> None:
        self.equivalents, self.program, names = equivalents, equivalents.program, equivalents.names
        self._arrays = {names[m]: v.array for m, v in data.items() if isinstance(v, Frozen)}
        self._laws = {names[m]: v._node for m, v in data.items() if not isinstance(v, Frozen)}
        self._laws |= {names[matrix]: law for matrix, law in equivalents.laws.items()}
        self._matrices: dict[tuple, list[Matrices]] = {}

    def parameters(self, values: Mapping[sp.Symbol, Any]) -> tuple[np.ndarray, tuple[int, ...]]:
        """A row of cases for each symbol, checked, and the shape of the cases."""
        named = {self.equivalents.names[symbol]: value for symbol, value in values.items()}
        return checked_parameters(self.program.signature, self._arrays | self._laws, named)

    def unknowns(self, values: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Any]:
        """The unknowns of the theorem's inverses, in the shape that the values broadcast to."""
        own, (parameters, shape) = self.equivalents, self.parameters(values)
        found = self.evaluated(parameters)
        if (has_failed := found.failed_loop >= 0).any():
            raise refusal(self.program, parameters, found, int(np.argmax(has_failed)))
        energies = own.theorem.energies
        rows = (found.unknowns[own.writer.starts[loop] + k] for loop, k in energies.values())
        symbols, arguments = [*own.symbols, *energies], [*found.parameters, *rows]
        return {
            unknown: vectorised(symbols, origin)(*arguments).reshape(shape)[()]
            for unknown, origin in own.theorem.origins.items()
        }

    def evaluated(self, parameters: np.ndarray) -> Values:
        """The targets with their errors. A case that fails does not raise."""
        result = targets.blank(self.program, parameters)
        for cases, (matrices, *others) in self._groups(parameters):
            found = evaluated(self.program, matrices, parameters[:, cases])
            for other in others:
                self._compare(found, evaluated(self.program, other, parameters[:, cases]))
            result.put(cases, found)
        return result

    def matrices(self, case: np.ndarray) -> Matrices:
        """The matrices at the parameters of one case."""
        return next(self._groups(case[:, None]))[1][0]

    def constants(self) -> dict[str, Any]:
        """The value of each matrix, as the generated module takes it."""
        if symbols := set().union(*(law.free_symbols for law in self._laws.values())):
            raise NoClosedFormError(
                f"to_source needs numbers in the laws of invariant matrices, which have the "
                f"symbols {listed(symbols)}. Give them values with subs, or use a CovarianceMatrix."
            )
        return self._arrays | {name: _weighted(law, *_RULES[0]) for name, law in self._laws.items()}

    def _groups(self, parameters: np.ndarray) -> Iterator[tuple[np.ndarray, list[Matrices]]]:
        """The cases that share their laws, with the matrices that each rule gives for them."""
        symbols = self.equivalents.symbols
        inner = [
            k
            for k, s in enumerate(symbols)
            if any(s in law.free_symbols for law in self._laws.values())
        ]
        keys = [*map(tuple, parameters[inner].real.T)]
        for key in dict.fromkeys(keys):
            if key not in self._matrices:
                values = {
                    symbols[k]: exact(v, str(symbols[k])) for k, v in zip(inner, key, strict=True)
                }
                laws = {
                    name: law.rebuilt(values) if values else law for name, law in self._laws.items()
                }
                self._matrices[key] = [
                    Matrices(self._arrays | {n: _weighted(law, *rule) for n, law in laws.items()})
                    for rule in _RULES[: 1 if all(law.masses for law in laws.values()) else 2]
                ]
            yield np.flatnonzero([own == key for own in keys]), self._matrices[key]

    def _compare(self, found: Values, other: Values) -> None:
        """A result that depends on the rule belongs to the rule's points, and not to the law."""
        with np.errstate(invalid="ignore"):
            miss = np.abs(found.values - other.values) - found.errors - other.errors
            agrees = (miss <= _AGREEMENT * np.abs(found.values)) | (found.values == other.values)
        if (found.is_good & ~agrees).any():
            raise InvalidValueError(
                f"a trace does not exist, or converges too slowly, for the Law of "
                f"{', '.join(self._laws)}. Its tail must have the moments that the expression "
                f"uses, and an inverse is singular if it has a pole in that spectrum."
            )


def _weighted(law: Node, depth: float, points: int) -> Weighted:
    atoms = atom_rule(law)
    if law.masses or not law.table.intervals:
        return Weighted(*atoms)
    rule = edge_rule(law.table, depth, points)
    weights = np.append(rule.weights, atoms.weights)
    is_kept = weights > 0
    return Weighted(np.append(rule.nodes, atoms.nodes)[is_kept], weights[is_kept] / weights.sum())
