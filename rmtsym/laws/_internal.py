"""All that models, spikes and verification may know of a law, beyond its public methods.

They never touch its tree of nodes, so a new kind of law serves them as soon as it has a solver.
"""

from collections.abc import Mapping

import sympy as sp

from rmtsym._nodes.covariance_arrays import joint_basis
from rmtsym._nodes.expressions.modelled import Modelled
from rmtsym._nodes.generic import StandIn
from rmtsym._nodes.orthogonal import atom_rule
from rmtsym._numerics.density.orthogonal import DiscreteMeasure
from rmtsym._numerics.solver import Solver
from rmtsym.laws._formulas.family import Family
from rmtsym.laws._law import Law
from rmtsym.laws._population import as_covariance

__all__ = ["StandIn", "Traits", "as_covariance", "joint_basis", "solver"]


def solver(law: Law, caller: str) -> Solver:
    """What computes the numbers of a law. If it still has symbols, the error names the caller."""
    return law._numeric(caller).solver


class Traits:
    """What a law's structure says about it. Most of it is known without solving the law."""

    def __init__(self, law: Law) -> None:
        self._law, self._node = law, law._node

    @property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        """The whole law, if it is plainly a list of atoms."""
        return self._node.masses

    @property
    def constant(self) -> sp.Expr | None:
        """The one eigenvalue, if the matrix is a multiple of the identity."""
        return self._node.constant

    @property
    def is_non_negative(self) -> bool | None:
        """Whether the spectrum is in [0, ∞), or None if that depends on the symbols."""
        return self._node.is_non_negative()

    @property
    def is_singular(self) -> bool:
        """Whether it is a law of singular values."""
        return isinstance(self._node, Modelled) and self._node.is_singular

    @property
    def can_draw(self) -> bool:
        """Whether the law has a matrix."""
        return self._node.can_draw

    @property
    def may_be_quadratic(self) -> bool:
        """False if the law is sure to have no closed form."""
        return self._node.may_be_quadratic

    @property
    def spectra(self) -> int:
        """How many independent sequences of eigenvalues lie on top of each other."""
        return self._node.spectra

    @property
    def family(self) -> Family:
        """The regimes of the law's symbols."""
        return self._law._closed.family

    def moments(self, order: int) -> list[sp.Expr]:
        """The moments from order 0, in one pass, and with no regard to regimes."""
        return self._node.moments(order)

    def cumulants(self, order: int) -> list[sp.Expr]:
        """The free cumulants from order 1, in the same way."""
        return self._node.cumulants(order)

    def has_moment(self, order: int) -> bool:
        """Whether ∫ |x|ᵏ μ(dx) is finite, for a law without symbols."""
        return not self._law._numeric("moment").heavy_tails(order)

    def atoms(self) -> DiscreteMeasure:
        """The atoms of a law without symbols, as arrays in increasing order."""
        return atom_rule(self._node)
