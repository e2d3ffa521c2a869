"""The residual polynomials of first-order methods, and their sizes under a spectrum.

After k steps the gradient is P(W) times the first one, where P has degree k and P(0) = 1. The four
sizes of P are ∫P², ∫x·P², ∫x²·P² and ∫(1 − P)²/x, over the positive part of the spectrum. Each is
computed as a sum of squares, so it keeps its relative accuracy however small it becomes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rmtsym._numerics.density.orthogonal import DiscreteMeasure, for_polynomials, jacobi
from rmtsym._numerics.density.table import Table


class Step(NamedTuple):
    """v ← momentum·v − rate·∇L(x + lookahead·v), and then x ← x + v."""

    rate: Any
    momentum: Any = 0
    lookahead: Any = 0


def descend(
    steps: Iterable[Step], gradient: Callable[[Any], Any], start: Any
) -> Iterator[tuple[Any, Any]]:
    """Each iterate and the move that led to it. They may be vectors, or polynomials."""
    point, move = start, 0 * start
    yield point, move
    for rate, momentum, lookahead in steps:
        move = move * momentum - gradient(point + move * lookahead) * rate
        point = point + move
        yield point, move


class Bidiagonal(NamedTuple):
    """A measure's Jacobi matrix as BBᵀ, where B has √q on its diagonal and −√e below it.

    The measure's orthogonal polynomials are residual polynomials, whose squared norms change by
    e/q at each step. In these variables (Rutishauser, 1954) nothing need be subtracted.
    """

    q: np.ndarray
    e: np.ndarray

    def steps(self) -> list[Step]:
        """The method whose residual polynomials they are."""
        return list(map(Step, 1 / self.q, np.append(0, self.e[:-1]) / self.q))

    def times(self, shift: float) -> tuple["Bidiagonal", np.ndarray]:
        """The measure times x + shift, and the odds that tie its polynomials to the old ones.

        By the formula of Christoffel and Darboux, each new polynomial is the mean of the new one
        before it and the old one of its degree, with the weights odds : 1.
        """
        q, e = self
        shifted, odds, excess = np.empty(len(q)), np.zeros(len(q) + 1), shift
        for k in range(len(q)):
            shifted[k] = q[k] + excess
            excess = shift + excess * (e[k] / shifted[k])
            odds[k + 1] = (1 + odds[k]) * (e[k] / shifted[k])
        gain = (1 + odds[1:]) / (1 + odds[:-1])
        return Bidiagonal(q * gain, e / gain * np.append(shifted[1:] / shifted[:-1], 0)), odds[:-1]


@dataclass(frozen=True)
class Spectrum:
    """The positive part of a bounded law. Sizes come as one row for each number of steps."""

    table: Table
    atoms: DiscreteMeasure
    mass: float

    def _rule(self, degree: int, depth: int = 0) -> DiscreteMeasure:
        return DiscreteMeasure(
            *np.hstack([for_polynomials(self.table, degree, depth=depth), self.atoms])
        )

    def scheduled(self, steps: Sequence[Step]) -> np.ndarray:
        """The sizes after 0, 1, … of these steps."""
        x, w = self._rule(2 * len(steps) + 2)
        root, moved, sizes = np.sqrt(w), 0, []
        powers, inverse = np.array([x**0, x, x**2]), 1 / x
        with np.errstate(all="ignore"):  # the caller reports an overflow
            for residual, move in descend(steps, lambda p: x * p, root):
                moved = moved + move
                sizes.append([*powers @ residual**2, inverse @ moved**2])
        return np.array(sizes)

    def constant(self, rate: float) -> Callable[[int], np.ndarray]:
        """The sizes of (1 − rate·x)ᵏ, at the same cost for every k.

        They gather at the edges as k grows, and so do the nodes.
        """
        x, w = self._rule(0, depth=64)
        powers, flips = np.array([w, w * x, w * x**2]), rate * x > 1
        with np.errstate(divide="ignore"):
            decay = np.log1p(np.where(flips, rate * x - 2, -rate * x))

        def sizes(k: int) -> np.ndarray:
            with np.errstate(all="ignore"):
                exponent = k * decay if k else 0 * x
                moved = np.expm1(exponent) + 2 * (flips & bool(k % 2))
                return np.array([*powers @ np.exp(2 * exponent), (w / x) @ moved**2])

        return sizes

    def bidiagonal(self, steps: int) -> Bidiagonal:
        """Enough for so many steps. Its entries are the recurrence of the law of ±√x."""

        def mirrored(rule: DiscreteMeasure) -> DiscreteMeasure:
            root = np.sqrt(rule.nodes)
            return DiscreteMeasure(np.concatenate([root, -root]), np.tile(rule.weights, 2))

        count = steps + 2
        density = for_polynomials(self.table, 2 * count)
        count = count if len(density.nodes) else min(count, len(self.atoms.nodes))
        _, beside = jacobi(mirrored(density), mirrored(self.atoms), 2 * count - 1)
        return Bidiagonal(*np.append(beside, 0).reshape(-1, 2).T ** 2)

    def orthogonal(self, base: Bidiagonal, shifts: Sequence[float], steps: int) -> np.ndarray:
        """The sizes of the orthogonal polynomials for the weight ∏(x + shift).

        Values at an atom would be lost to round-off, so P is held as its coefficients in the
        spectrum's orthonormal polynomials, and beside it (1 − P)/x in those for the weight x.
        """
        on, below = np.sqrt(base)
        norms = np.sqrt(self.mass) * np.cumprod(np.append(1, below / on))[:-1]
        measure, odds = base, []
        for shift in shifts:
            measure, level_odds = measure.times(shift)
            odds.append(level_odds)
        # A finite spectrum is solved once its points have run out.
        sizes = np.tile([0, 0, 0, np.sum((norms / on) ** 2)], (steps + 1, 1))
        levels = np.zeros((len(shifts) + 1, 2, len(on)))
        for k in range(min(steps + 1, len(on))):
            levels[0] = 0
            levels[0, 0, k], levels[0, 1, :k] = norms[k], norms[:k] / on[:k]
            for j, level_odds in enumerate(odds):
                levels[j + 1] = (level_odds[k] * levels[j + 1] + levels[j]) / (1 + level_odds[k])
            residual, moved = levels[-1]
            half = on * residual - below * np.roll(residual, -1)
            whole = on * half - np.roll(below * half, 1)
            sizes[k] = [v @ v for v in (residual, half, whole, moved)]
        return sizes
