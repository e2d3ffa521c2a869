"""The deterministic equivalent of each model's resolvent, in a basis of the user's columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from rmtsym._nodes.convolutions import Product
from rmtsym._nodes.grouped import Grouped
from rmtsym._nodes.node import Node
from rmtsym._nodes.noise import Noisy
from rmtsym._numerics.arithmetic import DOUBLES, approximate
from rmtsym._numerics.dyson.solve import solve_all
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.subordination.convolutions import ProductSystem
from rmtsym.laws import Law


class Equivalent(ABC):
    """(W − z)⁻¹ ≈ basis·Q(z)·basisᵀ. No basis means the usual one."""

    side: int
    basis: np.ndarray | None

    @abstractmethod
    def solve(self, z: np.ndarray) -> np.ndarray:
        """A row of the few numbers that Q depends on, for each z."""

    @abstractmethod
    def resolvent(self, z: complex, solution: np.ndarray) -> np.ndarray:
        """Q, or only its diagonal if that is all of it."""


@dataclass
class OfGroups(Equivalent):
    """Q = (Σ shareₐ·tₐ·Cₐ − z)⁻¹."""

    node: Grouped

    def __post_init__(self) -> None:
        self.side, self.basis = self.node.side, self.node.basis

    def solve(self, z: np.ndarray) -> np.ndarray:
        return solve_all(self.node.equation, z)[1]

    def resolvent(self, z: complex, solution: np.ndarray) -> np.ndarray:
        return -self.node.equation.resolvent(z, solution)[..., self.node.columns.array]


@dataclass
class OfOneMatrix(Equivalent):
    """Q = (α·C − β)⁻¹, where C is the model's one matrix, with these eigenvalues in the basis."""

    node: Node
    values: np.ndarray
    basis: np.ndarray | None

    def __post_init__(self) -> None:
        self.side = len(self.values)

    def solve(self, z: np.ndarray) -> np.ndarray:
        node, law = self.node, Law._of(self.node)
        if node.masses:  # there is no noise
            return np.stack([np.ones_like(z), z], axis=1)
        m = law.stieltjes(z)
        if not isinstance(node, Product | Noisy):  # C is a multiple of the identity
            return np.stack([np.zeros_like(z), -1 / m], axis=1)
        if isinstance(node, Noisy):
            # b = 1 + σ²·c·m, and b·z − σ²(1 − c) in the form that does not cancel at the atom.
            c, variance = float(node.ratio), float(node.variance)
            b = 1 + variance * c * m
            if c <= 1:
                return np.stack([1 / b, b * z - variance * (1 - c)], axis=1)
            return np.stack(
                [1 / b, z * (1 + variance * law.companion(node.ratio).stieltjes(z))], axis=1
            )
        # In C @ B, the other side's self-energy multiplies C.
        system = node.system
        assert isinstance(system, ProductSystem)
        solved = Solutions(system, z.real, np.abs(z.imag)).certify(value=2.0**-44)
        h = system.second.value(DOUBLES, list(approximate(solved.state[system.first.size :])))
        return np.stack([np.where(z.imag < 0, h.conj(), h), z], axis=1)

    def resolvent(self, z: complex, solution: np.ndarray) -> np.ndarray:
        return 1 / (solution[0] * self.values - solution[1])
