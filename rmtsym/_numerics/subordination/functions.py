"""The equations of a function of one law, and of a mixture of several."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import (
    Arithmetic,
    Operand,
    approximate,
    choose,
    principal_root,
    real_part,
)
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.system import KnownSupportSystem, LawSystem, State, Tangent, self_energy

_conjugate = np.frompyfunc(lambda value: value.conjugate(), 1, 1)


def _solved(system: LawSystem, arithmetic: Arithmetic, z: np.ndarray) -> list[Operand]:
    """An operand's state at points off the axis, which need not be far from its spectrum."""
    z = np.where(np.isfinite(z), z, 1j)
    if system.solves_itself:  # far out in a tail, a certified G would say little about h
        return system.guess(arithmetic, arithmetic.adopt(z))
    # Beside an edge the next branch is as near as Im G is small, and Newton must start nearer.
    density = None if arithmetic.native else 2.0**-10
    state = Solutions(system, z.real, np.abs(z.imag)).certify(density=density).state
    with arithmetic.active():
        state = arithmetic.adopt(state)
        return list(np.where(z.imag < 0, _conjugate(state).astype(state.dtype), state))


class _Derived(KnownSupportSystem):
    @cached_property
    def mean(self) -> fmpq:
        low, high = self.hull
        if not self.bounded:
            return (low + high) / 2
        y = 2.0**40 * float(max(abs(low), abs(high)))
        real, imaginary = (
            Solutions(self, np.zeros(1), np.array([y])).certify(value=2.0**-160).precise(0)
        )
        return -real / (real**2 + imaginary**2)


