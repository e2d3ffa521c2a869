"""The law of an expression with deterministic matrices, at its actual sizes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Letter, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact
from rmtsym._nodes.covariance_arrays import Frozen, eigensystem
from rmtsym._nodes.expressions.factors import (
    CovarianceFactor,
    Factor,
    GaussianFactor,
    InvariantFactor,
    Side,
)
from rmtsym._nodes.expressions.finite_rank import without_finite_rank
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import Node, Printer, Values
from rmtsym._nodes.tabulated import Tabulated
from rmtsym._numerics.density.quadrature import moment
from rmtsym._numerics.equivalents.resolvent import resolvent
from rmtsym._numerics.pencil.solver import PencilSolver
from rmtsym._numerics.solver import Solver
from rmtsym.laws import Atoms, Law
from rmtsym.matrices._instance import Instance, resolvent_of

_SAME = 1e-12  # the share of the norm within which two draws have one eigenvalue


def bulk(instance: Instance) -> Node:
    """The law, in which terms of finite rank play no part."""
    word, _ = without_finite_rank(instance.word, instance.factors)
    own = instance.only(Times(sp.S.Zero) if word is None else word)
    if not any(factor.is_random for factor in own.factors):
        return Atoms(np.linalg.eigvalsh(own.draw(np.random.default_rng(0))[0]))._node
    fixed = [k for k, factor in enumerate(own.factors) if not factor.is_random]
    laws = [own.matrices[k].name for k in fixed if isinstance(own.data[k], Law)]
    has_functions = any(letter.function for letter in words.letters(own.word))
    is_symmetric = all(own.factors[k].is_symmetric for k in fixed) and not has_functions
    if is_symmetric and (len(fixed) < 2 or laws):
        if len(fixed) > 1:
            _require_apart(own, fixed)
        return _with_invariants(own)
    if laws or any(factor.law and not factor.law.masses for factor in own.factors):
        raise InvalidValueError(
            f"the spectrum of this expression needs arrays for its matrices, and lists of "
            f"eigenvalues for invariant ones, got a Law for {', '.join(laws) or 'one of those'}."
        )
    node = ArraySpectrum(own)
    node.solver  # noqa: B018  (which refuses a singular inverse)
    return node


def _require_apart(instance: Instance, fixed: list[int]) -> None:
    """Raise unless each trace of the fixed point holds one matrix, so that spectra suffice."""
    data = tuple(Atoms([1, 2]) if k in fixed else v for k, v in enumerate(instance.data))
    is_law = [isinstance(value, Law) for value in instance.data]
    bound = replace(instance, data=data).bound(
        [resolvent_of(instance.word)], Side(sp.Integer(instance.side))
    )
    try:
        bound.evaluated(np.array([[1j]]))
    except InvalidValueError as error:
        names = (m.name for m, law in zip(instance.matrices, is_law, strict=True) if law)
        raise InvalidValueError(
            f"the spectrum depends on the eigenvectors of matrices that meet, so a Law for "
            f"{', '.join(names)} does not suffice. Pass arrays, or write an InvariantMatrix."
        ) from error


def _with_invariants(instance: Instance) -> Node:
    """A symmetric matrix that meets only random ones may as well have random eigenvectors."""
    side = sp.Integer(instance.side)

    def invariant(factor: Factor, value: Frozen | Law | None) -> Factor:
        shares = factor.rows / side, factor.columns / side
        if value is None:
            return replace(factor, rows=shares[0], columns=shares[1])
        if isinstance(value, Frozen):
            is_covariance = isinstance(factor, CovarianceFactor)
            array = value.array
            value = Atoms(
                array
                if array.ndim == 1
                else eigensystem(array)[0]
                if is_covariance
                else np.linalg.eigvalsh(array)
            )
        return InvariantFactor(*shares, value._node)

    def scaled(letter: Letter) -> Word:
        is_gaussian = isinstance(instance.factors[letter.index], GaussianFactor)
        return Times(sp.sqrt(side), (letter,)) if is_gaussian else letter

    factors = tuple(map(invariant, instance.factors, instance.data))
    return Written.checked(
        Traces((words.rewritten(instance.word, scaled),), (0,), factors), instance.source
    )


@dataclass(frozen=True)
class ArraySpectrum(Tabulated, Leaf):
    """An expression whose law depends on the eigenvectors of its deterministic matrices."""

    instance: Instance

    parameters = ()
    is_invariant, is_bounded = False, True

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return ArraySpectrum(self.instance) if fresh else self

    def text(self, show: Printer) -> str:
        return Written(self.instance.word, (), self.instance.source).text(show)

    @cached_property
    def _pilots(self) -> np.ndarray:
        rng = np.random.default_rng(0)
        return np.array([np.linalg.eigvalsh(self.instance.draw(rng)[0]) for _ in range(2)])

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        """An atom is an eigenvalue that the randomness does not move, so two draws share it."""
        (first, second), size = self._pilots, np.abs(self._pilots).max()
        shared = first[np.abs(first[:, None] - second).min(axis=1) <= _SAME * size]
        shift = words.commuted(self.instance.word, [sp.S.Zero] * len(self.instance.factors))
        points = dict.fromkeys([sp.S.Zero, *[shift] * bool(shift.is_real)], sp.S.Zero)
        for run in np.split(shared, np.flatnonzero(np.diff(shared) > _SAME * size) + 1):
            if run.size:
                near = (x for x in points if abs(float(x) - run.mean()) <= _SAME * size)
                point = next(near, exact(float(f"{run.mean():.13g}"), "an atom"))
                points[point] = points.get(point, 0) + sp.Rational(run.size, self.instance.side)
        return points

    @cached_property
    def solver(self) -> Solver:
        bound = self.instance.bound(
            [resolvent_of(self.instance.word)], Side(sp.Integer(self.instance.side))
        )
        namespace, radius = (
            bound.equivalents.namespace,
            2 * float(np.abs(self._pilots).max()) or 1.0,
        )
        exec(bound.equivalents.writer.resolvent_source, namespace)
        own = resolvent(
            bound.program.loops[0], namespace["_resolvent"], bound.matrices(np.zeros(1)), radius
        )
        return PencilSolver(own, lambda: moment(self.table, 1), self.rational_points)

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """At another side, evenly spaced eigenvalues of a draw with enough copies of the arrays."""
        whole = np.linalg.eigvalsh(self.instance.draw(rng, entries, -(-n // self.instance.side))[0])
        return whole[((np.arange(n) + 0.5) * len(whole) / n).astype(int)]

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        if n % self.instance.side:
            return np.diag(self.eigenvalues(n, rng, entries))
        return self.instance.draw(rng, entries, n // self.instance.side)[0]
