"""The subordination equations of free sums and products, and affine images. See `system`."""

from abc import abstractmethod

import numpy as np
from flint import fmpq

from rmtsym._core.errors import TooLargeError
from rmtsym._numerics.arithmetic import (
    Arithmetic,
    Operand,
    approximate,
    centre,
    fractional,
    magnitude,
)
from rmtsym._numerics.system import LawSystem, SheetTest, State, Tangent

MAX_LEVELS = 1_000_000


class AffineSystem(LawSystem):
    """The law of scale · A + offset."""

    inner: LawSystem
    scale: fmpq
    offset: fmpq

    def __init__(self, inner: LawSystem, scale: fmpq, offset: fmpq) -> None:
        if isinstance(inner, AffineSystem):  # two offsets may cancel, which doubles would blur
            scale, offset = scale * inner.scale, scale * inner.offset + offset
            inner = inner.inner
        self.inner, self.scale, self.offset = inner, scale, offset
        self.size, self.cost, self.explicit = inner.size, inner.cost, inner.explicit
        self.solves_itself = inner.solves_itself
        self.inherit(inner)
        self.mean = scale * inner.mean + offset
        low, high = sorted(scale * end + offset for end in inner.hull)
        self.hull = (low, high)
        self._sign = 1 if scale > 0 else -1

    def closed_form(self) -> LawSystem | None:
        inner = self.inner.closed_form()
        return inner and AffineSystem(inner, self.scale, self.offset)

    def _argument(self, arithmetic: Arithmetic, z: Operand) -> Operand:
        return (z - arithmetic.number(self.offset)) * arithmetic.number(1 / self.scale)

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        inner = self.inner.value(arithmetic, state)
        return inner * arithmetic.number(self.scale) + arithmetic.number(self.offset)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return self.inner.guess(arithmetic, self._argument(arithmetic, z))

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        argument = self._argument(arithmetic, z)
        inner = self.inner.linearise(arithmetic, argument, state, side * self._sign)
        rate = arithmetic.number(1 / self.scale)
        return inner._replace(
            shift=inner.shift * arithmetic.number(self.scale),
            jump=inner.jump * arithmetic.number(self.scale),
            slopes=[slope * rate for slope in inner.slopes],
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.realisable(state, small)

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        return self._sign * self.inner.mass_above(arithmetic, self._argument(arithmetic, z), state)

    def levels(self) -> set[fmpq] | None:
        inner = self.inner.levels()
        return None if inner is None else {fractional(self._sign * level) for level in inner}


class _ConvolutionSystem(LawSystem):
    """Two laws, each evaluated at a point that the other one's h sets."""

    def __init__(self, first: LawSystem, second: LawSystem) -> None:
        self.first, self.second = first, second
        self.size, self.cost = first.size + second.size, first.cost + second.cost
        self.explicit = first.explicit or second.explicit
        self.inherit(first, second)
        self.mean = self.combine(first.mean, second.mean)
        corners = [self.combine(a, b) for a in first.hull for b in second.hull]
        self.hull = (min(corners), max(corners))

    @abstractmethod
    def combine(self, a: Operand, b: Operand) -> Operand:
        """h, from the two sides' h."""

    @abstractmethod
    def differential(self, a: Operand, b: Operand, da: Operand, db: Operand) -> Operand:
        """The differential of `combine`."""

    @abstractmethod
    def subordinate(self, z: Operand, other: Operand) -> tuple[Operand, Operand, Operand]:
        """One side's argument ω, and its derivatives in z and in the other side's h."""

    @abstractmethod
    def orientation(self, z: np.ndarray) -> np.ndarray:
        """Whether the second side's argument comes to the axis from above (1) or below (−1)."""

    def _sides(self, arithmetic: Arithmetic, state: State) -> tuple[State, State, Operand, Operand]:
        left, right = state[: self.first.size], state[self.first.size :]
        return left, right, self.first.value(arithmetic, left), self.second.value(arithmetic, right)

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        return self.combine(*self._sides(arithmetic, state)[2:])

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        """Far up, h is near the mean. With a tail it is not, and that takes more rounds."""
        b = 0 * z + arithmetic.number(self.second.mean)
        for _ in range(1 if self.bounded else 40):
            left = self.first.guess(arithmetic, self.subordinate(z, b)[0])
            a = self.first.value(arithmetic, left)
            right = self.second.guess(arithmetic, self.subordinate(z, a)[0])
            before, b = b, centre(self.second.value(arithmetic, right))
            moved = self.subordinate(z, b)[0] / self.subordinate(z, before)[0]
            if (magnitude(moved - 1) < 0.02).all():
                break
        return left + right

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        left, right, a, b = self._sides(arithmetic, state)
        # The h of atoms has poles, near which a linear model of it is poor. So that side goes
        # first, and the other side sees its exact value.
        order = -1 if self.second.explicit and not self.first.explicit else 1
        sides = [(self.first, left, a), (self.second, right, b)][::order]
        (leader, leader_state, a), (follower, follower_state, b) = sides
        omega_a, a_by_z, a_by_b = self.subordinate(z, b)
        lead = leader.linearise(arithmetic, omega_a, leader_state, 0)
        a, rest = (a + lead.jump, lead.shift - lead.jump) if self.explicit else (a, lead.shift)
        omega_b, b_by_z, b_by_a = self.subordinate(z, a)
        follow = follower.linearise(arithmetic, omega_b, follower_state, 0)
        # δω_a = u + a_by_z·δz + p·δω_b   and   δω_b = v + b_by_z·δz + q·δω_a
        u, p = follow.shift * a_by_b, follow.slope * a_by_b
        v, q = rest * b_by_a, lead.slope * b_by_a
        margin = 1 - p * q
        response = 1 / margin
        lead = lead.through((u + p * v) * response, (p * b_by_z + a_by_z) * response)
        follow = follow.through((v + q * u) * response, (q * a_by_z + b_by_z) * response)
        first, second = (lead, follow)[::order]
        test = SheetTest(z, (omega_a, omega_b)[::order][0], margin, side)
        return Tangent(
            self.differential(a, b, lead.shift, follow.shift),
            self.differential(a, b, lead.slope, follow.slope),
            first.shifts + second.shifts,
            first.slopes + second.slopes,
            first.reaches + second.reaches,
            [*first.tests, *second.tests, test],
            self.differential(a, b, lead.jump, follow.jump) if self.explicit else 0,
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cut = self.first.size
        left, first_real = self.first.realisable(state[:cut], small[:cut])
        right, second_real = self.second.realisable(state[cut:], small[cut:])
        whole = first_real & second_real
        return np.vstack([left, right]) & whole, whole

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        left, right, a, b = self._sides(arithmetic, state)
        first = self.first.mass_above(arithmetic, self.subordinate(z, b)[0], left)
        second = self.second.mass_above(arithmetic, self.subordinate(z, a)[0], right)
        return first + second * self.orientation(approximate(z).real).astype(object)

    def levels(self) -> set[fmpq] | None:
        first, second = self.first.levels(), self.second.levels()
        if first is None or second is None:
            return None
        if len(first) * len(second) > MAX_LEVELS:
            raise TooLargeError(
                f"the two sides of this law have {len(first)} and {len(second)} gaps, and the "
                f"limit on their product is {MAX_LEVELS}. Merge close atoms on one side."
            )
        ends = [float(end) for end in self.hull] if self.bounded else [-1, 1]
        signs = set(self.orientation(np.array(ends)).tolist())
        return {fractional(a + sign * b) for a in first for b in second for sign in signs}


class SumSystem(_ConvolutionSystem):
    """The free sum."""

    def combine(self, a: Operand, b: Operand) -> Operand:
        return a + b

    def differential(self, a: Operand, b: Operand, da: Operand, db: Operand) -> Operand:
        return da + db

    def subordinate(self, z: Operand, other: Operand) -> tuple[Operand, Operand, Operand]:
        return z - other, 1, -1

    def orientation(self, z: np.ndarray) -> np.ndarray:
        return np.ones(len(z), dtype=int)


class ProductSystem(_ConvolutionSystem):
    """The free product, with the non-negative law second."""

    def combine(self, a: Operand, b: Operand) -> Operand:
        return a * b

    def differential(self, a: Operand, b: Operand, da: Operand, db: Operand) -> Operand:
        return a * db + b * da

    def subordinate(self, z: Operand, other: Operand) -> tuple[Operand, Operand, Operand]:
        inverse = 1 / other
        omega = z * inverse
        return omega, inverse, -omega * inverse

    def orientation(self, z: np.ndarray) -> np.ndarray:
        return np.where(z < 0, -1, 1)
