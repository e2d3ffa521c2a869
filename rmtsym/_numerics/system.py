"""A law as a system of equations, in the form that Newton's method needs.

Write the Cauchy transform as G(z) = −m(z) = 1/(z − h(z)). The function h, the self-energy, tends
to the mean at infinity and maps the upper half plane to the lower. It makes both free
convolutions rational (Belinschi & Bercovici 2007):

    A + B:   h = h_A(ω_A) + h_B(ω_B),   ω_A = z − h_B,   ω_B = z − h_A
    A @ B:   h = h_A(ω_A) · h_B(ω_B),   ω_A = z / h_B,   ω_B = z / h_A

So a tree of laws is a system with one unknown, h, for each leaf. Its Jacobian has the shape of the
tree, and one pass from the leaves to the root solves the linear equations of a Newton step.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import (
    DOUBLES,
    Arithmetic,
    Ball,
    Operand,
    approximate,
    centre,
    choose,
    fractional,
    magnitude,
    rational,
)
from rmtsym._numerics.density.support import INFINITY, Support

DOUBLE = 53  # bits

State = Sequence[Operand]  # the unknowns: one array of h for each leaf


class SheetTest(NamedTuple):
    """What tells the physical solution of one node's equation from all the others.

    Each equation is the fixed point of a map of a half plane into itself. By the theorem of
    Denjoy and Wolff such a map has one fixed point inside the half plane, or else one attracting
    fixed point on its boundary. That point is the physical solution. So either ``image`` lies on
    the same side of the axis as ``argument``, or it is real and the map's derivative, which is
    1 − ``margin``, is below 1 in modulus.
    A real argument has a ``side``, ±1, if it is the limit of a root's z from that side.
    """

    argument: Operand
    image: Operand
    margin: Operand
    side: Operand

    def passed(self, arithmetic: Arithmetic) -> np.ndarray:
        noise = 2.0 ** (-0.8 * arithmetic.bits)
        argument, image = (_side(approximate(v), noise) for v in (self.argument, self.image))
        expected = np.where(argument == 0, self.side, argument)
        margin = approximate(self.margin)
        return np.where(image == 0, np.abs(margin) ** 2 < 2 * margin.real, image == expected)


def _side(values: np.ndarray, noise: float) -> np.ndarray:
    return np.sign(values.imag) * (np.abs(values.imag) > noise * np.abs(values))


class Tangent(NamedTuple):
    """A system linearised at a state, and solved for a step δz of its argument.

    The node's h moves by ``shift + slope·δz``, and unknown i by ``shifts[i] + slopes[i]·δz``.
    ``reaches[i]`` estimates the distance from unknown i to another branch that no test would
    reject, and is None where the tests are decisive. ``jump`` is the part of ``shift`` that
    comes from evaluating h, where it is an explicit function, and so needs no linearisation.
    """

    shift: Operand
    slope: Operand
    shifts: list[Operand]
    slopes: list[Operand]
    reaches: list[np.ndarray | None]
    tests: list[SheetTest]
    jump: Operand = 0

    def through(self, shift: Operand, slope: Operand) -> "Tangent":
        """The tangent for a parent whose step δz moves this node's argument by shift + slope·δz."""
        shifts = [r + d * shift for r, d in zip(self.shifts, self.slopes, strict=True)]
        slopes = [d * slope for d in self.slopes]
        if self.shifts and self.shift is self.shifts[0]:  # h is itself an unknown
            return self._replace(shift=shifts[0], slope=slopes[0], shifts=shifts, slopes=slopes)
        own_shift, own_slope = self.shift + self.slope * shift, self.slope * slope
        return self._replace(shift=own_shift, slope=own_slope, shifts=shifts, slopes=slopes)

    def physical(self, arithmetic: Arithmetic) -> np.ndarray | bool:
        return np.all([test.passed(arithmetic) for test in self.tests], axis=0)


