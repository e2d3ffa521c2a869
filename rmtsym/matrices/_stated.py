"""What a system and a matrix-valued equivalent share: the theorem, as sympy and as LaTeX."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import sympy as sp

from rmtsym.matrices._equivalents.theorem import Theorem
from rmtsym.matrices._equivalents.typesetting import typeset
from rmtsym.matrices._hypotheses import Activations


class Stated(ABC):
    @property
    @abstractmethod
    def _theorem(self) -> Theorem:
        """The theorem, which is derived when it is first asked for."""

    @property
    @abstractmethod
    def _subjects(self) -> Mapping[sp.Symbol, str]:
        """The left side of each formula, as LaTeX."""

    @property
    @abstractmethod
    def _activations(self) -> Activations:
        """Those in the expressions."""

    _relation = r"\simeq"

    @property
    def gaussian_equivalents(self) -> dict[sp.MatrixExpr, sp.MatrixExpr]:
        """What stands for each activation f(H) in the theory: μ₁·H + μ₂·Θ.

        Returns
        -------
        dict
            Each Θ is a new Gaussian matrix, and the coefficients are in the `definitions`. A mean
            is left out where it does not matter, and is refused elsewhere. With a mean, or with
            E f″ ≠ 0, a matrix-valued result does not hold along the vector of ones.
        """
        return dict(self._activations.linear.equivalents)

    @property
    def fixed_point(self) -> list[sp.Eq]:
        """One equation for each of the `unknowns`, such as the effective ridge κ.

        Those of the inverses come first. If more than two unknowns depend linearly on each other,
        their equations follow. The equations may have several solutions, and `solve` picks the
        physical one.

        Returns
        -------
        list of sympy.Eq

        Raises
        ------
        TooLargeError
            If the theorem is past a limit of size. `solve` does not need it.
        """
        return list(self._theorem.fixed_point)

    @property
    def unknowns(self) -> list[sp.Symbol]:
        """The symbols that the `fixed_point` determines.

        Returns
        -------
        list of sympy.Symbol
        """
        return list(self._theorem.unknowns)

    @property
    def definitions(self) -> dict[sp.Symbol, sp.Expr]:
        """The meaning of each other new symbol: a trace, or a formula that was worth a name.

        Returns
        -------
        dict
            Each value holds only the user's symbols, the `unknowns`, and the keys before its own.
        """
        return dict(self._theorem.definitions)

    def latex(self) -> str:
        """The formulas, the fixed point and the definitions together, as a theorem for a paper.

        Returns
        -------
        str
            An ``aligned`` environment of amsmath, to be put in any display.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> d, n, t = sp.symbols("d n t")
        >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(rmt.CovarianceMatrix("Sigma", d))
        >>> "begin{aligned}" in rmt.derive({t: sp.Trace((X.T @ X).inv())}).latex()
        True
        """
        return typeset(self._theorem, self._subjects, self._relation, self.gaussian_equivalents)
