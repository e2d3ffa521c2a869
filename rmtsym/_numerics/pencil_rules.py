"""What a symmetric matrix adds to the self-energy of a pencil that uses it p times.

That is a p × p block S = h(ω), where h is the matrix's own self-energy and ω is what the rest of
the pencil presents to it (Belinschi, Mai & Speicher 2017). Both have poles at real points. So a
rule works with κ = (ω − shift)⁻¹ and T = (S − shift)⁻¹, for a shift off the real axis.

A rule also gives the derivative of T, which has the form X ↦ −E[d·X·d] for some matrices d. Its
mirrored form X ↦ E[d·X·d*] is the positive map that tells whether a solution is physical.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rmtsym._numerics.arithmetic import DOUBLES, approximate
from rmtsym._numerics.solutions import Solutions
from rmtsym._numerics.system import System

_ASIDE = 0.618 + 1.309j  # the shift, in standard deviations from the mean


def inverted(stack: np.ndarray) -> np.ndarray:
    """With NaN for each matrix that is singular."""
    try:
        return np.linalg.inv(stack)
    except np.linalg.LinAlgError:
        singular = np.asarray(~np.isfinite(np.linalg.slogdet(stack)[1]))[..., None, None]
        one = np.eye(stack.shape[-1])
        return np.where(singular, np.nan, np.linalg.inv(np.where(singular, one, stack)))


class Rule(ABC):
    """Of the matrix over its standard deviation, ``unit``, so that T has no dimension."""

    cavity: bool  # whether the argument is κ, rather than the block g of G between the uses
    far = -1 / _ASIDE  # T where ω is infinite

    def __init__(self, mean: float, variance: float) -> None:
        self.unit = variance**0.5 or abs(mean) or 1.0
        self.shift = mean + self.unit * _ASIDE

    @abstractmethod
    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """T for a stack of matrices, and the map E[d·X·d] or its mirror, as p² × p² matrices."""


class RationalRule(Rule):
    """S = R(g), from the coefficients of the numerator and denominator of R, the lowest first."""

    cavity = False

    def __init__(self, top: Sequence[float], bottom: Sequence[float]) -> None:
        size = max(len(top), len(bottom), 2)
        p, q = (np.pad(c, (0, size - len(c))) / bottom[0] for c in (top, bottom))
        super().__init__(p[0], p[1] - p[0] * q[1])
        p, q = np.array([(p - p[0] * q) / self.unit, q]) / self.unit ** np.arange(size)
        self._fraction = np.array([q, p - _ASIDE * q])
        # Bézout's matrix has the coefficients of (p(a)·q(b) − q(a)·p(b))/(a − b).
        cross = np.outer(p, q) - np.outer(q, p)
        self._bezout = np.array(
            [[np.trace(cross[i + 1 :, j::-1]) for j in range(size - 1)] for i in range(size - 1)]
        )

    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        one = np.broadcast_to(np.eye(argument.shape[-1]), argument.shape)
        powers = np.stack([*accumulate([argument] * len(self._bezout), np.matmul, initial=one)], 1)
        top, bottom = np.einsum("st,ktab->skab", self._fraction, powers)
        inverse = inverted(bottom)
        d = powers[:, :-1] @ inverse[:, None]
        return top @ inverse, _sandwich(np.einsum("st,ktab->ksab", self._bezout, d), d, mirrored)


class SpectralRule(Rule):
    """T = κ + E[τ·(1 − τκ)⁻¹]⁻¹ and d = (τT − 1)·(1 − τκ)⁻¹, for τ = t − shift.

    The mean is over some weighted values t. If those are a Gauss rule for the law of ``system``,
    that takes over where the rule is too coarse.
    """

    cavity = True

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, system: System | None = None
    ) -> None:
        mean = float(weights @ values)
        super().__init__(mean, float(weights @ (values - mean) ** 2))
        self._tau = (values - mean) / self.unit - _ASIDE
        self._weights, self._system = weights, system

    def __call__(self, argument: np.ndarray, mirrored: bool) -> tuple[np.ndarray, np.ndarray]:
        """In the eigenbasis the derivative is a divided difference (Daleckii & Krein 1951)."""
        argument, tau = np.nan_to_num(argument, posinf=0, neginf=0), self._tau
        kappa, vectors = np.linalg.eig(argument)
        terms = 1 / (1 - kappa[..., None] * tau)
        t = kappa + 1 / (terms @ (self._weights * tau))
        d = (tau * t[..., None] - 1) * terms
        differences = (d * self._weights) @ (d.conj() if mirrored else d).mT
        near = self._is_near(kappa)
        if near.any():
            t, exact = self._from_system(kappa, t, near, mirrored)
            differences = np.where(near[:, :, None] | near[:, None, :], exact, differences)
        inverse = inverted(vectors)
        value = (vectors * t[:, None, :]) @ inverse
        into, back = (_sandwich(m[:, None], m[:, None], True) for m in (inverse, vectors))
        if not mirrored:
            into = _sandwich(inverse[:, None], vectors[:, None], False)
            back = _sandwich(vectors[:, None], inverse[:, None], False)
        slope = (back * differences.reshape(len(t), 1, -1)) @ into
        apart = np.abs(kappa[:, :, None] - kappa[:, None, :]) + np.eye(kappa.shape[1])
        defective = ~(np.abs(inverse).max(axis=(1, 2)) < 1e2) & (apart.min(axis=(1, 2)) < 1e-2)
        if (k := defective & ~near.any(axis=1)).any():
            value[k], slope[k] = self._without_eigenvectors(argument[k], mirrored)
        return value, slope

    def _without_eigenvectors(self, kappa: np.ndarray, mirrored: bool) -> tuple[np.ndarray, ...]:
        one, tau, weights = np.eye(kappa.shape[-1]), self._tau[:, None, None], self._weights
        terms = inverted(one - tau * kappa[:, None])
        t = kappa + inverted(np.einsum("t,ktab->kab", weights, tau * terms))
        d = (tau * t[:, None] - one) @ terms
        return t, _sandwich(d * weights[:, None, None], d, mirrored)

    def _is_near(self, kappa: np.ndarray) -> np.ndarray:
        """Each node of Gauss's rule gains twice the log of a Bernstein ellipse through a pole."""
        if self._system is None:
            return np.zeros(kappa.shape, dtype=bool)
        low, high = self._tau[[0, -1]]
        zeta = (2 / kappa - low - high) / (high - low)
        return 2 * len(self._tau) * np.abs(np.arccosh(zeta).real) < 36

    def _from_system(
        self, kappa: np.ndarray, t: np.ndarray, near: np.ndarray, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """T and the differences, from h and h′ at the eigenvalues that are near the spectrum."""
        assert self._system is not None
        omega, h = (self.shift + self.unit / v for v in (kappa, t))
        slope = np.zeros_like(h)
        h[near], slope[near] = _self_energy(self._system, omega[near])
        blur = 1e-14 * (self.unit + abs(self.shift))
        # Round-off must not choose the side of the cut.
        h[near & (np.abs(omega.imag) < blur / 4) & (np.abs(h.imag) > 1e-4 * self.unit)] = np.nan
        t = np.where(near, self.unit / (h - self.shift), t)

        def pairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return values[:, :, None], (values.conj() if mirrored else values)[:, None, :]

        rise, run = np.subtract(*pairs(h)), np.subtract(*pairs(omega))
        tangent = np.add(*pairs(slope)) / np.add(*pairs(1.0 * near))
        # The quotient loses its digits where the points meet, unless the cut lies between them.
        met = (np.abs(run) < 1e-5 * self.unit) & (np.abs(rise - tangent * run) < blur)
        return t, -np.where(met, tangent, rise / run) * np.multiply(*pairs(t / kappa))


def _self_energy(system: System, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """h and h′ of a law, in either half plane."""
    upper = omega.real + 1j * np.abs(omega.imag)
    if system.explicit and system.size == 1:
        state = system.guess(DOUBLES, upper)
    else:
        state = [*approximate(Solutions(system, upper.real, upper.imag).certify().state)]
    tangent = system.linearise(DOUBLES, upper, state, 1)
    pair = np.array([system.value(DOUBLES, state) + tangent.shift, tangent.slope])
    h, slope = np.where(omega.imag < 0, pair.conj(), pair)
    return h, slope


def _sandwich(left: np.ndarray, right: np.ndarray, mirrored: bool) -> np.ndarray:
    """The matrix of X ↦ Σ left·X·right, or Σ left·X·right*, with the sum along the second axis."""
    count, terms, p, _ = left.shape
    right = right.conj() if mirrored else right.mT
    pairs = left.reshape(count, terms, -1).mT @ right.reshape(count, terms, -1)
    return pairs.reshape(count, p, p, p, p).swapaxes(2, 3).reshape(count, p * p, p * p)