class LawSystem(ABC):
    """The equations of a law with numbers for parameters."""

    size: int = 1  # unknowns
    cost: int = 1  # terms to evaluate at each point
    explicit: bool = False  # whether any leaf's h is an explicit function
    solves_itself: bool = False  # whether `guess` is the solution at any point off the axis
    max_bits: float = np.inf  # the most that the equations can be evaluated in
    accuracy: float = 0.0  # of the least accurate table among the leaves
    bounded: bool = True  # if not, the next two only say where the bulk is
    mean: fmpq
    hull: tuple[fmpq, fmpq]  # an interval that holds the spectrum

    @cached_property
    def has_unique_branch(self) -> bool:
        """Whether the sheet tests alone tell the physical solution from all others."""
        z = np.array([float(self.hull[1]) + 1j * self.width])
        with DOUBLES.active():
            tangent = self.linearise(DOUBLES, z, [z / 2] * self.size, 1)
        return all(reach is None for reach in tangent.reaches)

    @property
    def width(self) -> float:
        return float(self.hull[1] - self.hull[0])

    def closed_form(self) -> "LawSystem | None":
        """The same law with h as an explicit function in doubles, if it has a formula."""
        return None

    def inherit(self, *operands: "LawSystem") -> None:
        """Take on the limits of the operands."""
        self.max_bits = min(operand.max_bits for operand in operands)
        self.accuracy = max(operand.accuracy for operand in operands)
        self.bounded = all(operand.bounded for operand in operands)

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        """This node's h."""
        return state[0]

    @abstractmethod
    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        """A state near the solution, for z far from the spectrum."""

    @abstractmethod
    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        """Newton's linear equations at a state, solved."""

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At a real argument, given which imaginary parts are negligible: the unknowns that are
        real, and whether h is, so that the point is in a gap.
        """
        return small, np.asarray(small.all(axis=0))

    @abstractmethod
    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        """The exact mass above each z, modulo 1, for solved real z in gaps of the spectrum.

        The logarithmic potential of a sum or a product is that of A at ω_A plus that of B at ω_B,
        plus a logarithm. In a gap the imaginary parts are π times masses, and the logarithm's is
        a multiple of π. So the mass above a gap is a sum of masses above gaps of the leaves.
        """

    @abstractmethod
    def levels(self) -> set[fmpq] | None:
        """Every value that `mass_above` can take, or None if they are not known."""


class KnownSupportSystem(LawSystem):
    """A system whose spectrum is already laid out, so that a level is a matter of looking it up."""

    def __init__(self, support: Support) -> None:
        self.hull, self.bounded = support.hull, max(map(abs, support.ends)) < INFINITY
        self._pieces = support.pieces

    @cached_property
    def _ladder(self) -> tuple[list[fmpq], np.ndarray]:
        """A point of each piece, in order; and the levels before, between and after those."""
        pieces = sorted(((p.low + p.high) / 2, p.mass) for p in self._pieces)
        below = accumulate((mass for _, mass in pieces), initial=fmpq(0))
        return [marker for marker, _ in pieces], np.array([fractional(1 - mass) for mass in below])

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        markers, levels = self._ladder
        return levels[[bisect_left(markers, rational(x)) for x in centre(z)]]

    def levels(self) -> set[fmpq] | None:
        return set(self._ladder[1])


class ExplicitLeaf(LawSystem):
    """A law whose h can be evaluated, in double precision."""

    explicit, max_bits = True, DOUBLE

    @abstractmethod
    def evaluate(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """h, h′ and the error of h, at finite points off the axis."""

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return [self._values(z)[0]]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h, slope = self._values(z)
        shift = h - state[0]
        return Tangent(shift, slope, [shift], [slope], [None], [], jump=shift)

    def _values(self, z: Operand) -> tuple[Operand, Operand]:
        finite = np.isfinite(points := approximate(z))
        h, slope, error = self.evaluate(np.where(finite, points, 1j))
        h = np.where(finite, h, np.nan)
        if isinstance(z, Ball):
            return Ball(h, error + np.abs(slope) * z.radius), Ball(slope, roundings=8)
        return h, slope

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        return np.full(len(z), fmpq(0))  # which means nothing, as there are no levels

    def levels(self) -> None:
        return None


def self_energy(z: Operand, g: Operand, psi: Operand) -> Operand:
    """h from G and ψ = zG − 1.

    Far away z − 1/G cancels. Beside an atom ψ/G does not, but its error bound would, since a ball
    cannot know that the two poles move together.
    """
    f = 1 / g
    return choose(2 * magnitude(f) < magnitude(z), z - f, psi * f)
