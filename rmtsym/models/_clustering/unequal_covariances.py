"""The outliers of XXᵀ/p plus a signal, when the classes' covariances differ at order one.

With gₐ the mean resolvent entry of class a and R = (I + Σ cₐgₐCₐ/ratio)⁻¹, an outlier is a zero of
det(I + ΓG), where (Couillet & Benaych-Georges 2016)

    G = diag(c₁g₁, …, cₖgₖ, Σ cₐgₐ·2 tr Cₐ²/p)/ratio,    Γ = MᵀRM + signal.

Centring restricts this to the vectors B that are orthogonal to the constant one. The symmetric
matrix N = [[G, B], [Bᵀ, −BᵀΓB]] has the same zeros, no poles in a gap, and grows with x. So its
inertia at the ends of a gap counts the outliers, and each of its eigenvalues brackets one.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import block_diag, null_space

from rmtsym._core.errors import TooLargeError
from rmtsym._numerics.dyson.equation import DenseDyson, DiagonalDyson
from rmtsym._numerics.dyson.solve import DysonPoint, edge, solve
from rmtsym.laws._internal import joint_basis
from rmtsym.models._clustering.classes import Classes
from rmtsym.models._clustering.outliers import ROUNDOFF, Outlier

_MAX_DENSE = 600
# How near to an edge, and to 0, an outlier is sought, relatively. At the first of these distances
# its alignment is of the order of the square root.
_MARGIN, _LEAST = 1e-12, 1e-7


class Unequal:
    """Everything inside is in units of the pooled variance."""

    def __init__(self, classes: Classes, ratio: float, signal: np.ndarray) -> None:
        p, unit = classes.dimension, classes.variance
        self.classes, self.ratio, self.samples = classes, ratio, p / ratio
        means, shapes = classes.means, classes.diagonals
        if shapes is None:
            basis, shapes = joint_basis(classes.shapes)
            means = means @ basis
        self.dense = shapes.ndim == 3
        if self.dense and p > _MAX_DENSE:
            raise TooLargeError(
                f"mixture has dimension {p}, and the limit for covariances that do not commute is "
                f"{_MAX_DENSE}."
            )
        self.shapes, self.means, self.signal = shapes / unit, means / unit**0.5, signal / unit
        kind = DenseDyson if self.dense else DiagonalDyson
        self.equation = kind(self.shapes / p, self.samples * classes.shares, np.ones(p))
        norms = 2 * np.sum(classes.shapes.reshape(len(self.shapes), -1) ** 2, axis=1) / p
        # From g to the diagonal of G. The last direction is the fluctuation of ‖x‖².
        share = norms / (classes.shares @ norms)
        self.weights = np.vstack([np.eye(len(norms)), share]) * classes.shares / ratio
        self.basis = block_diag(null_space(np.ones((1, len(norms)))), 1)
        self.solved: dict[float, DysonPoint] = {}

    def outliers(self) -> list[Outlier]:
        from scipy.optimize import brentq  # slow to import

        found, count = [], len(self.classes.shares)
        for low, high in self._gaps():
            first, last = (int(np.sum(self._eigenvalues(x) < 0)) for x in (high, low))
            for j in range(first, last):
                x = brentq(lambda x, j=j: self._eigenvalues(x)[j], low, high, xtol=1e-14)
                level = self.equation.count_above(x, self._point(x).t.real) / self.samples
                found.append(self._outlier(x, j, level if x > 0 else 1.0, j - count - 1))
        return found

    def _gaps(self) -> Iterator[tuple[float, float]]:
        """Above the bulk, between it and 0, and below 0."""
        top = 1.1 * self.equation.top
        # The norm of the whole matrix is at most this.
        far = 2 * top + 2 * (np.sum(self.means**2) + np.abs(self.signal).sum()) / self.ratio
        upper = edge(self.equation, self._point(top), -1)
        yield upper * (1 + _MARGIN), far
        # There is no zero where G is positive definite and Γ is not negative.
        repels = np.linalg.eigvalsh(self.signal)[0] < -ROUNDOFF * np.abs(self.signal).max()
        if (start := self._point(_LEAST * upper)).in_gap and (repels or start.t.real.max() > 0):
            yield _LEAST * upper, edge(self.equation, start, 1) * (1 - _MARGIN)
        if repels:
            yield -far, -_LEAST * upper

    def _point(self, x: float) -> DysonPoint:
        if x not in self.solved:
            nearest = sorted(self.solved, key=lambda known: abs(known - x))[:2]
            guesses = (self.solved[known].t.real for known in nearest)
            self.solved[x] = solve(self.equation, x, guesses)
        return self.solved[x]

    def _resolvents(self, x: float) -> tuple[np.ndarray, np.ndarray]:
        """g and R."""
        t = self._point(x).t.real
        return -t / x, x * self.equation.resolvent(x, t)

    def _times(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left @ right if self.dense else left * right

    def _secular(self, g: np.ndarray, R: np.ndarray) -> np.ndarray:
        gamma = self.signal + block_diag(self._times(self.means, R) @ self.means.T, 0)
        B = self.basis
        return np.block([[np.diag(self.weights @ g), B], [B.T, -B.T @ gamma @ B]])

    def _eigenvalues(self, x: float) -> np.ndarray:
        return np.linalg.eigvalsh(self._secular(*self._resolvents(x)))

    def _outlier(self, x: float, j: int, level: float, offset: int) -> Outlier:
        """The eigenvector's squared length in class a is how fast the outlier follows a shift of
        that class's diagonal entries. That is the share of x in N's slope that comes through gₐ.
        """
        shares, (g, R) = self.classes.shares, self._resolvents(x)
        null = np.linalg.eigh(self._secular(g, R))[1][:, j]
        y, v = null[: len(g) + 1], (self.basis @ null[len(g) + 1 :])[:-1]
        image, products = self._times(v @ self.means, R), self._times(self.shapes, R)
        slopes = y**2 @ self.weights + shares / self.ratio * (
            self._times(self.shapes, image) * image
        ).sum(axis=1)
        transposed = products.swapaxes(1, -1).reshape(len(g), -1)
        coupling = (
            products.reshape(len(g), -1) @ transposed.T * shares / self.samples / self.ratio**2
        )
        masses = np.linalg.solve((np.diag(g**-2) - coupling).T, slopes)
        cosines = v * np.sqrt(self.ratio / shares / masses.sum())
        rest = masses / masses.sum() - cosines**2
        return Outlier._of(x * self.classes.variance, shares, cosines, rest, level, offset)
