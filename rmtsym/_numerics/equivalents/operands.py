"""Traces of products of deterministic matrices and their resolvents, for many cases at once.

A function of a symmetric matrix is kept as its eigenvalues. Whatever stands between two such
functions is the same in all cases, and is multiplied out once. So after one eigendecomposition a
trace costs d or d², and not d³.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym._numerics.equivalents.inputs import Weighted
from rmtsym._numerics.roundoff import computed_zeros, roundoff

_BLOCK = 2**17  # entries of one array that are worked on at once, so that they stay in the cache
_THIN = 32  # rows, up to which a chain of products is cheapest from its start
_COARSE = 64  # eigenvalues that stand for all on the way to a solution


@dataclass(frozen=True, eq=False)
class Basis:
    """Eigenvectors, of which None are the axes. A spectrum with weights has none at all."""

    name: str = ""
    vectors: np.ndarray | None = None
    weights: np.ndarray | None = None


_AXES = Basis()


@dataclass(frozen=True, eq=False)
class Operand:
    """array·2^exponent. The first axis is that of the cases, and has length 1 for a constant.

    With a basis each case is a row of eigenvalues, and without one it is a dense matrix.
    """

    array: np.ndarray
    basis: Basis | None = None
    is_constant: bool = True
    exponent: Any = 0


class Scaled(NamedTuple):
    """A number that may be out of the range of doubles."""

    mantissa: np.ndarray
    exponent: Any

    @property
    def value(self) -> np.ndarray:
        return self.mantissa * 2.0**self.exponent


class Matrices:
    """The arrays of one expression, and all that has been computed from them alone."""

    def __init__(self, values: Mapping[str, np.ndarray | Weighted]) -> None:
        self._given = {name: _operand(name, value) for name, value in values.items()}
        self._lasting: dict[Hashable, Any] = {}
        self._passing: dict[Hashable, Any] = {}  # for the present cases only
        self._footprints: dict[Hashable, int] = {}
        self._footprint, self._is_careful = 1, False
        self.condition: Any = 1.0  # of the dense inverses in the present cases

    # ---- Running generated code

    def run(
        self, function: Callable[..., Any], *arguments: np.ndarray, careful: bool = False
    ) -> np.ndarray:
        """function(self, *arguments), a list of numbers, for cases along the arguments' last axis.

        A ``careful`` run keeps its products within the range of doubles.
        """
        count, start, blocks = arguments[0].shape[-1], 0, []
        while start < count:
            size = self._footprints.get(function, 1)
            self._footprint, self._is_careful, self.condition = 1, careful, 1.0
            own = [argument[..., start : start + size] for argument in arguments]
            with np.errstate(all="ignore"):
                results = np.broadcast_arrays(*function(self, *own), np.empty(own[0].shape[-1]))
            blocks.append(np.array(results)[:-1])
            self._passing.clear()
            self._footprints[function], start = max(_BLOCK // self._footprint, 1), start + size
        return np.concatenate(blocks, axis=1)

    def one_case(self, function: Callable[..., Any], *arguments: np.ndarray) -> Any:
        """The same for one case, where the results need not be numbers."""
        self._is_careful = True
        try:
            return function(self, *arguments)
        finally:
            self._passing.clear()

    def _known(
        self, name: Hashable, operands: Sequence[Operand], compute: Callable[[], Any]
    ) -> Any:
        cache = self._lasting if all(x.is_constant for x in operands) else self._passing
        if (key := (name, *operands)) not in cache:
            cache[key] = compute()
        return cache[key]

    # ---- Letters

    def given(self, name: str, transposed: bool = False) -> Operand:
        matrix = self._given[name]
        if not transposed or matrix.basis:
            return matrix
        return self._known("transposed", [matrix], lambda: Operand(matrix.array.mT))

    def diagonalised(self, *factors: Operand) -> Operand:
        """A constant product as its eigenvalues, if it is symmetric."""

        def compute() -> Operand:
            matrix = self.product(*factors)
            if matrix.basis:
                return matrix
            array = matrix.array[0] * 2.0**matrix.exponent
            if not np.abs(array - array.T).max() <= 1e-14 * np.abs(array).max():
                return matrix
            values, vectors = np.linalg.eigh(array)
            is_zero = computed_zeros(values) | (values < 0) & (-values < roundoff(values))
            return Operand(np.where(is_zero, 0, values)[None], Basis(vectors=vectors))

        return self._known("diagonalised", factors, compute)

    def covariance(self, name: str) -> Operand:
        """A checked covariance as its eigenvalues. A negative one shows the size of round-off."""
        matrix = self.diagonalised(self.given(name))

        def compute() -> Operand:
            is_noise = matrix.array <= -2 * matrix.array.min()
            return Operand(np.where(is_noise, 0, matrix.array), matrix.basis)

        return self._known("covariance", [matrix], compute)

    def power(self, matrix: Operand, exponent: float) -> Operand:
        def compute() -> Operand:
            if matrix.basis:
                return Operand(matrix.array**exponent, matrix.basis)
            base = matrix.array if exponent > 0 else inverted(matrix.array)
            return Operand(np.linalg.matrix_power(base, abs(int(exponent))))

        return self._known(exponent, [matrix], compute)

    def function(self, matrix: Operand, function: Callable[..., Any], *values: Any) -> Operand:
        """function(eigenvalues, *values) of a symmetric matrix."""
        array = function(matrix.array, *(np.reshape(value, (-1, 1)) for value in values))
        return Operand(array + 0 * matrix.array, matrix.basis, is_constant=False)

    def sum(self, *terms: tuple[Any, Sequence[Operand]]) -> Operand:
        """Coefficients times products. An empty product is the identity."""
        shift = np.reshape(sum(c for c, factors in terms if not factors), (-1, 1))
        weighted = [(c, self.product(*factors)) for c, factors in terms if factors]
        bases = {matrix.basis for _, matrix in weighted}
        basis = bases.pop() if len(bases) == 1 else None
        total = shift if basis else None
        for c, matrix in weighted:
            array = matrix.array if basis else self._dense(matrix)
            term = np.reshape(c * 2.0**matrix.exponent, (-1, *[1] * (array.ndim - 1))) * array
            total = term if total is None else total + term
        assert total is not None
        if not basis and shift.any():
            total = total + shift[:, :, None] * np.eye(total.shape[-1])
        return self._varying(total, basis)

    def inverse(self, matrix: Operand) -> Operand:
        if matrix.basis:
            return self._varying(1 / matrix.array, matrix.basis, -matrix.exponent)
        inverse = inverted(matrix.array)
        if self._is_careful:
            norms = (np.abs(a).sum(axis=1).max(axis=1) for a in (matrix.array, inverse))
            self.condition = np.maximum(self.condition, np.multiply(*norms))
        return self._varying(inverse, None, -matrix.exponent)

    def adjoint(self, matrix: Operand) -> Operand:
        if matrix.basis and not np.iscomplexobj(matrix.array):
            return matrix
        array = matrix.array.conj()
        return Operand(array if matrix.basis else array.mT, matrix.basis, False, matrix.exponent)

    def _varying(self, array: np.ndarray, basis: Basis | None, exponent: Any = 0) -> Operand:
        self._footprint = max(self._footprint, array[0].size)
        if self._is_careful:
            shift = np.frexp(np.abs(array).reshape(len(array), -1).max(axis=1))[1]
            array = array * np.reshape(2.0**-shift, (-1, *[1] * (array.ndim - 1)))
            exponent = exponent + shift
        return Operand(array, basis, False, exponent)

    # ---- Products

    def product(self, *factors: Operand) -> Operand:
        """From the left, so that chains with the same start share it."""
        return reduce(self._times, factors)

    def _times(self, a: Operand, b: Operand) -> Operand:
        def compute() -> Operand:
            basis = a.basis if a.basis is b.basis else None
            if basis:
                array = a.array * b.array
            elif b.basis is _AXES:
                array = self._dense(a) * b.array[:, None, :]
            elif a.basis is _AXES:
                array = a.array[:, :, None] * self._dense(b)
            else:
                left, right = self._dense(a), self._dense(b)
                if len(right) == 1:  # one large product is quicker than many thin ones
                    array = (left.reshape(-1, left.shape[2]) @ right[0]).reshape(
                        *left.shape[:2], -1
                    )
                else:
                    array = left @ right
            if a.is_constant and b.is_constant:
                return Operand(array, basis)
            return self._varying(array, basis, a.exponent + b.exponent)

        return self._known("times", [a, b], compute)

    def _dense(self, matrix: Operand) -> np.ndarray:
        if matrix.basis is None:
            return matrix.array
        if (vectors := _vectors(matrix.basis)) is None:
            return matrix.array[:, :, None] * np.eye(matrix.array.shape[1])
        return self._known(
            "dense", [matrix], lambda: vectors * matrix.array[:, None, :] @ vectors.T
        )

    def _chain(self, factors: Sequence[Operand]) -> list[Operand]:
        """A cyclic product with the same trace, whose constant runs have been multiplied out."""
        chain = list[Operand]()
        for basis, (*run,) in groupby(factors, lambda factor: factor.basis):
            chain += [self.product(*run)] if basis else run
        if len(chain) > 1 and chain[0].basis and chain[0].basis is chain[-1].basis:
            chain = [self._times(chain[-1], chain[0]), *chain[1:-1]]
        if len(chain) == 1:
            return chain
        chain = [part for factor in chain for part in self._opened(factor)]
        first = min(range(len(chain)), key=lambda k: (_rows(chain[k]), chain[k].is_constant))
        if _rows(chain[first]) > _THIN:
            first = min(range(len(chain)), key=lambda k: (chain[k].is_constant, _rows(chain[k])))
        chain, result = chain[first:] + chain[:first], []
        for is_constant, (*run,) in groupby(chain, lambda factor: factor.is_constant):
            result += [self._constant(*run)] if is_constant else run
        return result

    def _opened(self, matrix: Operand) -> list[Operand]:
        """A function of a matrix as U·diagonal·Uᵀ."""
        if matrix.basis is None or (vectors := _vectors(matrix.basis)) is None:
            return [matrix]
        left, right = self._known(
            matrix.basis, [], lambda: (Operand(vectors[None]), Operand(vectors.T[None]))
        )
        diagonal = self._known(
            "diagonal",
            [matrix],
            lambda: Operand(matrix.array, _AXES, matrix.is_constant, matrix.exponent),
        )
        return [left, diagonal, right]

    def _constant(self, *factors: Operand) -> Operand:
        """A product of constants, from its thinner end."""
        if factors[-1].array.shape[-1] < _rows(factors[0]):
            return reduce(lambda right, left: self._times(left, right), factors[::-1])
        return self.product(*factors)

    # ---- Numbers

    def trace(self, *factors: Operand) -> Scaled:
        """The trace of a product, over the rows of its first factor."""
        chain = self._chain(factors)
        exponent, pattern = sum(x.exponent for x in chain), [x.basis is None for x in chain]
        if pattern == [False]:
            return Scaled(_mean(chain[0].array, chain[0].basis), exponent)
        if pattern == [False, True]:
            total = (chain[0].array * np.diagonal(chain[1].array, 0, 1, 2)).sum(axis=1)
        elif pattern == [False, True] * 2 and chain[1].is_constant and chain[3].is_constant:
            f, a, g, b = chain  # tr(fAgB) = fᵀ(A∘Bᵀ)g
            weights = self._known("entrywise", [a, b], lambda: a.array[0] * b.array[0].T)
            total = (f.array @ weights * g.array).sum(axis=1)
        elif len(chain) == 1 or _rows(chain[0]) <= _THIN:
            whole = self.product(*chain)
            total, exponent = np.trace(self._dense(whole), axis1=1, axis2=2), whole.exponent
        else:
            half = len(chain) // 2
            a, b = self.product(*chain[:half]), self.product(*chain[half:])
            total = np.einsum("...ij,...ji->...", self._dense(a), self._dense(b))
            exponent = a.exponent + b.exponent
        return Scaled(total / _rows(factors[0]), exponent)

    def log_determinant(self, matrix: Operand) -> Scaled:
        """log|det|, over the side."""
        if matrix.basis:
            mean = _mean(np.log(np.abs(matrix.array)), matrix.basis)
        else:
            mean = np.linalg.slogdet(matrix.array)[1] / _rows(matrix)
        return Scaled(mean + matrix.exponent * np.log(2), 0)

    def norm(self, *factors: Operand) -> Scaled:
        """The largest entry of a product."""
        whole = self.product(*factors)
        return Scaled(np.abs(self._dense(whole)).max(axis=(1, 2)), whole.exponent)

    def direction(self, *factors: Operand) -> np.ndarray:
        """A product over its `norm`, in one case."""
        (array,) = self._dense(self.product(*factors))
        return array / (np.abs(array).max() or 1)

    # ---- What the arrays tell

    def least_eigenvalue(self) -> float:
        """The least modulus, other than 0, among the eigenvalues that are known."""
        sizes = [
            np.abs(x.array[x.array != 0])
            for x in map(self._known_form, self._given.values())
            if x.basis
        ]
        return min((float(size.min()) for size in sizes if size.size), default=1.0)

    def largest_entry(self, name: str) -> float:
        return float(np.abs(self._given[name].array).max())

    def _known_form(self, matrix: Operand) -> Operand:
        """A given matrix as its eigenvalues, if those have been computed."""
        matrix = self._lasting.get(("diagonalised", matrix), matrix)
        return self._lasting.get(("covariance", matrix), matrix)

    def coarse(self, names: Sequence[str]) -> Matrices | None:
        """A few commuting eigenvalues in place of some square matrices, if that saves work."""
        matrices = {name: self._known_form(self._given[name]) for name in names}
        sides = {name: _rows(matrix) for name, matrix in matrices.items()}
        if max(sides.values(), default=0) <= 2 * _COARSE:
            return None
        if any(x.array.shape[-1] != sides[name] for name, x in matrices.items()):
            return None
        result = Matrices({})
        for side in set(sides.values()):
            group = {name: x for name, x in matrices.items() if sides[name] == side}
            rows = {n: x.array[0] if x.basis else np.diag(x.array[0]) for n, x in group.items()}
            first = next(iter(group))
            order, basis = np.argsort(rows[first]), group[first].basis
            own = np.full(side, 1 / side)
            weights = (own if basis is None or basis.weights is None else basis.weights)[order]
            starts = _bins(rows[first][order])
            masses = np.add.reduceat(weights, starts)
            shared = Basis(weights=masses)
            for name, row in rows.items():
                means = np.add.reduceat(weights * row[order], starts) / masses
                result._given[name] = Operand(means[None], shared)
        return result


def _bins(values: np.ndarray) -> np.ndarray:
    """Where groups of sorted values start. They are small at both ends, and zeros stay apart."""
    steps = np.geomspace(1, len(values) / 2 + 1, _COARSE // 2).astype(int)
    zeros = np.searchsorted(values, 0), np.searchsorted(values, 0, "right")
    starts = np.unique([0, *steps, *(len(values) - steps), *zeros])
    return starts[(starts >= 0) & (starts < len(values))]


def _operand(name: str, value: np.ndarray | Weighted) -> Operand:
    if isinstance(value, Weighted):
        return Operand(value.values[None], Basis(name, weights=value.weights))
    return Operand(value[None], _AXES if value.ndim == 1 else None)


def _rows(matrix: Operand) -> int:
    return matrix.array.shape[1]


def _mean(array: np.ndarray, basis: Basis | None) -> np.ndarray:
    if basis is None or basis.weights is None:
        return array.mean(axis=1)
    return array @ basis.weights


def _vectors(basis: Basis) -> np.ndarray | None:
    if basis.weights is not None:
        raise InvalidValueError(
            f"{basis.name} is a Law, but the result depends on its eigenvectors, as it meets "
            f"another matrix or a vector. Pass an array, or write it as an InvariantMatrix."
        )
    return basis.vectors


def inverted(stack: np.ndarray) -> np.ndarray:
    """The inverse of each matrix, which is NaN where there is none."""
    try:
        return np.linalg.inv(stack)
    except np.linalg.LinAlgError:
        if len(stack) == 1:
            return stack * np.nan
        return np.concatenate([inverted(matrix[None]) for matrix in stack])
