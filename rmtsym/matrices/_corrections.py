"""The means and the covariance of a problem's traces at given sides, from each word's pencil."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.pencil import Pencil
from rmtsym._algebra.words import Entrywise, Inverted, Letter, Side, Word
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Atomic, UniformNode
from rmtsym._nodes.node import Node, Values
from rmtsym._numerics.second_order import rings
from rmtsym._numerics.second_order.blocks import Layout
from rmtsym._numerics.second_order.dyson import Dyson, Edge, Solution
from rmtsym.laws import Law
from rmtsym.matrices._problem import Problem

MAX_ENTRIES = 10**7  # of the pencil's blocks that are not multiples of an identity
_MAX_NODES = 48


class Moments(NamedTuple):
    """Of one target."""

    limit: float
    mean: float
    std: float


class _Pencils(NamedTuple):
    """What the solved pencils give."""

    statistics: list[rings.Statistic]
    shares: np.ndarray  # of each statistic in each of the problem's traces
    radius: float  # the largest


@dataclass(frozen=True)
class Corrections:
    """``data`` has the value of each deterministic factor, and N is ``scale``.

    If ``is_drawn``, sides and multiplicities are rounded to whole numbers as a draw rounds them.
    """

    problem: Problem
    values: Values
    data: Mapping[int, Frozen | Law]
    scale: float = 1
    is_drawn: bool = False
    most_entries: int = MAX_ENTRIES

    @cached_property
    def targets(self) -> dict[sp.Symbol, Moments]:
        """By the delta method, to second order in the fluctuations of the traces."""
        names, found = [sp.Dummy(real=True) for _ in self.problem.names], {}
        at = dict(zip(names, map(sp.Float, self.limits), strict=True))
        for target, formula in self.problem.targets:
            formula = formula.xreplace(
                {**self.values, **dict(zip(self.problem.names, names, strict=True))}
            )
            slopes = sp.Matrix([formula]).jacobian(names)
            parts = [
                own.xreplace(at) for own in (sp.Matrix([formula]), slopes, slopes.jacobian(names))
            ]
            if not all(
                entry.is_real and not entry.has(sp.DiracDelta) for own in parts for entry in own
            ):
                raise InvalidValueError(
                    f"the target {target} divides by 0, or is not smooth there."
                )
            ((limit,),), (slope,), curvature = (np.array(own, float) for own in parts)
            bent = curvature @ self.covariance
            variance = slope @ self.covariance @ slope + np.trace(bent @ bent) / 2
            mean = limit + slope @ self.biases + np.trace(bent) / 2
            # A kink, or a zero of high order, shows within one deviation of the limit.
            for step in (
                self._deviations if not np.any(np.abs(slope) > 1e-9) or formula.has(sp.Abs) else ()
            ):
                true = complex(formula.xreplace(dict(zip(names, self.limits + step, strict=True))))
                miss = abs(true - limit - slope @ step - step @ curvature @ step / 2)
                if miss > 0.5 * max(variance, 0) ** 0.5 + 1e-12 * abs(limit):
                    raise _unknown(f"{target}, which is far from quadratic within its spread")
            found[target] = Moments(float(limit), float(mean), float(max(variance, 0) ** 0.5))
        return found

    @property
    def _deviations(self) -> np.ndarray:
        """One standard deviation of the traces, both ways along each principal axis."""
        variances, axes = np.linalg.eigh(self.covariance)
        steps = (axes * np.sqrt(variances.clip(0))).T
        return np.r_[steps, -steps]

    @cached_property
    def limits(self) -> np.ndarray:
        return self._pencils.shares @ [own.limit for own in self._pencils.statistics]

    @cached_property
    def biases(self) -> np.ndarray:
        return self._pencils.shares @ [*map(rings.bias, self._pencils.statistics)]

    @cached_property
    def covariance(self) -> np.ndarray:
        own = self._pencils.statistics
        lower = np.zeros((len(own),) * 2)
        for j, k in zip(*np.tril_indices(len(own)), strict=True):
            lower[j, k] = rings.covariance(own[j], own[k])
        return self._pencils.shares @ (lower + np.tril(lower, -1).T) @ self._pencils.shares.T

    @property
    def radius(self) -> float:
        """It tends to 1 at an edge or a threshold, where the corrections grow without bound."""
        return self._pencils.radius

    @property
    def sides(self) -> list[float]:
        """Those of the random matrices that are not finite."""
        own = (side for f in self._traces.factors if f.is_random for side in f.sides())
        return [self._size(side) for side in own if not side.is_finite] or [np.inf]

    # ---- The pencils

    @cached_property
    def _traces(self) -> Traces:
        if any(words.has(word, Entrywise) for word in self.problem.written.words):
            raise _unknown("an activation, whose Gaussian equivalent holds only in the limit")
        if any(factor.is_orthogonal for factor in self.problem.written.factors):
            raise _unknown("a HaarMatrix")
        return self.problem.written.rebuilt(self.values)

    def _size(self, side: Side) -> float:
        side = side._replace(size=side.size.xreplace(self.values))
        if self.is_drawn:
            return side.at(self.scale)
        return float(side.size) * (1 if side.is_finite else self.scale)

    @cached_property
    def _pencils(self) -> _Pencils:
        problem, found, shares, radius = self.problem, [], [], 0.0
        for k, (name, word, side) in enumerate(
            zip(problem.names, self._traces.words, problem.sides, strict=True)
        ):
            is_trace, size = name not in problem.determinants, self._size(side)
            # A word's own pencil has the determinants of the inverses within it.
            for own, sign in [(word, 1)] if is_trace else [(Inverted(word), 1), (word, -1)]:
                pencil, solution = self._solved(own, size)
                found.append(rings.statistic(solution, pencil.outputs[0] if is_trace else None))
                weight = float(pencil.scales[0]) if is_trace else sign
                shares.append(np.eye(len(problem.names))[k] * weight / size)
                radius = max(radius, solution.radius)
        return _Pencils(found, np.transpose(shares), radius)

    def _solved(self, word: Word, side: float) -> tuple[Pencil, Solution]:
        factors = self._traces.factors
        if any(not c.is_real for c in words.coefficients(word)):
            raise _unknown("a coefficient that is not real")
        pencil = Pencil([word], [0], [(f.rows, f.columns) for f in factors], limit=_MAX_NODES)
        # Vectors make the blocks dense, and hardly move the solution. So they join it last.
        bulk = self._equation(pencil, side, has_vectors=False)
        solution = bulk.solved()
        if solution and any(any(f.finite) and not f.is_random for f in factors):
            solution = self._equation(pencil, side, has_vectors=True).newton(solution.unknowns)
        if solution is None:
            raise InvalidValueError(
                "an inverse is singular at these sides, or its spectrum comes too close to 0, so "
                "there is no first correction. Add a ridge, or change the sides."
            )
        return pencil, solution

    def _equation(self, pencil: Pencil, side: float, has_vectors: bool) -> Dyson:
        factors, (arrays, weights) = self._traces.factors, self._arrays
        used = {k: a for k, a in arrays.items() if has_vectors or not any(factors[k].finite)}
        constant, fixed, edges = np.zeros((pencil.size,) * 2), [], []
        for place, value in pencil.constant.items():
            constant[place] = float(value)
        for row, column, letter, weight in pencil.edges:
            if factors[letter.index].grows:
                edges += _edges(row, column, letter, float(weight) / self.scale**0.5, factors)
            elif (array := used.get(letter.index)) is not None:
                own = (
                    words.applied(letter, array)
                    if array.ndim == 1
                    else words.evaluated(letter, [array] * len(factors))
                )
                fixed.append((row, column, -float(weight) * own))
        dense = {float(size) for array in used.values() if array.ndim == 2 for size in array.shape}
        layout = Layout(self._node_sides(pencil, side), weights, dense)
        if (entries := sum(map(np.prod, layout.shapes))) > self.most_entries:
            raise TooLargeError(
                f"the corrections need a pencil with {entries:.2g} entries, and the limit is "
                f"{self.most_entries:.0e}. Use smaller sides, or simulate."
            )
        return Dyson(layout, constant, fixed, edges, [*pencil.loops])

    def _node_sides(self, pencil: Pencil, side: float) -> list[float]:
        """A letter shows the sides of its two nodes, and an identity joins equal ones."""
        sides = dict.fromkeys(pencil.outputs[0], side)
        sides |= {node: self._size(own) for node, own in pencil.known_sides.items()}
        for row, column, letter, _ in pencil.edges:
            own = self._traces.factors[letter.index].sides(letter.transposed)
            sides |= dict(zip((row, column), map(self._size, own), strict=True))
        for _ in range(pencil.size):
            for pair in pencil.constant:
                for a, b in pair, pair[::-1]:
                    sides |= {b: sides[a]} if a in sides and b not in sides else {}
        return [float(sides.get(node, side)) for node in range(pencil.size)]

    # ---- The matrices that are not Gaussian

    @cached_property
    def _arrays(self) -> tuple[dict[int, np.ndarray], dict[float, np.ndarray]]:
        """A diagonal or a matrix for each such factor, and the weights of each side's diagonals.

        Gaussian matrices prefer no basis, so a lone symmetric matrix may be made diagonal.
        """
        factors, arrays, weights = self._traces.factors, {}, {}
        shapes = {k: [*map(self._size, f.sides())] for k, f in enumerate(factors) if not f.grows}
        for k, (rows, _) in shapes.items():
            if law := factors[k].law:
                if sum(rows in shape for shape in shapes.values()) > 1:
                    raise _unknown("an InvariantMatrix beside another matrix that is not Gaussian")
                arrays[k], weights[rows] = self._spectrum(law, rows)
            else:
                value = self.data[k]
                arrays[k] = (
                    value.array
                    if isinstance(value, Frozen)
                    else value.ppf((np.arange(rows) + 0.5) / rows)
                )
                weights[rows] = np.ones(len(arrays[k]))
        for k, (rows, columns) in shapes.items():
            others = [j for j, shape in shapes.items() if j != k and rows in shape]
            is_alone = rows == columns and all(any(factors[j].finite) for j in others)
            if (
                is_alone
                and arrays[k].ndim == 2
                and np.array_equal(arrays[k], arrays[k].T)
                and not any(factors[k].finite)
            ):
                arrays[k], basis = np.linalg.eigh(arrays[k])
                for j in others:
                    arrays[j] = basis.T @ arrays[j] if shapes[j][0] == rows else arrays[j] @ basis
        return arrays, weights

    def _spectrum(self, law: Node, side: float) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(law, Atomic | UniformNode):
            raise _unknown(
                f"an InvariantMatrix with the law {law}, which is no list of eigenvalues"
            )
        if law.masses and not (self.is_drawn or (self.scale == 1 and side.is_integer())):
            values, masses = np.array([*law.masses.items()], float).T
            return values, side * masses
        values, counts = np.unique(
            law.eigenvalues(round(side), np.random.default_rng(0), "gaussian"), return_counts=True
        )
        return values, counts * side / counts.sum()


def _edges(
    row: int, column: int, letter: Letter, weight: float, factors: tuple[Factor, ...]
) -> list[Edge]:
    """A Wigner matrix is (X + Xᴴ)/√2."""
    factor = factors[letter.index]
    matrix, is_twin = (letter.index, False) if factor.twin is None else (factor.twin, True)
    adjoints = (False, True) if factor.is_symmetric else (letter.transposed,)
    return [
        Edge(
            row,
            column,
            weight / len(adjoints) ** 0.5,
            matrix,
            factor.is_complex,
            own,
            factor.is_complex and own != is_twin,
        )
        for own in adjoints
    ]


def _unknown(what: str) -> NoClosedFormError:
    return NoClosedFormError(
        f"the bias and the spread are not known here for {what}. For a polynomial, use expectation "
        f"and variance. Otherwise measure them, with simulate."
    )
