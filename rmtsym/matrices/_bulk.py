"""The law of an expression with deterministic matrices, at its actual sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact
from rmtsym._nodes.covariance_arrays import Frozen, eigensystem
from rmtsym._nodes.expressions.factors import (
    CovarianceFactor,
    Factor,
    GaussianFactor,
    InvariantFactor,
)
from rmtsym._nodes.expressions.finite_rank import widths_of, without_finite_rank
from rmtsym._nodes.expressions.lowering import for_pencil, rescaled
from rmtsym._nodes.expressions.modelled import Modelled, Sampler
from rmtsym._nodes.expressions.node import Written, anonymous, products
from rmtsym._nodes.expressions.one_matrix import with_projections
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.node import Node, Printer, Values, Z
from rmtsym._nodes.tabulated import Tabulated
from rmtsym._numerics.density.quadrature import moment
from rmtsym._numerics.equivalents.resolvent import resolvent
from rmtsym._numerics.pencil.solver import PencilSolver
from rmtsym._numerics.solver import Solver
from rmtsym.laws import Atoms, Law
from rmtsym.matrices._equivalents.solving import Bound
from rmtsym.matrices._instance import Instance, resolvent_of

_FEW = 6  # eigenvalues, past which the equation of a pencil is slow to use
_SAME = 1e-12  # the share of the norm within which two draws have one eigenvalue


def bulk(instance: Instance) -> Node:
    """The law of a symmetric instance, in which terms of finite rank play no part."""
    assert instance.written is not None
    return drawn_as_written(law_of(instance), instance.word, instance.written, instance.source)


def drawn_as_written(law: Node, word: Word, sampler: Sampler, source: sp.Tuple) -> Node:
    """The law of a word, with a sampler of the user's expression if its own would draw another."""
    written = sampler.traces
    is_alike = (word,) == written.words and not any(f.is_complex for f in written.factors)
    return law if isinstance(law, Written) and is_alike else Modelled(law, sampler, source)


def law_of(instance: Instance) -> Node:
    """The same law, which need not be drawn as it was written."""
    word, _ = without_finite_rank(instance.word, instance.factors)
    own = instance.only(Times(sp.S.Zero) if word is None else word)
    if not any(factor.is_random for factor in own.factors):
        return Atoms(np.linalg.eigvalsh(own.sample(1, np.random.default_rng(0))))._node
    fixed = [k for k, factor in enumerate(own.factors) if not factor.is_random]
    laws = [own.matrices[k].name for k in fixed if isinstance(own.data[k], Law)]
    uses = {(a.index, a.root, a.function) for a in words.letters(own.word) if a.index in fixed}
    is_simple = len(fixed) < 2 and (len(uses) < 2 or not any(function for *_, function in uses))
    if all(own.factors[k].is_symmetric for k in fixed) and (is_simple or laws):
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


def limit_of(word: Word, factors: Sequence[Factor], side: sp.Expr, source: sp.Tuple) -> Node:
    """The law of a symmetric word in random matrices. It is `Written` if one pencil suits it."""
    word, kept = words.renumbered(word)
    word, own = rescaled(word, [factors[k] for k in kept], side)
    if (projected := with_projections(word, own))[1] != own:
        return products(projected[1]).law(projected[0], sp.S.One)
    is_plain = all(isinstance(factor, GaussianFactor | InvariantFactor) for factor in own)
    is_plain &= not (words.has(word, Blocks) or any(a.function for a in words.letters(word)))
    is_small = len(own) < 3 and all(len(f.law.masses or ()) <= _FEW for f in own if f.law)
    parts = None if is_plain and is_small else products(own).parted(word, sp.S.One)
    if parts or not is_plain:
        return parts or anonymous(for_pencil(Traces((word,), (0,), own)))
    Written(word, own, source).resolvent_traces(Z).pencil  # noqa: B018  (which may be too large)
    return Written.checked(Traces((word,), (0,), own), source)


def _resolvent_program(instance: Instance) -> Bound:
    sides = widths_of(instance.word, instance.factors)
    return instance.bound([words.block(resolvent_of(instance.word), sides, 0, sides, 0)], sides[0])


def _require_apart(instance: Instance, fixed: list[int]) -> None:
    """Raise unless each trace of the fixed point holds one matrix, so that spectra suffice."""
    data = tuple(Atoms([1, 2]) if k in fixed else v for k, v in enumerate(instance.data))
    is_law = [isinstance(value, Law) for value in instance.data]
    bound = _resolvent_program(replace(instance, data=data))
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

    def invariant(factor: Factor, value: Frozen | Law | None) -> Factor:
        if isinstance(value, Frozen):
            spectrum = (
                (lambda a: eigensystem(a)[0])
                if isinstance(factor, CovarianceFactor)
                else np.linalg.eigvalsh
            )
            value = Atoms(value.array if value.array.ndim == 1 else spectrum(value.array))
        return factor if value is None else InvariantFactor(factor.rows, factor.rows, value._node)

    factors = tuple(map(invariant, instance.factors, instance.data))
    return limit_of(instance.word, factors, sp.Integer(instance.side), instance.source)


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
        return np.array([np.linalg.eigvalsh(self.instance.sample(1, rng)) for _ in range(2)])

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
        bound, blocks = (
            _resolvent_program(self.instance),
            widths_of(self.instance.word, self.instance.factors),
        )
        loops = bound.equivalents.writer.loops
        if len(loops) > 1 or len(loops[0][0].loop.layout.inverses[0]) < len(blocks):
            raise InvalidValueError(
                "the blocks of this expression do not all touch each other. Take the spectrum of "
                "each group of them, and join those with Mixture."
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

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return Modelled(self, self.instance, self.instance.source).matrix(n, rng, entries)
