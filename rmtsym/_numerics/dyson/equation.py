"""The Dyson equation of a sum of independent outer products, in doubles.

Group a has ``counts[a]`` samples, each with the covariance Sₐ. The sum of their outer products has
(z − W)⁻¹ ≈ G, with one unknown t for each group (Wagner et al. 2012):

    G = (z − Σ countₐ·tₐ·Sₐ)⁻¹,    1/tₐ = 1 − tr SₐG.

The right side maps vectors t with Im t < 0 to others, so only one solution has those signs.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.roundoff import roundoff

_DIRECT = 10**7  # multiplications, up to which a Jacobian is worth forming
_KRYLOV = 300  # the most products with the Jacobian for one linear system


class Linearised(NamedTuple):
    """The traces at one (z, t), and the solver of (1 − t·A·t)·s = r, where A = ∂ tr SG/∂t."""

    trace: complex  # tr G
    first: np.ndarray  # tr SₐG
    second: np.ndarray  # tr SₐG²
    solve: Callable[[np.ndarray], np.ndarray]


class Dyson(ABC):
    """The equation for some covariances. Each of their columns stands for ``widths`` equal ones."""

    def __init__(self, covariances: np.ndarray, counts: np.ndarray, widths: np.ndarray) -> None:
        self.covariances, self.counts, self.widths = covariances, counts, widths
        self.side = int(widths.sum())
        self._flat = covariances.reshape(len(counts), -1)

    def self_energy(self, t: np.ndarray) -> np.ndarray:
        return _product(self._flat.T, self.counts * t).reshape(self.covariances.shape[1:])

    def part(self, groups: np.ndarray) -> "Dyson":
        """The equation of some of the samples."""
        return type(self)(self.covariances[groups], self.counts[groups], self.widths)

    @cached_property
    def top(self) -> float:
        """A bound on the spectrum."""
        columns = self.spectrum(self.self_energy(np.ones(len(self.counts)))).max()
        return float((np.sqrt(columns) + np.sqrt(self.traces.max())) ** 2)

    def count_above(self, x: float, t: np.ndarray) -> float:
        """How many eigenvalues lie above a point of a gap.

        The logarithmic potential is log det G⁻¹ + Σ count·(t − 1 − log t). Its imaginary part is π
        times that number.
        """
        return float(self.widths @ (self.spectrum(self.self_energy(t)) > x) + self.counts @ (t < 0))

    @property
    @abstractmethod
    def traces(self) -> np.ndarray:
        """tr Sₐ."""

    @property
    @abstractmethod
    def work(self) -> float:
        """About how many multiplications a Newton step takes."""

    @abstractmethod
    def spectrum(self, matrix: np.ndarray) -> np.ndarray:
        """The eigenvalues of a real combination of the covariances."""

    @abstractmethod
    def resolvent(self, z: complex, t: np.ndarray) -> np.ndarray:
        """G, in the shape of one covariance."""

    @abstractmethod
    def linearise(self, z: complex, t: np.ndarray) -> Linearised: ...

    @abstractmethod
    def ranks(self, order: np.ndarray) -> np.ndarray:
        """The ranks of the running sums of the covariances, taken in some order."""

    @abstractmethod
    def components(self) -> list[np.ndarray]:
        """The groups of each diagonal block of W. Those whose covariance is 0 are in none."""


class DiagonalDyson(Dyson):
    """Each covariance is given by its diagonal: a variance profile (Girko 1990)."""

    @property
    def traces(self) -> np.ndarray:
        return self.covariances @ self.widths

    @property
    def work(self) -> float:
        return 100.0 * self.covariances.size

    def spectrum(self, matrix: np.ndarray) -> np.ndarray:
        return matrix

    def resolvent(self, z: complex, t: np.ndarray) -> np.ndarray:
        return 1 / (z - self.self_energy(t))

    def linearise(self, z: complex, t: np.ndarray) -> Linearised:
        profile, g = self.covariances, self.resolvent(z, t)
        squares = self.widths * g * g
        solve: Callable[[np.ndarray], np.ndarray]
        if len(t) ** 2 * max(profile.shape) <= _DIRECT:
            solve = _direct(_product(profile, (profile * squares).T) * self.counts, t)
        else:
            solve = partial(
                _krylov, lambda s: s - t * _product(profile, squares * self.self_energy(t * s))
            )
        first, second = _product(profile, np.stack([self.widths * g, squares], axis=1)).T
        return Linearised(self.widths @ g, first, second, solve)

    def ranks(self, order: np.ndarray) -> np.ndarray:
        return np.logical_or.accumulate(self.covariances[order] > 0) @ self.widths

    def components(self) -> list[np.ndarray]:
        return linked(self.covariances > 0)


class DenseDyson(Dyson):
    """Covariances that do not commute. Each Newton step inverts one matrix."""

    @property
    def traces(self) -> np.ndarray:
        return np.einsum("aii->a", self.covariances)

    @property
    def work(self) -> float:
        groups = len(self.counts)
        return float(self.side**2 * ((groups + 2) * self.side + 2 * groups**2))

    def spectrum(self, matrix: np.ndarray) -> np.ndarray:
        return np.linalg.eigvalsh(matrix)

    def resolvent(self, z: complex, t: np.ndarray) -> np.ndarray:
        return np.linalg.inv(z * np.eye(self.side) - self.self_energy(t))

    def linearise(self, z: complex, t: np.ndarray) -> Linearised:
        g = self.resolvent(z, t)
        products = _product(self.covariances.reshape(-1, self.side), g).reshape(-1, *g.shape)
        rows, columns = (p.reshape(len(t), -1) for p in (products, products.mT))
        solve = _direct(rows @ columns.T * self.counts, t)
        return Linearised(np.trace(g), np.einsum("aii->a", products), rows @ g.ravel(), solve)

    def ranks(self, order: np.ndarray) -> np.ndarray:
        total, ranks = np.zeros((self.side, self.side)), np.full(len(order), self.side)
        for k, group in enumerate(order):
            total += self.covariances[group] / (self.traces[group] or 1)
            values = np.linalg.eigvalsh(total)
            ranks[k] = np.count_nonzero(values > roundoff(values))
            if ranks[k] == self.side:
                break
        return ranks

    def components(self) -> list[np.ndarray]:
        overlaps = self._flat @ self._flat.T
        sizes = np.sqrt(np.diag(overlaps))
        return linked(overlaps > 2.0**-48 * np.outer(sizes, sizes))


def linked(pattern: np.ndarray) -> list[np.ndarray]:
    """The sets of rows of a boolean matrix that are joined through shared columns."""
    from scipy.sparse import bmat, csgraph, csr_array

    edges = csr_array(pattern)
    labels = csgraph.connected_components(bmat([[None, edges], [edges.T, None]]))[1][: len(pattern)]
    return [np.flatnonzero(labels == label) for label in np.unique(labels[pattern.any(axis=1)])]


def _product(real: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A real matrix times an array that may be complex, without making the matrix complex too."""
    if other.dtype.kind != "c":
        return real @ other
    pairs = np.ascontiguousarray(other).reshape(len(other), -1).view(float)
    return (real @ pairs).view(complex).reshape(len(real), *other.shape[1:])


def _direct(coupling: np.ndarray, t: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    return partial(np.linalg.solve, np.eye(len(t)) - t[:, None] * coupling * t)


def _krylov(jacobian: Callable[[np.ndarray], np.ndarray], right: np.ndarray) -> np.ndarray:
    """The Jacobian is 1 minus an averaging operator, with few eigenvalues that are far from 0."""
    from scipy.sparse.linalg import LinearOperator, gmres

    operator = LinearOperator((len(right),) * 2, jacobian, dtype=right.dtype)
    solution, failed = gmres(operator, right, rtol=1e-8, restart=_KRYLOV, maxiter=1)
    if failed and not np.linalg.norm(jacobian(solution) - right) < 1e-6 * np.linalg.norm(right):
        raise np.linalg.LinAlgError("GMRES did not converge")
    return solution
