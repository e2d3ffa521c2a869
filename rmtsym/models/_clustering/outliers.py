"""The outliers of a kernel matrix whose noise is the same in all classes."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import sympy as sp

from rmtsym.laws import Atoms, CompoundFreePoisson, Law
from rmtsym.models._clustering.classes import Classes

ROUNDOFF = 1e-12


@dataclass(frozen=True)
class Outlier:
    """An isolated eigenvalue, and how its unit eigenvector u lies among the classes.

    In class a, the entries of u·√samples are about N(means[a], spreads[a]²).
    """

    location: float | sp.Expr
    alignment: float | sp.Expr
    means: tuple[float | sp.Expr, ...]
    spreads: tuple[float | sp.Expr, ...]
    _level: float = field(repr=False, compare=False)  # the share of the bulk above it
    _offset: int = field(repr=False, compare=False)

    @property
    def informative(self) -> bool | sp.Basic:
        """Whether the eigenvector tells anything about the classes."""
        return self.alignment > ROUNDOFF

    @classmethod
    def _of(
        cls, location: float, shares: np.ndarray, cosines: np.ndarray, masses: Any, *place: Any
    ) -> Self:
        """From u's cosines with the class indicators, and its other squared length in each."""
        cosines = np.where(cosines**2 > ROUNDOFF**2, cosines, 0)
        means = cosines / np.sqrt(shares) * np.sign([1, *cosines[cosines != 0]][-1]) + 0.0
        spreads = np.sqrt(np.clip(masses, 0, None) / shares)
        alignment = min(float(cosines @ cosines), 1.0)
        return cls(
            float(location), alignment, tuple(means.tolist()), tuple(spreads.tolist()), *place
        )

    def _rank(self, samples: int) -> int:
        """How many of the samples − 1 eigenvalues are above it."""
        return int(np.clip(round(self._level * samples) + self._offset, 0, samples - 2))

    def _mapped(self, scale: float, shift: float) -> Self:
        moved = replace(self, location=scale * self.location + shift)
        return (
            moved
            if scale > 0
            else replace(moved, _level=1 - self._level, _offset=-2 - self._offset)
        )


def gram_law(classes: Classes, ratio: sp.Expr) -> Law:
    """The spectrum of WWᵀ/p, where the p/ratio rows of W have the pooled covariance."""
    axes = classes.axes
    weights = [sp.Rational(int(count), classes.dimension) for count in axes.counts]
    return CompoundFreePoisson(ratio, Atoms(axes.variances, weights) / ratio)


@dataclass(frozen=True)
class Spiked:
    """weight·XXᵀ/p, plus a free semicircle of some variance, plus U·signal·Uᵀ/ratio.

    The first columns of U are the unit class indicators. A further one may follow.

    As in `rmtsym.spikes.additive`, a strength s gives an outlier at x(s) = s + R(1/s) with the
    overlap x′(s), if that is positive. R is the R-transform of the bulk. The class means are not
    free from X, so the strengths solve a secular equation, which is that of an arrowhead matrix.
    """

    classes: Classes
    ratio: float
    weight: float
    variance: float
    signal: np.ndarray

    def strengths(self) -> tuple[np.ndarray, np.ndarray]:
        """In decreasing order, each with a column of its eigenvector's entries for the classes."""
        axes, count, scale = self.classes.axes, len(self.classes.shares), self.weight / self.ratio
        means = np.zeros((len(self.signal), len(axes.along)))
        means[:count] = axes.means
        factor = np.vstack([means, np.diag(axes.along**0.5)])

        def diagonalised(basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            head, root = basis[: len(means)], factor.T @ basis
            matrix = head.T @ self.signal @ head / self.ratio + scale * root.T @ root
            values, vectors = np.linalg.eigh(matrix)
            return values, basis @ vectors

        strengths, vectors = diagonalised(np.eye(len(factor)))
        # Small strengths have lost digits to the large ones, and regain them in their own space.
        small = np.abs(strengths) < 1e-4 * np.abs(strengths).max()
        strengths[small], vectors[:, small] = diagonalised(vectors[:, small])
        order = np.argsort(strengths)[::-1]
        return strengths[order], vectors[:count, order]

    def outlier_map(self, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x(s) and x′(s). A strength that is a pole or 0, up to round-off, gets the slope −1."""
        axes, s = self.classes.axes, strengths
        jumps = self.weight / self.ratio * axes.variances
        rates = self.ratio * axes.counts / self.classes.dimension
        # A semicircle covers the round-off at 0, and what stands clear of it is real however small.
        noise = ROUNDOFF * np.abs(s).max()
        singular = np.abs(s) <= noise * (ROUNDOFF if self.variance else 1)
        singular |= (np.abs(s[:, None] - jumps[jumps != 0]) <= noise).any(axis=1)
        with np.errstate(all="ignore"):
            poles = jumps / (s[:, None] - jumps)
            slopes = 1 - poles**2 @ rates - self.variance / s**2
            return s + s * (poles @ rates) + self.variance / s, np.where(singular, -1, slopes)

    def outliers(self) -> list[Outlier]:
        axes, shares, found = self.classes.axes, self.classes.shares, []
        strengths, vectors = self.strengths()
        locations, slopes = self.outlier_map(strengths)
        for i in np.flatnonzero(slopes > ROUNDOFF):
            # Outliers and bulk come in the order of the strengths and the jumps.
            s, scale = strengths[i], self.weight / self.ratio
            beyond = axes.counts[scale * axes.variances / s > 1].sum() / self.classes.dimension
            ahead = (i if s > 0 else len(strengths) - 1 - i) - np.sum(scale * axes.along / s > 1)
            level = self.ratio * beyond
            place = (level, ahead) if s > 0 else (1 - level, -2 - ahead)
            cosines = slopes[i] ** 0.5 * vectors[:, i]
            masses = shares * (1 - cosines @ cosines)
            found.append(Outlier._of(locations[i], shares, cosines, masses, *place))
        return found