class InverseSystem(_Derived):
    """h(z) = 1/h_A(1/z)."""

    solves_itself = True

    def __init__(self, inner: LawSystem, support: Support) -> None:
        super().__init__(support)
        self.inner = inner
        self.size, self.cost, self.explicit = inner.size, inner.cost, inner.explicit

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        return 1 / self.inner.value(arithmetic, state)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return _solved(self.inner, arithmetic, 1 / approximate(z))

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        omega = 1 / z
        inner, rate = self.inner.linearise(arithmetic, omega, state, -side), -omega * omega
        a = self.inner.value(arithmetic, state)
        h = 1 / (a + inner.jump)
        jump = -inner.jump * h / a if self.explicit else 0
        return inner._replace(
            shift=jump - (inner.shift - inner.jump) * h * h,
            slope=inner.slope * (omega * h) * (omega * h),
            slopes=[slope * rate for slope in inner.slopes],
            jump=jump,
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.realisable(state, small)


class _Gathered(_Derived):
    """h = ψ/G, where G = Σ cⱼGⱼ and ψ = Σ wⱼhⱼGⱼ gather some laws, each at an argument ωⱼ(z).

    The first unknown is h, and the last ones are those of the laws.
    """

    explicit = True

    def __init__(self, parts: Sequence[LawSystem], own: int, support: Support) -> None:
        super().__init__(support)
        self.parts = parts
        ends = list(accumulate((part.size for part in parts), initial=own))
        self.blocks = [slice(*pair) for pair in pairwise(ends)]
        self.size, self.cost = ends[-1], sum(part.cost for part in parts)

    @abstractmethod
    def weights(self, arithmetic: Arithmetic, z: Operand, omegas: State) -> tuple[State, State]:
        """The cⱼ and the wⱼ."""

    @abstractmethod
    def by_z(self, z: Operand, h: Operand, g: Operand, cs: State, hs: State, gs: State) -> Operand:
        """∂h/∂z with the hⱼ held fixed."""

    def _gather(
        self, arithmetic: Arithmetic, z: Operand, omegas: State, hs: State
    ) -> tuple[Operand, Operand, list[Operand]]:
        """h, and its partial derivatives in z and in each hⱼ."""
        cs, ws = self.weights(arithmetic, z, omegas)
        gs = [1 / (omega - h) for omega, h in zip(omegas, hs, strict=True)]
        g = sum(gj * c for c, gj in zip(cs, gs, strict=True))
        h = self_energy(z, g, sum(gj * hj * w for w, hj, gj in zip(ws, hs, gs, strict=True)))
        by_h = [(gj / g) * (gj / g) * c for c, gj in zip(cs, gs, strict=True)]
        return h, self.by_z(z, h, g, cs, hs, gs), by_h

    def _state(self, arithmetic: Arithmetic, z: Operand, omegas: State, states: State) -> list:
        hs = [part.value(arithmetic, s) for part, s in zip(self.parts, states, strict=True)]
        return [self._gather(arithmetic, z, omegas, hs)[0], *(u for s in states for u in s)]

    def _tangent(
        self,
        arithmetic: Arithmetic,
        z: Operand,
        state: State,
        omegas: State,
        rates: State,
        sides: State,
    ) -> Tangent:
        """The tangent of h and of the laws' unknowns. ``rates`` are the dωⱼ/dz.

        h is gathered from the hⱼ after their own Newton steps. A power multiplies their errors by
        the roots of z, so far from the spectrum stale hⱼ would spoil h, and with it the argument
        of any law that is solved after this one.
        """
        tangents, hs = [], []
        for part, block, omega, side in zip(self.parts, self.blocks, omegas, sides, strict=True):
            tangents.append(part.linearise(arithmetic, omega, state[block], side))
            hs.append(part.value(arithmetic, state[block]) + tangents[-1].shift)
        h, slope, by_h = self._gather(arithmetic, z, omegas, hs)
        shift = h - state[0]
        for tangent, weight, rate in zip(tangents, by_h, rates, strict=True):
            slope = slope + weight * tangent.slope * rate
        return Tangent(
            shift,
            slope,
            [shift, *(s for t in tangents for s in t.shifts)],
            [slope, *(s * rate for t, rate in zip(tangents, rates, strict=True) for s in t.slopes)],
            [None, *(reach for t in tangents for reach in t.reaches)],
            [test for t in tangents for test in t.tests],
            jump=shift,
        )

    def on_axis(self, state: np.ndarray) -> Sequence[np.ndarray | np.bool_]:
        """Which of the arguments are real when z is."""
        return [np.True_] * len(self.parts)

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mask, whole = np.zeros_like(small), small[0].copy()
        for part, block, real in zip(self.parts, self.blocks, self.on_axis(state), strict=True):
            own, in_gap = part.realisable(state[block], small[block])
            mask[block], whole = own & real, whole & (in_gap | ~real)
        mask[0] = whole
        return mask, whole


class MixtureSystem(_Gathered):
    """G = Σ wⱼGⱼ(z)."""

    def __init__(
        self, parts: Sequence[LawSystem], shares: Sequence[fmpq], support: Support
    ) -> None:
        super().__init__(parts, 1, support)
        self.shares = [share / sum(shares) for share in shares]
        self.solves_itself = all(part.solves_itself or not part.size for part in parts)

    def weights(self, arithmetic: Arithmetic, z: Operand, omegas: State) -> tuple[State, State]:
        shares = [arithmetic.number(share) for share in self.shares]
        return shares, shares

    def by_z(self, z: Operand, h: Operand, g: Operand, cs: State, hs: State, gs: State) -> Operand:
        deviations = [(h - hj) * gj for hj, gj in zip(hs, gs, strict=True)]
        return -sum(d * d * c for c, d in zip(cs, deviations, strict=True))

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        states = [part.guess(arithmetic, z) for part in self.parts]
        return self._state(arithmetic, z, [z] * len(states), states)

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        count = len(self.parts)
        return self._tangent(arithmetic, z, state, [z] * count, [1] * count, [side] * count)


class PowerSystem(_Gathered):
    """G = Σ ωⱼG_A(ωⱼ)/(kz) over the k-th roots of z, by the partial fractions of 1/(z − tᵏ).

    The roots are unknowns too. That way each one is followed, and none jumps at a branch cut.
    """

    solves_itself = True

    def __init__(self, inner: LawSystem, k: int, support: Support) -> None:
        super().__init__([inner] * k, 1 + k, support)
        self.k = k

    def weights(self, arithmetic: Arithmetic, z: Operand, omegas: State) -> tuple[State, State]:
        return [omega / (z * self.k) for omega in omegas], [
            arithmetic.number(fmpq(1, self.k))
        ] * self.k

    def by_z(self, z: Operand, h: Operand, g: Operand, cs: State, hs: State, gs: State) -> Operand:
        drift = g * (self.k - 1) / (z * self.k)
        return 1 - (drift + sum(c * c * gj * gj for c, gj in zip(cs, gs, strict=True))) / (g * g)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        turns = np.exp(2j * np.pi * np.arange(self.k) / self.k)
        rough = turns[:, None] * approximate(z) ** (1 / self.k)
        unknowns = _solved(self.parts[0], arithmetic, rough.ravel())
        states = [[u.reshape(rough.shape)[j] for u in unknowns] for j in range(self.k)]
        roots = [self._nearest_root(z, arithmetic.adopt(root)) for root in rough]
        h, *rest = self._state(arithmetic, z, roots, states)
        return [h, *roots, *rest]

    def _nearest_root(self, z: Operand, near: Operand) -> Operand:
        ratio = z
        for _ in range(self.k):
            ratio = ratio / near
        return near * principal_root(ratio, self.k)

    def on_axis(self, state: np.ndarray) -> list[np.ndarray]:
        return [np.abs(root.imag) * 4 * self.k < np.abs(root) for root in state[1 : 1 + self.k]]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        real, before = approximate(z).imag == 0, state[1 : 1 + self.k]
        rough = np.array([approximate(unknown) for unknown in state])
        roots = [self._nearest_root(z, root) for root in before]
        pairs = zip(roots, self.on_axis(rough), strict=True)
        roots = [choose(real & on_axis, real_part(root), root) for root, on_axis in pairs]
        rates = [root / (z * self.k) for root in roots]
        sides = [side * np.sign(approximate(rate).real) for rate in rates]
        tangent = self._tangent(arithmetic, z, state, roots, rates, sides)
        # In a gap the roots off the axis form conjugate pairs, whose sums are all but real.
        in_gap = real & self.realisable(rough, rough.imag == 0)[1]
        shift, slope = (choose(in_gap, real_part(v), v) for v in (tangent.shift, tangent.slope))
        moves = [root - old for root, old in zip(roots, before, strict=True)]
        return Tangent(
            shift,
            slope,
            [shift, *moves, *tangent.shifts[1:]],
            [slope, *rates, *tangent.slopes[1:]],
            [None] * self.k + tangent.reaches,
            tangent.tests,
            jump=shift,
        )
